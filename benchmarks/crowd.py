"""Eight processes record into one folder, while it is read as a page reads it."""

import time
from pathlib import Path

from benchmarks.measure import heading, row
from tests.recording.processes import crowd

PROCESSES, TURNS = 8, 25


def measure(scratch: Path, repeats: int) -> None:
    heading("Many writers", "Processes", "Calls", "Time", "Outcome")
    started = time.perf_counter()
    calls = crowd(scratch, PROCESSES, TURNS)  # Raises unless each trail is what its model was sent.
    row(PROCESSES, f"{calls:,}", f"{time.perf_counter() - started:.0f} s", "No call lost or misplaced")
