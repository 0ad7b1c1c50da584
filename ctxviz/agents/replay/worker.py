"""A process that stays warm and plays one replay after another, for as long as its parent lives.

Its orders are the arguments of a replay, or None to give up the one in hand. It answers with the share that
is done, now and then, and at last with the reason why it failed, which is empty if it did not.
"""

import os
import pickle
import shutil
import sys
import threading
from concurrent.futures import CancelledError
from pathlib import Path
from queue import SimpleQueue
from time import monotonic
from typing import Any

from ctxviz.trail.keys import describe_error

_SECONDS_BETWEEN_REPORTS = 0.25


def main(scratch: Path) -> None:
    # Whatever a library prints must not be taken for an answer.
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    orders: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(orders, scratch), daemon=True).start()

    from ctxviz.agents.replay.engine import play

    reported = 0.0

    def answer(value: float | str) -> None:
        pickle.dump(value, answers)
        answers.flush()

    def report(activity: str, done: int, total: int) -> None:
        nonlocal reported
        if not orders.empty():
            raise CancelledError
        if monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
            reported = monotonic()
            answer(done / total)

    while True:
        if order := orders.get():
            script, policy, into = order
            reported = monotonic()
            try:
                play(script, policy, into, report)
            except Exception as error:
                answer(describe_error(error))
            else:
                answer("")


def _listen(orders: SimpleQueue[Any], scratch: Path) -> None:
    """The pipe closes when the parent ends, however it ends. Replays hold recorded text, so they go too."""
    try:
        while True:
            orders.put(pickle.load(sys.stdin.buffer))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
