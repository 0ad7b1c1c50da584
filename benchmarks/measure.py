"""Time a process, and print results as Markdown."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
CTXVIZ = [sys.executable, "-m", "ctxviz"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | {
    "LANGSMITH_TRACING": "false",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "DO_NOT_TRACK": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    # With larger batches Phoenix loses spans on these workloads.
    "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "32",
}


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    """Peak resident memory of the process, or of its largest child."""
    output: str

    def __str__(self) -> str:
        return f"{self.wall:.2f} s ({self.cpu:.2f} CPU, {self.megabytes:.0f} MB)"


def timed(*command: object) -> Cost:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(map(str, command), stdout=output, stderr=errors, cwd=ROOT, env=ENVIRONMENT)
        _, status, used = os.wait4(process.pid, 0)
        wall, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} ended with {process.returncode}:\n{errors.read()[-2000:]}")
        kilobytes = used.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
        return Cost(wall, used.ru_utime + used.ru_stime, kilobytes / 1024, output.read())


def medians(rounds: Iterable[Iterable[float]]) -> list[float]:
    """Of each figure, given the figures of each round."""
    return [*map(statistics.median, zip(*rounds, strict=True))]


def middle(costs: Iterable[Cost]) -> Cost:
    costs = list(costs)
    return Cost(*medians(cost[:-1] for cost in costs), costs[0].output)


def workload_command(name: str, calls: int, folder: Path, *more: object, python: object = sys.executable):
    return [str(part) for part in (python, "-m", "benchmarks.workload", name, calls, folder, *more)]


def run_workload(name: str, calls: int, folder: Path, *more: object, python: object = sys.executable) -> dict:
    output = timed(*workload_command(name, calls, folder, *more, python=python)).output
    return json.loads(output.splitlines()[-1])


def size_of(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title} (load average {os.getloadavg()[0]:.1f})\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
