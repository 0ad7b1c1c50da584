"""Take in a folder, and lay out its audit."""

from functools import partial
from typing import Literal

import streamlit as st
from msgspec.structs import replace
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ctxviz.analysis.audit import Audit
from ctxviz.analysis.export import zipped
from ctxviz.analysis.restore import mend
from ctxviz.analysis.tables import links_csv
from ctxviz.sources.source import UPLOAD
from ctxviz.trail.errors import Unusable
from ctxviz.trail.folder import File, Folder
from ctxviz.trail.progress import Progress
from ctxviz.ui import access, controls, inputs, runs, url
from ctxviz.ui.library import Library
from ctxviz.ui.panels import chart, notice, show, with_progress
from ctxviz.views.link_map import link_map
from ctxviz.views.records import listed, records_table
from ctxviz.views.scene import Scene
from ctxviz.views.selection import address, folder_id
from ctxviz.views.trails import places

_CASES_OF_A_KIND = 5
_UPLOADERS: dict[str, Literal["directory", True]] = {
    "Upload a folder": "directory",
    "or a .zip, .tar.gz or loose files": True,
}


def ways_in() -> None:
    # A new key empties the uploaders, so that the next upload replaces this one and is not added to it.
    batch = st.session_state.setdefault("uploads", 0)
    folder, files, other = st.columns(3)
    for column, label, many in zip((folder, files), _UPLOADERS, _UPLOADERS.values(), strict=True):
        key = f"upload-{many}-{batch}"
        # Not in a callback, which a second request could cut short and Streamlit would not repeat.
        if uploaded := column.file_uploader(label, accept_multiple_files=many, key=key):
            _take_upload(uploaded)
    with other, st.container(gap="xsmall"):
        if not access.is_shared():
            label, hint = "or give a path on this machine", "a path, s3://… or postgresql://…"
            st.text_input(
                label,
                key="path",
                placeholder=hint,
                autocomplete="off",
                on_change=runs.attempt,
                args=[_take_path],
            )
        with st.container(horizontal=True):
            for name in "sound", "damaged":
                st.button(
                    f"Try a {name} sample",
                    on_click=url.go,
                    args=[{"source": f"{name}-sample"}],
                    type="tertiary",
                )
    runs.show_refusal()


def chosen_audit(library: Library) -> Scene | None:
    """Audits the chosen folder or, by default, the newest."""
    selection = url.selection()
    if not library.entries:
        if selection.source:
            with_progress(library.source.require)  # Says why there is nothing.
        notice(
            "Drop in an offload folder from any release of deepagents. You will see what is in it,"
            " and whether every preview and summary still leads to its record. Your input is never changed."
        )
        return None
    if selection.source and not selection.folder:
        selection = replace(selection, folder=folder_id(with_progress(partial(_worst_folder, library)).path))
    if not (scene := library.scene(selection)):
        raise Unusable("That folder is no longer here: it was moved or deleted.")
    scene.audit = with_progress(partial(library.auditor.finished, scene.folder))
    return scene


def verdict(library: Library, scene: Scene, audit: Audit) -> None:
    place = address(scene.folder, scene.trail)
    show("verdict", audit=audit, where=places(library.folders).get(scene.folder, ""))
    with st.container(horizontal=True, vertical_alignment="center"):
        if len(library.folders) > 1:
            _folder_picker(library, scene.folder)
        st.button("Open the trail", on_click=url.go, args=[{"page": "trail"}, place])
        controls.exports(scene, library, _newest_first(library) if scene.selection.source else [scene.folder])


def findings(scene: Scene, audit: Audit) -> None:
    place = address(scene.folder, scene.trail)
    recorded = any(trail.origin == "recording" for trail in audit.folder.own_trails)
    values = {"folder": place["folder"], "most": _CASES_OF_A_KIND, "restorable": recorded}
    for title, found in ("Problems", audit.problems), ("Warnings", audit.warnings):
        with st.container(gap="xsmall"):
            if found:
                st.subheader(title, anchor=False)
                show("findings", title, place, findings=found, **values)
    if scene.selection.view == "restore":
        st.dialog("Restore from the recording", width="medium", on_dismiss=partial(url.go, {"view": ""}))(
            _restore
        )(scene, audit)


def links(scene: Scene, audit: Audit) -> None:
    place = address(scene.folder, scene.trail)
    picture, rows = scene.remember(("links", audit), lambda: (link_map(audit), listed(audit)))
    if picture:
        st.subheader("Links", anchor=False)
        chart("map", picture, place, opens="trail")
    if rows:
        table = records_table(rows, scene.selection)
        show("records", "links", place, records=table, page="trail", folder=place["folder"])
        matching = [row.link for row in table.matching if row.link]
        csv = partial(links_csv, matching)
        st.download_button(
            "Download these links as CSV",
            lambda: csv().encode("utf-8-sig"),
            "links.csv",
            "text/csv",
            on_click="ignore",
        )
    if audit.not_checked:
        st.subheader("What could not be checked", anchor=False)
        show("list", items=audit.not_checked)


def _restore(scene: Scene, audit: Audit) -> None:
    files, restored = scene.remember(("mend", audit), lambda: with_progress(lambda _: mend(audit)))
    data = partial(zipped, audit.folder, files)
    st.download_button(
        "Download the mended copy", data, "restored.zip", "application/zip", on_click="ignore", type="primary"
    )
    show("restored", restored=restored, heading="The original stays as it is. In the mended copy:")


def _worst_folder(library: Library, progress: Progress) -> Folder:
    """Of several that were handed in, the verdict that shows first must not be the one sound one."""
    audits = [library.auditor.finished(folder, progress) for folder in _newest_first(library)]
    return max(audits, key=lambda audit: len(audit.problems)).folder


def _newest_first(library: Library) -> list[Folder]:
    return list(dict.fromkeys(entry.folder for entry in library.entries))


def _folder_picker(library: Library, now: Folder) -> None:
    audits = {folder: library.auditor.newest(folder) for folder in _newest_first(library)}
    broken = dict.fromkeys(folder for folder, audit in audits.items() if audit and audit.problems)
    offered = [*broken | audits][: controls.MOST_CHOICES]
    names = places([*library.folders, now])
    choices = [
        ("✕ " * (each in broken) + names[each], folder_id(each.path))
        for each in dict.fromkeys([*offered, now])
        if each in names
    ]
    controls.choose("Folder", choices, folder_id(now.path), lambda chosen: url.go({"folder": chosen}), 460)
    checked = f"{sum(map(bool, audits.values())):,} of {len(library.folders):,} folders checked"
    st.markdown(
        f"{checked}, " + (f":red[**{len(broken)} with problems**]" if broken else "none with a problem")
    )


def _take_upload(uploaded: list[UploadedFile]) -> None:
    files = [File.holding(f"{UPLOAD}/{file.name}", file.getvalue()) for file in uploaded]
    inputs.keep_private(UPLOAD, Library(uploads=files))
    url.go({"source": UPLOAD})
    st.session_state["uploads"] += 1
    st.rerun()


def _take_path() -> None:
    # The field is emptied, since a URL may hold a password.
    path, st.session_state["path"] = st.session_state["path"], ""
    if path.strip():
        url.go({"source": inputs.open_path(path)})
