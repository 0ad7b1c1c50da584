"""Run agents outside the dashboard's process: one worker for each run."""

import os
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ctxviz.agents.catalog import SCENARIOS
from ctxviz.agents.processes import end, spawn
from ctxviz.agents.runs import Job, held_by, own_run, read_run, update_run
from ctxviz.agents.worker import Order
from ctxviz.trail.errors import Unusable
from ctxviz.trail.text import encodable

SPARE_SECONDS = 5 * 60
STILL_WORKING = "The agent is still working. Wait for it, or stop it."


@dataclass(eq=False)
class _Worker:
    process: subprocess.Popen[bytes]
    key: str = field(repr=False)


class Workers:
    """Each method returns at once, or raises Unusable. What happens next shows in `read_run(folder)`.

    A run takes one job at a time. `key` is an API key for this job only, in place of the environment's.
    """

    def __init__(self) -> None:
        self._workers: dict[Path, _Worker] = {}
        self._spare: subprocess.Popen[bytes] | None = None
        self._lock = threading.RLock()

    def warm(self, seconds: float = SPARE_SECONDS) -> None:
        """Have a worker load its libraries now, for a run that may start within that many seconds."""
        with self._lock:
            if self._spare is None:
                self._spare = spawn("ctxviz.agents.worker")
                expiry = threading.Timer(seconds, self._end_spare, [self._spare])
                expiry.daemon = True
                expiry.start()

    def play(self, folder: str | Path, key: str = "") -> None:
        """Play the run's scenario. The user's own agent has no script, and is only loaded."""
        self._send(Path(folder).absolute(), Job("play"), key)

    def say(self, folder: str | Path, text: str, key: str = "") -> None:
        if not text.strip():
            raise Unusable("Type a message first.")
        self._send(Path(folder).absolute(), Job("say", encodable(text)), key)

    def compact(self, folder: str | Path, key: str = "") -> None:
        self._send(Path(folder).absolute(), Job("compact"), key)

    def stop(self, folder: str | Path) -> None:
        folder = Path(folder).absolute()
        with self._lock:
            self._refuse_if_elsewhere(folder)
            before = read_run(folder)
            self._end(folder)
            after = read_run(folder)
            if before and after and before.busy and after.status not in ("idle", "failed"):
                update_run(folder, status="stopped", activity="", draft="")

    def close(self) -> None:
        with self._lock:
            self._end_spare(self._spare)
            for folder in list(self._workers):
                self.stop(folder)

    def _send(self, folder: Path, job: Job, key: str) -> None:
        key = key.strip()
        if not (key.isascii() and key.isprintable()):
            raise Unusable("That is not an API key: it has characters that no key has.")
        with self._lock:
            state = own_run(folder)
            info = SCENARIOS.get(state.spec.scenario)
            if job.kind != "play" and info and not info.chats:
                raise Unusable(f"{info.name} only plays its script: it has no chat and no compaction.")
            self._refuse_if_elsewhere(folder)
            if state.busy and folder in self._workers:
                raise Unusable(STILL_WORKING)
            for other, worker in list(self._workers.items()):
                # Each worker holds a few hundred megabytes, and one visitor must not spend another's key.
                spent = worker.key != key or worker.process.poll() is not None
                if spent if other == folder else not ((run := read_run(other)) and run.busy):
                    self._end(other)
            status = "running" if folder in self._workers else "starting"
            process = (self._workers.get(folder) or self._start(folder, key)).process
            activity = "Loading the agent" if status == "starting" else ""
            update_run(folder, status=status, activity=activity, error="", notice="", **held_by(process.pid))
        # A long message overfills the pipe until the worker is up, and must not hold up the page.
        threading.Thread(target=_deliver, args=(process, Order(str(folder), job, key)), daemon=True).start()

    def _refuse_if_elsewhere(self, folder: Path) -> None:
        state, worker = read_run(folder), self._workers.get(folder)
        if state and state.busy and state.pid not in (os.getpid(), worker and worker.process.pid):
            raise Unusable(f"Another process ({state.pid}) is running this. Wait for it, or stop it there.")

    def _start(self, folder: Path, key: str) -> _Worker:
        if self._spare and self._spare.poll() is not None:
            self._end_spare(self._spare)
        process, self._spare = self._spare or spawn("ctxviz.agents.worker"), None
        worker = self._workers[folder] = _Worker(process, key)
        threading.Thread(target=self._watch, args=(folder, worker), daemon=True).start()
        return worker

    def _end_spare(self, spare: subprocess.Popen[bytes] | None) -> None:
        with self._lock:
            if spare and spare is self._spare:
                self._spare = None
                end(spare)

    def _end(self, folder: Path) -> None:
        if worker := self._workers.pop(folder, None):
            end(worker.process)

    def _watch(self, folder: Path, worker: _Worker) -> None:
        code = worker.process.wait()
        with self._lock, suppress(OSError):
            if self._workers.get(folder) is worker:
                del self._workers[folder]
                state = read_run(folder)
                if state and state.status == "interrupted" and state.pid == worker.process.pid:
                    how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
                    error = f"The agent's process {how}. The trail so far is kept: send a message to go on."
                    update_run(folder, status="failed", error=error, activity="", draft="")
        end(worker.process)


def _deliver(process: subprocess.Popen[bytes], order: Order) -> None:
    assert process.stdin
    with suppress(OSError, ValueError):  # The worker has gone, which its watcher reports.
        process.stdin.write(msgspec.json.encode(order) + b"\n")
        process.stdin.flush()
