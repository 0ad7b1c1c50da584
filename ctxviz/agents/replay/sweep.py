"""A grid of policies that suits one trail, and the choice among their replays."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from ctxviz.agents.replay.outcome import Outcome
from ctxviz.analysis.cost import Pricing, cost, dollars_text
from ctxviz.analysis.prices import split_model
from ctxviz.analysis.retention import NEGLIGIBLE_TOKENS, Hidden
from ctxviz.trail import wording
from ctxviz.trail.errors import Unusable
from ctxviz.trail.messages import FIXED_KINDS
from ctxviz.trail.policy import Policy
from ctxviz.trail.text import short
from ctxviz.trail.trail import Trail

GRID_SIZE = 12
MAY_HIDE = 0.10
"""Any change in when summaries fall hides something from some call, so a little must be allowed."""
RECORDED, GIVEN = "As recorded", "As given"

_WORTH_CHANGING = 0.02
"""A smaller saving is within a replay's error."""
_PREVIEW = 250
"""Tokens. Offloading less than this saves nothing."""
_SMALL_MODELS = {
    "anthropic": "anthropic:claude-haiku-4-5",
    "openai": "openai:gpt-5-mini",
    "google": "google_genai:gemini-2.5-flash",
    "google_genai": "google_genai:gemini-2.5-flash",
}


def grid(
    trail: Trail, base: Policy, pricing: Pricing | None = None, *, changed: bool = False
) -> dict[str, Policy]:
    """Policies by name, `base` first. `changed` says that it is not the recorded one.

    Thresholds lie within what the run reached, so that each does something.
    """
    calls = [call for call in trail.calls if call.kind == "agent"]
    fixed = max(sum(call.estimates.get(kind, 0) for kind in FIXED_KINDS) for call in calls)
    top = min(max(call.estimate for call in calls), base.trigger_tokens or 10**10)
    room = max(top - fixed, 1_000)
    early, earlier = _round(fixed + 0.8 * room), _round(fixed + 0.55 * room)
    keep, clear_at = _round(0.35 * room), _round(0.5 * room)
    inline = [p.tokens for p in trail.pieces() if p.kind == "result" and p.name not in wording.FILE_TOOLS]
    offload_at = _round(min(base.offload_at or room, max(inline, default=0)) / 2)
    messages = max(4, int(max(sum(p.kind not in FIXED_KINDS for p in c.input) for c in calls) * 0.25) * 2)

    def summarising(at: int, kept: int) -> dict[str, Any]:
        return {"summarise_at": at, "keep": ("tokens", kept)}

    provider = split_model(pricing.model)[0] if pricing and pricing.model else calls[0].provider
    small = _SMALL_MODELS.get(provider, "")
    changes: dict[str, dict[str, Any]] = {GIVEN if changed else RECORDED: {}}
    if small and any(call.summary for call in calls):
        changes[f"Summaries by {split_model(small)[1]}"] = {"summariser": small}
    changes |= {
        f"Summarise at {short(early)}": summarising(early, _round(0.12 * room)),
        f"Summarise at {short(earlier)}": summarising(earlier, _round(0.12 * room)),
        f"Keep {short(keep)} tokens": {"keep": ("tokens", keep)},
        f"Summarise at {short(early)}, keep {short(keep)}": summarising(early, keep),
        f"Offload at {short(offload_at)}": {"offload_at": offload_at} if offload_at > _PREVIEW else {},
        "No offloading": {"offload_at": None},
        f"Clear results at {short(clear_at)}": {"clear_at": clear_at},
        "Truncate to 50 lines": {"truncate_lines": 50},
        f"Window of {messages} messages": {"sliding_window": messages},
        "Window, summary and truncation": {
            "sliding_window": messages,
            "truncate_lines": 50,
            **summarising(early, _round(0.12 * room)),
        },
        f"Truncate arguments at {short(earlier)}": {"truncate_args_at": earlier},
        "No summaries": {"summarise_at": None, "summariser": None, "compact_tool": False},
        "Keep 2 messages": {"keep": ("messages", 2)},
    }
    policies: dict[Policy, str] = {}
    for name, change in changes.items():
        with suppress(Unusable):
            (policy := replace(base, **change)).check()
            policies.setdefault(policy, name)
    return {name: policy for policy, name in list(policies.items())[:GRID_SIZE]}


@dataclass(frozen=True)
class Entry:
    name: str
    outcome: Outcome
    spent: float
    """Dollars or, if any price is unknown, the tokens of every call."""
    objection: str
    """Why it cannot be recommended, as the rest of a sentence that starts "It"."""

    @property
    def remark(self) -> str:
        at = self.outcome.squeezed_at
        return self.objection or (f"fits only because deepagents offloads anyway at call {at}" if at else "")


@dataclass(frozen=True)
class Ranking:
    entries: list[Entry]
    """Cheapest first."""
    in_dollars: bool
    best: Entry | None
    reason: str

    def amount(self, entry: Entry) -> str:
        return _amount(entry.spent, self.in_dollars)


def counts_cache(trail: Trail) -> bool:
    """Whether to judge by the cost with caching: yes, unless a provider's reports show none."""
    reports = [call.usage for call in trail.calls if call.usage and not trail.scripted]
    return not reports or any(usage.cache_read for usage in reports)


def rank(
    outcomes: dict[str, Outcome], pricing: Pricing | None, *, cached: bool, may_hide: float = MAY_HIDE
) -> Ranking:
    """Recommend the cheapest policy that fits, loses nothing more, and hides little from the model."""
    costs = [cost(outcome.trail, pricing) for outcome in outcomes.values()]
    dollars = [each.with_cache if cached else each.without_cache for each in costs]
    in_dollars, base = None not in dollars, outcomes.get(RECORDED) or outcomes.get(GIVEN)
    entries = []
    for (name, outcome), price in zip(outcomes.items(), dollars, strict=True):
        tokens = sum(call.input_tokens + call.output_tokens for call in outcome.trail.calls)
        spent = (price or 0) if in_dollars else tokens
        entries.append(Entry(name, outcome, spent, _objection(outcome, base, may_hide)))
    entries.sort(key=lambda entry: (entry.outcome.cut_short, entry.spent))
    acceptable = [entry for entry in entries if not entry.objection]
    if not acceptable:
        return Ranking(
            entries, in_dollars, None, "Every policy overflows, or hides too much. Try a wider window."
        )
    usual = next((entry for entry in acceptable if entry.outcome is base), None)
    best = usual if usual and acceptable[0].spent >= usual.spent * (1 - _WORTH_CHANGING) else acceptable[0]
    reason = _praise(best, usual, in_dollars)
    if base and best.outcome.policy.summariser != base.policy.summariser:
        reason += " A replay cannot tell how good the other model's summaries would be."
    if (cheapest := entries[0]).objection and cheapest.spent < best.spent:
        amount = _amount(cheapest.spent, in_dollars)
        reason += f' The cheapest is "{cheapest.name}" ({amount}), but it {cheapest.objection}.'
    return Ranking(entries, in_dollars, best, reason)


def _objection(outcome: Outcome, base: Outcome | None, may_hide: float) -> str:
    """What the policy that the sweep starts from hides or loses is not held against the others."""
    if outcome.overflow_at:
        return f"overflows at call {outcome.overflow_at}"
    allowed, gone = (base.hidden, base.retention.gone) if base else (Hidden(0, 0), 0)
    if outcome.hidden.never_shown > allowed.never_shown:
        return f"never shows the model {short(outcome.hidden.never_shown)} tokens that it saw in the run"
    if outcome.hidden.share > allowed.share + may_hide:
        return f"hides {outcome.hidden.share:.0%} of what the model had in front of it"
    if (lost := outcome.retention.gone - gone) > NEGLIGIBLE_TOKENS:
        return f"leaves {short(lost)} more tokens gone for good"
    return ""


def _praise(best: Entry, usual: Entry | None, in_dollars: bool) -> str:
    if best is usual:
        return "No other policy saves 2% or more without overflowing, or hiding or losing too much."
    amount = _amount(best.spent, in_dollars)
    saving = f', {1 - best.spent / usual.spent:.0%} less than "{usual.name}"' if usual else ""
    return (
        f"It costs {amount}{saving}. It fits the window, withholds and loses nothing more, and hides"
        f" {best.outcome.hidden.share:.0%} of what the model had in front of it."
    )


def _amount(spent: float, in_dollars: bool) -> str:
    return dollars_text(spent) if in_dollars else f"{short(spent)} tokens"


def _round(tokens: float) -> int:
    return max(100, int(float(f"{tokens:.2g}")))
