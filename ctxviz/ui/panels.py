"""Put views on a page. Recorded text never meets Streamlit's Markdown: it goes through these, escaped."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

import msgspec
import streamlit as st

from ctxviz.trail.progress import Progress
from ctxviz.ui import server, url
from ctxviz.views.figures import Figure
from ctxviz.views.markup import asset, render

Place = Mapping[str, object]

_PATIENCE = 0.4
_CHART = '<div class="ctxviz chart"><div class="highlight" hidden></div><div class="plot"></div></div>'


def panel(
    key: str, html: str, within: Place | None = None, *, call: int = 0, near: Mapping[int, str] = frozendict()
) -> None:
    """For a view with buttons or fields. A click fixes `within`, so that a newer trail cannot displace it.

    A view of one `call` can bring those of the calls `near` it, so that a step need not wait for the server.
    """
    mount = st.components.v2.component(
        "panel", html='<div class="ctxviz"></div>', js=asset("panel.js"), isolate_styles=False
    )
    # As text, since Streamlit would load pandas to see whether a dict is a table, which doubles our memory.
    data = {"html": html, "call": call, "near": msgspec.json.encode(dict(near)).decode()}
    mount(key=key, data=data, on_go_change=partial(_follow_click, key, within))


def chart(
    key: str,
    figure: Figure,
    within: Place | None = None,
    *,
    chosen: float | None = None,
    zooms: bool = False,
    opens: str = "",
    height: str = "",
) -> None:
    """A click goes to the page that it `opens`. A chart that `zooms` is drawn again for the chosen calls.

    `height` is CSS, for a chart that grows with the screen.
    """
    data = {
        "plotly": server.PLOTLY,
        "figure": msgspec.json.encode(figure).decode(),
        "height": f"max(220px, {height})" if height else f"{figure['layout']['height']}px",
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


def with_progress[T](work: Callable[[Progress], T]) -> T:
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


def _follow_click(key: str, within: Place | None) -> None:
    if isinstance(changes := st.session_state[key].go, dict):
        url.go(changes, within)
