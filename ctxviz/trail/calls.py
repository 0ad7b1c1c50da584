"""One request to a model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from msgspec import Struct

from ctxviz.trail.messages import Kind, Piece

CallKind = Literal["agent", "summary"]


class Input:
    """The pieces that a call sent.

    Most calls only add to the one before, so they share its list and differ in length. That
    keeps a trail linear in its messages, though each call resends all of them.
    """

    __slots__ = ("_pieces", "_size")

    def __init__(self, pieces: list[Piece]) -> None:
        self._pieces, self._size = pieces, len(pieces)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Piece]:
        return islice(self._pieces, self._size)

    def between(self, start: int, stop: int) -> list[Piece]:
        return self._pieces[start : min(stop, self._size)]

    def extended(self, more: Sequence[Piece]) -> Input:
        pieces = self._pieces if self._size == len(self._pieces) else list(self)
        pieces.extend(more)
        return Input(pieces)

    def grew_from(self, earlier: Input) -> bool:
        return self._pieces is earlier._pieces and self._size >= earlier._size

    def since(self, earlier: Input) -> tuple[list[Piece], list[Piece]]:
        """What was added to an earlier input, and what was removed from it."""
        if self.grew_from(earlier):
            return self.between(len(earlier), self._size), []
        now, before = Counter(self), Counter(earlier)
        return list((now - before).elements()), list((before - now).elements())


class Usage(Struct, frozen=True, array_like=True, gc=False):
    """Tokens as the provider reported them. `input` includes the cached ones."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0

    @classmethod
    def reported(cls, metadata: object) -> Usage | None:
        """From LangChain's `usage_metadata`. A server that counts nothing sends zeros, which is no report."""
        if not isinstance(metadata, dict):
            return None
        details = metadata.get("input_token_details")
        cached = details if isinstance(details, dict) else {}
        # Anthropic splits cache writes by lifetime, and then leaves their total at zero.
        writes = ("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
        total, short_lived, long_lived = (_whole(cached.get(name)) for name in writes)
        usage = cls(
            _whole(metadata.get("input_tokens")),
            _whole(metadata.get("output_tokens")),
            _whole(cached.get("cache_read")),
            total or short_lived + long_lived,
        )
        return usage if usage.input else None


def _whole(value: object) -> int:
    return value if isinstance(value, int) and 0 < value < 1 << 40 else 0


class Agent(Struct, frozen=True, array_like=True, gc=False):
    """The owner of one context window: a top-level agent, or one run of a subagent."""

    name: str = "main"
    task: str = ""
    """Tells apart runs of a subagent. Empty for a top-level agent."""
    call_id: str = ""
    """The id of the tool call that started a subagent."""


class FileState(Struct, frozen=True, array_like=True, gc=False):
    """A record as the recorder found it when a preview or summary first cited it."""

    size: int
    sha256: bytes
    sections: tuple[tuple[bytes, int], ...] = ()
    """Of a history: the `section_digests` of those that are new. Older recordings have none."""


@dataclass(slots=True, eq=False)
class Result:
    """What a tool returned, before anything could offload or cut it."""

    agent: Agent
    at: float
    piece: Piece
    sha256: bytes
    """Of the bytes that its record must hold."""


@dataclass(slots=True, eq=False, repr=False)
class Call:
    input: Input
    agent: Agent = field(default_factory=Agent)
    kind: CallKind = "agent"
    invocation: str = ""
    model: str = ""
    provider: str = ""
    started: float = 0.0
    """Seconds since the epoch; 0 where the source keeps no times."""
    ended: float | None = None
    reply: Piece | None = None
    usage: Usage | None = None
    error: str = ""

    # The trail sets the rest when it takes the call in.
    number: int = 0
    previous: int = 0
    """The number of the same agent's call that this one carries on from; 0 if none."""
    added: list[Piece] = field(default_factory=list)
    removed: list[Piece] = field(default_factory=list)
    estimates: dict[Kind, int] = field(default_factory=dict)
    kept_out: int = 0
    """Estimated tokens that this input would also hold, had nothing ever been removed."""
    summary: Piece | None = None
    """The summary that has replaced old turns since the call before."""

    @property
    def estimate(self) -> int:
        return sum(self.estimates.values())

    @property
    def estimated(self) -> bool:
        return self.usage is None

    @property
    def input_tokens(self) -> int:
        return self.usage.input if self.usage else self.estimate

    @property
    def output_tokens(self) -> int:
        if self.usage:
            return self.usage.output
        return self.reply.tokens if self.reply else 0

    @property
    def scale(self) -> float:
        """What turns this call's estimates into shares of its reported total."""
        return self.input_tokens / (self.estimate or 1)

    @property
    def parts(self) -> dict[Kind, int]:
        """Tokens by kind of content, adding up to `input_tokens` exactly."""
        return dict(zip(self.estimates, self.shares(list(self.estimates.values())), strict=True))

    def shares(self, estimates: list[int]) -> list[int]:
        # Rounding the running total, not each share, leaves no remainder.
        scale, running, given, shares = self.scale, 0, 0, []
        for tokens in estimates:
            running += tokens
            shares.append(round(running * scale) - given)
            given += shares[-1]
        return shares
