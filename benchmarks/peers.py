"""ctxviz beside Phoenix and MLflow, on the same runs and in the same browser.

The peers are installed afresh, unless CTXVIZ_PEERS names a directory to keep their environments in.
They are slow, so for each workload a peer records once. The other figures are medians of rounds in
which the tools take turns. Added CPU is that of the agent's process, without the work of a peer's server.
"""

import os
import time
from contextlib import contextmanager, suppress
from math import inf
from pathlib import Path
from statistics import median

from playwright.sync_api import TimeoutError as NotShown

from benchmarks.measure import heading, medians, row, run_workload
from benchmarks.peers_tools import Ctxviz, MLflow, Phoenix
from benchmarks.visits import PATIENCE, load, megabytes, visitor
from tests.dashboard.served import chromium

SIZES = [("reports", 50), ("reports", 300), ("support", 300)]
STEPS = 3
MEASURES = {
    "Added CPU per call": "{:.1f} ms",
    "Stored bytes per byte of distinct content": "{:.2f}",
    "Start to first page": "{:.1f} s",
    "Idle memory, on that page": "{:.0f} MB",
    "Open the newest trace": "{:.2f} s",
    "Show another call's input": "{:.2f} s",
    "Memory after that": "{:.0f} MB",
}


def measure(scratch: Path, repeats: int) -> None:
    environments = Path(os.environ.get("CTXVIZ_PEERS", scratch)).absolute()
    ours, peers = Ctxviz(), [Phoenix(environments, scratch), MLflow(environments, scratch)]
    with chromium() as browser:
        for size in SIZES:
            home = scratch / "{}-{}".format(*size)
            own = [run_workload(*size, folder := home / f"run-{n}", "--paired") for n in range(repeats)]
            untraced, added = medians((run["untraced"], run["cpu"] - run["untraced"]) for run in own)
            runs = {ours: (own[-1] | {"cpu": untraced + added}, folder)}
            runs |= {peer: (peer.record(size, home / peer.name), home / peer.name) for peer in peers}
            rounds = [
                {tool: _view(browser, tool, store) for tool, (_, store) in runs.items()}
                for _ in range(repeats)
            ]
            figures = [
                (
                    (run["cpu"] - untraced) / run["calls"] * 1000,
                    tool.stored(store) / run["content"],
                    *medians(each[tool] for each in rounds),
                )
                for tool, (run, store) in runs.items()
            ]
            _table("{}, {} calls".format(*size), [tool.name for tool in runs], figures)


def _table(title: str, tools: list[str], figures: list[tuple[float, ...]]) -> None:
    heading(title, "Measure", *tools, "ctxviz against the better peer")
    for (name, form), (own, *others) in zip(MEASURES.items(), zip(*figures, strict=True), strict=True):
        cells = [form.format(each) if each < inf else f"not in {PATIENCE} s" for each in (own, *others)]
        row(name, *cells, f"{own / min(others):.3f}")


def _view(browser, tool, store: Path) -> tuple[float, ...]:
    """A peer's first page is its home page. That of ctxviz is the newest trail."""
    with _visitor(browser) as page:
        started = time.perf_counter()
        with tool.serve(store) as server:
            start = time.perf_counter() - started + load(page, server.url, *tool.home)
            idle = megabytes(server)
            page.close()
            reading = _read(browser, tool, server.url + tool.newest_page(store))
            return start, idle, *reading, megabytes(server)


def _read(browser, tool, url: str) -> tuple[float, float]:
    """Seconds to open a trace, and to show another call. A wait that ran out gives infinity."""
    opening = step = inf
    with suppress(NotShown), _visitor(browser) as page:
        opening = load(page, url, *tool.opened)
        step = median(tool.steps(page, STEPS))
    return opening, step


@contextmanager
def _visitor(browser):
    """MLflow's assistant must not look for a model. Playwright's routing would hold up every request."""
    with visitor(browser) as page:
        network = page.context.new_cdp_session(page)
        network.send("Network.enable")
        network.send("Network.setBlockedURLs", {"urls": ["*/mlflow/assistant/*"]})
        yield page
