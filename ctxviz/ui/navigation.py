"""The frame around every page: who may see it, the menu, the styles, and what to show when it fails."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

import streamlit as st

from ctxviz.trail.errors import Unusable
from ctxviz.ui import access, inputs, url
from ctxviz.ui.controls import say_unusable
from ctxviz.ui.panels import notice, with_progress
from ctxviz.views.markup import asset

_PAGES = {
    "tour": "Tour",
    "run": "Run",
    "trail": "Trail",
    "audit": "Audit",
    "tune": "Tune",
    "trails": "All trails",
}
_FOR_VIEWERS = ("trail", "audit", "trails")
_running = threading.local()


def navigate() -> None:
    st.set_page_config("ctxviz", layout="wide")
    admitted = access.admit()
    pages = {
        name: st.Page(f"pages/{name}.py", title=title, url_path=name)
        if admitted
        else st.Page(_locked, title=title, url_path=name, visibility="hidden")
        for name, title in _PAGES.items()
        if name in _FOR_VIEWERS or not access.is_shared()
    }
    # The default page has no path of its own, so none of ours can be it.
    landing = st.Page(_land if admitted else _locked, title="ctxviz", default=True, visibility="hidden")
    page = st.navigation([landing, *pages.values()], position="top")
    logo = (
        f":root {{ --logo: url(data:image/svg+xml,{quote(asset('logo.svg'))}); }}"  # st.logo imports numpy.
    )
    st.html(f"<style>{logo}{asset('views.css')}{asset('dashboard.css')}</style>")
    if admitted and page is landing:
        page.run()
    if "switch" in st.session_state:
        name, chosen = st.session_state.pop("switch")
        if name in pages:
            st.session_state["arriving"] = chosen
            st.switch_page(pages[name], query_params=url.parameters(chosen))
    if admitted:
        url.arrive(page.url_path)
    _running.inside = True
    try:
        page.run()
    finally:
        _running.inside = False


@contextmanager
def page() -> Iterator[None]:
    """Every page's script runs inside this."""
    if not getattr(_running, "inside", False):
        # On a server's first request Streamlit runs a script in pages/ by itself, and app.py not at all.
        navigate()
        st.stop()
    try:
        yield
    except (Unusable, OSError) as error:
        say_unusable(str(error))


def _land() -> None:
    home = inputs.home()
    with_progress(home.refresh)
    first = "trail" if home.folders or home.error or access.is_shared() else "tour"
    st.session_state["switch"] = first, url.selection()


def _locked() -> None:
    notice("This dashboard is shared. Open it with the whole link that its host was given.", "warning")
