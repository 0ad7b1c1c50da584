"""List every trail under PATH, and rename or delete the runs that ctxviz started."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from ctxviz.agents.runs import delete_run, rename_run
from ctxviz.analysis.cost import Cost, cost
from ctxviz.trail.progress import Progress, silently
from ctxviz.ui import access, controls, runs, url
from ctxviz.ui.library import Library
from ctxviz.ui.panels import notice, show, with_progress
from ctxviz.views.selection import address, folder_id
from ctxviz.views.table import Column, table
from ctxviz.views.trails import Entry
lazy from ctxviz.sources.postgres import list_threads

_ROWS = 20
_THREADS = 50


def listing(library: Library) -> None:
    selection, pricing = url.selection(), controls.chosen_pricing()

    def cost_of(entry: Entry) -> Cost:
        return cost(entry.trail, pricing) if entry.trail else Cost()

    def problems(entry: Entry) -> int:
        return len(library.auditor.finished(entry.folder, silently).problems)

    def audit_all(progress: Progress) -> None:
        for done, entry in enumerate(library.entries):
            progress("Auditing every folder", done, len(library.entries))
            problems(entry)

    columns: list[Column[Entry]] = [
        Column("Name", lambda entry: entry.name.casefold()),
        Column("Folder", lambda entry: entry.where),
        Column("Model", lambda entry: entry.model),
        Column("Started", lambda entry: entry.started),
        Column("Calls", lambda entry: entry.calls, numeric=True),
        Column("Peak", lambda entry: entry.peak, numeric=True),
        Column("Cost", lambda entry: cost_of(entry).dollars or 0, numeric=True),
        Column("Verdict", lambda entry: -problems(entry)),
        Column(""),
    ]
    with st.container():
        if selection.sort.endswith("Verdict"):
            with_progress(audit_all)
    trails = table(
        library.entries, columns, lambda e: f"{e.label} {e.where} {e.model} {e.thread}", selection, _ROWS
    )
    show(
        "trails",
        trails=trails,
        cost=cost_of,
        audit=lambda entry: library.auditor.newest(entry.folder),
        address=address,
        manages=not access.is_shared(),
    )


def threads(library: Library) -> None:
    """A database may hold far more threads than are read unasked."""
    after = url.selection().after
    found = list_threads(library.path, after, _THREADS + 1)
    st.subheader("Every thread in the database", anchor=False)
    show("threads", threads=found[:_THREADS], more=len(found) > _THREADS, after=after)


def manage(library: Library) -> None:
    wanted = url.selection().manage
    entries = (entry for entry in library.entries if entry.run and folder_id(entry.folder.path) == wanted)
    if wanted and not access.is_shared() and (entry := next(entries, None)):
        st.dialog("Rename or delete this run", on_dismiss=_close)(_manage)(entry)


def _manage(entry: Entry) -> None:
    assert entry.run
    path = entry.folder.path
    st.text_input("Name", entry.run.name, max_chars=80, key="new-name")
    st.button(
        "Rename",
        type="primary",
        on_click=_close,
        args=[lambda: rename_run(path, st.session_state["new-name"])],
    )
    st.divider()
    notice(f"Deleting removes {entry.folder.name} with its records and its recording. It cannot be undone.")
    sure = st.checkbox("Yes, delete this run for good", key="sure")
    st.button("Delete", disabled=not sure, on_click=_close, args=[partial(delete_run, path)])
    if not url.selection().manage:
        st.rerun()


def _close(action: Callable[[], object] = tuple) -> None:
    url.go({"manage": ""})
    runs.attempt(action)
