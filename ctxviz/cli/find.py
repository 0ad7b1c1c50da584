"""`ctxviz find`: where some text was at each call."""

from itertools import groupby

import click

from ctxviz.analysis.find import MEANINGS, find
from ctxviz.cli.output import say, say_json, table
from ctxviz.cli.shared import json_option, open_trail, short_lived, thread_option, title


@click.command()
@click.argument("path")
@click.argument("text")
@thread_option
@json_option
@short_lived()
def command(path: str, text: str, thread: str | None, as_json: bool) -> None:
    """Say, for each call, whether TEXT was absent, in context, reachable, stranded or gone."""
    folder, trail = open_trail(path, thread)
    sightings = list(zip(trail.calls, find(folder, trail, text), strict=False))
    if as_json:
        calls = [
            {
                "number": call.number,
                "state": seen.state,
                "agent": call.agent.name,
                "kind": call.kind,
                "record": seen.place.record if seen.place else None,
            }
            for call, seen in sightings
        ]
        say_json({"thread": trail.id, "calls": calls})
        return
    rows = []
    # A summariser's call matters only if it was sent the text.
    listed = [(call, seen) for call, seen in sightings if call.kind == "agent" or seen.state == "context"]
    for (agent, state, place), group in groupby(listed, lambda p: (p[0].agent, p[1].state, p[1].place)):
        first, *rest = (call.number for call, _ in group)
        rows.append(
            [f"{first}-{rest[-1]}" if rest else str(first), agent.name, state, place or MEANINGS[state]]
        )
    say(title(trail))
    table(["Calls", "Agent", "State", "Where"], rows)
    if all(seen.state == "absent" for _, seen in sightings):
        say("Find matches exactly, capitals included.")
