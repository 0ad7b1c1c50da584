"""Watch one run, and talk to it."""

import streamlit as st

from ctxviz.agents.catalog import SCENARIOS
from ctxviz.agents.providers import SCRIPTED
from ctxviz.ui import runs, url
from ctxviz.ui.panels import chart, notice, panel
from ctxviz.ui.runs import Run
from ctxviz.views import live_run
from ctxviz.views.chart import Chart
from ctxviz.views.markup import render
from ctxviz.views.thinning import axis_of


def conversation(run: Run) -> None:
    state, scene, pool = run.state, run.scene, runs.workers()
    info, key = SCENARIOS.get(state.spec.scenario), runs.key_for(state.spec)
    closed = state.busy or not state.ours or bool(info and not info.chats)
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
        st.button("Compact now", disabled=closed or not scene, on_click=runs.attempt, args=compact)
    panel("conversation", live_run.conversation(scene, state), run.place)
    st.chat_input(
        "Send the agent a message",
        key="message",
        on_submit=_say,
        args=[run],
        disabled=not state.ours or bool(info and not info.chats),
    )


def instruments(run: Run) -> None:
    scene = run.scene
    if not (scene and scene.trail):
        notice("The chart appears with the first call.")
        return
    info, calls = SCENARIOS.get(run.state.spec.scenario), scene.windows[0].calls
    panel("gauge", live_run.gauge(scene))
    axis = axis_of(calls, scene.selection.first, scene.selection.last)
    drawn = Chart(scene.trail, calls, axis, 380, each_tool=bool(info and info.layer == "input"))
    chart(
        "run-chart", scene.remember(("run chart", axis), drawn.figure), run.place, zooms=True, opens="trail"
    )
    panel("feed", live_run.feed(scene, run.state), run.place)


def _say(run: Run) -> None:
    text = st.session_state["message"]
    runs.attempt(lambda: runs.workers().say(run.folder, text, runs.key_for(run.state.spec)))
    if "refusal" in st.session_state:
        st.session_state["message"] = text  # Puts it back in the box.
