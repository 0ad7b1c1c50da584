"""The inputs that a visitor can look at, by the name that stands for each in the URL."""

import os
import secrets
import threading
from functools import cache
from pathlib import Path

import streamlit as st

from ctxviz.sources.source import is_url
from ctxviz.trail import wording
from ctxviz.trail.errors import Unusable
from ctxviz.ui import access, samples
from ctxviz.ui.library import Library
from ctxviz.views.selection import Selection

RUNS = "runs"
started_with = "offload"
"""PATH. `streamlit run app.py` leaves it as it is."""

_MOST_OPENED = 8
_opened: dict[str, Library] = {}
"""Typed paths. The URL holds a random name, so that no link can make us open a path or show a password."""
_watched: dict[str, Library] = {}
_lock = threading.Lock()


def home() -> Library:
    return _watching(started_with)


@cache
def runs_home() -> Path:
    """Runs go in PATH, unless that would change someone's folder."""
    path = Path(started_with).expanduser().absolute()
    is_folder = any((path / name).exists() for name in (wording.RESULTS, wording.HISTORY, wording.TRAILS))
    usable = not (is_url(started_with) or path.is_file() or is_folder or wording.record_directory(path.name))
    return Path(os.path.abspath(path if usable else "offload"))


def runs_source() -> str:
    return "" if str(runs_home()) == home().path else RUNS


def library(selection: Selection) -> Library:
    found = _named(selection.source)
    if found.is_database and selection.thread:
        return found.thread(selection.thread)
    return found


def open_path(path: str) -> str:
    access.require_host()
    path = path.strip().strip("\"'")
    if not is_url(path) and not os.path.exists(os.path.expanduser(path)):
        raise Unusable(f"{path} does not exist.")
    name, wanted = secrets.token_hex(8), Library(path)
    with _lock:
        # watchdog keeps one watch for a path, so two libraries must not each think it theirs.
        known = {each.path: each for each in (*_opened.values(), *_watched.values())}
        _opened[name] = known.get(wanted.path, wanted)
        if len(_opened) > _MOST_OPENED:
            oldest = _opened.pop(next(iter(_opened)))
            if oldest not in (*_opened.values(), *_watched.values()):
                oldest.close()
    return name


def keep_private(name: str, kept: Library) -> None:
    """For this visitor alone, until they leave or replace it."""
    if replaced := _private().pop(name, None):
        replaced.close()
    _private()[name] = kept


def _named(name: str) -> Library:
    if not name:
        return home()
    if name in samples.SAMPLES:
        return samples.library(name)
    if name == RUNS:
        access.require_host()
        return _watching(str(runs_home()))
    if found := _private().get(name) or _opened.get(name):
        return found
    raise Unusable("That upload, path or replay belonged to an earlier visit. Open it again.")


def _watching(path: str) -> Library:
    wanted = Library(path)
    with _lock:
        return _watched.setdefault(wanted.path, wanted)


def _release(libraries: dict[str, Library]) -> None:
    while libraries:
        libraries.popitem()[1].close()


@st.cache_resource(scope="session", on_release=_release, show_spinner=False)
def _private() -> dict[str, Library]:
    return {}
