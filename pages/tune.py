import streamlit as st

from ctxviz.ui import controls, tune_page
from ctxviz.ui.panels import notice

library, scene = controls.open_scene()
if scene:
    left, right = st.columns([3, 7], gap="medium")
    with left, st.container(horizontal=True):
        controls.trail_picker(library, scene, width=0)
        controls.pricing()
    if scene.trail:
        bench = tune_page.bench_for(scene.folder, scene.trail)
        with left:
            policy = tune_page.settings(bench)
        replay, sweep, compare = right.tabs(["Replay", "Sweep", "Compare"], key="tab", on_change="rerun")
        if replay.open:
            with replay:
                tune_page.replay(bench, policy)
        elif sweep.open:
            with sweep:
                tune_page.sweep(bench, policy)
        else:
            with compare:
                tune_page.compare(library, bench)
    else:
        notice(
            "\n".join([*scene.folder.troubles(), "No call can be read here, so there is nothing to replay."])
        )
