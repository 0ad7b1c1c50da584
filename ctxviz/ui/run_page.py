"""Watch one run, and talk to it."""

import streamlit as st

from ctxviz.agents.catalog import SCENARIOS
from ctxviz.agents.providers import SCRIPTED
from ctxviz.ui import runs, url
from ctxviz.ui.panels import chart, notice, panel, show
from ctxviz.ui.runs import Run
from ctxviz.views import live_run
from ctxviz.views.chart import Chart
from ctxviz.views.markup import render
from ctxviz.views.thinning import axis_of


def conversation(run: Run) -> None:
    state, scene, pool = run.state, run.scene, runs.workers()
    key = runs.key_for(state.spec)
    closed = _why_closed(run)
    url.look_at(run.place)
    with st.container(horizontal=True, vertical_alignment="center"):
        model = (
            ""
            if state.spec.own_agent
            else "scripted model"
            if state.spec.model == SCRIPTED
            else state.spec.model
        )
        panel("run-status", render("run_status", run=state, model=model))
        st.button(
            "Stop", disabled=not state.busy, on_click=runs.attempt, args=[lambda: pool.stop(run.folder)]
        )
        compact = [lambda: pool.compact(run.folder, key)]
        st.button(
            "Compact now",
            disabled=state.busy or bool(closed) or not scene,
            on_click=runs.attempt,
            args=compact,
        )
    panel("conversation", live_run.conversation(scene, state), run.place)
    st.chat_input(
        closed or "Send the agent a message",
        key="message",
        on_submit=_say,
        args=[run],
        disabled=bool(closed),
    )


def instruments(run: Run) -> None:
    scene = run.scene
    if not (scene and scene.trail):
        notice("The chart appears with the first call.")
        return
    info, calls = SCENARIOS.get(run.state.spec.scenario), scene.windows[0].calls
    with st.container():
        if len(entries := run.entries) > 1:
            show(
                "other_trails",
                entries=sorted(entries, key=lambda entry: entry.started),
                chosen=scene.trail.id,
            )
    panel("gauge", live_run.gauge(scene))
    axis = axis_of(calls, scene.selection.first, scene.selection.last)
    drawn = Chart(scene.trail, calls, axis, each_tool=bool(info and info.layer == "input"))
    chart(
        "run-chart",
        scene.remember(("run chart", axis), drawn.figure),
        run.place,
        zooms=True,
        opens="trail",
        height="max(20rem, 100vh - 30rem)",
    )
    panel("feed", live_run.feed(scene, run.state), run.place)


def _why_closed(run: Run) -> str:
    info = SCENARIOS.get(run.state.spec.scenario)
    if not run.state.ours:
        return "Someone else started this run, so it can only be read"
    if info and not info.chats:
        return "This scenario only plays its script"
    return "" if run.place["thread"] == run.state.thread else "Only the main trail takes messages"


def _say(run: Run) -> None:
    text = st.session_state["message"]
    runs.attempt(lambda: runs.workers().say(run.folder, text, runs.key_for(run.state.spec)))
    if st.session_state["refusal"]:
        st.session_state["message"] = text  # Puts it back in the box.
