"""What recording adds to a run, and how large the recording is."""

from pathlib import Path
from statistics import median

from benchmarks.feed import feed
from benchmarks.measure import heading, row, run_workload, size_of

SIZES = [("reports", 50), ("reports", 300), ("support", 50), ("support", 300)]


def measure(scratch: Path, repeats: int) -> None:
    heading("Recorder", "Workload", "Untraced CPU", "Added", "Added per call", "Bytes per byte of content")
    for name, calls in SIZES:
        plain, added = [], []
        for repeat in range(repeats):  # In pairs, so that a change in load falls on both.
            folder = scratch / f"{name}-{calls}-{repeat}"
            plain.append(run_workload(name, calls, folder / "plain", "--tracer", "none")["cpu"])
            traced = run_workload(name, calls, folder / "traced")
            added.append(traced["cpu"] - plain[-1])
        row(
            f"{name}, {calls} calls",
            f"{median(plain):.2f} s",
            f"{median(added) / median(plain):.0%} ({min(added):.2f} to {max(added):.2f} s)",
            f"{median(added) / traced['calls'] * 1000:.2f} ms",
            f"{size_of(folder / 'traced' / 'trails') / traced['content']:.2f}",
        )
    for calls in 300, 10_000:
        runs = [feed(folder := scratch / f"fed-{calls}-{repeat}", calls) for repeat in range(repeats)]
        per_call = median(run.cpu for run in runs) / calls
        size = size_of(folder / "trails") / runs[-1].content
        row(f"fed, {calls:,} calls", "", "", f"{per_call * 1000:.2f} ms", f"{size:.2f}")
