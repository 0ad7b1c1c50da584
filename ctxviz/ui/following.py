"""Run a page again when what it shows is out of date.

Asking Streamlit anything makes the browser lay out the whole page again. So an idle page asks nothing: it
waits on a socket of its own, where the server looks for changes on its behalf.
"""

import asyncio
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

import streamlit as st
from starlette.concurrency import run_in_threadpool
from starlette.websockets import WebSocket, WebSocketDisconnect

from ctxviz.ui import url
from ctxviz.views.markup import asset

NEWS = "ctxviz/news"
_SECONDS = 0.1
"""Between looks, and so the least between two updates of a page."""


@dataclass
class _Showing:
    """One run of a page."""

    looks: list[tuple[Callable[[], object], object]] = field(default_factory=list)
    """Each with what it gave when the page was made."""
    on_seen: Callable[[], None] = lambda: None

    def is_outdated(self) -> bool:
        return any(look() != shown for look, shown in self.looks)


_by_ticket: WeakValueDictionary[str, _Showing] = WeakValueDictionary()


@contextmanager
def kept_up_to_date() -> Iterator[None]:
    """Every page runs inside this."""
    ticket, out_of_sight = secrets.token_urlsafe(), st.container(key="news")
    showing = st.session_state["showing"] = _by_ticket[ticket] = _Showing()
    yield
    showing.on_seen = url.confirmation()
    with out_of_sight:
        _listen(f"{NEWS}/{ticket}")


@st.fragment
def _listen(address: str) -> None:
    """A fragment's request waits its turn. Any other would cut short the callback of a click."""
    listener = st.components.v2.component("news", js=asset("news.js"))
    if listener(key="listener", data={"url": address}, on_outdated_change=lambda: None).outdated == address:
        st.rerun()


def follow(look: Callable[[], object]) -> None:
    """Run the page again once `look` gives something else than now. It is called from another thread."""
    st.session_state["showing"].looks.append((look, look()))


async def tell_when_outdated(socket: WebSocket) -> None:
    if showing := _by_ticket.get(socket.path_params["ticket"]):
        showing.on_seen()
    await socket.accept()
    left = asyncio.ensure_future(socket.receive())
    while not (await asyncio.wait([left], timeout=_SECONDS))[0]:
        if not showing or await run_in_threadpool(showing.is_outdated):
            with suppress(WebSocketDisconnect, RuntimeError):  # The page may have left during the look.
                await socket.send_text("outdated")
            await left
