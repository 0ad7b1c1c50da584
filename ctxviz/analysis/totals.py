"""The headline figures of one agent's window."""

from dataclasses import dataclass

from ctxviz.trail.calls import Agent
from ctxviz.trail.trail import Trail


@dataclass(frozen=True, slots=True)
class Totals:
    calls: int
    input_tokens: int
    peak_tokens: int
    kept_out: int
    """Estimated tokens that the calls would also have sent, had nothing ever been removed."""
    offloads: int
    summaries: int
    estimated: bool
    """Whether some call has no reported usage."""


def totals(trail: Trail, agent: Agent | None = None) -> Totals:
    """Over the agent's own calls, and not its summariser's. By default, the main agent's."""
    calls = trail.calls_of(agent)
    tokens = [call.input_tokens for call in calls]
    return Totals(
        calls=len(calls),
        input_tokens=sum(tokens),
        peak_tokens=max(tokens, default=0),
        kept_out=sum(call.kept_out for call in calls),
        offloads=len({piece for call in calls for piece in call.added if piece.kind == "preview"}),
        summaries=sum(call.summary is not None for call in calls),
        estimated=any(call.estimated for call in calls),
    )
