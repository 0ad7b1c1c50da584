"""Measure ctxviz, and print tables in Markdown."""

import argparse
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.measure import ENVIRONMENT, ROOT

USUAL = ["recorder", "start", "replay", "audit", "commands", "dashboard"]
ON_REQUEST = ["peers", "remote", "kills", "crowd", "fuzz", "limits", "soak"]

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"{', '.join(USUAL)} (the default); {', '.join(ON_REQUEST)}")
parser.add_argument("--peers", action="store_true", help="add Phoenix and MLflow, in throwaway environments")
parser.add_argument("--repeats", type=int, default=3, help="each figure is the median of this many")
options = parser.parse_args()
parts = (options.parts or USUAL) + ["peers"] * options.peers
if unknown := set(parts) - {*USUAL, *ON_REQUEST}:
    parser.error(f"there is no part called {', '.join(unknown)}")

if len(parts) == 1:
    with tempfile.TemporaryDirectory(prefix="ctxviz-bench-") as scratch:
        import_module(f"benchmarks.{parts[0]}").measure(Path(scratch), options.repeats)
else:
    # A process each, because a child's peak memory starts at its parent's.
    for part in parts:
        command = [sys.executable, "-m", "benchmarks", part, "--repeats", str(options.repeats)]
        subprocess.run(command, cwd=ROOT, env=ENVIRONMENT, check=True)
