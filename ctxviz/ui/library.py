"""One input, read once for everyone who is looking at it."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ctxviz.agents.runs import RunState, read_run
from ctxviz.sources.source import Source, is_postgres, is_url, shown
from ctxviz.trail.errors import Unusable
from ctxviz.trail.folder import File, Folder
from ctxviz.trail.progress import Progress, silently
from ctxviz.ui.auditor import Auditor
from ctxviz.ui.watch import Watch
from ctxviz.views.scene import Scene
from ctxviz.views.selection import Selection, folder_id
from ctxviz.views.trails import Entry, entries_of

_OPEN_THREADS = 8


class Library:
    """No thread reads it: watchdog only raises a flag, and the first page to see the flag reads on."""

    def __init__(self, path: str = "", uploads: Sequence[File] = (), thread: str | None = None) -> None:
        self.source = Source([path] if path else [], uploads, thread)
        self.path = self.source.paths[0] if path else ""
        self.name = shown(self.path) or "the upload"
        self.folders: list[Folder] = []
        self.entries: list[Entry] = []
        """Newest first."""
        self.error = ""
        self.auditor = Auditor(self._read_now)
        self.thread = lru_cache(_OPEN_THREADS)(lambda thread: Library(path, thread=thread))
        """One thread of a database, which may be too old to be among those that are read unasked."""
        self._watch = Watch(self.path) if path else None
        self._reads = 0
        self._memos: dict[Folder, dict[object, Any]] = {}
        self._lock = threading.RLock()

    @property
    def is_database(self) -> bool:
        return is_postgres(self.path)

    def latest(self) -> object:
        """Reads on, and gives something that changes whenever a page of this input would."""
        self.refresh()
        return self._reads, self.auditor.version

    def refresh(self, progress: Progress = silently) -> None:
        """Read what is new, if anything is. While one page does, the others show what was there."""
        if self._lock.acquire(blocking=not self._reads):
            try:
                if self._watch.take_change() if self._watch else not self._reads:
                    self._read_now(progress)
            finally:
                self._lock.release()

    def scene(self, selection: Selection, find: str = "") -> Scene | None:
        """Of the newest trail that the selection allows. None if there is no such trail or folder."""
        folders = {f for f in self.folders if not selection.folder or selection.folder == folder_id(f.path)}
        entries = (e for e in self.entries if e.folder in folders and selection.thread in ("", e.thread))
        if entry := next(entries, None):
            return Scene(entry.folder, entry.trail, None, selection, find, self.memo(entry.folder))
        return None

    def memo(self, folder: Folder) -> dict[object, Any]:
        return self._memos.get(folder, {})

    def close(self) -> None:
        if self._watch:
            self._watch.close()
        self.source.close()

    def _read_now(self, progress: Progress = silently) -> list[Folder]:
        with self._lock:
            try:
                folders, error = self.source.read(progress), ""
            except (Unusable, OSError) as failure:
                folders, error = [], str(failure)
            if is_url(self.path) and self._reads and (folders, error) == (self.folders, self.error):
                return folders  # A poll that found nothing new.
            entries = entries_of(folders, self._run_of)
            self._memos = {folder: self.memo(folder) for folder in folders}
            self.folders, self.entries, self.error = folders, entries, error
            self.auditor.keep_only(folders)
            self._reads += 1
            return folders

    def _run_of(self, folder: Folder) -> RunState | None:
        """An upload's path is only a name, and must not be looked for on this disk."""
        on_disk = self.path and any(file.local and file.local == file.path for file in folder.companions[:1])
        return read_run(folder.path) if on_disk else None
