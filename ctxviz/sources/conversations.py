"""Rebuild calls from messages, for sources that did not record them: one call before each reply."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ctxviz.trail import wording
from ctxviz.trail.calls import Call, Input, Usage
from ctxviz.trail.folder import Folder, History
from ctxviz.trail.messages import Kind, Message, Piece
from ctxviz.trail.trail import Origin, Trail

UNKNOWN_SUMMARY = "(A summary stood here. A history does not keep its text.)"


class Turn(NamedTuple):
    """A message, and for a reply what is known of the call that made it."""

    message: Message
    usage: Usage | None = None
    model: str = ""
    provider: str = ""


class NewestSummary(NamedTuple):
    """A state keeps every original message, and only the newest summary."""

    message: Message
    cutoff: int
    """It replaces the messages before this index."""
    created_at: int | None


class _Rebuilder:
    def __init__(self, thread: str, name: str, origin: Origin) -> None:
        self._messages: list[Message] = []
        self.trail = Trail(thread, name, origin, lambda pieces: [self._messages[int(p.slot)] for p in pieces])

    def piece(self, message: Message, kind: Kind, cites: str) -> Piece:
        slot = str(len(self._messages))
        self._messages.append(message)
        return Piece(
            slot.encode(), kind, message.role, message.tokens, slot, message.name, message.call_id, cites,
            structured=not isinstance(message.content, str), failed=message.failed,
        )  # fmt: skip

    def pieces(self, messages: Sequence[Message], may_open_with_summary: bool) -> list[Piece]:
        kinds = wording.classify_all(messages, may_open_with_summary)
        return [self.piece(message, *kind) for message, kind in zip(messages, kinds, strict=True)]

    def play(self, sent: Input, pieces: list[Piece], turns: Sequence[Turn], at: float = 0.0) -> Input:
        for piece, turn in zip(pieces, turns, strict=True):
            if piece.role == "assistant" and sent:
                self.trail.add_call(
                    Call(
                        sent,
                        model=turn.model,
                        provider=turn.provider,
                        started=at,
                        reply=piece,
                        usage=turn.usage,
                    )
                )
            sent = sent.extended([piece])
        return sent

    def finish(self, sent: Input, at: float = 0.0) -> None:
        """Add the call that would come next, unless it has nothing new to show but the last reply."""
        last = self.trail.calls[-1] if self.trail.calls else None
        if sent and (not last or sent.since(last.input) != ([last.reply], [])):
            self.trail.add_call(Call(sent, started=at))


def trail_of_state(
    thread: str, origin: Origin, turns: Sequence[Turn], summary: NewestSummary | None = None, at: float = 0.0
) -> Trail:
    rebuilder = _Rebuilder(thread, thread, origin)
    pieces = rebuilder.pieces([turn.message for turn in turns], may_open_with_summary=True)
    created = _first_to_see(summary, turns) if summary else len(turns)
    sent = rebuilder.play(Input([]), pieces[:created], turns[:created], at)
    if summary:
        if unseen := [piece for piece in pieces[: summary.cutoff] if piece not in rebuilder.trail.first_seen]:
            rebuilder.finish(Input(pieces[: pieces.index(unseen[-1]) + 1]), at)
        [stand_in] = rebuilder.pieces([summary.message], may_open_with_summary=True)
        sent = rebuilder.play(
            Input([stand_in, *pieces[summary.cutoff : created]]), pieces[created:], turns[created:], at
        )
    rebuilder.finish(sent, at)
    return rebuilder.trail


def _first_to_see(summary: NewestSummary, turns: Sequence[Turn]) -> int:
    if summary.created_at is not None:
        return max(summary.cutoff, summary.created_at)
    # Older releases do not say when they summarised, but the reported usage falls there.
    reports = [(index, turn.usage.input) for index, turn in enumerate(turns) if turn.usage]
    falls = [
        index for (_, before), (index, now) in pairwise(reports) if now < before and index >= summary.cutoff
    ]
    return falls[-1] if falls else len(turns)


def trails_of_histories(folder: Folder) -> list[Trail]:
    trails = [_trail_of_history(name, history) for name, history in folder.histories.items()]
    return [trail for trail in trails if trail.calls]


def _trail_of_history(record: str, history: History) -> Trail:
    thread = record.rpartition("/")[2].removesuffix(".md")
    rebuilder, sent = _Rebuilder(thread, thread, "history"), Input([])
    at = history.sections[0].at - 1 if history.sections else 0.0
    for section in history.sections:
        pieces = rebuilder.pieces(section.messages, may_open_with_summary=False)
        rebuilder.finish(
            rebuilder.play(sent, pieces, [Turn(message) for message in section.messages], at), at
        )
        sent, at = Input([rebuilder.piece(Message("user", UNKNOWN_SUMMARY), "summary", record)]), section.at
    rebuilder.finish(sent, at)
    return rebuilder.trail
