"""From pressing Start until a run's first call can be read."""

import sys
import time
from contextlib import closing
from pathlib import Path

from benchmarks.measure import heading, medians, row, timed
from ctxviz.agents.runs import RunSpec, create_run, read_run
from ctxviz.agents.workers import Workers
from ctxviz.sources import Source

WAITS = "The first call is read", "The whole script has played", "The first call, with a spare worker"
FLOOR = "import os; from deepagents import create_deep_agent; os._exit(0)"


def measure(scratch: Path, repeats: int) -> None:
    heading("Start of `large-report`", "Until", "Time", "Against importing deepagents")
    runs = []
    for _ in range(repeats):
        floor = timed(sys.executable, "-c", FLOOR).wall
        runs.append((floor, *_play(scratch), _play(scratch, notice=2 * floor)[0]))
    floor, *waits = medians(runs)
    row("Python has imported deepagents", f"{floor:.2f} s", "")
    for name, wait in zip(WAITS, waits, strict=True):
        row(name, f"{wait:.2f} s", f"{wait / floor:.2f}")


def _play(home: Path, notice: float = 0) -> tuple[float, float]:
    with closing(Workers()) as workers:
        if notice:
            workers.warm()
            time.sleep(notice)
        started = time.perf_counter()
        workers.play(folder := create_run(home, RunSpec("large-report")))
        source = Source([folder])
        while read_run(folder).busy and not any(found.trails for found in source.read()):
            time.sleep(0.02)
        first = time.perf_counter() - started
        while (state := read_run(folder)).busy:
            time.sleep(0.02)
        assert state.checks and all(check.held for check in state.checks), state
        return first, time.perf_counter() - started
