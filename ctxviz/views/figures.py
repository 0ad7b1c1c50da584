"""What every Plotly figure here has in common. They are plain dicts, since validating one is slow."""

from typing import Any

from ctxviz.views.limits import Limits
from ctxviz.views.palette import BAD, QUIET

Figure = dict[str, Any]
Trace = dict[str, Any]

CLEAR = "rgba(0,0,0,0)"
_GRID = "rgba(138,147,163,0.18)"
_FURTHEST_LIMIT = 8
"""A line further above the peak than this would flatten the bars."""


def figure(traces: list[Trace], height: int, **layout: Any) -> Figure:
    base = {
        "height": height,
        "margin": {"l": 46, "r": 12, "t": 8, "b": 24},
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "legend": {
            "orientation": "h",
            "traceorder": "normal",
            "x": 1,
            "xanchor": "right",
            "y": 1,
            "yanchor": "bottom",
        },
        "hoverlabel": {
            "align": "left",
            "bgcolor": "#1f2430",
            "bordercolor": QUIET,
            "font": {"color": "#fff"},
        },
        "uirevision": "kept",
    }
    return {"data": traces, "layout": base | layout}


def token_axis(top: float) -> dict[str, Any]:
    return {"range": [0, top], "fixedrange": True, "tickformat": "~s", "gridcolor": _GRID, "zeroline": False}


def call_axis(start: float, stop: float) -> dict[str, Any]:
    every = {"dtick": 1} if stop - start < 16 else {}
    return {"range": [start, stop], "showgrid": False, "zeroline": False, "tickformat": ",d", **every}


def limit_lines(limits: Limits, peak: int) -> list[dict[str, Any]]:
    lines = [
        ("window", limits.window, BAD, "solid", "bottom"),
        ("summarises at", limits.trigger, QUIET, "dash", "top"),
    ]
    return [
        {
            "type": "line",
            "xref": "paper",
            "x0": 0,
            "x1": 1,
            "y0": tokens,
            "y1": tokens,
            "line": {"color": colour, "width": 1.5, "dash": dash},
            "label": {
                "text": f" {name} {tokens:,}{' (assumed)' * limits.assumed}",
                "textposition": "start",
                "xanchor": "left",
                "yanchor": side,
                "font": {"color": colour, "size": 13},
            },
        }
        for name, tokens, colour, dash, side in lines
        if tokens and tokens <= peak * _FURTHEST_LIMIT
    ]
