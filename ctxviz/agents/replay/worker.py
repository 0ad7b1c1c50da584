"""A process that stays warm and plays one replay after another, for as long as its parent lives."""

import os
import pickle
import shutil
import sys
import threading
from pathlib import Path
from queue import SimpleQueue

from ctxviz.trail.keys import describe_error


def main(scratch: Path) -> None:
    # Whatever a library prints must not be taken for an answer.
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    jobs: SimpleQueue[tuple[object, ...]] = SimpleQueue()
    threading.Thread(target=_listen, args=(jobs, scratch), daemon=True).start()

    from ctxviz.agents.replay.engine import play

    while True:
        failure = ""
        try:
            play(*jobs.get())  # type: ignore[arg-type]
        except Exception as error:
            failure = describe_error(error)
        pickle.dump(failure, answers)
        answers.flush()


def _listen(jobs: SimpleQueue[tuple[object, ...]], scratch: Path) -> None:
    """The pipe closes when the parent ends, however it ends. Replays hold recorded text, so they go too."""
    try:
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
