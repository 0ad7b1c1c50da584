"""Every page in Chromium, beside a Streamlit page of two bars.

A first visit comes as soon as a new server listens. Every visit to a trail has an empty browser cache.
"""

import json
import random
import shutil
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import trail_page
from benchmarks.feed import feed
from benchmarks.measure import ROOT, heading, medians, row, run_workload
from benchmarks.text import tickets
from benchmarks.trail_page import AUDITED, OPENED, RECORD
from benchmarks.visits import click, idle_cpu, load, megabytes, submit, visitor
from ctxviz.agents.runs import RunSpec, create_run, read_run
from ctxviz.trail import wording
from tests.dashboard.served import Dashboard, button, chromium, dashboard, pane

RUN = [("reports", 50), ("reports", 300), ("support", 300)]
FED = [1_000, 10_000]
USUAL_CALLS, USUAL_RUNS = 300, 100
READING_SECONDS = 5

_FLOOR = "Two bars"
# From the repository's root, so that it has the dashboard's own settings.
_TWO_BARS = [sys.executable, "-m", "streamlit", "run", "benchmarks/two_bars.py", "--server.port"]


def measure(scratch: Path, repeats: int) -> None:
    folders = {}
    for name, calls in RUN:
        run_workload(name, calls, folders.setdefault(f"{name}, {calls} calls", scratch / f"{name}-{calls}"))
    for calls in FED:
        feed(folders.setdefault(f"fed, {calls:,} calls", scratch / f"fed-{calls}"), calls)
    with chromium() as browser:
        _opening(browser, folders, repeats)
        _reading(browser, folders, repeats)
        for section in _huge_records, _other_pages, _lists, _tour:
            section(browser, scratch, repeats)


def _serve(folder: Path) -> Dashboard:
    return dashboard(folder, cwd=folder.parent, XDG_CONFIG_HOME=folder.parent / "config")


def _opening(browser, folders: dict[str, Path], repeats: int) -> None:
    def visit_twice(serve, path: str, *sights) -> tuple[float, ...]:
        with visitor(browser) as first:
            started = time.perf_counter()
            with serve() as server:
                listening = time.perf_counter() - started
                cold = load(first, server.url + path, *sights)
                first.close()
                with visitor(browser) as second:
                    return listening + cold, cold, load(second, server.url + path, *sights), megabytes(server)

    cases = {_FLOOR: (partial(Dashboard, _TWO_BARS, ROOT), "/", (".trace", ""))}
    cases |= {name: (partial(_serve, folder), "/trail", *OPENED) for name, folder in folders.items()}
    columns = "Start to first page", "First visit", "Later visit", "Memory"
    heading("Opening a trail, and its ratio to the floor", "Page", *columns)
    # In rounds, so that a change in load falls on every case.
    rounds = [{name: visit_twice(*case) for name, case in cases.items()} for _ in range(repeats)]
    figures = {name: medians(each[name] for each in rounds) for name in cases}
    for name, own in figures.items():
        forms = "{:.2f} s", "{:.2f} s", "{:.2f} s", "{:.0f} MB"
        cells = zip(forms, own, figures[_FLOOR], strict=True)
        row(name, *(f"{form.format(figure)} ({figure / floor:.2f})" for form, figure, floor in cells))


def _reading(browser, folders: dict[str, Path], repeats: int) -> None:
    columns = "Idle CPU", "Idle memory", "Event to pixels", "Step to another call", "Open a record", "Find"
    heading("On an open Trail page: median (slowest)", "Trail", *columns)
    for name, folder in folders.items():
        with _serve(folder) as server, visitor(browser) as page:
            load(page, f"{server.url}/trail", *OPENED, AUDITED)
            idle = f"{idle_cpu(server, page):.1%}", f"{megabytes(server):.0f} MB"
            steps = [
                step(page) for _ in range(repeats) for step in (trail_page.step_back, trail_page.step_on)
            ]
            records = [trail_page.open_record(page, turn) for turn in range(repeats)]
            finds = [trail_page.find(page, f"nowhere at all {turn}") for turn in range(repeats)]
            load(page, f"{server.url}/trail", *OPENED, AUDITED)
            events = []
            for turn in range(repeats):
                page.wait_for_timeout(500 + 400 * turn / repeats)  # At each stage of the server's looking.
                events.append(trail_page.new_call(page, folder))
        row(name, *idle, *map(_spread, (events, steps, records, finds)))


def _huge_records(browser, scratch: Path, repeats: int) -> None:
    feed(lines := scratch / "lines", 3, large=100_000_000, every=2)
    feed(one_line := scratch / "one-line", 3)
    queue = json.dumps(tickets(random.Random(7), 1_000), ensure_ascii=False)
    queues = [queue] * (10_000_000 // len(queue.encode()) + 1)
    (one_line / wording.RESULTS / "queues").write_text(f"[{', '.join(queues)}]", "utf-8")

    heading("Huge records: median (slowest)", "Record", "First visit", "Turn a page", "Search it", "Memory")
    for name, folder in ("100 MB", lines), ("10 MB in one line", one_line):
        [file] = (folder / wording.RESULTS).iterdir()
        with _serve(folder) as server, visitor(browser) as page:
            url = f"{server.url}/trail?record={wording.RESULTS}/{file.name}&part=1"
            first = load(page, url, *OPENED, (f"{RECORD} .pager", "page 1 of"))
            record, turns, searches = pane(page, "Record"), [], []
            for turn in range(repeats):
                turned = f"{RECORD} .pager", f"page {turn + 2} of"
                turns.append(click(record.get_by_label("Next page"), turned))
            for turn in range(repeats):
                searched = f'{RECORD} [value="nowhere {turn}"] ~ .quiet', "0 matches"
                searches.append(submit(record.get_by_label("Search this text"), f"nowhere {turn}", searched))
            row(name, f"{first:.2f} s", _spread(turns), _spread(searches), f"{megabytes(server):.0f} MB")


def _visit(page, name: str, url: str, repeats: int, *sights) -> None:
    first, *reloads = (load(page, url, *sights) for _ in range(max(repeats, 2)))
    row(name, f"{first:.2f} s", f"{median(reloads):.2f} s")


def _other_pages(browser, scratch: Path, repeats: int) -> None:
    heading("Other pages, with the browser's cache full", "Page", "First load", "Reload")
    for calls in USUAL_CALLS, USUAL_CALLS * 10:
        run = create_run(home := scratch / f"run-{calls}", RunSpec("large-report"))
        feed(run, calls, read_run(run).thread)
        with _serve(home) as server, visitor(browser) as page:
            load(page, f"{server.url}/trail", *OPENED)
            for name, path, *sights in (
                ("Trail", "trail", *OPENED),
                ("Audit", "audit", (".verdict", ""), (".st-key-map .sankey", "")),
                ("Run", f"run?run={run.name}", (".st-key-run-chart .trace", ""), (".feed", "")),
                # Last, since it starts a replay, which has a benchmark of its own.
                ("Tune", "tune", (".st-key-curves .trace", ""), (".st-key-figures table", "")),
            ):
                _visit(page, f"{name}, {calls:,} calls", f"{server.url}/{path}", repeats, *sights)


def _lists(browser, scratch: Path, repeats: int) -> None:
    heading("The list of all trails", "Runs of 30 calls", "First visit", "Reload")
    feed(one := scratch / "one-run", 30, large=20_000)
    for runs in USUAL_RUNS, USUAL_RUNS * 10:
        for number in range(runs):
            shutil.copytree(one, scratch / f"runs-{runs}" / str(number))
        with _serve(scratch / f"runs-{runs}") as server, visitor(browser) as page:
            listed = ".st-key-trails .toolbar", f"{runs:,} trails"
            _visit(page, f"{runs:,}", f"{server.url}/trails", repeats, listed)


def _tour(browser, scratch: Path, repeats: int) -> None:
    heading("The tour", "Start is pressed", "First visit", "Start to its first chart")
    for name, reading in ("At once", 0), (f"After {READING_SECONDS} s", READING_SECONDS):
        plays = []
        for repeat in range(repeats):
            with _serve(scratch / f"tour-{reading}-{repeat}") as server, visitor(browser) as page:
                first = load(page, server.url, (".st-key-sample .trace", ""))
                page.wait_for_timeout(reading * 1000)
                plays.append((first, click(button(page, "Start"), (".st-key-tour-chart .trace", ""))))
        row(name, *(f"{seconds:.2f} s" for seconds in medians(plays)))


def _spread(seconds: list[float]) -> str:
    return f"{median(seconds):.2f} s ({max(seconds):.2f})"
