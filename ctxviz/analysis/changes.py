"""What left an agent's context between two calls, and why."""

import hashlib
from typing import Literal, NamedTuple

from ctxviz.trail import wording
from ctxviz.trail.calls import Call
from ctxviz.trail.messages import FIXED_KINDS, Piece
from ctxviz.trail.trail import Trail

Cause = Literal[
    "offloaded", "summarised", "cleared", "truncated", "arguments cut", "slid out", "rewritten", "restarted"
]
UNSTORED: dict[Cause, str] = {
    "cleared": "cleared",
    "truncated": "cut to their head and tail",
    "arguments cut": "cut short in their arguments",
    "slid out": "left out of a sliding window",
}
"""The causes that write no record, with what happens to the messages."""

CLEARED_KEY = hashlib.sha256(wording.CLEARED.encode()).digest()


class Change(NamedTuple):
    cause: Cause
    was: Piece
    now: Piece | None
    """What stands in its place."""

    @property
    def tokens(self) -> int:
        return max(0, self.was.tokens - (self.now.tokens if self.now else 0))


def changes(trail: Trail, call: Call) -> list[Change]:
    if call.kind != "agent":
        return []
    removed = [piece for piece in call.removed if piece.kind not in FIXED_KINDS]
    by_slot = {piece.slot: piece for piece in removed if piece.slot}
    found, replaced = [], set()
    for piece in call.added:
        if was := by_slot.get(piece.slot):
            replaced.add(was)
            found.append(Change(_rewriting(was, piece), was, piece))
        elif trail.first_seen.get(piece) is call:
            raw = original.piece if (original := trail.originals.get(piece)) else piece
            if piece.kind == "preview" or (raw.key != piece.key and raw.tokens > piece.tokens + 10):
                found.append(Change(_rewriting(raw, piece), raw, piece))
    if gone := [piece for piece in removed if piece not in replaced]:
        cause = _leaving(trail, call)
        # A message with no id was added to one request only, and was never in the conversation.
        found += [Change(cause, piece, None) for piece in gone if piece.slot or cause == "summarised"]
    return found


def on_demand(call: Call) -> bool:
    """Whether the call's new summary was asked for, and not set off by the trigger."""
    return any(piece.name == wording.COMPACT_TOOL and piece.role == "tool" for piece in call.added)


def _rewriting(was: Piece, now: Piece) -> Cause:
    if now.kind == "preview":
        return "offloaded"
    if now.key == CLEARED_KEY:
        return "cleared"
    if now.tokens >= was.tokens:
        return "rewritten"
    return "truncated" if now.role == "tool" else "arguments cut" if now.role == "assistant" else "rewritten"


def _leaving(trail: Trail, call: Call) -> Cause:
    if call.summary:
        return "summarised"
    before, added = trail.before(call), set(call.added)
    reply = before.reply.slot if before and before.reply else None
    carries_on = any(p.kind not in FIXED_KINDS and (p not in added or p.slot == reply) for p in call.input)
    return "slid out" if carries_on else "restarted"
