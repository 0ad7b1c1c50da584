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
        "margin": {"l": 50, "r": 12, "t": 8, "b": 26},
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
    # Bars reach up to the trigger, so its label goes above it, unless the window's line is in the way.
    is_tight = limits.window and limits.window - (limits.trigger or 0) < peak * 0.08
    lines = [
        ("window", limits.window, BAD, "solid", "start", "bottom"),
        ("summarises at", limits.trigger, QUIET, "dash", "middle", "top" if is_tight else "bottom"),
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
                "textposition": side,
                "yanchor": anchor,
                "font": {"color": colour},
            },
        }
        for name, tokens, colour, dash, side, anchor in lines
        if tokens and tokens <= peak * _FURTHEST_LIMIT
    ]
