"""The window and trigger to draw for a trail."""

from typing import NamedTuple

from ctxviz.analysis.changes import on_demand
from ctxviz.trail.calls import Call
from ctxviz.trail.trail import Trail

_SLACK = 1.15
"""deepagents goes by its own estimate, which differs from the reported usage."""


class Limits(NamedTuple):
    window: int | None = None
    trigger: int | None = None
    assumed: bool = False


def limits(trail: Trail, calls: list[Call]) -> Limits:
    """An assumed limit that these calls contradict is left out."""
    policy = trail.policy
    if policy is None or calls[0].kind != "agent":
        return Limits()
    window, trigger = policy.window, policy.trigger_tokens
    if not trail.policy_assumed:
        return Limits(window, trigger)
    peak = max(call.input_tokens for call in calls)
    reached = [
        before.input_tokens + sum(piece.tokens for piece in call.added)
        for call in calls
        if call.summary and not on_demand(call) and (before := trail.before(call))
    ]
    if trigger and (peak > trigger * _SLACK or any(tokens * _SLACK < trigger for tokens in reached)):
        trigger = None
    return Limits(window if window and peak <= window else None, trigger, assumed=True)
