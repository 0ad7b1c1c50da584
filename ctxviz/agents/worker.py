"""The process that runs one run's agent. It takes orders as JSON lines, and lives while its input is open."""

import os
import threading
from contextlib import closing, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO

import msgspec

from ctxviz.agents.processes import kill_children
from ctxviz.agents.runs import Job, read_run

IDLE_SECONDS = 15 * 60


class Order(msgspec.Struct):
    folder: str
    """The same in all of a worker's orders."""
    job: Job
    key: str = ""


def serve(idle_seconds: float = IDLE_SECONDS) -> None:
    orders: SimpleQueue[Order] = SimpleQueue()
    # A tool that reads standard input must get nothing, least of all a key.
    private_input = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_listen, args=(private_input, orders), daemon=True).start()

    from ctxviz.agents.runner import Runner  # Slow, so only once a closed input can end the process.

    order = orders.get()
    state = read_run(order.folder)
    if state is None:
        return
    provider = state.spec.provider
    with closing(Runner(Path(order.folder), state)) as runner, suppress(Empty):
        while True:
            if order.key and provider:
                os.environ[provider.key_variable] = order.key
            runner.do(order.job)
            order = orders.get(timeout=idle_seconds)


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
    serve()
    _leave()
