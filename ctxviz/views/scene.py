"""What the Trail page is looking at: a trail, one context window in it, and one call."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from ctxviz.analysis.audit import Audit
from ctxviz.analysis.links import Link
from ctxviz.trail import wording
from ctxviz.trail.calls import Agent, Call
from ctxviz.trail.folder import Folder
from ctxviz.trail.messages import Piece
from ctxviz.trail.trail import Trail
from ctxviz.views.selection import REPLY, Selection

_REMEMBERED = 64
_UNKNOWN = sentinel("_UNKNOWN")


class Window(NamedTuple):
    name: str
    agent: Agent | None
    """None for the summariser, whose calls each stand alone."""
    calls: list[Call]


def numbered(call: Call) -> list[Piece]:
    """A call's input in the order that a selection's `message` counts: messages, then tool schemas."""
    return sorted(call.input, key=lambda piece: piece.kind == "schema")


def windows(trail: Trail) -> list[Window]:
    """The main agent's first."""
    calls: dict[Agent | None, list[Call]] = {agent: [] for agent in list(trail.agents)}
    for call in list(trail.calls):
        calls.setdefault(call.agent if call.kind == "agent" else None, []).append(call)

    def name(index: int, agent: Agent | None) -> str:
        if agent is None:
            return "summariser"
        if agent.task:
            return f"subagent {agent.name}, from call {calls[agent][0].number}"
        return f"agent {agent.name}" if index else "main agent"

    return [Window(name(i, agent), agent, own) for i, (agent, own) in enumerate(calls.items()) if own]


@dataclass(eq=False)
class Scene:
    folder: Folder
    trail: Trail | None
    """None in a folder that has records and nothing else."""
    audit: Audit | None = None
    """None until it is ready."""
    selection: Selection = field(default_factory=Selection)
    find: str = ""
    memo: dict[object, Any] = field(default_factory=dict)
    """Shared by every reader, for as long as the folder stays as it is."""

    def remember[T](self, key: object, work_out: Callable[[], T]) -> T:
        key = self.trail, key
        result: T = self.memo.pop(key, _UNKNOWN)
        self.memo[key] = result = work_out() if result is _UNKNOWN else result
        for oldest in list(self.memo)[:-_REMEMBERED]:
            self.memo.pop(oldest, None)
        return result

    @property
    def windows(self) -> list[Window]:
        return self.remember("windows", lambda: windows(self.trail) if self.trail else [])

    @cached_property
    def call(self) -> Call:
        """The chosen call or, so that a live trail is followed, the main agent's newest."""
        assert self.trail
        number = self.selection.call
        return self.trail.call(number) if 0 < number <= len(self.trail.calls) else self.windows[0].calls[-1]

    @cached_property
    def window(self) -> Window:
        agent = self.call.agent if self.call.kind == "agent" else None
        return next((window for window in self.windows if window.agent == agent), self.windows[0])

    @cached_property
    def neighbours(self) -> list[int]:
        """The numbers of the calls before and after it in its window, or 0."""
        calls = self.window.calls
        index = bisect_left(calls, self.call.number, key=lambda call: call.number)
        return [calls[at].number if 0 <= at < len(calls) else 0 for at in (index - 1, index + 1)]

    def at_call(self, number: int) -> Scene:
        return replace(self, selection=self.selection.changed({"call": number}))

    @cached_property
    def sent(self) -> list[Piece]:
        return numbered(self.call)

    @cached_property
    def piece(self) -> Piece | None:
        """The chosen message. With none chosen, the one that says most about this call."""
        number, record = self.selection.message, self.selection.record
        if not self.trail:
            return None
        if record:
            return next((p for p in self.sent if p.cites and wording.record_name(p.cites) == record), None)
        if number == REPLY:
            return self.call.reply
        if 0 < number <= len(self.sent):
            return self.sent[number - 1]
        links = [p for p in (*self.sent, *self.call.added) if p.kind in ("preview", "summary")]
        return self.call.summary or next(reversed(links or list(self.call.input)), None)

    def link_to(self, record: str) -> Link | None:
        return self.audit.link_to.get(record) if self.audit else None
