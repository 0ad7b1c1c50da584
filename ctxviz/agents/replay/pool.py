"""Replays in worker processes, so that the dashboard never loads deepagents and never waits on a lock."""

import itertools
import pickle
import shutil
import subprocess
import tempfile
import threading
import weakref
from collections import OrderedDict
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import PriorityQueue

from ctxviz.agents.processes import end, spawn
from ctxviz.agents.replay.outcome import Outcome, read_outcome
from ctxviz.agents.replay.script import Script, script_of
from ctxviz.trail.errors import Unusable
from ctxviz.trail.folder import Folder
from ctxviz.trail.policy import Policy
from ctxviz.trail.trail import Trail

WORKERS = 2
REMEMBERED = 48
"""Replays kept. Each one's folder is deleted when nothing refers to it any more."""


class Replay(Future[Outcome]):
    """It never counts as running, so that it can be cancelled at any time before it is done."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy, self.share_done = policy, 0.0


@dataclass(order=True)
class _Job:
    rank: tuple[bool, int]
    trail: Trail = field(compare=False)
    script: Script = field(compare=False)
    future: Replay = field(compare=False)


class Replays:
    """Workers start with the first replay, or with `warm`, and end with this process."""

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="ctxviz-replays-", ignore_cleanup_errors=True)
        self._jobs: PriorityQueue[_Job] = PriorityQueue()
        self._order = itertools.count()
        self._futures: OrderedDict[tuple[Trail, int, Policy], Replay] = OrderedDict()
        self._script: tuple[tuple[Trail, int], Script] | None = None
        self._processes: list[subprocess.Popen[bytes]] = []
        self._lock = threading.RLock()

    def warm(self, workers: int = 1) -> None:
        with self._lock:
            for index in range(len(self._processes), workers):
                self._processes.append(self._start())
                threading.Thread(target=self._serve, args=(index,), daemon=True).start()

    def submit(self, folder: Folder, trail: Trail, policy: Policy, *, bulk: bool = False) -> Replay:
        """Asking again gives the same future. `bulk` replays use every worker, and wait for the others."""
        policy.check()
        with self._lock:
            version = trail, len(trail.calls)
            future = self._futures.get(key := (*version, policy))
            if future is None or future.cancelled() or (future.done() and future.exception()):
                if not self._script or self._script[0] != version:
                    self._script = version, script_of(folder, trail)
                job = _Job((bulk, next(self._order)), trail, self._script[1], Replay(policy))
                future = self._futures[key] = job.future
                self._jobs.put(job)
                self.warm(WORKERS if bulk else 1)
            self._futures.move_to_end(key)
            if len(self._futures) > REMEMBERED:
                self._futures.popitem(last=False)
            return future

    def close(self) -> None:
        with self._lock:
            for process in self._processes:
                end(process)
            self._scratch.cleanup()

    def _start(self) -> subprocess.Popen[bytes]:
        return spawn("ctxviz.agents.replay.worker", self._scratch.name, stdout=subprocess.PIPE)

    def _serve(self, index: int) -> None:
        while True:
            job = self._jobs.get()
            with suppress(InvalidStateError):  # It was cancelled on the way.
                try:
                    if not job.future.cancelled():
                        job.future.set_result(self._play(index, job))
                except Exception as error:
                    job.future.set_exception(error)
            if job.future.cancelled():
                job.future.set_running_or_notify_cancel()  # Wakes whoever waits for it among others.

    def _play(self, index: int, job: _Job) -> Outcome:
        into = Path(tempfile.mkdtemp(dir=self._scratch.name))
        if self._processes[index].poll() is not None:
            self._processes[index] = self._start()
        process = self._processes[index]
        try:
            failure = _follow(process, job, into)
        except OSError, EOFError:
            end(process)
            failure = "its process ended, perhaps for want of memory"
        if failure:
            shutil.rmtree(into, ignore_errors=True)
            raise Unusable(f"The replay failed: {failure}")
        outcome = read_outcome(job.trail, job.future.policy, into)
        weakref.finalize(outcome.trail, shutil.rmtree, into, ignore_errors=True)
        return outcome


def _follow(worker: subprocess.Popen[bytes], job: _Job, into: Path) -> str:
    """Hand a job to a worker, and stay with it to its end. Gives the reason why it failed, if it did."""
    assert worker.stdin and worker.stdout
    pickle.dump((job.script, job.future.policy, into), worker.stdin)
    worker.stdin.flush()
    while isinstance(answer := pickle.load(worker.stdout), float):
        job.future.share_done = answer
        if job.future.cancelled():
            pickle.dump(None, worker.stdin)
            worker.stdin.flush()
    return str(answer)
