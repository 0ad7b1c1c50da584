"""The figures above the chart, and where some text was, in words."""

from itertools import groupby
from typing import NamedTuple

from ctxviz.analysis.cost import Pricing, cost
from ctxviz.analysis.find import MEANINGS, Sighting
from ctxviz.analysis.totals import totals
from ctxviz.trail.text import short
from ctxviz.trail.trail import Trail
from ctxviz.views.chart import place_of
from ctxviz.views.limits import limits
from ctxviz.views.markup import render
from ctxviz.views.scene import Window

_MOST_STRETCHES = 8


class Stat(NamedTuple):
    name: str
    value: str
    aside: str = ""


def stats(trail: Trail, window: Window, pricing: Pricing | None = None) -> list[Stat]:
    calls, price = window.calls, cost(trail, pricing)
    mark, limit = "~" * any(call.estimated for call in calls), limits(trail, calls)
    peak = max(call.input_tokens for call in calls)
    of_window = (
        f"{peak / limit.window:.0%} of {'an assumed ' * limit.assumed}{short(limit.window)}"
        if limit.window
        else "window unknown" * bool(window.agent)
    )
    found = [
        Stat("Calls", f"{len(calls):,}", f"of {len(trail.calls):,} in all" * (len(calls) < len(trail.calls))),
        Stat("Peak", mark + short(peak), of_window),
        Stat("Sent", mark + short(sum(call.input_tokens for call in calls)), "estimated" * bool(mark)),
    ]
    if window.agent:
        total = totals(trail, window.agent)
        # Only a recording knows how large the results were that previews stand for.
        known = trail.origin == "recording" or not (total.offloads or total.summaries)
        kept_out = f"~{short(total.kept_out)}" if total.kept_out > 0 else "0" if known else "unknown"
        found += [
            Stat("Kept out of context", kept_out, "or more" * (not known and total.kept_out > 0)),
            Stat("Offloads", f"{total.offloads:,}"),
            Stat("Summaries", f"{total.summaries:,}"),
        ]
    return [*found, Stat("Cost of all calls", price.amount, price.basis)]


def stretches(window: Window, sightings: list[Sighting], opens: str = "", label: str = "") -> str:
    """Each run of calls in one state, as a button that leads to the text."""
    found = []
    for state, group in groupby(
        window.calls[: len(sightings)], lambda call: sightings[call.number - 1].state
    ):
        found.append((state, list(group)))
    shown = [
        (state, calls[0].number, calls[-1].number, seen.place, place_of(calls[0], seen) | {"page": opens})
        for state, calls in found[:_MOST_STRETCHES]
        for seen in [sightings[calls[0].number - 1]]
    ]
    return render("stretches", stretches=shown, more=len(found) - len(shown), meanings=MEANINGS, label=label)
