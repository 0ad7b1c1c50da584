"""Store a run's progress often enough to watch, and seldom enough not to wake a page for each word."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from ctxviz.agents.runs import update_run

INTERVAL = 0.25
_LONGEST_DRAFT = 50_000


class Progress:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.RLock()
        self._pending: dict[str, Any] = {}
        self._timer: threading.Timer | None = None
        self._draft = ""

    def show(self, **changes: Any) -> None:
        """Store the changes within the interval."""
        with self._lock:
            self._pending |= changes
            self._draft = changes.get("draft", self._draft)
            if self._timer is None:
                self._timer = threading.Timer(INTERVAL, self.store)
                self._timer.daemon = True
                self._timer.start()

    def write(self, text: str) -> None:
        with self._lock:
            self.show(draft=(self._draft + text)[-_LONGEST_DRAFT:])

    def store(self, **changes: Any) -> None:
        """Store the changes now."""
        with self._lock, suppress(OSError):  # A full disk must not stop the agent.
            if self._timer:
                self._timer.cancel()
            changes, self._pending, self._timer = self._pending | changes, {}, None
            self._draft = changes.get("draft", self._draft)
            if changes:
                update_run(self._folder, **changes)
