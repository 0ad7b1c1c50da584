"""`ctxviz replay`: the same run under another policy."""

import tempfile
from concurrent.futures import as_completed
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import msgspec

from ctxviz.agents.replay import ASSUMPTION
from ctxviz.agents.replay.baseline import baseline, is_assumed
from ctxviz.agents.replay.figures import Figures, change, figures, model_name, policy_text, rows
from ctxviz.agents.replay.outcome import Outcome, read_outcome
from ctxviz.agents.replay.pool import Replays
from ctxviz.agents.replay.script import script_of
from ctxviz.agents.replay.sweep import Ranking, counts_cache, grid, rank
from ctxviz.agents.snippet import snippet
from ctxviz.analysis.cost import Price, Pricing
from ctxviz.cli.output import note, say, say_json, table
from ctxviz.cli.policy_options import apply, policy_options
from ctxviz.sources import load
from ctxviz.trail.errors import Unusable
from ctxviz.trail.folder import Folder, pick_trail
from ctxviz.trail.policy import Policy
from ctxviz.trail.text import count
from ctxviz.trail.trail import Trail


def _price(text: str) -> Price:
    rates = [float(rate) for rate in text.split(",")]
    if not 2 <= len(rates) <= 4:
        raise ValueError("give INPUT,OUTPUT, and perhaps CACHE_READ,CACHE_WRITE.")
    return Price(*rates)


@click.command()
@click.argument("path")
@click.option("--thread", help="The trail to replay. The default is the newest.")
@policy_options
@click.option("--sweep", is_flag=True, help="Try twelve policies around this one, and recommend one.")
@click.option("--prices-of", metavar="PROVIDER:NAME", help="Price an unlisted or scripted model as this one.")
@click.option("--price", type=_price, metavar="IN,OUT[,READ,WRITE]", help="Or in dollars per million tokens.")
@click.option("--to", type=click.Path(path_type=Path), help="Keep the replay's trail in this new folder.")
@click.option("--code", is_flag=True, help="Also print the code for the policy.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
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
    folder, trail = pick_trail(load([path], thread=thread), thread)
    policy = apply(baseline(trail), options)
    if is_assumed(trail):
        note(f"The trail does not store its policy. Assumed: {policy_text(baseline(trail))}.")
    if sweep:
        _sweep(folder, trail, policy, pricing, as_json)
        return
    if to:
        _check_destination(to, folder)
    with tempfile.TemporaryDirectory(prefix="ctxviz-replay-") as scratch:
        outcome = _replay(folder, trail, policy, to or Path(scratch))
        recorded, replayed = figures(trail, pricing), figures(outcome.trail, pricing)
    source = snippet(policy, model_name(trail, pricing))
    if as_json:
        say_json({"recorded": _as_json(recorded), **_outcome_json(outcome, replayed), "code": source})
        return
    say(f"{trail.name}{' (scripted model)' if trail.scripted else ''}, under: {policy_text(policy)}\n")
    pairs = zip(rows(recorded), rows(replayed), strict=True)
    table(["", "Recorded", "Replayed", "Change"], [[a.name, a.text, b.text, change(a, b)] for a, b in pairs])
    if recorded.cost.unpriced:
        say(f"\nNo price is known for {recorded.cost.unpriced}: pass --prices-of or --price.")
    say(f"\nThe replay hides {outcome.hidden.share:.0%} of what the model had in front of it. {ASSUMPTION}")
    if outcome.overflow:
        say(outcome.overflow, "red")
    if code:
        say(f"\n{source}")
    if to:
        note(f"Open the replay with: ctxviz ui {to}")


def _check_destination(to: Path, folder: Folder) -> None:
    if to.exists() and (not to.is_dir() or any(to.iterdir())):
        raise Unusable(f"{to} is not empty. Give a new folder for the replay.")
    if Path(folder.path).is_absolute() and to.resolve().is_relative_to(Path(folder.path).resolve()):
        raise Unusable(f"{to} is inside the folder that is replayed, which must not change.")


def _replay(folder: Folder, trail: Trail, policy: Policy, into: Path) -> Outcome:
    script = script_of(folder, trail)
    if script.lacking:
        note(f"No original was found for {count(script.lacking, 'preview')}, so the preview is replayed.")
    from ctxviz.agents.replay.engine import play  # deepagents takes seconds, which bad input is spared.

    play(script, policy, into.absolute())
    return read_outcome(trail, policy, into)


def _sweep(folder: Folder, trail: Trail, base: Policy, pricing: Pricing | None, as_json: bool) -> None:
    with closing(Replays()) as replays:
        policies = grid(trail, base, pricing)
        names = {replays.submit(folder, trail, policy, bulk=True): name for name, policy in policies.items()}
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


def _say_ranking(ranking: Ranking, source: str | None) -> None:
    table(
        ["Policy", "Cost", "Kept in context", "Gone", "Objection"],
        [
            [
                e.name,
                ranking.amount(e),
                f"{e.outcome.retention.kept:.0%}",
                e.outcome.retention.gone,
                e.objection,
            ]
            for e in ranking.entries
        ],
    )
    say(f"\n{ASSUMPTION}\n")
    say(f"Recommended: {ranking.best.name}. {ranking.reason}\n\n{source}" if ranking.best else ranking.reason)


def _outcome_json(outcome: Outcome, replayed: Figures) -> dict[str, object]:
    return {
        "replayed": _as_json(replayed),
        "policy": msgspec.to_builtins(outcome.policy),
        "overflow_at": outcome.overflow_at,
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
