"""Pictures and tables that compare trails: a replay with its run, and a sweep's policies with each other."""

from collections.abc import Mapping, Sequence
from itertools import batched

from ctxviz.agents.replay.figures import Figures, change, rows
from ctxviz.agents.replay.outcome import Outcome
from ctxviz.agents.replay.sweep import Entry, Ranking
from ctxviz.trail.calls import Call
from ctxviz.trail.trail import Trail
from ctxviz.views import palette
from ctxviz.views.chart import Chart
from ctxviz.views.figures import Figure, Trace, call_axis, figure, limit_lines, token_axis
from ctxviz.views.limits import Limits
from ctxviz.views.markup import plotly_text, render
from ctxviz.views.thinning import MOST_BARS, axis_of


def curves(recorded: Trail, outcome: Outcome | None) -> Figure:
    """The main agent's tokens, by the recorded run's call numbers."""
    calls = recorded.calls_of()
    area: Trace = {
        "fill": "tozeroy",
        "fillcolor": palette.QUIET + "44",
        # The outline of a long run is a thicket, in which no label can be read.
        "line": {"color": palette.QUIET, "width": 1 if len(calls) <= MOST_BARS else 0},
    }
    traces, lines = [_curve("recorded", [(call.number, call) for call in calls]) | area], []
    if outcome:
        own = [call for call in outcome.trail.calls if call.kind == "agent"]
        main = [(n, call) for n, call in zip(outcome.numbers, own, strict=True) if call.agent == own[0].agent]
        traces.append(_curve("replayed", main) | {"line": {"color": palette.ACCENT, "width": 3}})
        lines = limit_lines(Limits(outcome.policy.window, outcome.policy.trigger_tokens), max(traces[1]["y"]))
    top = max([*(max(trace["y"]) for trace in traces), *(line["y0"] for line in lines)]) * 1.12
    horizontal = call_axis(calls[0].number - 0.5, calls[-1].number + 0.5)
    return figure(
        traces,
        300,
        xaxis=horizontal,
        yaxis=token_axis(top),
        shapes=lines,
        showlegend=True,
        hovermode="x unified",
    )


def _curve(name: str, calls: Sequence[tuple[int, Call]]) -> Trace:
    """Of a long run, the highest and lowest call of each stretch."""
    step, points = -(-len(calls) // MOST_BARS), dict[int, int]()
    for batch in batched(calls, step, strict=False):
        stretch = sorted(batch, key=lambda pair: pair[1].input_tokens)
        points |= {number: call.input_tokens for number, call in (stretch[0], stretch[-1])}
    x, y = zip(*sorted(points.items()), strict=True)
    mode = "lines" if len(x) > 1 else "markers"
    return {"name": name, "x": x, "y": y, "mode": mode, "hovertemplate": "%{y:,} tokens"}


def side_by_side(trails: Sequence[Trail]) -> list[Figure]:
    """The main agents' charts, on one scale."""
    pictures = [
        Chart(trail, calls, axis_of(calls)).figure() for trail in trails for calls in [trail.calls_of()]
    ]
    scale = max((picture["layout"]["yaxis"]["range"] for picture in pictures), key=lambda span: span[1])
    for picture in pictures:
        picture["layout"]["yaxis"]["range"] = scale
        picture["layout"]["showlegend"] = False
    return pictures


def comparison(measured: Mapping[str, Figures]) -> str:
    """One or two trails' figures, by name."""
    columns = [rows(each) for each in measured.values()]
    lines = [(cells, change(cells[0], cells[-1])) for cells in zip(*columns, strict=True)]
    return render("comparison", names=list(measured), lines=lines)


def trade_off(ranking: Ranking) -> Figure:
    """Cost against content kept in context. The best policies lie towards the top left."""
    groups = {
        "acceptable": (
            [e for e in ranking.entries if not e.objection and e is not ranking.best],
            "circle",
            palette.ACCENT,
            12,
        ),
        "ruled out": ([e for e in ranking.entries if e.objection], "x", palette.BAD, 11),
        # Last, so that nothing is drawn over it.
        "recommended": ([ranking.best] if ranking.best else [], "star", palette.GOOD, 20),
    }
    labels = _rank_labels(ranking.entries, ranking.best)
    traces = [
        {
            "name": name,
            "mode": "markers+text",
            "x": [entry.spent for entry in entries],
            "y": [1 - entry.outcome.hidden.share for entry in entries],
            "text": [labels[entry.name] for entry in entries],
            "textposition": "top center",
            "cliponaxis": False,
            "marker": {"symbol": symbol, "color": colour, "size": size},
            "hoverinfo": "text",
            "hovertext": [f"{plotly_text(entry.name)}: {ranking.amount(entry)}" for entry in entries],
        }
        for name, (entries, symbol, colour, size) in groups.items()
    ]
    plain = {"gridcolor": palette.QUIET + "33", "zeroline": False, "automargin": True}
    cost: dict[str, object] = (
        {"title": {"text": "cost"}, "tickprefix": "$"}
        if ranking.in_dollars
        else {"title": {"text": "tokens paid for"}}
    )
    if len(spent := {entry.spent for entry in ranking.entries}) == 1:
        cost["range"] = [0, 2 * max(spent) or 1]  # Plotly would span one unit, in nine digits.
    least = min(0.8, *(1 - entry.outcome.hidden.share for entry in ranking.entries))
    kept = {"title": {"text": "content kept in context"}, "tickformat": ".0%", "range": [least - 0.08, 1.08]}
    return figure(traces, 300, xaxis=plain | cost, yaxis=plain | kept, showlegend=True, hovermode="closest")


def _rank_labels(entries: list[Entry], best: Entry | None) -> dict[str, str]:
    """By name. Of points that nearly coincide, only one is numbered."""
    span = max(entry.spent for entry in entries) - min(entry.spent for entry in entries)

    def is_near(one: Entry, other: Entry) -> bool:
        apart = abs(one.outcome.hidden.share - other.outcome.hidden.share)
        return abs(one.spent - other.spent) <= span * 0.025 and apart < 0.06

    numbered = [best] if best else []
    for entry in entries:
        if not any(is_near(entry, other) for other in numbered):
            numbered.append(entry)
    # Plotly never fills in a label that was once empty.
    return {entry.name: str(rank) if entry in numbered else " " for rank, entry in enumerate(entries, 1)}
