import streamlit as st

from ctxviz.ui import run_page, run_setup, runs, url

runs.watch(url.selection().run)
run_setup.new_run()
if run := runs.find_run(url.selection().run):
    left, right = st.columns([5, 6], gap="medium")
    with left:
        run_page.conversation(run)
    with right:
        run_page.instruments(run)
else:
    run_setup.introduction()
