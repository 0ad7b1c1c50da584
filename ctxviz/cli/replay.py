"""`ctxviz replay`: the same run under another policy."""

import tempfile
from concurrent.futures import Future, as_completed
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import msgspec

from ctxviz.agents.replay import ASSUMPTION
from ctxviz.agents.replay.baseline import baseline, caveats
from ctxviz.agents.replay.figures import Figures, change, figures, model_name, policy_text, rows
from ctxviz.agents.replay.outcome import Outcome, read_outcome
from ctxviz.agents.replay.pool import Replays
from ctxviz.agents.replay.script import script_of
from ctxviz.agents.replay.sweep import Ranking, counts_cache, grid, rank
from ctxviz.agents.snippet import snippet
from ctxviz.analysis.cost import Price, Pricing
from ctxviz.analysis.export import check_destination
from ctxviz.cli.output import note, note_how_to_open, say, say_json, table
from ctxviz.cli.policy_options import apply, policy_options
from ctxviz.cli.shared import json_option, open_trail, progress_bars, thread_option, title
from ctxviz.trail.errors import Unusable
from ctxviz.trail.folder import Folder
from ctxviz.trail.policy import Policy
from ctxviz.trail.trail import Trail
lazy from ctxviz.agents.replay.engine import play  # deepagents takes seconds, which bad input is spared.


def _price(text: str) -> Price:
    rates = [float(rate) for rate in text.split(",")]
    if not 2 <= len(rates) <= 4:
        raise ValueError("give INPUT,OUTPUT, and perhaps CACHE_READ,CACHE_WRITE.")
    return Price(*rates)


@click.command()
@click.argument("path")
@thread_option
@policy_options
@click.option("--sweep", is_flag=True, help="Try twelve policies around this one, and recommend one.")
@click.option("--prices-of", metavar="PROVIDER:NAME", help="Price an unlisted or scripted model as this one.")
@click.option("--price", type=_price, metavar="IN,OUT[,READ,WRITE]", help="Or in dollars per million tokens.")
@click.option("--to", type=click.Path(path_type=Path), help="Keep the replay's trail in this new folder.")
@click.option("--code", is_flag=True, help="Also print the code for the policy.")
@json_option
def command(
    path: str,
    thread: str | None,
    sweep: bool,
    prices_of: str | None,
    price: Price | None,
    to: Path | None,
    code: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Replay a run under another policy, with no model and none of its tools.

    A setting that is not given stays as it was recorded.
    """
    pricing = Pricing(prices_of or "", price) if prices_of or price else None
    if pricing:
        pricing.check()
    if to and sweep:
        raise Unusable("--to keeps one replay. Run the policy that the sweep recommends on its own.")
    folder, trail = open_trail(path, thread)
    recorded_policy = baseline(trail, folder)
    policy = apply(recorded_policy, options)
    if to:
        check_destination(to, [folder])
    for caveat in caveats(trail, folder):
        note(caveat)
    if sweep:
        _sweep(
            folder, trail, grid(trail, policy, pricing, changed=policy != recorded_policy), pricing, as_json
        )
        return
    with tempfile.TemporaryDirectory(prefix="ctxviz-replay-") as scratch:
        outcome = _replay(folder, trail, policy, to or Path(scratch))
        recorded, replayed = figures(trail, pricing), figures(outcome.trail, pricing)
    source = snippet(policy, model_name(trail, pricing))
    if as_json:
        say_json({"recorded": _as_json(recorded), **_outcome_json(outcome, replayed), "code": source})
        return
    say(f"{title(trail)}, under: {policy_text(policy)}\n")
    pairs = zip(rows(recorded), rows(replayed), strict=True)
    _table(["", "Recorded", "Replayed", "Change"], [[a.name, a.text, b.text, change(a, b)] for a, b in pairs])
    if recorded.cost.unpriced:
        say(f"\nNo price is known for {recorded.cost.unpriced}: pass --prices-of or --price.")
    say(f"\nThe replay hides {outcome.hidden.share:.0%} of what the model had in front of it. {ASSUMPTION}")
    if outcome.squeeze:
        say(outcome.squeeze)
    if outcome.overflow:
        say(outcome.overflow, "red")
    if code:
        say(f"\n{source}")
    if to:
        note_how_to_open(to)


def _replay(folder: Folder, trail: Trail, policy: Policy, into: Path) -> Outcome:
    script = script_of(folder, trail)
    with progress_bars() as progress:
        play(script, policy, into.absolute(), progress)
    return read_outcome(trail, policy, into)


def _sweep(
    folder: Folder, trail: Trail, policies: dict[str, Policy], pricing: Pricing | None, as_json: bool
) -> None:
    with closing(Replays()) as replays:
        names: dict[Future[Outcome], str] = {
            replays.submit(folder, trail, policy, bulk=True): name for name, policy in policies.items()
        }
        for done, future in enumerate(as_completed(names), 1):
            note(f"{done}/{len(names)} {names[future]}")
        outcomes = {name: future.result() for future, name in names.items()}
        ranking = rank(outcomes, pricing, cached=counts_cache(trail))
        source = snippet(ranking.best.outcome.policy, model_name(trail, pricing)) if ranking.best else None
        if not as_json:
            _say_ranking(ranking, source)
            return
        entries = [
            {
                "name": e.name,
                "objection": e.objection,
                **_outcome_json(e.outcome, figures(e.outcome.trail, pricing)),
            }
            for e in ranking.entries
        ]
        advice = {"recommended": ranking.best and ranking.best.name, "reason": ranking.reason, "code": source}
        say_json({"recorded": _as_json(figures(trail, pricing)), "policies": entries, **advice})


def _table(header: list[str], lines: list[list[str]]) -> None:
    """A name, three figures aligned on the right, and perhaps a remark."""
    widths = [max(len(line[column]) for line in [header, *lines]) for column in (1, 2, 3)]
    header, *lines = (
        [line[0], *map(str.rjust, line[1:4], widths, strict=True), *line[4:]] for line in [header, *lines]
    )
    table(header, lines)


def _say_ranking(ranking: Ranking, source: str | None) -> None:
    lines = []
    for entry in ranking.entries:
        content = entry.outcome.retention
        lines.append(
            [entry.name, ranking.amount(entry), f"{content.kept:.1%}", f"{content.gone:,}", entry.remark]
        )
    _table(["Policy", "Cost", "Kept in context", "Tokens gone", "Remark"], lines)
    say(f"\n{ASSUMPTION}\n")
    say(f"Recommended: {ranking.best.name}. {ranking.reason}\n\n{source}" if ranking.best else ranking.reason)


def _outcome_json(outcome: Outcome, replayed: Figures) -> dict[str, object]:
    return {
        "replayed": _as_json(replayed),
        "policy": msgspec.to_builtins(outcome.policy),
        "overflow_at": outcome.overflow_at,
        "squeezed_at": outcome.squeezed_at,
        "cut_short": outcome.cut_short,
        "hidden": asdict(outcome.hidden),
        "assumption": ASSUMPTION,
    }


def _as_json(measured: Figures) -> dict[str, object]:
    names = "input_tokens", "peak_tokens", "offloads", "summaries", "calls", "estimated"
    return {
        **{name: getattr(measured.totals, name) for name in names},
        "cost": asdict(measured.cost),
        "content": asdict(measured.retention),
        "net_effect": {**asdict(measured.net_effect), "net": measured.net_effect.net},
        "cache_breaks": measured.cache_breaks,
    }
