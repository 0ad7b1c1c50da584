"""What recording adds to a run, and how large the recording is.

The time inside the recorder is a steady figure. The difference between a traced and an untraced run
also holds LangChain's own cost of calling a handler, but varies with the machine's load.
"""

from pathlib import Path
from statistics import median

from benchmarks.feed import feed
from benchmarks.measure import heading, row, run_workload, size_of

SIZES = [("reports", 50), ("reports", 300), ("support", 50), ("support", 300)]


def measure(scratch: Path, repeats: int) -> None:
    columns = "Untraced CPU", "Traced less untraced", "Inside the recorder", "Per call", "Bytes per byte"
    heading("Recorder", "Workload", *columns)
    for name, calls in SIZES:
        plain, runs = [], []
        for repeat in range(repeats):  # In pairs, so that a change in load falls on both.
            folder = scratch / f"{name}-{calls}-{repeat}"
            plain.append(run_workload(name, calls, folder / "plain", "--tracer", "none")["cpu"])
            runs.append(run_workload(name, calls, folder / "traced"))
        added = [run["cpu"] / cpu - 1 for run, cpu in zip(runs, plain, strict=True)]
        row(
            f"{name}, {calls} calls",
            f"{median(plain):.2f} s",
            f"{median(added):.0%} ({min(added):.0%} to {max(added):.0%})",
            f"{median(run['inside'] / (run['cpu'] - run['inside']) for run in runs):.0%}",
            f"{median(run['inside'] / run['calls'] for run in runs) * 1000:.2f} ms",
            f"{size_of(folder / 'traced' / 'trails') / runs[-1]['content']:.2f}",
        )
    for calls in 300, 10_000:
        runs = [feed(folder := scratch / f"fed-{calls}-{repeat}", calls) for repeat in range(repeats)]
        per_call = median(run.cpu for run in runs) / calls
        size = size_of(folder / "trails") / runs[-1].content
        row(f"fed, {calls:,} calls", "", "", "", f"{per_call * 1000:.2f} ms", f"{size:.2f}")
