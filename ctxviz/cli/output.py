"""Write to the terminal. Recorded text is untrusted, so nothing in it may act as a control."""

import json
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import GeneratorType

import click

from ctxviz.trail.text import printable

_as_json = json.JSONEncoder(default=str).encode


def say(text: str = "", colour: str | None = None) -> None:
    """A result, on standard output."""
    click.secho(_writable(text), fg=colour)


def note(text: str) -> None:
    """Progress or an error, on standard error."""
    click.echo(_writable(text), err=True)


def note_how_to_open(folder: Path) -> None:
    note(f"Open the trail with: ctxviz ui {shlex.quote(str(folder))}")


def say_json(value: object) -> None:
    """A generator in the value is written as a list, an item at a time, so that it is never held whole."""
    sys.stdout.writelines(_json_parts(value))
    click.echo()


def _json_parts(value: object) -> Iterator[str]:
    if isinstance(value, dict) and GeneratorType in map(type, value.values()):
        for index, (key, item) in enumerate(value.items()):
            yield f"{', ' if index else '{'}{_as_json(key)}: "
            yield from _json_parts(item)
        yield "}"
    elif isinstance(value, GeneratorType):
        yield "["
        for index, item in enumerate(value):
            yield ", " if index else ""
            yield from _json_parts(item)
        yield "]"
    else:
        yield _as_json(value)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Numbers are right-aligned."""
    rows = list(rows)
    numeric = [any(isinstance(row[i], int) for row in rows) for i in range(len(header))]
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    layout = "  ".join(
        f"{{:{'>' if right else '<'}{width}}}" for right, width in zip(numeric, widths, strict=True)
    )
    say("\n".join(layout.format(*row).rstrip() for row in cells))


def _writable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return printable(text).encode(encoding, errors="backslashreplace").decode(encoding)
