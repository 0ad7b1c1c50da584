"""SIGKILL at random moments: to a recorded agent, and to the process that holds a run's worker."""

import random
import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchmarks.measure import ENVIRONMENT, heading, row
from ctxviz.agents.runs import read_run
from tests.recording.processes import kill_at_random

AGENTS, PARENTS = 200, 20
PATIENCE = 30
PARENT = """
import sys
from ctxviz.agents.runs import RunSpec, create_run
from ctxviz.agents.workers import Workers

folder, workers = create_run(sys.argv[1], RunSpec("large-report", pace=1)), Workers()
workers.play(folder)
print(folder, flush=True)
input()
"""


def measure(scratch: Path, repeats: int) -> None:
    heading("Killed with SIGKILL", "Process", "Times", "Outcome")
    # Each of these raises unless the recording opens, and holds exactly what the model was sent.
    in_commits = sum(kill_at_random(scratch / str(seed), seed) for seed in range(AGENTS))
    row("A recorded agent", AGENTS, f"Every finished call was there. {in_commits} kills fell inside a commit")
    waits = [_kill_parent(scratch, random.Random(seed).uniform(0, 8)) for seed in range(PARENTS)]
    row("A worker's parent", PARENTS, f"No worker was left. The slowest took {max(waits):.2f} s to end")


def _kill_parent(home: Path, delay: float) -> float:
    """Seconds for which the worker outlives its parent. Short delays catch it while it is loading."""
    command, pipe = [sys.executable, "-c", PARENT, home], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=ENVIRONMENT) as parent:
        folder = parent.stdout.readline().strip()
        worker = psutil.Process(read_run(folder).pid)
        time.sleep(delay)
        parent.kill()
        killed = time.perf_counter()
    while read_run(folder).busy:
        if time.perf_counter() - killed > PATIENCE:
            worker.kill()
            raise RuntimeError(f"A worker outlived a parent that was killed after {delay:.2f} s.")
        time.sleep(0.005)
    assert read_run(folder).status == "interrupted"  # Which means that its process has gone.
    return time.perf_counter() - killed
