"""Express a call's input as runs of the one before, and look only at what is new."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from ctxviz.recording.events import Step
from ctxviz.trail.messages import Piece

TOOLS = "tools"
"""The identity of the item that holds all tool schemas."""
_UNCHANGING = frozenset({str, int, float, bool, type(None)})

Placed = dict[object, tuple[object, int, int]]
"""For each item's identity, in order: its content, and where its pieces start and stop."""


class Item(Struct, gc=False):
    """Something in a call's input, in a form that is cheap to recognise from the call before."""

    identity: object
    content: object
    """Compared by equality: while it is the same, the item is not looked at again."""
    source: Any


@dataclass(slots=True)
class LastInput:
    call: int = 0
    placed: Placed = field(default_factory=dict)
    length: int = 0
    """How many items it had: more than were placed, if some shared an identity."""


def difference(
    last: LastInput, items: Sequence[Item], describe: Callable[[Item], tuple[object, list[Piece]]]
) -> tuple[list[Step], Placed]:
    """The steps that build the input, and where each item now lies."""
    steps: list[Step] = []
    new: list[Piece] = []
    placed = last.placed.copy() if _only_adds(last, items) else {}
    start = 0
    stop = size = next(reversed(placed.values()))[2] if placed else 0
    for item in items[len(placed) :]:
        known = last.placed.get(item.identity)
        if known and known[0] == item.content and item.identity not in placed:
            content, begins, ends = known
            if new or begins != stop:
                steps.append(Step(start, stop, new))
                start, new = begins, []
            stop, length = ends, ends - begins
        else:
            content, pieces = describe(item)
            new += pieces
            length = len(pieces)
        placed[item.identity] = (content, size, size + length)
        size += length
    return [*steps, Step(start, stop, new)], placed


def snapshot(value: Any) -> Any:
    """A copy that nobody else can change. Several times quicker than deepcopy on plain data."""
    kind = type(value)
    if kind in _UNCHANGING:
        return value
    if kind is dict:
        return {key: snapshot(each) for key, each in value.items()}
    return kind(map(snapshot, value)) if kind is list or kind is tuple else copy.deepcopy(value)


def _only_adds(last: LastInput, items: Sequence[Item]) -> bool:
    """Most calls do, and then no item needs placing again."""
    if not len(last.placed) == last.length <= len(items):
        return False
    for item, (identity, known) in zip(items, last.placed.items(), strict=False):
        if item.identity != identity or item.content != known[0]:
            return False
    return True
