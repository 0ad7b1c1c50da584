"""What context management saved, once its own costs are paid."""

from dataclasses import dataclass

from ctxviz.trail import wording
from ctxviz.trail.calls import Call
from ctxviz.trail.messages import Piece, ToolCall
from ctxviz.trail.trail import Trail

_READING_TOOLS = frozenset({"read_file", "grep", "ls", "glob"})


@dataclass(frozen=True, slots=True)
class NetEffect:
    """Tokens, summed over every call of every agent."""

    kept_out: int
    """An estimate, since no provider ever counted them."""
    summariser: int
    """Its input and output."""
    read_back: int
    """Calls that did nothing but ask for a record, and what they fetched on each call that carried it."""

    @property
    def net(self) -> int:
        return self.kept_out - self.summariser - self.read_back


def net_effect(trail: Trail) -> NetEffect:
    fetched, errands = read_backs(trail)
    kept_out = summariser = read_back = 0.0
    carried = {0: 0}
    for call in trail.calls:
        if call.kind == "summary":
            summariser += call.input_tokens + call.output_tokens
            continue
        change = sum(p.tokens for p in call.added if p in fetched)
        change -= sum(p.tokens for p in call.removed if p in fetched)
        carried[call.number] = carried.get(call.previous, 0) + change
        kept_out += call.kept_out
        if call in errands:
            read_back += call.input_tokens + call.output_tokens
        else:
            read_back += carried[call.number] * call.scale
    return NetEffect(round(kept_out), round(summariser), round(read_back))


def read_backs(trail: Trail) -> tuple[set[Piece], set[Call]]:
    """The results with which an agent read its own records, and the calls that asked for nothing else."""
    asked: dict[Call, list[Piece]] = {}
    for piece, call in list(trail.first_seen.items()):
        if piece.role == "tool" and piece.name in _READING_TOOLS and (asker := trail.before(call)):
            asked.setdefault(asker, []).append(piece)
    replies = {call: call.reply for call in asked if call.reply}
    fetched, errands = set(), set()
    for call, reply in zip(replies, trail.read(list(replies.values())), strict=True):
        ids = {tool_call.id for tool_call in reply.tool_calls if _reads_record(tool_call)}
        fetched |= {piece for piece in asked[call] if piece.call_id in ids}
        if ids and len(ids) == len(reply.tool_calls):
            errands.add(call)
    return fetched, errands


def _reads_record(tool_call: ToolCall) -> bool:
    arguments = str(tool_call.args)
    return tool_call.name in _READING_TOOLS and (wording.RESULTS in arguments or wording.HISTORY in arguments)
