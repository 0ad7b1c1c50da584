"""The calls of one thread, and how each differs from the one before."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import Any, Literal

from ctxviz.trail.calls import Agent, Call, FileState, Input, Result
from ctxviz.trail.errors import Unusable
from ctxviz.trail.messages import FIXED_KINDS, Message, Piece
from ctxviz.trail.policy import Policy

Origin = Literal["recording", "transcript", "checkpoint", "history"]
SCRIPTED_PROVIDER = "scripted"

_READ_AT_ONCE = 500


@dataclass(eq=False, repr=False)
class Trail:
    """A live trail grows while pages read it, so its lists are only ever appended to."""

    id: str
    name: str
    origin: Origin
    read: Callable[[Sequence[Piece]], list[Message]]
    """Loads the text of pieces."""
    policy: Policy | None = None
    policy_assumed: bool = False
    calls: list[Call] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """What the recorder failed to write."""
    cited_files: dict[Piece, FileState] = field(default_factory=dict)
    """The previews and summaries whose record was in the folder when they first appeared."""
    originals: dict[Piece, Result] = field(default_factory=dict)
    """The raw result behind each tool message."""
    first_seen: dict[Piece, Call] = field(default_factory=dict)
    agents: list[Agent] = field(default_factory=list)

    _latest: dict[object, Call] = field(default_factory=dict)
    _unclaimed: dict[tuple[Agent, str], list[Result]] = field(default_factory=dict)
    _claimed: dict[str, Result] = field(default_factory=dict)
    _slots: set[tuple[Agent, str]] = field(default_factory=set)
    _summarising: set[Agent] = field(default_factory=set)
    _digests: dict[object, dict[Piece, Any]] = field(default_factory=dict)

    @property
    def started(self) -> float:
        return self.calls[0].started if self.calls else 0.0

    @property
    def failed_result(self) -> Piece | None:
        """A tool's error that no call followed, and so the likely end of the run."""
        last = self.results[-1] if self.results else None
        return last.piece if last and last.piece.failed and last.at > self.updated else None

    @property
    def updated(self) -> float:
        return self.calls[-1].started if self.calls else 0.0

    @property
    def scripted(self) -> bool:
        return bool(self.calls) and self.calls[0].provider == SCRIPTED_PROVIDER

    def call(self, number: int) -> Call:
        if not 1 <= number <= len(self.calls):
            raise Unusable(f"There is no call {number}: this trail has calls 1 to {len(self.calls)}.")
        return self.calls[number - 1]

    def before(self, call: Call) -> Call | None:
        return self.calls[call.previous - 1] if call.previous else None

    def calls_of(self, agent: Agent | None = None) -> list[Call]:
        """One agent's own calls, without its summariser's. By default, the main agent's."""
        agent = agent or next(iter(self.agents), None)
        return [call for call in self.calls if call.agent == agent and call.kind == "agent"]

    def message(self, piece: Piece) -> Message:
        return self.read([piece])[0]

    def messages(self, pieces: Sequence[Piece]) -> Iterator[tuple[Piece, Message]]:
        """Any number of pieces with their text, without holding it all at once."""
        for batch in batched(pieces, _READ_AT_ONCE, strict=False):
            yield from zip(batch, self.read(batch), strict=True)

    def digest[T](self, pieces: Iterable[Piece], work_out: Callable[[Message], T]) -> Mapping[Piece, T]:
        """Something about the text of at least these pieces, worked out once however the trail grows."""
        known = self._digests.setdefault(work_out, {})
        new = [piece for piece in dict.fromkeys(pieces) if piece not in known]
        known.update({piece: work_out(message) for piece, message in self.messages(new)})
        return known

    def pieces(self) -> list[Piece]:
        """Every distinct piece that an agent sent, in order of first appearance."""
        return list(self.first_seen)

    def add_result(self, result: Result) -> None:
        self.results.append(result)
        self._unclaimed.setdefault((result.agent, result.piece.call_id), []).append(result)

    def add_call(self, call: Call, after: Call | None = None) -> None:
        """Take in the next call. `after` is the call whose reply it carries on from, if known."""
        if after and after.agent != call.agent:
            after = None
        # Invocations of one thread can overlap or fork, so the latest call is only the last resort.
        after = self._latest.get((call.agent, call.invocation)) or after or self._latest.get(call.agent)
        call.added, call.removed = call.input.since(after.input if after else Input([]))
        if after and (first := self._saw_summary_first(call)):
            after = first  # Its reply was taken out of the thread, but its summary stayed.
            call.added, call.removed = call.input.since(after.input)
        call.number, call.previous = len(self.calls) + 1, after.number if after else 0
        estimates = dict(after.estimates) if after else {}
        for sign, pieces in (1, call.added), (-1, call.removed):
            for piece in pieces:
                estimates[piece.kind] = estimates.get(piece.kind, 0) + sign * piece.tokens
        call.estimates = {kind: tokens for kind, tokens in estimates.items() if tokens}
        if call.kind == "agent":
            if call.agent not in self._latest:
                self.agents.append(call.agent)
            self._latest[call.agent] = self._latest[call.agent, call.invocation] = call
            self._note_first_sights(call)
            call.summary = self._new_summary(call)
            call.kept_out = self._kept_out(call, after)
        else:
            self._summarising.add(call.agent)
        self.calls.append(call)

    def _saw_summary_first(self, call: Call) -> Call | None:
        """The call that already had the summary which seems new in this one."""
        if not call.removed or call.agent in self._summarising:
            return None
        first = next((self.first_seen.get(piece) for piece in call.added if piece.kind == "summary"), None)
        return first if first and first.agent == call.agent else None

    def _note_first_sights(self, call: Call) -> None:
        for piece in call.added:
            if self.first_seen.setdefault(piece, call) is call and piece.role == "tool":
                if piece.slot in self._claimed:  # The same message, since cleared or offloaded.
                    self.originals[piece] = self._claimed[piece.slot]
                elif waiting := self._unclaimed.get((call.agent, piece.call_id)):
                    same = [result for result in waiting if result.piece.key == piece.key]
                    self.originals[piece] = result = (same or waiting)[0]
                    waiting.remove(result)
                    if piece.slot:
                        self._claimed[piece.slot] = result

    def _new_summary(self, call: Call) -> Piece | None:
        # A summariser that repeats itself word for word adds no new piece.
        repeated = call.removed and call.agent in self._summarising
        self._summarising.discard(call.agent)
        return next((p for p in (call.input if repeated else call.added) if p.kind == "summary"), None)

    def _kept_out(self, call: Call, after: Call | None) -> int:
        if call.removed and not call.summary and len(_talk(call.added)) == len(_talk(call.input)):
            after = None  # Nothing carries over: the thread's id was used for a new conversation.
        kept_out = after.kept_out + sum(piece.tokens for piece in _talk(call.removed)) if after else 0
        for piece in _talk(call.added):
            is_new = not after or not piece.slot or (call.agent, piece.slot) not in self._slots
            self._slots.add((call.agent, piece.slot))
            if is_new and piece.kind != "summary":
                original = self.originals.get(piece)
                kept_out += original.piece.tokens if original else piece.tokens
            kept_out -= piece.tokens
        return kept_out


def _talk(pieces: Iterable[Piece]) -> list[Piece]:
    return [piece for piece in pieces if piece.kind not in FIXED_KINDS]
