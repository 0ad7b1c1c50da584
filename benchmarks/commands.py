"""Every command, on a trail of usual size and on one ten times as long."""

import shutil
from pathlib import Path

from benchmarks.measure import CTXVIZ, heading, middle, row, run_workload, timed

SIZES = 100, 1_000
COMMANDS = [
    "--help",
    "calls PATH",
    "calls PATH --call 90",
    "audit PATH",
    "audit PATH --html OUT",
    "find PATH OPS-4471",
    "restore PATH --to OUT",
    "replay PATH --window 32000",
]


def measure(scratch: Path, repeats: int) -> None:
    for calls in SIZES:
        run_workload("reports", calls, scratch / str(calls))
    heading("Commands", "`ctxviz`", *(f"{calls:,} calls" for calls in SIZES))
    for command in COMMANDS:
        costs = [[_once(command, scratch / str(calls)) for _ in range(repeats)] for calls in SIZES]
        row(f"`{command}`", *map(middle, costs))


def _once(command: str, folder: Path):
    output = folder.with_name("output")
    output.mkdir()
    words = {"PATH": folder, "OUT": output / "result"}
    cost = timed(*CTXVIZ, *(words.get(word, word) for word in command.split()))
    shutil.rmtree(output)
    return cost
