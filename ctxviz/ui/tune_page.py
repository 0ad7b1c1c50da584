"""Replay a trail under other policies, and compare."""

import atexit
from dataclasses import dataclass, field
from functools import cache, partial

import streamlit as st

from ctxviz.agents.replay import ASSUMPTION
from ctxviz.agents.replay.baseline import baseline, caveats
from ctxviz.agents.replay.figures import figures, model_name, policy_text
from ctxviz.agents.replay.outcome import Outcome
from ctxviz.agents.replay.pool import Replay, Replays
from ctxviz.agents.replay.sweep import counts_cache, grid, rank
from ctxviz.agents.snippet import snippet
from ctxviz.analysis.settling import is_being_written
from ctxviz.trail.errors import Unusable
from ctxviz.trail.folder import Folder
from ctxviz.trail.policy import Policy
from ctxviz.trail.text import count
from ctxviz.trail.trail import Trail
from ctxviz.ui import access, controls, inputs, runs, url
from ctxviz.ui.following import follow
from ctxviz.ui.library import Library
from ctxviz.ui.linked_form import linked_form
from ctxviz.ui.panels import chart, notice, panel, show
from ctxviz.ui.trail_page import REPLAY
from ctxviz.views import tuning
from ctxviz.views.selection import address

_KEPT_FOR_COMPARING = 24


@dataclass
class Bench:
    """One visitor's replays of one trail."""

    folder: Folder
    trail: Trail
    base: Policy
    replay: Replay | None = None
    asked: object = None
    shown: Outcome | None = None
    """The newest that has finished, which stays on the page while the next is worked out."""
    sweep: dict[str, Replay] = field(default_factory=dict)
    tried: dict[Policy, Outcome] = field(default_factory=dict)

    def finished(self) -> set[Replay]:
        """The replays that were asked for and can now be shown."""
        return {each for each in [self.replay, *self.sweep.values()] if each and each.done()}

    def tenths_done(self) -> int:
        """No finer, since the page is drawn again for each."""
        return int(self.replay.share_done * 10) if self.replay else 0

    def stop(self) -> None:
        self.stop_sweep()
        if self.replay:
            self.replay.cancel()

    def stop_sweep(self) -> None:
        """A recommendation from a part of a sweep would mislead, so none of it is kept."""
        for each in self.sweep.values():
            each.cancel()
        self.sweep = {}


@cache
def _replays() -> Replays:
    access.require_host()
    pool = Replays()
    atexit.register(pool.close)
    return pool


def bench_for(folder: Folder, trail: Trail) -> Bench:
    bench: Bench | None = st.session_state.get("bench")
    if not bench or bench.trail is not trail:
        if bench:
            bench.stop()
        bench = st.session_state["bench"] = Bench(folder, trail, baseline(trail, folder))
        _replays().warm()
    bench.folder = folder
    follow(bench.finished)
    return bench


def settings(bench: Bench) -> Policy:
    place = address(bench.folder, bench.trail)
    policy = linked_form(bench.base, place, columns=2)
    st.button("Back to the recorded settings", on_click=url.go, args=[{"policy": ""}, place], type="tertiary")
    if not policy.window:
        notice(f"With no window, deepagents cannot use percentages. In effect: {policy_text(policy)}.")
    for caveat in caveats(bench.trail, bench.folder):
        notice(caveat, "warning")
    return policy


def replay(bench: Bench, policy: Policy) -> None:
    pricing, status, live = controls.chosen_pricing(), st.container(), is_being_written(bench.folder)
    try:
        if not live:
            _ask(bench, policy)
    except Unusable as error:
        with status:
            notice(str(error), "bad")
        return
    outcome = bench.shown
    with status:
        if live:
            notice("This trail is still being written. It will be replayed when it comes to rest.")
        elif not outcome or outcome.policy != policy:
            follow(bench.tenths_done)
            activity = f"Replaying {count(len(bench.trail.calls), 'call')}"
            show("progress", activity=activity, done=bench.tenths_done(), total=10)
        elif outcome.overflow:
            notice(outcome.overflow, "bad")
        elif outcome.squeeze:
            notice(outcome.squeeze, "warning")
    chart("curves", tuning.curves(bench.trail, outcome))
    table, aside = st.columns([5, 3], gap="medium")
    with table:
        trails = {"Recorded": bench.trail} | ({"Replayed": outcome.trail} if outcome else {})
        measured = {name: figures(trail, pricing) for name, trail in trails.items()}
        panel("figures", tuning.comparison(measured))
    with aside:
        notice(ASSUMPTION)
        if measured["Recorded"].cost.unpriced:
            notice("This model has no listed price. Choose one under Prices to see costs.")
        if outcome:
            st.button("Open the replay as a trail", on_click=_open, args=[outcome], width="stretch")
    with st.expander("Code for these settings"):
        st.code(snippet(policy, model_name(bench.trail, pricing)))


def sweep(bench: Bench, policy: Policy) -> None:
    pricing = controls.chosen_pricing()
    # Tabs share their replays, so another may have cancelled some of these.
    _add_to_sweep(bench, {name: each.policy for name, each in bench.sweep.items() if each.cancelled()})
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button(
            "Sweep", type="primary", width=110, on_click=runs.attempt, args=[partial(_sweep, bench, policy)]
        )
        if not all(each.done() for each in bench.sweep.values()):
            st.button("Stop", on_click=bench.stop_sweep)
        st.caption(ASSUMPTION, width=640)
    runs.show_refusal()
    done = {name: future for name, future in bench.sweep.items() if future.done() and not future.cancelled()}
    outcomes = {name: future.result() for name, future in done.items() if not future.exception()}
    ranking = rank(outcomes, pricing, cached=counts_cache(bench.trail)) if outcomes else None
    with st.container():
        if len(done) < len(bench.sweep):
            activity = f"Replayed {len(done)} of {len(bench.sweep)}"
            show("progress", "sweeping", activity=activity, done=len(done), total=len(bench.sweep))
        elif ranking:
            notice(
                f"Recommended: {ranking.best.name}. {ranking.reason}" if ranking.best else ranking.reason,
                "good",
            )
        elif not bench.sweep:
            notice(
                "A sweep replays this run under about a dozen policies, ranks them by cost, and picks one."
            )
        for name in done.keys() - outcomes.keys():
            notice(f"{name}: {done[name].exception()}", "bad")
    if ranking:
        bench.tried |= {outcome.policy: outcome for outcome in outcomes.values()}
        chart("trade-off", tuning.trade_off(ranking))
        show("ranking", ranking=ranking, describe=policy_text)
        if ranking.best and len(done) == len(bench.sweep):
            st.subheader("Code for the recommended policy", anchor=False)
            st.code(snippet(ranking.best.outcome.policy, model_name(bench.trail, pricing)))


def compare(library: Library, bench: Bench) -> None:
    real = {entry.trail: entry.label for entry in library.entries[: controls.MOST_CHOICES] if entry.trail}
    replayed = {outcome.trail: f"replay: {policy_text(policy)}" for policy, outcome in bench.tried.items()}
    names = {bench.trail: real.pop(bench.trail, "this trail")} | replayed | real
    choices, sides = [(name, trail) for trail, name in names.items()], {}
    for index, side in enumerate(("Left", "Right")):
        kept = st.session_state.get(f"compare-{side}", bench.shown.trail if index and bench.shown else None)
        sides[side] = kept if kept in names else choices[min(index, len(choices) - 1)][1]
    pictures = tuning.side_by_side(list(sides.values()))
    for column, (side, trail), picture in zip(st.columns(2), sides.items(), pictures, strict=True):
        with column:
            controls.choose(side, choices, trail, partial(st.session_state.__setitem__, f"compare-{side}"))
            chart(side, picture)
    pricing = controls.chosen_pricing()
    panel("compared", tuning.comparison({side: figures(trail, pricing) for side, trail in sides.items()}))


def _sweep(bench: Bench, policy: Policy) -> None:
    policy.check()
    policies = grid(bench.trail, policy, controls.chosen_pricing(), changed=policy != bench.base)
    bench.stop_sweep()
    _add_to_sweep(bench, policies)


def _add_to_sweep(bench: Bench, policies: dict[str, Policy]) -> None:
    bench.sweep = bench.sweep | {
        name: _replays().submit(bench.folder, bench.trail, each, bulk=True) for name, each in policies.items()
    }


def _ask(bench: Bench, policy: Policy) -> None:
    asked = policy, len(bench.trail.calls)
    # Submitting a replay that failed would start it again, and the page would never get to say why.
    known = bench.replay if asked == bench.asked and bench.replay and not bench.replay.cancelled() else None
    future, bench.asked = known or _replays().submit(bench.folder, bench.trail, policy), asked
    earlier, bench.replay = bench.replay, future
    if earlier and earlier is not future and earlier not in bench.sweep.values():
        earlier.cancel()  # Nobody wants a setting that was passed on the way to this one.
    if future.done():
        bench.shown = bench.tried[policy] = future.result()
        bench.tried = dict(list(bench.tried.items())[-_KEPT_FOR_COMPARING:])


def _open(outcome: Outcome) -> None:
    st.session_state["opened-replay"] = outcome  # Its folder is deleted once nothing refers to it.
    inputs.keep_private(REPLAY, Library(outcome.folder.path))
    url.go({"page": "trail", "source": REPLAY})
