"""Plotly figures for the dashboard and the report. Plotly reads tags, so names are escaped."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
from plotly.colors import qualitative
from plotly.graph_objects import Figure

from growml.events import History
from growml.study.picture import stage_colour, width_steps
from growml.study.results import TrialResult
from growml.units import format_widths

SECONDS_AXIS = {"title": "Seconds of training", "rangemode": "tozero"}


def fronts_figure(fronts: Mapping[str, Sequence[TrialResult]]) -> Figure:
    figure = _figure(
        "Pareto front of each strategy",
        {"title": "Parameters", "type": "log", "dtick": "D2", "tickformat": "~s"},
        {"title": "Validation accuracy", "tickformat": ".1%"},
    )
    for index, (name, front) in enumerate(fronts.items()):
        figure.add_scatter(
            name=_text(name),
            x=[trial.params for trial in front],
            y=[trial.val_accuracy for trial in front],
            text=[f"trial {trial.number}: {format_widths(trial.widths or [])}" for trial in front],
            mode="lines+markers",
            line={"shape": "hv", "color": _colour(index)},
        )
    return figure


def curves_figure(histories: Mapping[str, History]) -> Figure:
    figure = _figure(
        "Learning curves (▲ a growth step, ★ validation accuracy)",
        SECONDS_AXIS,
        {"title": "Accuracy on the training batches", "tickformat": ".0%"},
    )
    for index, (name, history) in enumerate(histories.items()):
        seconds = [each.seconds for each in history.progress]
        accuracies = [each.train_accuracy for each in history.progress]
        steps = [step for step in history.growth if step.change != "started"]
        shared = {"name": _text(name), "legendgroup": str(index), "line_color": _colour(index)}
        marks = shared | {"mode": "markers", "showlegend": False, "marker_size": 10}
        figure.add_scatter(x=seconds, y=accuracies, mode="lines", **shared)
        figure.add_scatter(
            x=[step.seconds for step in steps],
            y=np.interp([step.seconds for step in steps], seconds, accuracies).tolist(),
            text=[_text(step.change) for step in steps],
            marker_symbol="triangle-up",
            **marks,
        )
        figure.add_scatter(
            x=[learner.seconds for learner in history.learners],
            y=[learner.ensemble_val_accuracy for learner in history.learners],
            marker_symbol="star",
            **marks,
        )
    return figure


def widths_figure(history: History) -> Figure:
    figure = _figure(
        "Width of each layer", SECONDS_AXIS, {"title": "Filters", "rangemode": "tozero"}
    )
    listed = set()
    for (_, stage, position), line in width_steps(history).items():
        name = f"stage {stage}, layer {position}"
        dash = ("solid", "dash", "dot", "dashdot")[position % 4]
        figure.add_scatter(
            name=name,
            legendgroup=name,
            showlegend=name not in listed,
            x=[seconds for seconds, _ in line],
            y=[width or None for _, width in line],
            mode="lines",
            line={
                "shape": "hv",
                "color": stage_colour(stage),
                "dash": dash,
                "width": 1.5 + position,
            },
        )
        listed.add(name)
    return figure


def map_figure(title: str, values: list[list[float]]) -> Figure:
    rows = {"autorange": "reversed", "scaleanchor": "x", "visible": False}
    figure = _figure(title, {"visible": False}, rows)
    return figure.add_heatmap(z=values, colorscale="Viridis").update_layout(width=340, height=320)


def _figure(title: str, x: dict[str, Any], y: dict[str, Any]) -> Figure:
    layout = {"title": _text(title), "xaxis": x, "yaxis": y, "showlegend": True}
    margin = {"l": 85, "r": 20, "t": 60, "b": 50}
    return Figure(layout=layout | {"template": "none", "margin": margin, "height": 420})


def _text(text: str) -> str:
    return escape(text, quote=False)


def _colour(index: int) -> str:
    return str(qualitative.D3[index % len(qualitative.D3)])
