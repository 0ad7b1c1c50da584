"""Controls that several pages share."""

import shlex
from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from ctxviz.analysis.cost import Price, Pricing
from ctxviz.analysis.export import zipped
from ctxviz.analysis.prices import listed_models
from ctxviz.analysis.settling import is_being_written
from ctxviz.analysis.tables import calls_csv
from ctxviz.trail.errors import Unusable
from ctxviz.trail.folder import Folder
from ctxviz.trail.progress import silently
from ctxviz.trail.text import printable
from ctxviz.ui import access, inputs, samples, url
from ctxviz.ui.following import follow
from ctxviz.ui.library import Library
from ctxviz.ui.panels import notice, show, with_progress
from ctxviz.views.scene import Scene
from ctxviz.views.selection import address
lazy from ctxviz.views.report import report_html

MOST_CHOICES = 200
_BACK_HOME = "← Back to the watched folder"
_NO_PRICE, _OWN_PRICE = "Leave the cost unknown", "A price that I give"


def watch(library: Library) -> None:
    """Bring a library up to date for a page, and run the page again when it changes."""

    with_progress(library.refresh)
    follow(library.latest)
    if library.error:
        raise Unusable(library.error)


def open_scene(find: str = "") -> tuple[Library, Scene | None]:
    """The trail that the URL names. If there is none, the page says what to do."""
    library = inputs.library(url.selection())
    watch(library)
    if scene := library.scene(url.selection(), find):
        follow(partial(is_being_written, scene.folder))
    elif library.entries:
        notice("That trail is no longer here: its folder was moved or deleted.", "warning")
        st.button("Open the newest trail", on_click=url.go, args=[{"folder": ""}])
    else:
        say_empty(library)
    return library, scene


def say_unusable(reason: str) -> None:
    notice(reason, "bad")
    _offer_ways_on("unusable")


def say_empty(library: Library) -> None:
    directory = f"--dir {shlex.quote(library.path)} " if library.path == str(inputs.runs_home()) else ""
    show("empty", shared=access.is_shared(), where=library.name, directory=directory)
    _offer_ways_on("empty")


def offer_home() -> None:
    if url.selection().source:
        st.button(_BACK_HOME, on_click=url.go, args=[{"source": ""}], type="tertiary")


def _offer_ways_on(key: str) -> None:
    ways = {} if access.is_shared() else {"Take the tour": {"page": "tour"}, "Start a run": {"page": "run"}}
    if url.page() != "audit":  # It has its own samples.
        ways["Look at a sample"] = {"page": "trail", "source": samples.SOUND}
        ways["Audit a folder"] = {"page": "audit"}
    if url.selection().source:
        ways = {_BACK_HOME: {"source": ""}}
    with st.container(horizontal=True):
        for index, (label, changes) in enumerate(ways.items()):
            st.button(
                label,
                f"{key}-{index}",
                on_click=url.go,
                args=[changes],
                type="secondary" if index else "primary",
            )


def choose[T](
    label: str, choices: Sequence[tuple[str, T]], now: T, then: Callable[[T], None], width: int = 0
) -> None:
    """A drop-down that shows a choice made elsewhere, such as in the URL."""
    by_name: dict[str, T] = {}
    for name, value in choices:
        name = printable(name)
        by_name[f"{name} ({len(by_name) + 1})" if name in by_name else name] = value
    shown = next((name for name, value in by_name.items() if value == now), None)
    # A browser sends back the value that it last had, or else the default, as if that had been picked.
    # So each choice gets a widget of its own, with that choice as its default.
    key = f"choose-{label}-{shown!a}"
    st.selectbox(
        label,
        by_name,
        None if shown is None else list(by_name).index(shown),
        key=key,
        on_change=lambda: then(by_name[name]) if (name := st.session_state[key]) in by_name else None,
        label_visibility="collapsed",
        width=width or "stretch",
        placeholder=label,
    )


def trail_picker(library: Library, scene: Scene, width: int = 330) -> None:
    """The newest trails, and the one on show. The list of all trails has the rest."""
    now = address(scene.folder, scene.trail)
    entries = [e for i, e in enumerate(library.entries) if i < MOST_CHOICES or e.trail is scene.trail]
    choices = [(entry.label, address(entry.folder, entry.trail)) for entry in entries]
    if scene.selection.source:
        choices.append((_BACK_HOME, {"source": ""}))
    choose("Trail", choices, now, url.go, width)


def exports(scene: Scene, library: Library, folders: Sequence[Folder]) -> None:
    """Each file is made only when it is asked for. The report covers `folders`."""

    def report() -> str:
        return report_html([library.auditor.finished(f, silently) for f in folders], scene.trail, masked=True)

    download = partial(st.download_button, on_click="ignore", width="stretch")
    box = st.popover("Share", key="share-open", on_change="rerun")
    if not box.open:  # Every element on a page slows every click.
        return
    with box:
        download("Report, as one HTML file", report, "ctxviz-report.html", "text/html", type="primary")
        covered = f"all {len(folders)} folders" if len(folders) > 1 else "this folder"
        st.caption(f"It covers {covered}, and opens offline. Key-like strings are masked.")
        if trail := scene.trail:
            download("Calls, as CSV", lambda: calls_csv(trail).encode("utf-8-sig"), "calls.csv", "text/csv")
        download("Whole folder, as a zip", lambda: zipped(scene.folder), "offload.zip", "application/zip")
        st.caption("The zip holds every record as it is, unmasked.")


def pricing() -> Pricing | None:
    """What to charge for a scripted model, or one with no listed price. It holds on every page."""
    box = st.popover("Prices", key="prices-open", on_change="rerun")
    if box.open:  # The list of models is slow to load.
        with box:
            st.session_state["pricing"] = _ask_price(chosen_pricing() or Pricing())
    return chosen_pricing()


def chosen_pricing() -> Pricing | None:
    chosen: Pricing | None = st.session_state.get("pricing")
    return chosen


def _ask_price(before: Pricing) -> Pricing | None:
    st.caption("A listed model keeps its own prices. For a scripted or unlisted one, use:")
    options = [_NO_PRICE, _OWN_PRICE, *listed_models("anthropic", "openai", "google")]
    st.session_state.setdefault("price-of", _OWN_PRICE if before.price else before.model or _NO_PRICE)
    model = st.selectbox("Prices of", options, key="price-of", width=360)
    if model != _OWN_PRICE:
        return None if model == _NO_PRICE else Pricing(model)
    names = {"Input": 1.0, "Output": 5.0, "Cache read": 0.1, "Cache write": 1.25}
    rates = [
        st.number_input(
            f"{name}, $ per million tokens", 0.0, 1e6, usual, key=f"price-{name}", persist_state="session"
        )
        for name, usual in names.items()
    ]
    return Pricing(price=Price(*rates))
