"""Notice that a path has changed, without reading it."""

import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver, ObservedWatch

from ctxviz.sources.source import is_url

URL_SECONDS = 5.0
"""How often a URL is read again, or a folder that the system will not watch."""

# Opening a file is an event too, and our own reading must not count.
_CHANGES: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileModifiedEvent, events.FileMovedEvent, events.FileDeletedEvent),
    *(events.DirCreatedEvent, events.DirMovedEvent, events.DirDeletedEvent),
]


@cache
def _observer() -> BaseObserver:
    observer = Observer()
    observer.start()
    return observer


class Watch(events.FileSystemEventHandler):
    """Follows a path that may not exist yet, and may be deleted and made again."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._changed = True
        self._asked = 0.0
        self._identity: object = None
        self._watch: ObservedWatch | None = None

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        self._changed = True
        if event.event_type == events.EVENT_TYPE_DELETED and event.src_path == self.path:
            self._identity = None  # A new directory may be given the same inode.

    def take_change(self) -> bool:
        """Whether the path may have changed since this last said so."""
        if is_url(self.path) or self._follow():
            self._changed |= time.monotonic() - self._asked > URL_SECONDS
        if not self._changed:
            return False
        self._changed, self._asked = False, time.monotonic()
        return True

    def close(self) -> None:
        if self._watch:
            with suppress(KeyError):  # watchdog drops the watch of a deleted directory itself.
                _observer().unschedule(self._watch)
            self._watch = None

    def _follow(self) -> bool:
        """Says whether the path has to be polled."""
        is_directory, identity = os.path.isdir(self.path), _identity(self.path)
        if identity != self._identity:
            self.close()
            self._identity, self._changed = identity, True
            with suppress(OSError):  # Such as inotify's limit.
                if is_directory:
                    self._watch = _observer().schedule(self, self.path, recursive=True, event_filter=_CHANGES)
        return is_directory and not self._watch


def _identity(path: str) -> object:
    """A lone file is small enough to look at. A database's newest changes are in its log."""
    found, is_directory = [], os.path.isdir(path)
    for each in [path] if is_directory else [path, f"{path}-wal"]:
        with suppress(OSError):
            status = Path(each).stat()
            found.append(status.st_ino if is_directory else (status.st_size, status.st_mtime_ns))
    return found
