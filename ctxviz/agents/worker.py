"""The process that runs one run's agent. It takes orders as JSON lines, and lives while its input is open."""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO

import msgspec
import psutil

from ctxviz.agents.providers import provider_of
from ctxviz.agents.runs import Job, read_run

IDLE_SECONDS = 15 * 60


class Order(msgspec.Struct):
    job: Job
    key: str = ""


def kill_children(pid: int) -> None:
    """End whatever a worker's tools have started."""
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()


def serve(folder: Path, idle_seconds: float = IDLE_SECONDS) -> None:
    orders: SimpleQueue[Order] = SimpleQueue()
    # A tool that reads standard input must get nothing, least of all a key.
    private_input = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_listen, args=(private_input, orders), daemon=True).start()

    from ctxviz.agents.runner import Runner  # Slow, so only once a closed input can end the process.

    state = read_run(folder)
    if state is None:
        return
    runner = Runner(folder, state)
    provider = next(filter(None, map(provider_of, state.spec.models)), None)
    with suppress(Empty):
        while True:
            order = orders.get(timeout=idle_seconds)
            if order.key and provider:
                os.environ[provider.key_variable] = order.key
            runner.do(order.job)
    runner.close()


def _listen(lines: IO[bytes], orders: SimpleQueue[Order]) -> None:
    try:
        for line in lines:
            orders.put(msgspec.json.decode(line, type=Order))
    finally:
        _leave()  # The dashboard has gone, however it died. Nothing may go on spending.


def _leave() -> None:
    kill_children(os.getpid())
    os._exit(0)  # Waits for no call and no thread. Everything so far is already committed.


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
    _leave()
