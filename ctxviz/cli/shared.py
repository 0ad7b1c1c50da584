"""What the commands that read a PATH have in common."""

import gc
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import Any

import click
lazy from tqdm import tqdm

from ctxviz.cli.output import note
from ctxviz.sources import load
from ctxviz.trail.collector import collector_paused
from ctxviz.trail.folder import Folder, pick_trail
from ctxviz.trail.progress import Progress
from ctxviz.trail.text import printable
from ctxviz.trail.trail import Trail

_PATIENCE = 0.5

thread_option = click.option("--thread", help="The trail, by id or name. The default is the newest.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@contextmanager
def short_lived() -> Iterator[None]:
    """For a command that reads much and then exits, which no collection of garbage would help."""
    with collector_paused():
        try:
            yield
        finally:
            gc.freeze()  # Taking it all apart, object by object, would only delay the exit.


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Shows progress on a terminal, once the work has gone on for long enough to need it."""
    started = monotonic()
    bars: dict[str, Any] = {}

    def show(activity: str, done: int, total: int) -> None:
        if activity not in bars:
            if monotonic() - started < _PATIENCE or not sys.stderr.isatty():
                return
            shown.close()
            bars.clear()
            bar = tqdm(desc=printable(activity), total=total, leave=False, unit_scale=True, unit="")
            bars[activity] = shown.enter_context(bar)
        bars[activity].update(done - bars[activity].n)

    with ExitStack() as shown:
        yield show


def open_trail(path: str, thread: str | None) -> tuple[Folder, Trail]:
    with progress_bars() as progress:
        folder, trail = pick_trail(load([path], progress, thread), thread)
    for trouble in folder.troubles(trail):
        note(f"ctxviz: the trail may be incomplete. {trouble}")
    return folder, trail


def title(trail: Trail) -> str:
    return trail.name + " (scripted model)" * trail.scripted
