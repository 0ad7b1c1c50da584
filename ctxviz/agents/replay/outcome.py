"""A finished replay, read back as a trail and measured against the recorded one."""

import math
from dataclasses import dataclass
from pathlib import Path

from ctxviz.analysis.retention import Hidden, Retention, hidden, retention
from ctxviz.sources import load
from ctxviz.trail.calls import Call
from ctxviz.trail.errors import Unusable
from ctxviz.trail.folder import Folder, pick_trail
from ctxviz.trail.policy import Policy
from ctxviz.trail.trail import Trail

_REFUSED = "ContextOverflowError"


@dataclass(frozen=True, eq=False)
class Outcome:
    policy: Policy
    folder: Folder
    trail: Trail
    numbers: list[int]
    """For each of the agents' own calls in the replay, its number in the recorded trail."""
    overflow_at: int | None
    """The recorded number of the first call that would not fit the window."""
    cut_short: bool
    """Whether the replay ends at a call that deepagents refuses, so that its totals are partial."""
    retention: Retention
    hidden: Hidden
    squeezed_at: int | None
    """The recorded number of the first call for which deepagents stored a result only to make room."""

    @property
    def overflow(self) -> str:
        """What to warn of, if the run does not fit its window."""
        if self.overflow_at is None:
            return ""
        ending = " The replay's figures stop where deepagents gives up." if self.cut_short else ""
        return f"Under this policy the run would overflow its window at call {self.overflow_at}.{ending}"

    @property
    def squeeze(self) -> str:
        """Why there are offloads that the threshold does not explain, if there are."""
        if self.squeezed_at is None:
            return ""
        return (
            f"At call {self.squeezed_at} a result would not fit the window, so deepagents stores it whatever"
            " the offload threshold."
        )


def read_outcome(recorded: Trail, policy: Policy, path: Path) -> Outcome:
    folder, trail = pick_trail(load([path]))
    if trail.gaps:
        raise Unusable(f"The replay could not be written to {path}: {trail.gaps[0]}")
    calls = [call for call in trail.calls if call.kind == "agent"]
    numbers = [call.number for call in recorded.calls if call.kind == "agent"][: len(calls)]
    too_large = (
        number
        for number, call in zip(numbers, calls, strict=True)
        if call.error.startswith(_REFUSED) or call.input_tokens > (policy.window or call.input_tokens)
    )
    squeezed = (n for n, call in zip(numbers, calls, strict=True) if _squeezed(trail, call, policy))
    cut_short = calls[-1].error.startswith(_REFUSED)
    measures = retention(trail), hidden(recorded, trail)
    return Outcome(
        policy, folder, trail, numbers, next(too_large, None), cut_short, *measures, next(squeezed, None)
    )


def _squeezed(trail: Trail, call: Call, policy: Policy) -> bool:
    stored = [
        raw.piece for piece in call.added if piece.kind == "preview" and (raw := trail.originals.get(piece))
    ]
    return any(raw.tokens < (policy.offload_at or math.inf) for raw in stored)
