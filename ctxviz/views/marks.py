"""The markers above a chart's bars: offloads, summaries, what was dropped, restarts and errors."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ctxviz.analysis.changes import UNSTORED, changes, on_demand
from ctxviz.trail.calls import Call
from ctxviz.trail.text import short
from ctxviz.trail.trail import Trail
from ctxviz.views import palette
from ctxviz.views.figures import Trace
from ctxviz.views.thinning import Axis, Bar

_LOOKS = {
    "offload": ("diamond", palette.KINDS["preview"][1]),
    "automatic summary": ("triangle-down", palette.KINDS["summary"][1]),
    "on-demand summary": ("star", palette.ACCENT),
    "dropped": ("x", palette.BAD),
    "new conversation": ("triangle-right", palette.QUIET),
    "error": ("circle-x-open", palette.BAD),
}
_MOST_LABELLED = 8
_MOST_ON_THEIR_BARS = 60
"""More would hide the bars, so each sort then gets a lane at the top."""
_LANE = 0.055
"""Of the chart's height."""
_LABEL_WIDTH = 0.18
"""Of its width."""


class _Mark(NamedTuple):
    bar: Bar
    level: int
    """Its place among the marks of its bar, from 1."""
    events: list[tuple[Call, str]]


class Marks:
    def __init__(self, trail: Trail, bars: list[Bar], axis: Axis, fewest_slots: int) -> None:
        self._trail, self._first, self._span = trail, axis.first, max(axis.last - axis.first, fewest_slots)
        self._bars = bars
        found: dict[str, list[_Mark]] = {name: [] for name in _LOOKS}
        for bar in bars:
            events: dict[str, list[tuple[Call, str]]] = {}
            for call in bar.calls:
                for name, text in _events(trail, call):
                    events.setdefault(name, []).append((call, text))
            for level, (name, own) in enumerate(events.items(), 1):
                found[name].append(_Mark(bar, level, own))
        self._by_name = {name: marks for name, marks in found.items() if marks}
        self._count = sum(map(len, found.values()))
        self._in_lanes = self._count > _MOST_ON_THEIR_BARS

    @property
    def headroom(self) -> float:
        """How much taller than its highest bar or line the chart must be."""
        return 1.1 / (1 - _LANE * len(self._by_name) * self._in_lanes)

    def traces(self, top: float, *, labelled: bool) -> Iterator[Trace]:
        for lane, (name, marks) in enumerate(self._by_name.items()):
            symbol, colour = _LOOKS[name]
            has_labels = labelled and self._is_labelled(name, marks)
            yield {
                "name": name,
                "mode": "markers+text" if has_labels else "markers",
                "x": [mark.bar.x for mark in marks],
                "y": [
                    self._height(mark, lane, top, self._under_label(name, mark) if has_labels else 0)
                    for mark in marks
                ],
                "marker": {"symbol": symbol, "color": colour, "size": 7 if self._in_lanes else 13},
                "text": [mark.events[0][1] for mark in marks],
                "textposition": [self._label_side(name, mark) for mark in marks],
                "cliponaxis": False,
                "hoverinfo": "text",
                "hovertext": [
                    "<br>".join(f"Call {call.number:,}, {name}: {text}" for call, text in mark.events[:8])
                    for mark in marks
                ],
                "customdata": [{"call": mark.events[0][0].number} for mark in marks],
            }

    def _height(self, mark: _Mark, lane: int, top: float, at_least: int) -> float:
        if self._in_lanes:
            return top * (1 - _LANE * (lane + 0.5))
        # A summary's marker hangs near the height of the call before, where its label has room.
        call = mark.events[0][0]
        before = self._trail.before(call) if call.summary else None
        foot = max(at_least, mark.bar.peak.input_tokens, before.input_tokens * 0.8 if before else 0)
        return foot + top * (0.075 * mark.level - 0.03)

    def _under_label(self, name: str, mark: _Mark) -> int:
        """The highest bar that a label may reach over, in a chart half a page wide."""
        width, is_centred = self._span * _LABEL_WIDTH, self._label_side(name, mark).endswith("center")
        start = mark.bar.x - width / 2 if is_centred else mark.bar.x
        return max(bar.peak.input_tokens for bar in self._bars if 0 <= bar.x - start <= width)

    def _is_labelled(self, name: str, marks: list[_Mark]) -> bool:
        """A summary's label is always wanted. Others must stay clear of each other."""
        if name == "new conversation":  # It often stands next to the error that ended the old one.
            return False
        apart = all(right.bar.x - left.bar.x > self._span * 0.12 for left, right in pairwise(marks))
        return self._count <= _MOST_LABELLED and ("summary" in name or apart)

    def _label_side(self, name: str, mark: _Mark) -> str:
        """A label must be neither cut off on the right, nor run into the axis on the left."""
        along = (mark.bar.x - self._first) / self._span
        if "summary" in name and along < 0.9:
            return "middle right"
        return "top right" if along < 0.05 else "top center"


def _events(trail: Trail, call: Call) -> Iterator[tuple[str, str]]:
    if call.summary:
        before = trail.before(call)
        fall = f"{short(before.input_tokens)} → {short(call.input_tokens)}" if before else "summary"
        yield "on-demand summary" if on_demand(call) else "automatic summary", fall
    found = changes(trail, call)
    if offloads := [change for change in found if change.cause == "offloaded"]:
        was, now = sum(c.was.tokens for c in offloads), sum(c.now.tokens for c in offloads if c.now)
        yield "offload", f"{short(was)} → {short(now)}" if was > now else "offload"
    if dropped := Counter(change.cause for change in found if change.cause in UNSTORED):
        yield "dropped", ", ".join(cause + f" ×{number}" * (number > 1) for cause, number in dropped.items())
    if any(change.cause == "restarted" for change in found):
        yield "new conversation", "starts afresh"
    if call.error:
        yield "error", "failed"
