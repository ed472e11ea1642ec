"""A trial's growth as a small SVG, which the dashboard shows without a plotting library."""

from growml.events import History

WIDTH, HEIGHT, MARGIN = 480, 300, 44
STAGE_COLOURS = ("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2")

# A learner, a stage, and a layer's position in it.
Place = tuple[int, int, int]


def width_steps(history: History) -> dict[Place, list[tuple[float, int]]]:
    """Each layer's width from one moment on, in seconds. It is 0 while the layer is absent."""
    ends = {each.learner: each.seconds for each in history.learners}
    steps: dict[Place, list[tuple[float, int]]] = {}
    for event in history.growth:
        widths = {
            (event.learner, stage, position): width
            for stage, layers in enumerate(event.widths)
            for position, width in enumerate(layers)
        }
        for place in widths.keys() | {place for place in steps if place[0] == event.learner}:
            steps.setdefault(place, []).append((event.seconds, widths.get(place, 0)))
    return {place: [*line, (ends[place[0]], line[-1][1])] for place, line in sorted(steps.items())}


def growth_picture(history: History) -> str:
    steps = width_steps(history)
    seconds = history.learners[-1].seconds
    widest = max(width for line in steps.values() for _, width in line)
    right, bottom = WIDTH - MARGIN // 2, HEIGHT - MARGIN

    def x(moment: float) -> int:
        return round(MARGIN + (right - MARGIN) * moment / seconds)

    def y(width: float) -> int:
        return round(bottom - (bottom - MARGIN) * width / widest)

    def label(left: float, top: float, text: str, anchor: str, colour: str = "black") -> str:
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}" fill="{colour}">{text}</text>'

    parts = [
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        f'<path d="M{MARGIN} {MARGIN}V{bottom}H{right}" fill="none" stroke="grey"/>',
        label(WIDTH / 2, 20, "Width of each layer over time", "middle"),
        label(MARGIN - 6, MARGIN + 5, str(widest), "end"),
        label(MARGIN - 6, bottom + 5, "0", "end"),
        label(right, bottom + 18, f"{seconds:.3g} s", "end"),
    ]
    for (_, stage, position), line in steps.items():
        # Layers of one width lie side by side.
        moves = [f"H{x(moment)}V{y(width) + 3 * position * bool(width)}" for moment, width in line]
        path = f"M{x(line[0][0])} {bottom}{''.join(moves)}"
        parts.append(
            f'<path d="{path}" fill="none" stroke-width="2" stroke="{stage_colour(stage)}"/>'
        )
    parts += [
        label(MARGIN + 62 * stage, HEIGHT - 8, f"stage {stage}", "start", stage_colour(stage))
        for stage in sorted({place[1] for place in steps})
    ]
    frame = f'width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}"'
    font = 'font-family="sans-serif" font-size="13"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {frame} {font}>{"".join(parts)}</svg>'


def stage_colour(stage: int) -> str:
    return STAGE_COLOURS[stage % len(STAGE_COLOURS)]
