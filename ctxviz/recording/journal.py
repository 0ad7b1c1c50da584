"""Turn calls into events, whichever framework made them, and never let a failure reach the agent."""

import hashlib
import logging
import os
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from uuid import uuid4
from weakref import WeakValueDictionary

from msgspec import Struct

from ctxviz.recording import events
from ctxviz.recording.cited_files import CitedFiles
from ctxviz.recording.inputs import TOOLS, Item, LastInput, difference
from ctxviz.recording.writer import Writer, ruins_file
from ctxviz.trail.calls import Agent, CallKind, Usage
from ctxviz.trail.keys import describe_error
from ctxviz.trail.messages import Message, Piece
from ctxviz.trail.policy import Policy
from ctxviz.trail.text import encodable, to_bytes

logger = logging.getLogger("ctxviz")

REMEMBERED_AGENTS = 256
"""Bounds a server's memory. An agent that was forgotten stores its next list of pieces whole."""
KEPT_OPEN = 16
"""How many folders keep their file open after their last recorder has gone."""
_REMEMBERED_TOOLSETS = 8


@dataclass(slots=True, eq=False)
class Invocation:
    thread: str
    name: str = ""
    policy: Policy | None = None
    policy_assumed: bool = False
    follows: list[str] = field(default_factory=list)
    id: str = field(default_factory=lambda: uuid4().hex[:12])
    opened_in: Writer | None = None


Describe = Callable[[Writer, Item], tuple[object, list[Piece]]]
"""Gives a copy of a new item's content that nobody else can change, and the item's pieces."""


class Ticket(Struct, frozen=True):
    """Names a call that has started."""

    invocation: Invocation
    writer: Writer
    call: int


class Journal:
    @staticmethod
    def of(folder: str | os.PathLike[str]) -> Journal:
        """Recorders of one folder share a file, so making one per request costs nothing."""
        return _shared(os.getpid(), Path(folder).expanduser().absolute())

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        self._writer: Writer | None = None
        self._last: OrderedDict[tuple[str, Agent], LastInput] = OrderedDict()
        self._toolsets: deque[tuple[object, list[Piece]]] = deque(maxlen=_REMEMBERED_TOOLSETS)
        self._cited = CitedFiles(folder)
        self._lost: dict[Invocation, tuple[int, str]] = {}
        self._complained = False

    def start(
        self,
        invocation: Invocation,
        agent: Agent,
        kind: CallKind,
        model: tuple[str, str],
        items: Sequence[Item],
        describe: Describe,
        after: str = "",
        unsent: list[str] | None = None,
    ) -> Ticket | None:
        with self._recording(invocation) as pending:
            writer = self._open(invocation)
            window = (invocation.thread, agent)
            last = self._last.get(window) or LastInput()
            steps, placed = difference(last, items, partial(self._describe, describe, writer))
            # A history is looked at once for each summary, so the summariser's call must not take that turn.
            new = [*step.new for step in steps if kind == "agent"]
            cited = [(piece, state) for piece in new if piece.cites and (state := self._cited.look_at(piece))]
            writer.calls += 1
            provider, name = map(encodable, model)
            at, call = time.time(), writer.calls
            sent = last.call, steps, after, cited, unsent or []
            pending.append(events.Started(at, invocation.id, call, agent, kind, name, provider, *sent))
            if kind == "agent":
                self._last[window] = LastInput(call, placed, len(items))
                self._last.move_to_end(window)
                if len(self._last) > REMEMBERED_AGENTS:
                    self._last.popitem(last=False)
            return Ticket(invocation, writer, call)

    def end(self, ticket: Ticket, reply: Message, reply_id: str, usage: Usage | None) -> None:
        with self._recording(ticket.invocation) as pending:
            if ticket.writer is self._open(ticket.invocation):
                piece = ticket.writer.piece(reply, reply_id)
                pending.append(events.Ended(time.time(), ticket.invocation.id, ticket.call, piece, usage))

    def fail(self, ticket: Ticket, error: BaseException) -> None:
        with self._recording(ticket.invocation) as pending:
            if ticket.writer is self._open(ticket.invocation):
                reason = encodable(describe_error(error))
                pending.append(events.Ended(time.time(), ticket.invocation.id, ticket.call, error=reason))

    def returned(self, invocation: Invocation, agent: Agent, result: Message) -> None:
        with self._recording(invocation) as pending:
            piece = self._open(invocation).piece(result, kind="result")
            text = result.record_text
            differs = piece.structured or encodable(text) != text
            sha256 = hashlib.sha256(to_bytes(text)).digest() if differs else None
            pending.append(events.Returned(time.time(), invocation.id, agent, piece, sha256))

    def close(self) -> None:
        """Let go of the file. A later event starts a new one."""
        with self._lock:
            if self._writer:
                self._writer.close()
            self._writer = None
            self._forget()

    def _forget(self) -> None:
        """Later calls must not lean on what the file lacks."""
        self._last.clear()
        self._toolsets.clear()
        self._cited = CitedFiles(self.folder)

    def _describe(self, describe: Describe, writer: Writer, item: Item) -> tuple[object, list[Piece]]:
        """Each new thread and subagent sends the same schemas again, which are most of a short call."""
        if item.identity != TOOLS:
            return describe(writer, item)
        if not (toolset := next((known for known in self._toolsets if known[0] == item.content), None)):
            self._toolsets.appendleft(toolset := describe(writer, item))
        return toolset

    def _open(self, invocation: Invocation) -> Writer:
        if self._writer and not self._writer.in_place():
            self.close()
            self._note_gap(
                invocation, 0, "The recording was deleted, moved or overwritten while the agent ran."
            )
        self._writer = self._writer or Writer(self.folder)
        return self._writer

    @contextmanager
    def _recording(self, invocation: Invocation) -> Iterator[list[events.Event]]:
        """Commit the events that the block adds. If anything fails, count a gap and carry on."""
        with self._lock:
            try:
                pending: list[events.Event] = []
                yield pending
                self._commit(invocation, pending)
            except Exception as error:
                self._forget()
                if ruins_file(error):
                    self.close()
                self._note_gap(invocation, 1, encodable(describe_error(error)))

    def _note_gap(self, invocation: Invocation, events_lost: int, reason: str) -> None:
        self._lost[invocation] = (self._lost.pop(invocation, (0, ""))[0] + events_lost, reason)
        if len(self._lost) > REMEMBERED_AGENTS:  # A disk can stay full for as long as a server runs.
            del self._lost[next(iter(self._lost))]
        if not self._complained:
            self._complained = True
            logger.warning("ctxviz: the trail in %s will have a gap. %s", self.folder, reason)

    def _commit(self, invocation: Invocation, pending: list[events.Event]) -> None:
        assert self._writer
        at = pending[0].at if pending else time.time()
        unopened = [each for each in {invocation, *self._lost} if each.opened_in is not self._writer]
        opened = [
            events.Opened(at, each.id, each.thread, each.name, each.policy, each.policy_assumed, each.follows)
            for each in unopened
        ]
        gaps = [events.Gap(at, each.id, lost, reason) for each, (lost, reason) in self._lost.items()]
        self._writer.commit([*opened, *gaps, *pending])
        self._lost.clear()
        for each in unopened:
            each.opened_in = self._writer


_in_use: WeakValueDictionary[tuple[int, Path], Journal] = WeakValueDictionary()


@lru_cache(KEPT_OPEN)
def _shared(pid: int, folder: Path) -> Journal:
    """A server that records each request in a folder of its own must not run out of descriptors."""
    return _in_use.setdefault((pid, folder), Journal(folder))
