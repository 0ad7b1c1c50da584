"""Write to the terminal. Recorded text is untrusted, so nothing in it may act as a control."""

import json
import sys
from collections.abc import Iterable, Sequence

import click

from ctxviz.trail.text import printable


def say(text: str = "", colour: str | None = None) -> None:
    """A result, on standard output."""
    click.secho(_writable(text), fg=colour)


def note(text: str) -> None:
    """Progress or an error, on standard error."""
    click.echo(_writable(text), err=True)


def say_json(value: object) -> None:
    click.echo(json.dumps(value, default=str))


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
