"""`ctxviz restore`: write a mended copy of a folder."""

import sys
from dataclasses import asdict
from pathlib import Path

import click

from ctxviz.analysis.export import check_destination
from ctxviz.analysis.restore import restore
from ctxviz.cli.output import say, say_json
from ctxviz.cli.shared import json_option, progress_bars
from ctxviz.sources import load
from ctxviz.trail.text import count


@click.command()
@click.argument("path")
@click.option("--to", required=True, type=click.Path(path_type=Path), metavar="DIR", help="A new folder.")
@click.option("--thread", help="The thread to read from Postgres.")
@json_option
def command(path: str, to: Path, thread: str | None, as_json: bool) -> None:
    """Write a mended copy of a folder from its recording. The original is never touched.

    If PATH holds several folders, each gets a subfolder of DIR. The exit status is 1 if something
    could not be recovered.
    """
    with progress_bars() as progress:
        folders = load([path], progress, thread)
        check_destination(to, folders)
        names = [to] if len(folders) == 1 else [to / f"{n}-{f.name}" for n, f in enumerate(folders, 1)]
        results = [restore(folder, name, progress) for folder, name in zip(folders, names, strict=True)]
    if as_json:
        say_json({"folders": [asdict(result) for result in results]})
    for result in [] if as_json else results:
        say(f"Wrote {result.path}, with {count(len(result.mended), 'record')} recovered.")
        for record, how in result.mended.items():
            say(f"  {record}: {how}", "green")
        for loss in result.unrecovered:
            say(f"  Not recovered: {loss}", "red")
    sys.exit(any(result.unrecovered for result in results) * 1)
