"""Fold the events of a folder's recordings into trails, a little at a time."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec

from ctxviz.recording import events
from ctxviz.recording.reader import Reader
from ctxviz.trail.calls import Call, Input, Result
from ctxviz.trail.messages import Message, Piece
from ctxviz.trail.text import count
from ctxviz.trail.trail import Trail

UNREADABLE_BODY = "[ctxviz: this text is missing from the recording, or damaged]"


@dataclass(eq=False)
class _Recording:
    reader: Reader
    version: object = None
    calls: dict[int, Call] = field(default_factory=dict)
    seen: list[events.Event] = field(default_factory=list)


class Recordings:
    """All the recordings of one folder. A thread may run through several of them."""

    def __init__(self) -> None:
        self._files: dict[str, _Recording] = {}
        self._start_over()

    @property
    def trails(self) -> list[Trail]:
        return list(self._trails.values())

    @property
    def damage(self) -> dict[str, str]:
        return {name: file.reader.damage for name, file in self._files.items() if file.reader.damage}

    @property
    def event_count(self) -> int:
        return sum(len(file.seen) for file in self._files.values())

    def update(self, files: dict[str, tuple[Path, object]]) -> None:
        """Read what is new. `files` gives each recording's place on disk, and its version."""
        in_order = self._files.keys() <= files.keys()
        self._files = {name: self._files.get(name) or _Recording(Reader(files[name][0])) for name in files}
        batches = []
        for name, file in self._files.items():
            if file.version != files[name][1] or file.reader.damage:
                file.reader.path, file.version = files[name]
                new = file.reader.new_events()
                file.seen += new
                batches.append([(event, file) for event in new])
        if not (in_order and self._fold(batches, strict=True)):
            # A file has gone, or one has arrived with earlier calls of a thread that is already here.
            self._start_over()
            self._fold(
                [[(event, file) for event in file.seen] for file in self._files.values()], strict=False
            )

    def _start_over(self) -> None:
        self._trails: dict[str, Trail] = {}
        self._of_invocation: dict[str, Trail] = {}
        self._readers: dict[Trail, list[Reader]] = {}
        self._endings: dict[str, tuple[Trail, Call]] = {}
        """Each call, by the id of its reply and by that of the newest message that it was sent."""
        for file in self._files.values():
            file.calls = {}

    def _fold(self, batches: list[list[tuple[events.Event, _Recording]]], strict: bool) -> bool:
        for event, file in heapq.merge(*batches, key=lambda pair: pair[0].at):
            if isinstance(event, events.Opened):
                self._open(event, file)
            elif (trail := self._of_invocation.get(event.invocation)) is None:
                continue
            elif isinstance(event, events.Started):
                if strict and event.at < trail.updated:
                    return False
                self._start(trail, event, file)
            elif isinstance(event, events.Returned):
                trail.add_result(Result(event.agent, event.at, event.piece, event.sha256 or event.piece.key))
            elif isinstance(event, events.Gap):
                lost = f"{count(event.lost, 'event')} could not be written: " if event.lost else ""
                trail.gaps.append(lost + event.reason)
            elif call := file.calls.get(event.call):
                call.reply, call.usage, call.error = event.reply, event.usage, event.error
                call.ended = event.at
                if event.reply and event.reply.slot:
                    self._endings[event.reply.slot] = (trail, call)
        return True

    def _open(self, event: events.Opened, file: _Recording) -> None:
        carried_on = (self._endings[reply][0] for reply in event.follows if reply in self._endings)
        thread = event.thread or event.invocation
        trail = (
            self._of_invocation.get(event.invocation) or self._trails.get(thread) or next(carried_on, None)
        )
        if trail is None:
            readers: list[Reader] = []
            trail = self._trails[thread] = Trail(thread, thread, "recording", partial(_read, readers))
            self._readers[trail] = readers
        if file.reader not in self._readers[trail]:
            self._readers[trail].insert(0, file.reader)
        trail.name = event.name or trail.name
        if event.policy:
            trail.policy, trail.policy_assumed = event.policy, event.policy_assumed
        self._of_invocation[event.invocation] = trail

    def _start(self, trail: Trail, event: events.Started, file: _Recording) -> None:
        base = file.calls[event.base].input if event.base in file.calls else Input([])
        copied = sum(max(0, step.stop - step.start) for step in event.steps)
        if copied > len(base) or any(step.start < 0 for step in event.steps):
            trail.gaps.append("A call leans on one that is not in the recording, and was left out.")
            return
        if len(event.steps) == 1 and copied == len(base):
            sent = base.extended(event.steps[0].new)
        else:
            sent = Input(
                [piece for step in event.steps for piece in base.between(step.start, step.stop) + step.new]
            )
        call = Call(sent, event.agent, event.kind, event.invocation, event.model, event.provider, event.at)
        for piece, state in event.cited_files:
            trail.cited_files.setdefault(piece, state)
        earlier = (self._endings.get(message) for message in [event.after, *event.unsent])
        trail.add_call(call, next((each[1] for each in earlier if each and each[0] is trail), None))
        newest = next((piece for piece in reversed(call.added) if piece.slot), None)
        if newest and newest.role != "assistant" and call.kind == "agent":
            self._endings[newest.slot] = (trail, call)
        file.calls[event.call] = call


def _read(readers: list[Reader], pieces: Sequence[Piece]) -> list[Message]:
    bodies: dict[bytes, bytes] = {}
    wanted = {piece.key for piece in pieces}
    for reader in list(readers):
        if missing := wanted - bodies.keys():
            bodies |= reader.bodies(missing)
    return [_decode(piece, bodies.get(piece.key)) for piece in pieces]


def _decode(piece: Piece, body: bytes | None) -> Message:
    try:
        if body is not None:
            return events.decode_body(piece, body)
    except ValueError, msgspec.ValidationError, RecursionError:
        pass
    return Message(piece.role, UNREADABLE_BODY, call_id=piece.call_id, name=piece.name)
