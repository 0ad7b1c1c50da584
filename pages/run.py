import streamlit as st

from ctxviz.ui import run_page, run_setup, runs, url
from ctxviz.ui.navigation import page

with page(), runs.watching(url.selection().run):
    run_setup.new_run()
    if run := runs.find_run(url.selection().run):
        left, right = st.columns([5, 6], gap="medium")
        with left:
            run_page.conversation(run)
        with right:
            run_page.instruments(run)
    else:
        run_setup.introduction()
