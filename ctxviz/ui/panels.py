"""Put views on a page. Recorded text never meets Streamlit's Markdown: it goes through these, escaped."""

import json
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from importlib.resources import files
from typing import TypeVar

import streamlit as st
from streamlit.components.v1 import declare_component

from ctxviz.trail.progress import Progress
from ctxviz.ui import pulse, url
from ctxviz.views.figures import Figure
from ctxviz.views.markup import asset, render

T = TypeVar("T")
Place = Mapping[str, object]

_PATIENCE = 0.4
_CHART = '<div class="ctxviz chart"><div class="highlight" hidden></div><div class="plot"></div></div>'


def panel(key: str, html: str, within: Place | None = None) -> None:
    """For a view with buttons or fields. A click fixes `within`, so that a newer trail cannot displace it."""
    mount = st.components.v2.component(
        "panel", html='<div class="ctxviz"></div>', js=asset("panel.js"), isolate_styles=False
    )
    mount(key=key, data={"html": html}, on_go_change=partial(_follow_click, key, within))


def chart(
    key: str,
    figure: Figure,
    within: Place | None = None,
    *,
    chosen: float | None = None,
    zooms: bool = False,
    opens: str = "",
    leaves: int = 0,
) -> None:
    """A click goes to the page that it `opens`. A chart that `zooms` is drawn again for the chosen calls.

    One that `leaves` some pixels takes the rest of the screen's height.
    """
    data = {
        "plotly": _served(str(files("plotly") / "package_data"), "plotly.min.js"),
        "figure": json.dumps(figure),
        "height": f"max(220px, 100vh - {leaves}px)" if leaves else f"{figure['layout']['height']}px",
        "chosen": chosen,
        "zooms": zooms,
        "opens": opens,
    }
    mount = st.components.v2.component(
        "chart", html=_CHART, js=asset("draw.js") + asset("chart.js"), isolate_styles=False
    )
    mount(key=key, data=data, on_go_change=partial(_follow_click, key, within))


def show(template: str, key: str = "", within: Place | None = None, **values: object) -> None:
    panel(key or template, render(template, **values), within)


def notice(text: str, tone: str = "quiet") -> None:
    _static("notice", text=text, tone=tone)


def follow(look: Callable[[], object], shown: object) -> None:
    """Run the page again once `look` no longer gives what is `shown`."""

    settled, chosen = _plain_state(), url.selection()

    # A component's data must be a dict. For anything else Streamlit imports pandas, which takes 60 MB.
    data = {"pulse": _served(pulse.directory().name, pulse.NAME)}

    @st.fragment
    def poll() -> None:
        heartbeat = st.components.v2.component("heartbeat", js=asset("heartbeat.js"))
        if beat := heartbeat(key="heartbeat", data=data, on_beat_change=lambda: None).beat:
            url.confirm(str(beat["query"]))
            if _plain_state() != settled or url.selection() != chosen or look() != shown:
                st.rerun()

    poll()


def _plain_state() -> dict[object, object]:
    """The browser may send a click in one request with a poll, which runs its callback but not the page.

    So every control has a key or a callback, and the poll notices what that has changed.
    """
    return {
        key: value for key, value in st.session_state.items() if isinstance(value, str | int | float | list)
    }


def with_progress(work: Callable[[Progress], T]) -> T:
    """The work has its own thread, since Streamlit stops a page's thread wherever it is."""
    latest, slot = [("Working", 0, 1)], st.empty()
    thread = ThreadPoolExecutor(1)
    future = thread.submit(work, lambda *progress: latest.__setitem__(0, progress))
    thread.shutdown(wait=False)
    while not wait([future], _PATIENCE).done:
        activity, done, total = latest[0]
        with slot:
            _static("progress", activity=activity, done=done, total=total)
    slot.empty()
    return future.result()


def _static(template: str, **values: object) -> None:
    """For a view with nothing to click, which needs no component."""
    st.html(f'<div class="ctxviz">{render(template, **values)}</div>')


def _served(directory: str, name: str) -> str:
    """A file's URL. Serving its directory is all that is wanted of this older kind of component."""
    return f"component/{declare_component(name.partition('.')[0], path=directory).name}/{name}"


def _follow_click(key: str, within: Place | None) -> None:
    if isinstance(changes := st.session_state[key].go, dict):
        url.go(changes, within)
