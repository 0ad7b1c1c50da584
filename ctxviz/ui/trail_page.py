"""The parts of the Trail page."""

import re

import streamlit as st

from ctxviz.analysis.cost import Pricing
from ctxviz.analysis.find import Sighting, find
from ctxviz.analysis.net_effect import net_effect
from ctxviz.analysis.settling import is_being_written
from ctxviz.trail.text import headline, short
from ctxviz.ui import controls, url
from ctxviz.ui.library import Library
from ctxviz.ui.panels import chart, notice, panel, show, with_progress
from ctxviz.views.call_pane import call_pane
from ctxviz.views.chart import Chart
from ctxviz.views.headline import Stat, stats, stretches
from ctxviz.views.record_pane import record_pane
from ctxviz.views.records import listed, records_table
from ctxviz.views.scene import Scene
from ctxviz.views.selection import address, folder_id
from ctxviz.views.thinning import axis_of

REPLAY = "replay"
_VERDICT_SECONDS = 0.08


def text_to_find() -> str:
    text: str = st.session_state.get("find", "")
    return text if text.strip() else ""


def header(library: Library, scene: Scene) -> None:
    place = address(scene.folder, scene.trail)
    scene.audit = library.auditor.newest(scene.folder, _VERDICT_SECONDS)
    with st.container(horizontal=True, vertical_alignment="center"):
        controls.trail_picker(library, scene)
        if windows := scene.windows:
            firsts = [(window.name, window.calls[0].number if i else 0) for i, window in enumerate(windows)]
            now = firsts[windows.index(scene.window)][1]
            controls.choose(
                "Window", firsts, now, lambda call: url.go({"call": call, "first": 0, "last": 0}, place), 250
            )
        values = {"live": is_being_written(scene.folder), "replayed": scene.selection.source == REPLAY}
        show("status", "status", place, trail=scene.trail, audit=scene.audit, **values)
        controls.pricing()
        controls.exports(scene, library, [scene.folder])
    with st.container():
        if troubles := scene.folder.troubles(scene.trail):
            notice("\n".join(troubles), "warning")
        if scene.trail and (failed := scene.trail.failed_result):
            reason = headline(scene.trail.message(failed).text, 400)
            notice(f"The tool {failed.name} failed after the last call. {reason}", "bad")


def overview(scene: Scene) -> None:
    """The headline figures, the chart, and Find."""
    trail, window, selection = scene.trail, scene.window, scene.selection
    assert trail
    place, pricing = address(scene.folder, trail), controls.chosen_pricing()
    show(
        "stats", stats=scene.remember(("stats", window.agent, pricing), lambda: stats(trail, window, pricing))
    )
    chart_slot = st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.text_input(
            "Find text in this trail",
            key="find",
            placeholder="Find text in this trail: was it in context, reachable or gone?",
            label_visibility="collapsed",
            type="search",
            on_change=url.go,
            args=({}, place),
        )
        if selection.last:
            st.button("Show all calls", on_click=url.go, args=[{"first": 0, "last": 0}], type="tertiary")
        unmanaged = st.toggle(
            "With nothing removed", key="unmanaged", help="An estimate of the context, had nothing left it."
        )
        each_tool = st.toggle(
            "Each tool", key="each-tool", help="Splits the tool schemas into one band for each tool."
        )
    with st.container():
        if sightings := _sightings(scene):
            panel("stretches", stretches(window, sightings), place)
    axis = axis_of(window.calls, selection.first, selection.last)
    figure = scene.remember(
        ("chart", window.agent, axis, unmanaged, each_tool, scene.find),
        Chart(
            trail, window.calls, axis, unmanaged=unmanaged, each_tool=each_tool, sightings=sightings
        ).figure,
    )
    with chart_slot:
        height = "max(520px, 58vh)" if each_tool or unmanaged else "max(280px, 30vh)"
        chart("chart", figure, place, chosen=axis.x(scene.call.number), zooms=True, height=height)


def inspector(scene: Scene, pricing: Pricing | None = None, *, downloads: bool = True) -> None:
    """A call beside the record of its chosen message."""
    place = address(scene.folder, scene.trail)
    if not scene.trail:
        record(scene)
        return
    left, right = st.columns(2)
    with left:
        near = {number: call_pane(scene.at_call(number), pricing) for number in scene.neighbours if number}
        panel("call", call_pane(scene, pricing), place, call=scene.call.number, near=near)
    with right:
        record(scene, downloads=downloads)


def record(scene: Scene, *, downloads: bool = True) -> None:
    pane = record_pane(scene)
    place = address(scene.folder, scene.trail) | {"call": scene.call.number if scene.trail else 0}
    panel("record", pane.html, place)
    if downloads and (file := pane.file):
        name = re.sub(r"[^\w.-]", "_", file.name)[:100]
        with st.container(horizontal_alignment="right"):
            label = f"Download ({short(file.size)} bytes)"
            st.download_button(
                label, file.read, name, "application/octet-stream", on_click="ignore", type="tertiary"
            )


def records(scene: Scene) -> None:
    st.subheader("Records", anchor=False)
    if not (audit := scene.audit):
        notice("Checking the records…")
    elif rows := scene.remember(("records", audit), lambda: listed(audit)):
        table = records_table(rows, scene.selection, 10)
        show(
            "records",
            "records",
            address(scene.folder, scene.trail),
            records=table,
            page="",
            folder=folder_id(scene.folder.path),
        )
    else:
        notice("Nothing has been offloaded or summarised, so there are no records.")


def savings(scene: Scene) -> None:
    trail = scene.trail
    assert trail
    effect = scene.remember("net effect", lambda: net_effect(trail))
    if not (effect.kept_out or effect.summariser):
        return
    st.subheader("Net effect of context management", anchor=False)
    figures = [
        Stat("Kept out of all calls", f"~{short(effect.kept_out)}"),
        Stat("Less the summariser's calls", short(effect.summariser)),
        Stat("Less reading back", f"~{short(effect.read_back)}"),
        Stat("Tokens saved", f"~{short(effect.net)}"),
    ]
    show("stats", "savings", stats=figures)


def _sightings(scene: Scene) -> list[Sighting]:
    trail, text = scene.trail, scene.find
    if not (trail and text):
        return []
    return scene.remember(("find", text), lambda: with_progress(lambda _: find(scene.folder, trail, text)))
