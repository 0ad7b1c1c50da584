"""Keep the selection in the URL, and carry it from page to page."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import streamlit as st

from ctxviz.ui.access import TOKEN_PARAMETER
from ctxviz.views.selection import Selection

_TYPED = ("search", "filter")
"""Kept out of the URL, and so out of the browser's history: people search for their secrets."""
_PLACE = ("source", "folder", "thread")
_OWN_PLACE = ("tour", "run")
"""A page comes back to where it was left. But all except these turn to whatever was looked at since."""


@dataclass
class _Change:
    """A request that crosses a click still brings the URL from before it. So a change overrules the URL
    until the browser has it, and only then does the Back button count again."""

    selection: Selection
    confirmed: bool = False


def selection() -> Selection:
    change: _Change | None = st.session_state.get("change")
    return change.selection if change and not change.confirmed else _in_url()


def page() -> str:
    name: str = st.session_state["page"]
    return name


def confirmation() -> Callable[[], None]:
    """To be called, from any thread, when the browser has this run of the page."""
    return partial(setattr, st.session_state.get("change") or _Change(Selection()), "confirmed", True)


def go(changes: Mapping[str, object], within: Mapping[str, object] | None = None) -> None:
    """Change the selection and, with `page`, the page. `within` says what was on show."""
    changes, st.session_state["refusal"] = dict(changes), ""
    target, now = changes.pop("page", page()), Selection.parse(selection().chosen | dict(within or {}))
    if target not in ("", page()):
        st.session_state["switch"] = target, _place(now).changed(changes)
    else:
        _show(now.changed(changes))
        _remember()


def departure() -> tuple[str, dict[str, str]]:
    """The page that a click leads to, if any, and the parameters of its URL."""
    if "switch" not in st.session_state:
        return "", {}
    page, st.session_state["arriving"] = st.session_state.pop("switch")
    return page, _parameters(st.session_state["arriving"])


def arrive(page: str) -> None:
    """Called before each page runs."""
    state = st.session_state
    left, state["page"] = state.get("page"), page
    if left != page:
        state["change"], state["typed"], state["refusal"] = None, {}, ""
    if "arriving" in state:
        _show(state.pop("arriving"))
    elif selection() != _in_url():
        _show(selection())
    elif left and left != page and not selection().chosen:
        was, place = state.get(f"left-{page}", Selection()), state.get("place", Selection())
        _show(was if page in _OWN_PLACE or _place(was) == place else place)
    _remember()


def _remember() -> None:
    st.session_state[f"left-{page()}"] = selection()
    if page() not in _OWN_PLACE:
        look_at(_place(selection()).chosen)


def _place(chosen: Selection) -> Selection:
    return Selection.parse({name: getattr(chosen, name) for name in _PLACE})


def _parameters(chosen: Selection) -> dict[str, str]:
    values = {name: str(value) for name, value in chosen.chosen.items() if name not in _TYPED}
    token = st.query_params.get(TOKEN_PARAMETER)
    return values | {TOKEN_PARAMETER: token} if token else values


def look_at(place: Mapping[str, object]) -> None:
    """Set what the Trail, Audit and Tune pages open next."""
    st.session_state["place"] = Selection.parse(place)


def _in_url() -> Selection:
    return Selection.parse({**st.query_params.to_dict(), **st.session_state.get("typed", {})})


def _show(chosen: Selection) -> None:
    earlier, st.session_state["change"] = st.session_state.get("change"), _Change(chosen)
    st.session_state["typed"] = {name: getattr(chosen, name) for name in _TYPED}
    # Each write is a step for the Back button. The browser has this request's URL, or our last one.
    wanted, requested = _parameters(chosen), st.query_params.to_dict()
    if wanted != requested or (earlier and wanted != _parameters(earlier.selection)):
        st.query_params.from_dict(wanted)
