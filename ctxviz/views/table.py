"""A table that is filtered, sorted and paged here, so that the browser only ever gets one page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ctxviz.views.selection import Selection


class Column[T](NamedTuple):
    name: str
    key: Callable[[T], Any] | None = None
    """What it sorts by."""
    numeric: bool = False


@dataclass
class Table[T]:
    columns: Sequence[Column[T]]
    rows: list[T]
    matching: list[T]
    page: int
    pages: int
    selection: Selection


def table[T](
    items: Sequence[T],
    columns: Sequence[Column[T]],
    text: Callable[[T], str],
    selection: Selection,
    size: int,
) -> Table[T]:
    """The filter's words must all be in an item's `text`. A minus before the sort column reverses it."""
    words = selection.filter.casefold().split()
    matching = [item for item in items if not words or all(word in text(item).casefold() for word in words)]
    for column in columns:
        if column.key and column.name == selection.sort.removeprefix("-"):
            matching.sort(key=column.key, reverse=selection.sort.startswith("-"))
    rows, page, pages = paged(matching, selection.rows, size)
    return Table(columns, rows, matching, page, pages, selection)


def paged[T](items: list[T], wanted: int, size: int) -> tuple[list[T], int, int]:
    """The items of the page nearest to the one wanted, its number, and how many pages there are."""
    pages = max(1, -(-len(items) // size))
    page = min(max(wanted, 1), pages)
    return items[(page - 1) * size : page * size], page, pages
