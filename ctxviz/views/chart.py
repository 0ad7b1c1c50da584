"""One stacked bar a call, with what left the context marked above it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, takewhile

from ctxviz.analysis.caching import cache_breaks
from ctxviz.analysis.find import MEANINGS, Sighting
from ctxviz.trail.calls import Call
from ctxviz.trail.text import count
from ctxviz.trail.trail import Trail
from ctxviz.views import palette
from ctxviz.views.figures import CLEAR, Figure, Trace, call_axis, figure, limit_lines, token_axis
from ctxviz.views.limits import limits
from ctxviz.views.marks import Marks
from ctxviz.views.markup import plotly_text
from ctxviz.views.scene import numbered
from ctxviz.views.thinning import Axis, Bar

_MOST_APART = 120
"""Bars with gaps between them."""
_MOST_TOOLS = 40
_TOOL_GREYS = "#c9d0db", palette.KINDS["schema"][1]
_THINNEST_NAMED = 0.01
"""Of the chart's height."""


@dataclass
class Chart:
    trail: Trail
    calls: list[Call]
    """Those of one context window."""
    axis: Axis
    height: int = 300
    unmanaged: bool = False
    """Whether to draw what the context would be with nothing removed."""
    each_tool: bool = False
    sightings: Sequence[Sighting] = ()
    fewest_slots: int = 10
    """So that a run's first calls are not drawn a page wide."""

    def figure(self) -> Figure:
        peak = max(bar.peak.input_tokens for bar in self._bars)
        traces = [*self._stacks(), self._targets()]
        drawn = limits(self.trail, self.calls)
        if self.unmanaged:  # It flattens the bars, which leaves room for one label among them.
            drawn = drawn._replace(trigger=None)
            traces.append(self._nothing_removed())
            peak = max(peak, *traces[-1]["y"])
        # A band for each tool needs all the height there is.
        lines = [] if self.each_tool else limit_lines(drawn, peak)
        tops = [peak * 1.12, *(line["y0"] for line in lines)]
        marks = Marks(self.trail, self._bars, self.axis, self.fewest_slots)
        top = max(tops) * marks.headroom or 1
        traces += [*marks.traces(top, labelled=not self.unmanaged), *self._beneath(top), *self._strip(top)]
        start, step = self.axis.first - 0.6, self.axis.step
        stop = max(
            self.axis.x(self.axis.last) + step / 2, start + (1 if self.each_tool else self.fewest_slots)
        )
        stop += (stop - start) * 0.03  # Room for a label on the last bar.
        floor = -top * (0.15 if self.sightings else 0.05)
        vertical = token_axis(top) | {"range": [floor, top]}
        if self.sightings:
            vertical["nticks"] = 6  # Any closer, and one would fall on the strip, below zero.
        # Every live call is an estimate until its reply comes, and the axis must not jump each time.
        settled = [bar.peak for bar in self._bars if bar.peak.ended or self.trail.origin != "recording"]
        if any(call.estimated for call in settled):
            vertical |= {"title": {"text": "tokens, estimated"}, "automargin": True}
        layout = {"barmode": "stack", "hovermode": "closest", "shapes": lines, "meta": {"step": step}}
        layout["annotations"] = list(self._tool_labels(top)) if self.each_tool else []
        return figure(traces, self.height, xaxis=call_axis(start, stop), yaxis=vertical, **layout)

    @cached_property
    def _bars(self) -> list[Bar]:
        return list(self.axis.bars(self.calls))

    def _bar_trace(self, heights: Sequence[float], **more: object) -> Trace:
        width = self.axis.step * (0.84 if len(self._bars) <= _MOST_APART else 1)
        return {"type": "bar", "x": [bar.x for bar in self._bars], "y": heights, "width": width, **more}

    def _stacks(self) -> Iterator[Trace]:
        parts = [bar.peak.parts for bar in self._bars]
        for kind, (name, colour) in palette.KINDS.items():
            if kind == "schema" and self.each_tool:
                yield from self._tools(name)
            elif any(heights := [part.get(kind, 0) for part in parts]):
                yield self._layer(heights, colour) | {"name": name, "hoverinfo": "skip"}

    def _layer(self, heights: list[int], colour: str) -> Trace:
        if len(self._bars) <= _MOST_APART or self.each_tool:
            return self._bar_trace(heights, marker={"color": colour})
        # Bars that touch look the same as one stepped area, which is far quicker to draw.
        at, step = dict(zip((bar.x for bar in self._bars), heights, strict=True)), self.axis.step
        slots = [self.axis.x(n) for n in range(self.axis.first - step, self.axis.last + step + 1, step)]
        return {
            "x": slots,
            "y": [at.get(x, 0) for x in slots],
            "stackgroup": "tokens",
            "mode": "none",
            "line": {"shape": "hvh"},
            "fillcolor": colour,
        }

    @cached_property
    def _tool_sizes(self) -> list[Counter[str]]:
        sizes = [Counter[str]() for _ in self._bars]
        for size, bar in zip(sizes, self._bars, strict=True):
            schemas = (piece for piece in bar.peak.input if piece.kind == "schema")
            for index, piece in enumerate(schemas):
                size[piece.name if index < _MOST_TOOLS else "other tools"] += round(
                    piece.tokens * bar.peak.scale
                )
        return sizes

    @cached_property
    def _tool_colours(self) -> dict[str, str]:
        return dict(zip(dict.fromkeys(*size for size in self._tool_sizes), cycle(_TOOL_GREYS), strict=False))

    def _tools(self, name: str) -> Iterator[Trace]:
        for index, (tool, colour) in enumerate(self._tool_colours.items()):
            yield self._bar_trace(
                [size[tool] for size in self._tool_sizes],
                name=name,
                legendgroup=name,
                showlegend=not index,
                marker={"color": colour},
                hoverinfo="skip",
            )

    def _tool_labels(self, top: float) -> Iterator[dict[str, object]]:
        """A bar may be too narrow for a word, so each band is named once, away from its neighbours."""
        tools, across = list(self._tool_colours), self.axis.last - self.axis.first + 1
        for index, tool in enumerate(tools):
            x = self.axis.first - 0.5 + across * (index % 3 + 0.5) / 3
            bar, size = min(zip(self._bars, self._tool_sizes, strict=True), key=lambda b: abs(b[0].x - x))
            if size[tool] > top * _THINNEST_NAMED:
                foot = sum(bar.peak.parts.get(kind, 0) for kind in takewhile("schema".__ne__, palette.KINDS))
                yield {
                    "x": x,
                    "y": foot + sum(size[lower] for lower in tools[:index]) + size[tool] / 2,
                    "text": f"{plotly_text(tool, 24)} {size[tool]:,}",
                    "font": {"color": "#1f2430", "size": 11},
                    "bgcolor": self._tool_colours[tool],
                    "borderpad": 0,
                    "showarrow": False,
                }

    def _targets(self) -> Trace:
        """An unseen bar over each stack, so that it has one label and takes one click."""
        return self._bar_trace(
            [bar.peak.input_tokens for bar in self._bars],
            base=0,
            marker={"color": CLEAR},
            showlegend=False,
            hoverinfo="text",
            hovertext=[_describe(bar) for bar in self._bars],
            customdata=[{"call": bar.peak.number} for bar in self._bars],
        )

    def _nothing_removed(self) -> Trace:
        heights = [max(call.input_tokens + call.kept_out for call in bar.calls) for bar in self._bars]
        middles, half = [bar.x for bar in self._bars], self.axis.step / 2
        return {
            "name": "with nothing removed",
            "x": [middles[0] - half, *middles, middles[-1] + half],
            "y": [heights[0], *heights, heights[-1]],
            "fill": "tozeroy",
            "fillcolor": palette.ACCENT + "14",
            "mode": "lines",
            "line": {"color": palette.ACCENT, "dash": "dot", "width": 2.5, "shape": "hvh"},
            "hovertemplate": "~%{y:,} tokens with nothing removed<extra></extra>",
        }

    def _beneath(self, top: float) -> Iterator[Trace]:
        """Under the axis: the calls of other windows, and where the cacheable prefix broke."""
        agent, own = self.calls[0].agent, self.calls[0].kind == "agent"
        others = [call for call in self.trail.calls if own and (call.agent != agent or call.kind != "agent")]
        apart = {
            c.number: "the summariser" if c.kind == "summary" else plotly_text(c.agent.name) for c in others
        }
        breaks = {each.call: each.cause for each in cache_breaks(self.trail, agent)} if own else {}
        for name, symbol, notes in (
            ("another window", "circle", apart),
            ("cache break", "line-ns-open", breaks),
        ):
            shown = {self.axis.x(n): n for n in notes if self.axis.first <= n <= self.axis.last}
            yield {
                "name": name,
                "mode": "markers",
                "x": list(shown),
                "y": [-top * 0.026] * len(shown),
                "marker": {
                    "symbol": symbol,
                    "size": 7,
                    "color": palette.QUIET,
                    "line": {"width": 2 * (notes is breaks)},
                },
                "hoverinfo": "text",
                "hovertext": [f"Call {number:,}, {name}: {notes[number]}" for number in shown.values()],
                "customdata": [{"call": number} for number in shown.values()],
            }

    def _strip(self, top: float) -> Iterator[Trace]:
        if len(self.sightings) < self.calls[-1].number:
            return
        order = list(palette.STATES)
        worst = [
            max(b.calls, key=lambda c: order.index(self.sightings[c.number - 1].state)) for b in self._bars
        ]
        states = [self.sightings[call.number - 1].state for call in worst]
        yield self._bar_trace(
            [top * 0.085] * len(worst),
            base=-top * 0.145,
            name="found",
            showlegend=False,
            marker={"color": [palette.STATES[state] for state in states]},
            hoverinfo="text",
            hovertext=[
                f"Call {c.number:,}, <b>{s}</b>: {MEANINGS[s]}" for c, s in zip(worst, states, strict=True)
            ],
            customdata=[place_of(call, self.sightings[call.number - 1]) for call in worst],
        )


def place_of(call: Call, seen: Sighting) -> dict[str, object]:
    """The selection that shows where some text was at a call."""
    place: dict[str, object] = {"call": call.number}
    if seen.place:
        return place | {"record": seen.place.record, "line": seen.place.line, "section": seen.place.section}
    if seen.state == "context" and seen.piece:
        return place | {"message": numbered(call).index(seen.piece) + 1, "view": "message"}
    return place


def _describe(bar: Bar) -> str:
    call, parts = bar.peak, bar.peak.parts
    lines = [f"<b>Call {call.number:,}: {'~' * call.estimated}{call.input_tokens:,} tokens</b>"]
    if len(bar.calls) > 1:
        lines.append(f"the largest of {count(len(bar.calls), 'call')}: drag across to zoom")
    lines += [
        f"{parts[kind]:,} {name}" for kind, (name, _) in reversed(palette.KINDS.items()) if kind in parts
    ]
    return "<br>".join(lines)
