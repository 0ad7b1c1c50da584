"""An audit of 1 GB in 20,000 files, beside a plain pass over the same files."""

import json
import shutil
import sys
from pathlib import Path

from benchmarks.measure import CTXVIZ, heading, middle, row, size_of, timed

THREADS, RESULTS_PER_THREAD, RESULT_BYTES = 200, 99, 50_000
FLOOR = """
import pathlib, sys
print(sum(len(path.read_text("utf-8").splitlines()) for path in pathlib.Path(sys.argv[1]).glob("[cl]*/*")))
"""
# In a process of its own: a child's peak memory starts at its parent's.
BUILD = f"""
import pathlib, sys
from benchmarks.feed import feed
for thread in range(int(sys.argv[2])):
    feed(pathlib.Path(sys.argv[1]), {RESULTS_PER_THREAD}, f"t{{thread}}", {RESULT_BYTES}, 1, window=10_000)
"""


def measure(scratch: Path, repeats: int) -> None:
    heading("Audit", "Input", "Plain pass", "Audit", "Ratio")
    for threads in THREADS // 10, THREADS:
        folder = scratch / "large"
        timed(sys.executable, "-c", BUILD, folder, threads)
        size = (size_of(folder) - size_of(folder / "trails")) / 1e9
        for kind in "with recordings", "bare":
            commands = [sys.executable, "-c", FLOOR, folder], [*CTXVIZ, "audit", folder, "--json"]
            pairs = [[timed(*command) for command in commands] for _ in range(repeats)]
            floor, audit = map(middle, zip(*pairs, strict=True))
            [found] = json.loads(audit.output)["folders"]
            verified = sum(link["status"] == "verified" for link in found["links"])
            what = f"{size:.2f} GB, {len(found['records']):,} files, {kind}, {verified:,} links verified"
            row(what, floor, audit, f"{audit.wall / floor.wall:.1f}")
            shutil.rmtree(folder / "trails", ignore_errors=True)
        shutil.rmtree(folder)
