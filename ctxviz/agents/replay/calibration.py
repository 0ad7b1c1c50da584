"""What the provider would have reported for an input that it never saw.

The answer is the estimated size at the rates that the trail itself shows, corrected by how far those
rates missed the provider's real reports. Whatever the provider counts that we cannot see then cancels out.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ctxviz.analysis.caching import cacheable_tokens
from ctxviz.trail.calls import Usage
from ctxviz.trail.messages import FIXED_KINDS, Kind
from ctxviz.trail.trail import Trail

_PLAUSIBLE_RATES = (0.25, 4.0)
_LEAST_VARIETY = 1e-4
"""Below this, every step has the same mix of text and replies, so their rates cannot be told apart."""


class Size(NamedTuple):
    """Estimated tokens. Replies are apart because providers differ most in how they count tool calls."""

    text: int
    replies: int


@dataclass(frozen=True)
class Calibration:
    text: float = 1.0
    """Reported tokens for each estimated token."""
    replies: float = 1.0
    cache_read: float = 0.0
    """The share of repeated input that the provider read from its cache."""
    cache_write: float = 0.0
    """The share of the other input that it wrote there."""

    def tokens(self, size: Size) -> float:
        return size.text * self.text + size.replies * self.replies

    def predict(self, size: Size, smallest: tuple[Size, int], recorded: tuple[Size, int]) -> float:
        """From the size and the report of the agent's smallest call, and of the recorded one.

        What the rates leave unexplained grows with the conversation, so it shrinks with it too.
        """
        wanted, low, high = map(self.tokens, (size, smallest[0], recorded[0]))
        share = _within((wanted - low) / (high - low), 0, 1) if high > low else 1
        return wanted + (smallest[1] - low) * (1 - share) + (recorded[1] - high) * share

    def usage(self, sent: float, received: float, repeated_share: float) -> Usage:
        repeated = sent * repeated_share
        cached = repeated * self.cache_read, (sent - repeated) * self.cache_write
        return Usage(max(1, round(sent)), round(received), *map(int, cached))


def size_of(estimates: Mapping[Kind, int]) -> Size:
    replies = estimates.get("assistant", 0)
    return Size(sum(estimates.values()) - replies, replies)


def calibrate(trail: Trail) -> Calibration:
    changes: list[tuple[int, int, int]] = []
    sent = repeated = read = written = 0
    for call in list(trail.calls):
        if call.kind != "agent" or not call.usage:
            continue
        sent, repeated = sent + call.usage.input, repeated + cacheable_tokens(trail, call)
        read, written = read + call.usage.cache_read, written + call.usage.cache_write
        before = trail.before(call)
        steady = not any(piece.kind in FIXED_KINDS for piece in [*call.added, *call.removed])
        if before and before.usage and steady and before.model == call.model:
            now, was = size_of(call.estimates), size_of(before.estimates)
            changes.append(
                (now.text - was.text, now.replies - was.replies, call.usage.input - before.usage.input)
            )
    cache = min(1.0, read / (repeated or 1)), min(1.0, written / (sent - repeated or 1))
    return Calibration(*_rates(changes), *cache)


def _rates(changes: list[tuple[int, int, int]]) -> tuple[float, float]:
    """Least squares of the change in the report on the changes in text and in replies."""

    def dot(first: int, second: int) -> int:
        return sum(change[first] * change[second] for change in changes)

    tt, tr, rr, ty, ry = dot(0, 0), dot(0, 1), dot(1, 1), dot(0, 2), dot(1, 2)
    if not tt:
        return 1.0, 1.0
    common = _within((ty + ry) / (tt + 2 * tr + rr or 1), *_PLAUSIBLE_RATES)
    variety = tt * rr - tr * tr
    if variety <= _LEAST_VARIETY * tt * rr:
        return common, common
    replies = _within((tt * ry - tr * ty) / variety, 0, 2 * common)
    return _within((ty - replies * tr) / tt, *_PLAUSIBLE_RATES), replies


def _within(value: float, least: float, most: float) -> float:
    return max(least, min(most, value))
