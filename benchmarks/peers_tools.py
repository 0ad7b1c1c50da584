"""For ctxviz and each peer: how it is served, when it holds a run, and what its pages show."""

import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from benchmarks import peers_servers, trail_page
from benchmarks.measure import run_workload, size_of
from benchmarks.visits import PATIENCE, click
from tests.dashboard.served import dashboard

_CALLS = "SELECT count(*) FROM spans WHERE name = 'ScriptedModel'"


class Ctxviz:
    name = "ctxviz"
    home = opened = trail_page.OPENED

    def serve(self, store: Path):
        return dashboard(store, cwd=store.parent)

    def newest_page(self, store: Path) -> str:
        return "/trail"

    def stored(self, store: Path) -> int:
        return size_of(store / "trails")

    def steps(self, page, count: int) -> list[float]:
        return [(trail_page.step_on if turn % 2 else trail_page.step_back)(page) for turn in range(count)]


class Peer:
    """Its database is read only to see that every call has arrived, and to name the newest trace."""

    def __init__(self, environments: Path, scratch: Path) -> None:
        self.python = peers_servers.install(self.name, environments)
        self.opened = (self.tree, "ScriptedModel"), (self.details, "Input")
        # A first start makes its tables, whose empty pages are no cost of a run.
        self._empty = scratch / f"{self.name}-empty"
        self._empty.mkdir()
        with self.serve(self._empty):
            pass

    def serve(self, store: Path):
        return self.server(self.python, store)

    def record(self, size: tuple[str, int], store: Path) -> dict:
        with self.serve(shutil.copytree(self._empty, store)) as server:
            tracing = "--tracer", self.name, "--url", server.url
            run = run_workload(*size, store.with_suffix(".offload"), *tracing, python=self.python)
            deadline = time.monotonic() + PATIENCE
            while (held := self._ask(store, _CALLS)) < run["calls"] or not self._ask(store, self.is_whole):
                if time.monotonic() > deadline:
                    raise RuntimeError(
                        f"{self.name} holds {held} of {run['calls']} calls, and no more arrive."
                    )
                time.sleep(1)
        return run

    def newest_page(self, store: Path) -> str:
        return self._ask(store, self.pages)

    def stored(self, store: Path) -> int:
        return self._size(store) - self._size(self._empty)

    def steps(self, page, count: int) -> list[float]:
        """Back from the last call, which is shown first so that the kind of panel is loaded."""
        calls, details = page.locator(self.tree).get_by_text("ScriptedModel"), page.locator(self.details)
        # MLflow draws only the rows that are in view.
        calls.first.hover()
        page.mouse.wheel(0, 10**6)
        seconds = []
        for turn in range(count + 1):
            page.wait_for_timeout(1000)
            another = self.details, "Input", details.text_content()
            seconds.append(click(calls.nth((-1 - turn) % calls.count()), another))
        return seconds[1:]

    def _size(self, store: Path) -> int:
        self._ask(store, "PRAGMA wal_checkpoint(TRUNCATE)")
        return size_of(store)

    def _ask(self, store: Path, query: str):
        with closing(sqlite3.connect(store / f"{self.name.lower()}.db", timeout=PATIENCE)) as database:
            return database.execute(query).fetchone()[0]


class Phoenix(Peer):
    name, server = "Phoenix", staticmethod(peers_servers.phoenix)
    home = (("#root", "Projects"),)
    tree, details = "#trace-tree", '[data-testid="span-info-wrap"]'
    is_whole = "SELECT count(*) >= (SELECT count(*) FROM traces) FROM spans WHERE parent_id IS NULL"
    # The default project's id, which is "Project:1" in base 64.
    pages = "SELECT '/projects/UHJvamVjdDox/traces/' || trace_id FROM traces ORDER BY start_time DESC"


class MLflow(Peer):
    name, server = "MLflow", staticmethod(peers_servers.mlflow)
    home = (("#root", "Experiments"),)
    tree, details = '[data-testid^="timeline-tree-node"]', '[data-testid="model-trace-explorer-content-tab"]'
    is_whole = "SELECT count(*) = 0 FROM trace_info WHERE status != 'OK'"
    pages = """
        SELECT '/#/experiments/' || experiment_id || '/traces?selectedEvaluationId=' || request_id
        FROM trace_info ORDER BY timestamp_ms DESC"""
