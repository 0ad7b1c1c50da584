"""The frame around every page: who may see it, the menu, the styles, and what to show when it fails."""

from urllib.parse import quote

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from ctxviz.trail.errors import Unusable
from ctxviz.ui import access, inputs, url
from ctxviz.ui.controls import say_unusable
from ctxviz.ui.following import kept_up_to_date
from ctxviz.ui.panels import notice, with_progress
from ctxviz.views.markup import asset

_TITLES = {
    "tour": "Tour",
    "run": "Run",
    "trail": "Trail",
    "audit": "Audit",
    "tune": "Tune",
    "trails": "All trails",
}
_FOR_VIEWERS = ("trail", "audit", "trails")


def pages() -> list[StreamlitPage]:
    """Those that this visitor may ask for."""
    # The default page has no path of its own, so none of ours can be it.
    landing = st.Page(_land, title="ctxviz", default=True, visibility="hidden")
    return [landing, *(_page(name, access.admit()) for name in _offered())]


def show(page: StreamlitPage) -> None:
    st.set_page_config("ctxviz", layout="wide")
    logo = (
        f":root {{ --logo: url(data:image/svg+xml,{quote(asset('logo.svg'))}); }}"  # st.logo imports numpy.
    )
    st.html(f"<style>{logo}{asset('views.css')}{asset('dashboard.css')}</style>")
    if not access.admit():
        notice("This dashboard is shared. Open it with the whole link that its host was given.", "warning")
        return
    name, parameters = url.departure()
    if name in _offered():
        st.switch_page(_page(name), query_params=parameters)
    url.arrive(page.url_path)
    with kept_up_to_date():
        try:
            page.run()
        except (Unusable, OSError) as error:
            say_unusable(str(error))


def _offered() -> tuple[str, ...]:
    return _FOR_VIEWERS if access.is_shared() else tuple(_TITLES)


def _page(name: str, listed: bool = True) -> StreamlitPage:
    return st.Page(
        f"pages/{name}.py", title=_TITLES[name], url_path=name, visibility="visible" if listed else "hidden"
    )


def _land() -> None:
    home = inputs.home()
    with_progress(home.refresh)
    first = "trail" if home.folders or home.error or access.is_shared() else "tour"
    url.go(url.selection().chosen | {"page": first})
    st.rerun()
