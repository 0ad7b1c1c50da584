"""Audit folders in the background, so that a page never waits for a verdict to show a chart."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from ctxviz.analysis.audit import Audit
from ctxviz.analysis.settling import settled_audits
from ctxviz.trail.folder import Folder
from ctxviz.trail.progress import Progress
from ctxviz.ui.watch import URL_SECONDS

_REST = 3
"""While a folder keeps changing, its audit takes at most one part in four of the time."""
_thread = ThreadPoolExecutor(1, "ctxviz-audit")


@dataclass
class _Job:
    folder: Folder
    earlier: Audit | None
    future: Future[Audit] = field(init=False)
    rests_until: float = 0.0

    @property
    def newest(self) -> Audit | None:
        return self.future.result() if self.future.done() else self.earlier


class Auditor:
    def __init__(self, read_again: Callable[[], list[Folder]]) -> None:
        self._read_again = read_again
        self._jobs: dict[str, _Job] = {}
        self._lock = threading.Lock()
        self._finished = 0
        self._due = 0.0
        self._progress = ("Waiting for another audit", 0, 1)

    @property
    def version(self) -> object:
        """Changes when a page should ask again."""
        return self._finished, time.monotonic() > self._due

    def newest(self, folder: Folder, patience: float = 0.0) -> Audit | None:
        """It may be of the folder as it was a moment ago."""
        job = self._job(folder)
        wait([job.future], 0 if job.earlier else patience)
        return job.newest

    def finished(self, folder: Folder, progress: Progress) -> Audit:
        while not (audit := self.newest(folder, 0.1)):
            progress(*self._progress)
        return audit

    def keep_only(self, folders: list[Folder]) -> None:
        with self._lock:
            self._jobs = {f.path: self._jobs[f.path] for f in folders if f.path in self._jobs}

    def _job(self, folder: Folder) -> _Job:
        with self._lock:
            job = self._jobs.get(folder.path)
            if job and (not job.future.done() or (job.folder is folder and not job.future.exception())):
                return job
            if job and time.monotonic() < job.rests_until:
                self._due = job.rests_until
                return job
            earlier = job.newest if job and not job.future.exception() else None
            job = self._jobs[folder.path] = _Job(folder, earlier)
            job.future = _thread.submit(self._audit, job)
            job.future.add_done_callback(self._count)
            return job

    def _audit(self, job: _Job) -> Audit:
        started, looks = time.monotonic(), iter([[job.folder]])

        def look() -> list[Folder]:
            return (
                next(looks, None)
                or [f for f in self._read_again() if f.path == job.folder.path]
                or [job.folder]
            )

        job.rests_until = started + URL_SECONDS  # Should it fail, as it does when a connection drops.
        [audit] = settled_audits(look, self._note)
        job.earlier, job.rests_until = audit, time.monotonic() + (time.monotonic() - started) * _REST
        return audit

    def _note(self, activity: str, done: int, total: int) -> None:
        self._progress = activity, done, total

    def _count(self, _: Future[Audit]) -> None:
        self._finished += 1
