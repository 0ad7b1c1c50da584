"""What a policy does to content: how much stays in view, how much can be fetched, how much is gone."""

from collections import defaultdict
from dataclasses import dataclass

from ctxviz.trail.calls import Agent, Call
from ctxviz.trail.messages import FIXED_KINDS, Piece
from ctxviz.trail.trail import Trail

NEGLIGIBLE_TOKENS = 20
"""Two previews of one result differ by a few tokens, in the path that they cite."""

_NOT_CONTENT = FIXED_KINDS | {"summary"}


@dataclass(frozen=True, slots=True)
class Retention:
    """Estimated tokens of everything said, by where they are at each agent's last call."""

    in_context: int
    reachable: int
    """Out of the context, but in a record that the agent can read."""
    gone: int
    kept: float
    """Over all calls, the share of what had been said that was in the input."""


@dataclass(frozen=True, slots=True)
class Hidden:
    """What the recorded run had in front of it, and a replay of it has not."""

    share: float
    """Call by call."""
    never_shown: int
    """Estimated tokens that no call of the replay sees at all."""


@dataclass(slots=True)
class _Content:
    whole: int
    stored: int
    """What a history would hold of it, or lead to."""
    offloaded: bool = False
    in_history: bool = False


def retention(trail: Trail) -> Retention:
    calls: dict[Agent, list[Call]] = defaultdict(list)
    for call in trail.calls:
        if call.kind == "agent":
            calls[call.agent].append(call)
    in_context = reachable = gone = shown = kept_out = 0
    for own in calls.values():
        last = _in_view(own[-1])
        for identity, content in _contents(trail, own).items():
            visible = min(last.get(identity, 0), content.whole)
            safe = content.in_history or (content.offloaded and identity in last)
            stored = max(0, content.stored - visible) if safe else 0
            in_context, reachable = in_context + visible, reachable + stored
            gone += content.whole - visible - stored
        for call in own:
            shown += sum(tokens for kind, tokens in call.estimates.items() if kind not in _NOT_CONTENT)
            kept_out += call.kept_out + call.estimates.get("summary", 0)
    return Retention(in_context, reachable, gone, shown / (shown + kept_out) if kept_out > 0 else 1.0)


def hidden(recorded: Trail, replayed: Trail) -> Hidden:
    had = lacks = 0
    pairs = zip(
        *([c for c in trail.calls if c.kind == "agent"] for trail in (recorded, replayed)), strict=False
    )
    most: dict[tuple[Agent, str], tuple[int, int]] = {}
    for before, after in pairs:
        was, now = _in_view(before), _in_view(after)
        had += sum(was.values())
        lacks += sum(max(0, tokens - now.get(identity, 0)) for identity, tokens in was.items())
        for piece in [*before.added, *after.added]:
            identity = _identity(piece)
            then, since = most.get((before.agent, identity), (0, 0))
            most[before.agent, identity] = max(then, was.get(identity, 0)), max(since, now.get(identity, 0))
    never = sum(then - since for then, since in most.values() if then - since > NEGLIGIBLE_TOKENS)
    return Hidden(lacks / (had or 1), never)


def _contents(trail: Trail, calls: list[Call]) -> dict[str, _Content]:
    contents: dict[str, _Content] = {}
    unsaved: set[str] = set()
    for call in calls:
        for piece in call.added:
            if piece.kind in _NOT_CONTENT:
                continue
            if (content := contents.get(_identity(piece))) is None:
                original = trail.originals.get(piece)
                whole = max(original.piece.tokens if original else 0, piece.tokens)
                content = contents[_identity(piece)] = _Content(whole, piece.tokens)
                unsaved.add(_identity(piece))
            if piece.kind == "preview":
                content.offloaded, content.stored = True, content.whole
            elif piece.role == "assistant":
                # A history gets truncated arguments as they are. Clearing only changes the request.
                content.stored = min(content.stored, piece.tokens)
        if summary := call.summary:
            replaced = unsaved - _in_view(call).keys()
            unsaved -= replaced
            for identity in replaced:
                contents[identity].in_history = bool(summary.cites)
    return contents


def _in_view(call: Call) -> dict[str, int]:
    return {_identity(piece): piece.tokens for piece in call.input if piece.kind not in _NOT_CONTENT}


def _identity(piece: Piece) -> str:
    """A replay gives a message that had no id one of the form `key#number`."""
    return piece.slot.partition("#")[0] or piece.key.hex()
