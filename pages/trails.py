import streamlit as st

from ctxviz.ui import controls, inputs, runs, trails_page, url
from ctxviz.ui.navigation import page
from ctxviz.views.selection import Selection

with page():
    library = inputs.library(Selection(source=url.selection().source))
    with controls.following(library):
        runs.show_refusal()
        if url.selection().source:
            st.button(controls.BACK_HOME, on_click=url.go, args=[{"source": ""}], type="tertiary")
        if library.entries:
            trails_page.listing(library)
            trails_page.manage(library)
        else:
            controls.say_empty(library)
        if library.is_database:
            trails_page.threads(library)
