"""Build folders from listings, reusing whatever has not changed since the last time."""

import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from ctxviz.recording.reader import is_recording
from ctxviz.recording.trails import Recordings
from ctxviz.sources.companions import copy_database, header_of, home_of, read_companion
from ctxviz.sources.conversations import trails_of_histories
from ctxviz.sources.histories import read_history
from ctxviz.sources.layout import Layout, lay_out
from ctxviz.sources.listing import DATABASE_SUFFIXES, Listing
from ctxviz.sources.states import State
from ctxviz.trail.folder import File, Folder, History, Unread
from ctxviz.trail.messages import Message
from ctxviz.trail.progress import Progress
from ctxviz.trail.wording import HISTORY, MEDIA, RESULTS

_CLOCK_TICK = 2.0
"""Seconds within which a file can change twice and keep one modification time."""


def new_folder(path: str) -> Folder:
    return Folder(path, _history, trails_of_histories)


def add_state(folder: Folder, state: State) -> None:
    # Where a thread was also recorded, the recording knows all that the state does, and more.
    if state.trail.origin == "transcript" or all(trail.id != state.trail.id for trail in folder.own_trails):
        folder.own_trails.append(state.trail)
    if state.records:
        folder.records |= state.records
        folder.covers |= {RESULTS, HISTORY}


def _history(folder: Folder, record: str, keep: bool) -> History | None:
    def known() -> Iterator[Message]:
        for trail in folder.own_trails:
            yield from trail.read(trail.pieces() + [call.reply for call in trail.calls if call.reply])

    file = folder.records.get(record)
    if file is None or not record.startswith(HISTORY) or record.startswith(MEDIA):
        return None
    return file.remember("history", lambda: read_history(file, known), keep)


class Assembly:
    def __init__(self, scratch: Callable[[], Path]) -> None:
        self._scratch = scratch
        self._recordings: dict[str, Recordings] = {}
        self._copies: dict[str, Path] = {}
        self._layouts: dict[str, Layout] = {}
        self._companions: list[File] = []
        self._files: dict[str, File] = {}
        self._folders: dict[str, tuple[object, Folder]] = {}

    def take(self, listings: list[Listing]) -> None:
        for listing in listings:
            listing.files = [self._known(file) for file in listing.files]
        self._files = {file.path: file for listing in listings for file in listing.files}
        self._layouts, self._companions = lay_out(listings)
        for file in self._companions:
            if file.name.lower().endswith(DATABASE_SUFFIXES) and is_recording(header_of(file)):
                self._layouts.setdefault(file.path.rpartition("/")[0], Layout()).recordings.append(file)

    def read_recordings(self, progress: Progress) -> bool:
        """Says whether any of them is being written."""
        recorded = {root: layout.recordings for root, layout in self._layouts.items() if layout.recordings}
        self._recordings = {root: self._recordings.get(root) or Recordings() for root in recorded}
        live = False
        for done, (root, files) in enumerate(recorded.items()):
            progress("Reading recordings", done, len(recorded))
            fresh = [file for file in files if abs(time.time() - file.modified) < _CLOCK_TICK]
            live = live or bool(fresh)
            versions = {f.path: (self._on_disk(f), object() if f in fresh else f) for f in files if f.size}
            self._recordings[root].update(versions)
        return live

    def folders(self, progress: Progress) -> list[Folder]:
        folders = {root: self._folder(root, layout) for root, layout in self._layouts.items()}
        for file in self._companions:
            self._attach(file, folders, progress)
        known, self._folders = self._folders, {}
        for root, folder in folders.items():
            events = self._recordings[root].event_count if root in self._recordings else 0
            version = (folder.records, folder.companions, folder.unread, folder.covers, events)
            self._folders[root] = known[root] if known.get(root, (None,))[0] == version else (version, folder)
        return [folder for _, folder in self._folders.values()]

    def _known(self, file: File) -> File:
        old = self._files.get(file.path)
        return old if old and (old.size, old.modified) == (file.size, file.modified) else file

    def _on_disk(self, file: File) -> Path:
        if file.local and file.modified:
            return Path(file.local)
        if file.path not in self._copies:
            self._copies[file.path] = Path(tempfile.mkdtemp(dir=self._scratch()))
        return file.remember("copy", lambda: copy_database(file, self._files, self._copies[file.path]))

    def _folder(self, root: str, layout: Layout) -> Folder:
        folder = new_folder(root)
        folder.records, folder.covers = dict(sorted(layout.records.items())), set(layout.covers)
        folder.companions, folder.unread = list(layout.recordings), list(layout.unread)
        if recordings := self._recordings.get(root):
            folder.own_trails = recordings.trails
            folder.unread += [Unread(path, reason) for path, reason in recordings.damage.items()]
        return folder

    def _attach(self, file: File, folders: dict[str, Folder], progress: Progress) -> None:
        files: Mapping[str, File] = self._files
        # A database's newest changes are in its log, which changes while the database does not.
        log = files.get(f"{file.path}-wal")
        states, damage = (log or file).remember("states", lambda: read_companion(file, files, progress))

        def folder_at(root: str) -> Folder:
            folder = folders.get(root) or folders.setdefault(root, new_folder(root))
            if file not in folder.companions:
                folder.companions += [file, log] if log else [file]
            return folder

        with_files = sum(bool(state.records) for state in states)
        for state in states:
            root = home_of(file, state, self._layouts)
            if state.records and (with_files > 1 or (root and state.records.keys() & folders[root].records)):
                root = f"{file.path}#{state.trail.id}"  # Each thread's state is a file system of its own.
            if root is not None or state.records or state.cited or not self._layouts:
                add_state(folder_at(file.path if root is None else root), state)
        if damage:
            folder_at(home_of(file, None, self._layouts) or file.path).unread.append(
                Unread(file.path, damage)
            )
