"""`ctxviz threads`: the ids that `--thread` takes."""

import shlex

import click

from ctxviz.cli.output import note, say, say_json
from ctxviz.cli.shared import json_option
from ctxviz.sources import load
from ctxviz.sources.source import is_postgres
lazy from ctxviz.sources.postgres import list_threads


@click.command()
@click.argument("path")
@click.option("--after", metavar="THREAD", default="", help="Start after this id.")
@click.option("--limit", type=click.IntRange(1, 10**9), default=100, show_default=True, help="Ids to list.")
@json_option
def command(path: str, after: str, limit: int, as_json: bool) -> None:
    """List the threads of a folder or a Postgres checkpointer, in order of id."""
    if is_postgres(path):
        ids = list_threads(path, after, limit + 1)
    else:
        ids = sorted({trail.id for folder in load([path]) for trail in folder.trails if trail.id > after})
    page, more = ids[:limit], len(ids) > limit
    if as_json:
        say_json({"threads": page, "more": more})
        return
    for thread in page:
        say(thread)
    if more:
        note(f"For the next page, add: --after {shlex.quote(page[-1])}")
    elif not page:
        note("There are no more threads." if after else "There are no threads.")
