"""Fit any number of calls into a chart, without hiding a peak or an event."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ctxviz.trail.calls import Call

MOST_BARS = 300


class Bar(NamedTuple):
    x: float
    calls: list[Call]
    peak: Call
    """The call that is drawn for all of them."""


class Axis(NamedTuple):
    """The call numbers that a chart spans."""

    first: int
    last: int

    @property
    def step(self) -> int:
        """How many call numbers share a bar."""
        return -(-(self.last - self.first + 1) // MOST_BARS)

    def x(self, number: int) -> float:
        return number - (number - self.first) % self.step + (self.step - 1) / 2

    def bars(self, calls: Sequence[Call]) -> Iterator[Bar]:
        shown = (call for call in calls if self.first <= call.number <= self.last)
        for x, group in groupby(shown, lambda call: self.x(call.number)):
            sharing = list(group)
            yield Bar(x, sharing, max(sharing, key=lambda call: call.input_tokens))


def axis_of(calls: Sequence[Call], first: int = 0, last: int = 0) -> Axis:
    """Zoomed to `first` and `last`, if any of the calls lies between them."""
    if any(first <= call.number <= last for call in calls):
        return Axis(max(first, calls[0].number), min(last, calls[-1].number))
    return Axis(calls[0].number, calls[-1].number)
