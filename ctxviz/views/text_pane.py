"""Page through one text: a record, the recorder's copy of it, or a message."""

from dataclasses import dataclass
from typing import Any

from ctxviz.analysis import paging
from ctxviz.analysis.scan import scan
from ctxviz.trail.folder import File
from ctxviz.trail.wording import Preview
from ctxviz.views.selection import Selection


@dataclass
class TextPage:
    lines: list[tuple[int, str]]
    total_lines: int
    part: int = 0
    """0 for the overview, which has the head and the tail."""
    parts: int = 0
    line: int = 0
    """The one to scroll to."""
    match: int = 0
    matches: int = 0


def text_page(file: File, preview: Preview | None, selection: Selection, find: str = "") -> TextPage:
    """Raises OSError if the file cannot be read."""
    asked = selection.part or selection.line or selection.search
    if preview and preview.lines and not asked and (overview := _overview(file)):
        return overview
    pages = paging.pages(file)
    line = selection.line or (paging.first_line_with(file, find) if find and not asked else 0)
    page = TextPage([], pages[-1].last_line, paging.page_of(file, line) + 1, len(pages), line)
    if selection.search:
        matches = _matches(file, selection.search)
        page.matches = len(matches)
        if matches and not (selection.part or selection.line):
            page.match = (max(selection.match, 1) - 1) % len(matches) + 1
            page.part, page.line = matches[page.match - 1].page + 1, matches[page.match - 1].line
    page.part = min(max(selection.part or page.part, 1), len(pages))
    page.lines = paging.read_page(file, page.part - 1)
    return page


def _overview(file: File) -> TextPage | None:
    found = scan(file)
    if found.error or found.lines <= len(found.head) + len(found.tail):
        return None
    tail = enumerate(found.tail, found.lines - len(found.tail) + 1)
    return TextPage([*enumerate(found.head[:7], 1), *tail], found.lines)


def _matches(file: File, text: str) -> list[paging.Match]:
    """Only the latest search is kept, so that stepping through it is quick and nothing piles up."""
    latest: dict[str, Any] = file.remember("search", dict)
    if (matches := latest.get(text)) is None:
        latest.clear()
        matches = latest[text] = paging.search(file, text)
    return list(matches)
