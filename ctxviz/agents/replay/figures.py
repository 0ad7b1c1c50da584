"""The figures by which two trails are compared, and the words for a policy."""

from dataclasses import dataclass
from typing import NamedTuple

from ctxviz.agents.providers import ANY_MODEL
from ctxviz.analysis.caching import cache_breaks
from ctxviz.analysis.cost import Cost, Pricing, cost, dollars_text
from ctxviz.analysis.net_effect import NetEffect, net_effect
from ctxviz.analysis.retention import Retention, retention
from ctxviz.analysis.totals import Totals, totals
from ctxviz.trail.policy import Policy
from ctxviz.trail.trail import Trail


@dataclass(frozen=True)
class Figures:
    totals: Totals
    cost: Cost
    retention: Retention
    net_effect: NetEffect
    cache_breaks: int


class Row(NamedTuple):
    name: str
    value: float | None
    text: str
    relative: bool = True
    """Whether a change reads best as a percentage."""


def figures(trail: Trail, pricing: Pricing | None) -> Figures:
    breaks = len(cache_breaks(trail))
    return Figures(totals(trail), cost(trail, pricing), retention(trail), net_effect(trail), breaks)


def rows(measured: Figures) -> list[Row]:
    total, price, content = measured.totals, measured.cost, measured.retention
    mark, net = "~" if total.estimated else "", measured.net_effect.net

    def dollars(name: str, value: float | None) -> Row:
        return Row(
            f"{name} {price.basis}".strip(), value, ("" if value is None else mark) + dollars_text(value)
        )

    def whole(name: str, value: int) -> Row:
        return Row(name, value, f"{value:,}", relative=False)

    return [
        Row("Input tokens", total.input_tokens, f"{mark}{total.input_tokens:,}"),
        Row("Peak tokens", total.peak_tokens, f"{mark}{total.peak_tokens:,}"),
        dollars("Cost with caching", price.with_cache),
        dollars("Cost without caching", price.without_cache),
        whole("Offloads", total.offloads),
        whole("Summaries", total.summaries),
        whole("Cache breaks", measured.cache_breaks),
        whole("Tokens still in context", content.in_context),
        whole("Tokens reachable", content.reachable),
        whole("Tokens gone", content.gone),
        Row("Net tokens saved", net, f"~{net:,}", relative=False),
    ]


def change(before: Row, after: Row) -> str:
    if before.value is None or after.value is None or before.value == after.value:
        return ""
    if not (before.relative and before.value):
        return f"{after.value - before.value:+,.0f}"
    share = after.value / before.value - 1
    return f"{share:+,.{0 if abs(share) >= 0.1 else 1}%}" if abs(share) >= 0.0005 else ""


def policy_text(policy: Policy) -> str:
    unit, amount = policy.effective_keep
    keep = f"{amount:.0%}" if unit == "fraction" else f"{amount:,} {unit}"
    trigger = policy.trigger_tokens
    parts = [
        f"window {policy.window:,}" if policy.window else "window unknown",
        f"offload at {policy.offload_at:,}" if policy.offload_at else "no offloading",
        f"summarise at {trigger:,} keeping {keep}" if trigger else "no summaries",
        policy.summariser and f"summaries by {policy.summariser}",
        policy.compact_tool and "compaction tool",
        policy.truncate_lines and f"truncate to {policy.truncate_lines:,} lines",
        policy.clear_at and f"clear results at {policy.clear_at:,}",
        policy.truncate_args_at and f"truncate arguments at {policy.truncate_args_at:,}",
        policy.sliding_window and f"sliding window of {policy.sliding_window:,} messages",
    ]
    return ", ".join(part for part in parts if part and isinstance(part, str))


def model_name(trail: Trail, pricing: Pricing | None) -> str:
    """The model to name in the code for a policy."""
    call = trail.calls[0]
    if call.provider and call.model and not trail.scripted:
        return f"{call.provider}:{call.model}"
    return pricing.model if pricing and pricing.model else ANY_MODEL
