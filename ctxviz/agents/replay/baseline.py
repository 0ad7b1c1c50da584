"""The policy that a trail was recorded under, which is where a replay's settings start."""

from msgspec.structs import replace

from ctxviz.trail import wording
from ctxviz.trail.calls import Call
from ctxviz.trail.policy import SMALLEST_WINDOW, Policy
from ctxviz.trail.trail import Trail


def is_assumed(trail: Trail) -> bool:
    return trail.policy is None or trail.policy_assumed


def baseline(trail: Trail) -> Policy:
    """The stored policy. Failing that, deepagents' defaults, changed where the trail contradicts them."""
    policy = trail.policy or Policy()
    if not is_assumed(trail):
        return policy
    pieces = trail.pieces()
    compacts = any(piece.kind == "schema" and piece.name == wording.COMPACT_TOOL for piece in pieces)
    return replace(
        policy, window=_window(trail, policy), offload_at=_offload_at(trail, policy), compact_tool=compacts
    )


def _window(trail: Trail, policy: Policy) -> int | None:
    calls = [call for call in trail.calls if call.kind == "agent"]
    triggered = [
        _counted(before) + sum(piece.tokens for piece in call.added if piece.kind != "summary")
        for call in calls
        if call.summary and (before := trail.before(call))
        if not any(piece.name == wording.COMPACT_TOOL for piece in call.added)
    ]
    if not (triggered and policy.summarise_at) or min(triggered) >= 0.9 * (policy.trigger_tokens or 0):
        return policy.window
    most = min(triggered)
    least = min(max(map(_counted, calls)), most * 0.98)
    return max(SMALLEST_WINDOW, _roundest(least / policy.summarise_at, most / policy.summarise_at))


def _counted(call: Call) -> int:
    """About what deepagents counted. It adds memory and skills only after it has decided to summarise."""
    estimate = call.estimate - call.estimates.get("memory", 0) - call.estimates.get("skills", 0)
    return max(estimate, call.usage.input if call.usage else 0)


def _offload_at(trail: Trail, policy: Policy) -> int | None:
    results = [
        (p, r.piece.tokens) for p, r in list(trail.originals.items()) if p.name not in wording.FILE_TOOLS
    ]
    inline = max((tokens for piece, tokens in results if piece.kind == "result"), default=0)
    stored = min((tokens for piece, tokens in results if piece.kind == "preview"), default=0)
    usual = policy.offload_at or 0
    if inline <= usual * 1.01 and (not stored or stored > usual):
        return policy.offload_at
    # A message's estimate includes a few tokens that the threshold does not count.
    return _roundest(min(inline, stored * 0.9), stored * 0.98) if stored else None


def _roundest(least: float, most: float) -> int:
    """The number in the range that a person would most likely have chosen."""
    step = 10 ** len(str(int(most)))
    while step > 1 and not max(least, 1) <= most // step * step:
        step //= 10
    return max(1, int(most // step * step))
