"""Step through a real run, one sentence and one picture at a time."""

import streamlit as st
from msgspec.structs import replace

from ctxviz.agents.runs import RunSpec
from ctxviz.analysis.audit import Audit
from ctxviz.analysis.find import find
from ctxviz.analysis.restore import mend
from ctxviz.ui import runs, samples, trail_page, url
from ctxviz.ui.panels import chart, notice, panel, show
from ctxviz.ui.run_setup import scenario_cards
from ctxviz.ui.runs import Run
from ctxviz.views import tour
from ctxviz.views.chart import Chart
from ctxviz.views.headline import Stat, stretches
from ctxviz.views.link_map import link_map
from ctxviz.views.scene import Scene
from ctxviz.views.selection import Selection
from ctxviz.views.thinning import axis_of

_SCENARIO, _LOSS = "large-report", "lost-record"
_NAMES = [*tour.STEPS, "The audit", "A lost record", "More"]
_AUDIT, _LOST, _MORE = range(len(tour.STEPS) + 1, len(_NAMES) + 1)


def welcome() -> None:
    words, picture = st.columns([6, 5], gap="large", vertical_alignment="bottom")
    with words:
        _invitation()
    with picture:
        _sample()
    st.subheader("Or run one layer of context by itself", anchor=False)
    scenario_cards(but=(_SCENARIO,))
    runs.expect_start()


def _sample() -> None:
    """Drawing it also loads Plotly, so that the run's first chart need not wait for that."""
    library = samples.library(samples.SOUND)
    library.refresh()
    scene = library.scene(Selection())
    assert scene and scene.trail
    calls = scene.windows[0].calls
    figure = Chart(scene.trail, calls, axis_of(calls)).figure()
    figure["layout"]["showlegend"] = False
    figure["layout"]["xaxis"]["range"][0] -= 2  # Room for the first offload's label in so narrow a chart.
    chart("sample", figure, {"source": samples.SOUND}, opens="trail", height="21rem")
    st.caption("Tokens in each call of a recorded run, with the scripted model. Click a bar to look inside.")


def _invitation() -> None:
    show(
        "hero",
        title="Watch an agent forget, and check that nothing was lost.",
        text="deepagents swaps big tool results for previews and old turns for summaries. This"
        " five-minute tour follows a real run that does both. The model is scripted, so you need no key.",
    )
    with st.container(horizontal=True):
        st.button("Start", type="primary", on_click=runs.attempt, args=[_start], width=180)
        st.button("Audit a folder instead", on_click=url.go, args=[{"page": "audit"}])
    runs.show_refusal()


def step(run: Run) -> None:
    number = min(max(url.selection().step, 1), len(_NAMES))
    url.look_at(run.place)
    with st.bottom, st.container(horizontal=True, vertical_alignment="center"):
        st.button("Back", disabled=number == 1, on_click=url.go, args=[{"step": number - 1}], shortcut="Left")
        last = number == len(_NAMES)
        st.button(
            "Next",
            disabled=last,
            type="primary",
            on_click=url.go,
            args=[{"step": number + 1}],
            shortcut="Right",
        )
        st.caption("A real deepagents run, with a scripted model.")
        st.button("Start again", type="tertiary", on_click=runs.attempt, args=[_start])
    runs.show_refusal()
    if number >= _AUDIT - 1 and not url.selection().lost and not run.state.busy:
        url.go({"lost": runs.start(RunSpec(_LOSS))})  # A step early, so that it is ready when it is wanted.
        st.rerun()
    if number == _MORE:
        _tell(number, "Context has five layers, and each has a scenario that you can run and inspect.", [])
        scenario_cards(but=(_SCENARIO,))
    elif number == _LOST:
        _loss(runs.find_run(url.selection().lost) or run)
    elif number == _AUDIT:
        _audit(run)
    else:
        _story(number, run)


def _start() -> None:
    url.go({"run": runs.start(RunSpec(_SCENARIO)), "lost": "", "step": 1})


def _tell(number: int, sentence: str, stats: list[Stat]) -> None:
    show("step", names=_NAMES, step=number, sentence=sentence, stats=stats)


def _wait(number: int, run: Run) -> None:
    ended = "The run ended before this step. Press Start again."
    _tell(number, "The agent is working its way here…" if run.state.busy else ended, [])
    if not run.state.busy:
        # The rest of an error is advice for the Run page.
        notice(run.state.error.partition(". ")[0] or f"It was {run.state.status}.", "warning")
    elif scene := run.scene:
        _chart(scene, run, scene.windows[0].calls[-1].number)
    else:
        show("progress", activity="Loading deepagents", done=0, total=0)


def _story(number: int, run: Run) -> None:
    scene = run.scene
    told = tour.STEPS[_NAMES[number - 1]](scene.trail) if scene and scene.trail else None
    if not (scene and scene.trail and told):
        _wait(number, run)
        return
    _tell(number, told.sentence, told.stats)
    if told.picture == "inspector":
        scene.selection = replace(scene.selection, call=scene.selection.call or told.call.number)
        scene.audit = runs.library().auditor.newest(scene.folder, 0.2)
        trail_page.inspector(scene, downloads=False)  # The tour's footer would cut the button in half.
    elif told.picture == "recall":
        scene.find = tour.RECALLED
        show("recall", turns=told.turns)
        _chart(scene, run, told.call.number)
    else:
        _chart(scene, run, told.call.number, unmanaged=told.picture == "unmanaged chart")


def _chart(scene: Scene, run: Run, last: int, unmanaged: bool = False) -> None:
    assert scene.trail
    calls = [call for call in scene.windows[0].calls if call.number <= last]
    seen = find(scene.folder, scene.trail, scene.find) if scene.find else []
    figure = Chart(
        scene.trail,
        calls,
        axis_of(calls),
        unmanaged=unmanaged,
        sightings=seen,
        fewest_slots=2,
    ).figure()
    figure["layout"]["showlegend"] = not seen  # Earlier steps had it, and this one has little room.
    if unmanaged:  # The first chart that a newcomer is shown.
        for axis, title in ("xaxis", "call to the model"), ("yaxis", "tokens sent"):
            figure["layout"][axis] |= {"title": {"text": title}, "automargin": True}
    chart(
        "tour-chart",
        figure,
        run.place,
        opens="trail",
        height="100vh - 29.5rem" if seen else "100vh - 23rem",
    )
    if seen:
        panel(
            "stretches",
            stretches(scene.windows[0], seen, opens="trail", label=f"“{scene.find}” was"),
            run.place,
        )


def _audited(run: Run) -> Audit | None:
    scene = run.scene
    audit = runs.library().auditor.newest(scene.folder, 1) if scene and not run.state.busy else None
    return audit if audit and scene and audit.folder is scene.folder else None


def _audit(run: Run) -> None:
    if not (audit := _audited(run)):
        _wait(_AUDIT, run)
        return
    stored = sum(len(history.messages) for history in audit.histories.values())
    figures = {"Links": len(audit.links), "Stored messages": stored, "Problems": len(audit.problems)}
    sentence = (
        "The audit follows every summary and preview to its record, and checks that against the recording."
    )
    _tell(_AUDIT, sentence, [Stat(name, f"{number:,}") for name, number in figures.items()])
    show("verdict", audit=audit, where=run.state.name)
    if picture := link_map(audit):
        chart("tour-map", picture, run.place, opens="trail", height="100vh - 32rem")


def _loss(run: Run) -> None:
    if run.state.spec.scenario != _LOSS or not (audit := _audited(run)):
        _wait(_LOST, run)
        return
    restored = mend(audit)[1]
    figures = {
        "Problems": len(audit.problems),
        "Restored": len(restored.mended),
        "Unrecovered": len(restored.unrecovered),
    }
    sentence = (
        "On the stock backend a reused call id silently overwrites a record: the audit catches it,"
        " and restore gets it back."
    )
    _tell(_LOST, sentence, [Stat(name, str(number)) for name, number in figures.items()])
    show(
        "findings",
        "lost",
        run.place,
        findings=audit.problems,
        folder=run.place["folder"],
        most=3,
        restorable=False,
    )
    show("restored", restored=restored, heading="ctxviz restore writes a mended copy from the recording:")
