"""Start runs and find them again. The Run and Tour pages share this."""

import atexit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import streamlit as st

from ctxviz.agents.runs import RunSpec, RunState, create_run, read_run
from ctxviz.agents.workers import STILL_WORKING, Workers
from ctxviz.trail.errors import Unusable
from ctxviz.ui import access, controls, inputs, url
from ctxviz.ui.following import follow
from ctxviz.ui.library import Library
from ctxviz.ui.panels import notice
from ctxviz.views.scene import Scene
from ctxviz.views.selection import Selection, folder_id
from ctxviz.views.trails import Entry

_workers = Workers()
atexit.register(_workers.close)


@dataclass
class Run:
    folder: Path
    state: RunState

    @property
    def place(self) -> dict[str, object]:
        path, chosen = self.folder.as_posix(), url.selection().thread
        thread = chosen if any(entry.thread == chosen for entry in self.entries) else self.state.thread
        return {"source": inputs.runs_source(), "folder": folder_id(path), "thread": thread}

    @property
    def entries(self) -> list[Entry]:
        """A scenario may record other threads beside its main one."""
        path = self.folder.as_posix()
        return [entry for entry in library().entries if entry.folder.path == path and entry.trail]

    @property
    def scene(self) -> Scene | None:
        """None until its first call is recorded."""
        scene = library().scene(Selection.parse(url.selection().chosen | self.place))
        return scene if scene and scene.trail else None


def workers() -> Workers:
    access.require_host()
    return _workers


def library() -> Library:
    return inputs.library(Selection(source=inputs.runs_source()))


def expect_start() -> None:
    """Loading deepagents takes seconds, which can pass while the visitor reads."""
    workers().warm()


def find_run(name: str) -> Run | None:
    """The name comes from the URL, so it must not lead out of the runs' home."""
    folder = inputs.runs_home() / name
    state = read_run(folder) if name and name != ".." and folder.name == name and "\0" not in name else None
    return Run(folder, state) if state else None


def start(spec: RunSpec) -> str:
    """Gives the run's name."""
    pool = workers()
    folder = create_run(inputs.runs_home(), spec)
    pool.play(folder, key_for(spec))
    return folder.name


def typed_keys() -> dict[str, str]:
    """By provider. They stay in this visitor's memory."""
    keys: dict[str, str] = st.session_state.setdefault("keys", {})
    return keys


def key_for(spec: RunSpec) -> str:
    return typed_keys().get(spec.provider.id, "") if spec.provider else ""


def attempt(action: Callable[[], object]) -> None:
    """For a button's callback, whose refusal the page then shows."""
    st.session_state["refusal"] = ""
    try:
        action()
    except (Unusable, OSError) as error:
        st.session_state["refusal"] = str(error)


def show_refusal() -> None:
    with st.container(key="refusal-slot"):
        if refusal := st.session_state.get("refusal"):
            notice(refusal, "bad")


def watch(*names: str) -> None:
    """A run's state is watched too, since a worker that is killed changes no file."""
    access.require_host()
    controls.watch(library())

    def states() -> list[RunState]:
        return [run.state for run in map(find_run, names) if run]

    follow(states)
    if st.session_state.get("refusal") == STILL_WORKING and not any(state.busy for state in states()):
        st.session_state["refusal"] = ""
