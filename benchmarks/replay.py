"""A replay in a warm worker beside the untraced run, and a sweep from a cold start."""

import json
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import psutil
from msgspec.structs import replace

from benchmarks.feed import feed
from benchmarks.measure import CTXVIZ, heading, medians, row, run_workload, timed
from ctxviz.agents.replay.baseline import baseline
from ctxviz.agents.replay.figures import figures
from ctxviz.agents.replay.pool import Replays
from ctxviz.sources import load
from ctxviz.trail.folder import pick_trail

CALLS = 300
LONG = 1_000, 10_000
POLICIES = {
    "Half the window": {"window": 32_000},
    "Every result offloaded": {"offload_at": 300},
    "Clearing at 20k": {"clear_at": 20_000},
    "Window, summary and truncation": {"sliding_window": 60, "truncate_lines": 50},
    "No summaries": {"summarise_at": None},
    "No summaries, clearing at 20k": {"summarise_at": None, "clear_at": 20_000},
}


def measure(scratch: Path, repeats: int) -> None:
    run_workload("reports", CALLS, recorded := scratch / "recorded")
    plain = [run_workload("reports", CALLS, scratch / str(n), "--tracer", "none") for n in range(repeats)]
    wall, cpu = (median(run[clock] for run in plain) for clock in ("wall", "cpu"))
    heading(f"Replay of {CALLS} calls", "Policy", "Time", "CPU", "CPU against the untraced run")
    row("The untraced run", f"{wall:.2f} s", f"{cpu:.2f} s", "")
    with closing(Replays()) as replays:
        _replay(replays, recorded, {})
        for name, changes in POLICIES.items():
            costs = [_replay(replays, recorded, changes) for _ in range(repeats)]
            waited, used = medians(costs)
            row(name, f"{waited:.2f} s", f"{used:.2f} s", f"{used / cpu:.2f}")
        for calls in LONG:  # Once, since the longest takes a while.
            feed(fed := scratch / f"fed-{calls}", calls)
            waited, used = _replay(replays, fed, {})
            row(f"{calls:,} fed calls, as recorded", f"{waited:.2f} s", f"{used:.2f} s", "")
    sweeps = [timed(*CTXVIZ, "replay", recorded, "--sweep", "--json") for _ in range(repeats)]
    policies = len(json.loads(sweeps[0].output)["policies"])
    waited, used = median(sweep.wall for sweep in sweeps), median(sweep.cpu for sweep in sweeps)
    row(
        f"`--sweep` of {policies}, from a cold start", f"{waited:.2f} s", f"{used:.2f} s", f"{used / cpu:.2f}"
    )


def _replay(replays: Replays, recorded: Path, changes: dict) -> tuple[float, float]:
    """Seconds, and CPU seconds with the worker's, from asking until the figures are there."""
    folder, trail = pick_trail(load([recorded]))  # Loaded afresh, so that no replay is remembered.
    wall, cpu = time.perf_counter(), _cpu()
    figures(replays.submit(folder, trail, replace(baseline(trail), **changes)).result().trail, None)
    return time.perf_counter() - wall, _cpu() - cpu


def _cpu() -> float:
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
