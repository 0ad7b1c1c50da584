"""How much of each call a provider's prompt cache could serve, and where that prefix broke."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, takewhile

from ctxviz.analysis.changes import CLEARED_KEY
from ctxviz.trail.calls import Agent, Call, Input
from ctxviz.trail.messages import FIXED_KINDS, Kind, Piece
from ctxviz.trail.trail import Trail

_FIXED_NAMES: dict[Kind, str] = {
    "schema": "the tool schemas",
    "system": "the system prompt",
    "memory": "memory",
    "skills": "the skills",
}


@dataclass(frozen=True, slots=True)
class CacheBreak:
    call: int
    piece: Piece
    """The first that differed."""
    was: Piece
    """What the call before had in its place."""
    cause: str
    tokens: int
    """How many of this call's tokens come after the break, and so cost the full price."""


def cache_breaks(trail: Trail, agent: Agent | None = None) -> list[CacheBreak]:
    """The calls that did not begin with the whole of the call before. By default, every agent's."""
    breaks = []
    for call in trail.calls:
        before = trail.before(call)
        if before and call.kind == "agent" and agent in (None, call.agent):
            shared, difference = _compare(before, call)
            if difference:
                was, piece = difference
                cause = _cause(before, call, was, piece)
                breaks.append(CacheBreak(call.number, piece, was, cause, call.input_tokens - shared))
    return breaks


def cacheable_tokens(trail: Trail, call: Call) -> int:
    """The tokens with which this call repeats the one before: the most that a warm cache can serve."""
    before = trail.before(call)
    return _compare(before, call)[0] if before else 0


def _compare(before: Call, call: Call) -> tuple[int, tuple[Piece, Piece] | None]:
    same_model = before.model == call.model
    if same_model and call.input.grew_from(before.input):
        return min(before.input_tokens, call.input_tokens), None
    shared, difference = 0, None
    for was, piece in zip(_as_cached(before.input), _as_cached(call.input), strict=False):
        # A message's id is not sent, so it may change without harm.
        if not same_model or was.key != piece.key or was.call_id != piece.call_id:
            difference = was, piece
            break
        shared += piece.tokens
    return min(round(shared * call.scale), before.input_tokens), difference


def _as_cached(sent: Input) -> Iterator[Piece]:
    """Providers put tool schemas ahead of the system prompt. Recordings have them after it."""
    fixed = list(takewhile(lambda piece: piece.kind in FIXED_KINDS, sent))
    return chain(sorted(fixed, key=lambda piece: piece.kind != "schema"), islice(sent, len(fixed), None))


def _cause(before: Call, call: Call, was: Piece, piece: Piece) -> str:
    if before.model != call.model:
        return "the model changed"
    if changed := next((name for kind, name in _FIXED_NAMES.items() if kind in (was.kind, piece.kind)), ""):
        return f"{changed} changed"
    if call.summary:
        return "a summary replaced old turns"
    if was.slot and was.slot == piece.slot:
        if piece.kind == "preview":
            return "an old message was offloaded"
        if piece.key == CLEARED_KEY:
            return "an old tool result was cleared"
        shortened = piece.role == "assistant" and piece.tokens < was.tokens
        return "an old reply or its arguments were cut" if shortened else "an old message was edited"
    if was not in call.removed:
        return "a message was inserted or moved"
    carried_over = len(call.input) - len(call.added) - sum(p.kind in FIXED_KINDS for p in call.input)
    return "old messages slid out of the window" if carried_over > 0 else "the conversation started afresh"
