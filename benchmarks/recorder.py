"""What recording adds to a run, LangChain's cost of calling a handler included, and what it stores."""

from pathlib import Path
from statistics import median

from benchmarks.feed import feed
from benchmarks.measure import heading, row, run_workload, size_of

SIZES = [("reports", 50), ("reports", 300), ("support", 50), ("support", 300)]


def measure(scratch: Path, repeats: int) -> None:
    heading("Recorder", "Workload", "Untraced CPU", "Added, and its range", "Added a call", "Bytes per byte")
    for name, calls in SIZES:
        folders = [scratch / f"{name}-{calls}-{repeat}" for repeat in range(repeats)]
        runs = [run_workload(name, calls, folder, "--paired") for folder in folders]
        added = [run["cpu"] / run["untraced"] - 1 for run in runs]
        row(
            f"{name}, {calls} calls",
            f"{median(run['untraced'] for run in runs):.2f} s",
            f"{median(added):.1%} ({min(added):.1%} to {max(added):.1%})",
            f"{median((run['cpu'] - run['untraced']) / run['calls'] for run in runs) * 1000:.2f} ms",
            f"{size_of(folders[0] / 'trails') / runs[0]['content']:.2f}",
        )
    for calls in 300, 10_000:
        runs = [feed(folder := scratch / f"fed-{calls}-{repeat}", calls) for repeat in range(repeats)]
        per_call = median(run.cpu for run in runs) / calls
        size = size_of(folder / "trails") / runs[-1].content
        row(f"fed, {calls:,} calls", "", "", f"{per_call * 1000:.2f} ms", f"{size:.2f}")
