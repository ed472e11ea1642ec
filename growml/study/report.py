"""A comparison as one HTML page."""

from collections.abc import Mapping, Sequence
from html import escape

import pandas as pd
from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from growml.events import History
from growml.study import figures
from growml.study.results import TrialResult

STYLE = """
body { font-family: sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em; }
table { border-collapse: collapse; }
th, td { padding: 0.3em 0.8em; text-align: right; border-bottom: 1px solid #ccc; }
.maps { display: flex; flex-wrap: wrap; }
"""


def report_page(
    table: pd.DataFrame,
    verdicts: Sequence[str],
    fronts: Mapping[str, Sequence[TrialResult]],
    histories: Mapping[str, History],
) -> str:
    parts = [
        "<h1>Comparison of strategies</h1>",
        table.to_html(border=0),
        *(f"<p>{escape(verdict)}</p>" for verdict in verdicts),
        _embedded(figures.fronts_figure(fronts)),
        "<h2>The best trial of each strategy</h2>",
        _embedded(figures.curves_figure(histories)),
    ]
    for name, history in histories.items():
        maps = (_embedded(figures.map_figure(*each)) for each in history.maps.items())
        parts += [f"<h3>{escape(name)}</h3>", _embedded(figures.widths_figure(history))]
        parts.append(f'<div class="maps">{"".join(maps)}</div>')
    head = (
        f"<title>growml comparison</title><style>{STYLE}</style><script>{get_plotlyjs()}</script>"
    )
    return f'<!doctype html><html lang="en"><meta charset="utf-8">{head}{"".join(parts)}</html>'


def _embedded(figure: Figure) -> str:
    config = {"displaylogo": False}
    return str(figure.to_html(full_html=False, include_plotlyjs=False, config=config))
