"""A long live run with its Trail page open, to see whether memory and threads level off.

It takes an hour, or as many minutes as CTXVIZ_SOAK_MINUTES says.
"""

import os
import subprocess
import time
from pathlib import Path
from statistics import linear_regression

import psutil

from benchmarks.measure import ENVIRONMENT, ROOT, heading, row, workload_command
from benchmarks.visits import megabytes, total, visitor
from tests.dashboard.served import chromium, dashboard, plot

SECONDS_A_CALL = 2
SAMPLES = 20
COLUMNS = (
    "Minute",
    "Calls shown",
    "Dashboard MB",
    "Threads",
    "Open files",
    "JS heap MB",
    "DOM nodes",
    "Listeners",
)


def measure(scratch: Path, repeats: int) -> None:
    seconds, folder = float(os.environ.get("CTXVIZ_SOAK_MINUTES", 60)) * 60, scratch / "offload"
    # More calls than there is time for, so that the last sample is of a live run too.
    command = workload_command("reports", int(seconds), folder, "--pace", SECONDS_A_CALL)
    with (
        dashboard(folder, cwd=scratch) as server,
        chromium() as browser,
        visitor(browser) as page,
        subprocess.Popen(command, cwd=ROOT, env=ENVIRONMENT) as agent,
    ):
        try:
            samples = _watch(server, page, seconds)
            assert agent.poll() is None, "The agent stopped early."
        finally:
            agent.kill()
    for name, half in ("first", samples[: SAMPLES // 2 + 1]), ("second", samples[SAMPLES // 2 :]):
        minutes, *columns = zip(*half, strict=True)
        slopes = [linear_regression(minutes, column).slope for column in columns]
        row(f"Growth in ten minutes, {name} half", *(f"{slope * 10:+,.1f}" for slope in slopes))


def _watch(server, page, seconds: float) -> list[tuple[float, ...]]:
    errors, samples = [], []
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.goto(f"{server.url}/trail")
    plot(page)
    inspector = page.context.new_cdp_session(page)
    inspector.send("Performance.enable")
    heading("A live run with its page open", *COLUMNS)
    started = time.monotonic()
    for number in range(SAMPLES + 1):
        page.wait_for_timeout(max(0, started + seconds * number / SAMPLES - time.monotonic()) * 1000)
        samples.append(((time.monotonic() - started) / 60, *_sample(server, page, inspector)))
        row(*(f"{figure:,.0f}" if isinstance(figure, int) else f"{figure:,.1f}" for figure in samples[-1]))
    assert not errors, errors
    return samples


def _sample(server, page, inspector) -> tuple[float, ...]:
    inspector.send("HeapProfiler.collectGarbage")  # What is left is what the page still holds.
    metrics = {each["name"]: each["value"] for each in inspector.send("Performance.getMetrics")["metrics"]}
    return (
        int(page.locator(".stats dd").first.inner_text().split()[0].replace(",", "")),
        megabytes(server),
        total(server, psutil.Process.num_threads),
        total(server, psutil.Process.num_fds),
        metrics["JSHeapUsedSize"] / 2**20,
        metrics["Nodes"],
        metrics["JSEventListeners"],
    )
