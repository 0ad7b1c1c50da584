"""Page through and search a record of any size, with lines of any length."""

import codecs
import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ctxviz.analysis.scan import BOM, blocks, with_lf
from ctxviz.trail.folder import File
from ctxviz.trail.text import to_bytes

PAGE_BYTES = 12_000
MOST_MATCHES = 1_000
_SEARCH_BYTES = 1 << 20


class Page(NamedTuple):
    start: int
    stop: int
    first_line: int
    last_line: int


class Match(NamedTuple):
    page: int
    line: int


def pages(file: File) -> list[Page]:
    """At least one. Raises OSError if the file cannot be read."""
    return file.remember(
        "pages", lambda: [page for page, _ in _paged(file, PAGE_BYTES)] or [Page(0, 0, 1, 1)]
    )


def page_of(file: File, line: int) -> int:
    """The index of the page on which a line starts."""
    return min(bisect_left(pages(file), line, key=lambda page: page.last_line), len(pages(file)) - 1)


def read_page(file: File, index: int) -> list[tuple[int, str]]:
    """Numbered lines. A long one runs on over several pages."""
    page = pages(file)[index]
    with file.open() as stream:
        stream.seek(page.start)
        text = with_lf(stream.read(page.stop - page.start).decode(errors="replace"))
    text = text.removesuffix("\n") if page.start else text.removesuffix("\n").removeprefix(BOM)
    return list(enumerate(text.split("\n"), page.first_line))


def search(file: File, text: str) -> list[Match]:
    """The first matches, whatever their case: one for each line, or each page of a long line."""
    return list(islice(_matches(file, text.lower(), PAGE_BYTES, any_case=True), MOST_MATCHES))


def first_line_with(file: File, text: str) -> int:
    """0 if there is none."""
    text = with_lf(text)
    try:
        matches = _matches(file, text, _SEARCH_BYTES, any_case=False) if _may_hold(file, text) else ()
        return next((match.line for match in matches), 0)
    except OSError:
        return 0


def _may_hold(file: File, text: str) -> bool:
    """Most records do not, and their bytes show that without being decoded and split into lines."""
    # Only line breaks and undecodable bytes read otherwise than they are stored.
    stored, carried = to_bytes(max(re.split("[\n\ufffd]", text), key=len)), b""
    with file.open() as stream:
        while block := stream.read(_SEARCH_BYTES):
            if stored in (block := carried + block):
                return True
            carried = block[-len(stored) :]
    return False


def _matches(file: File, needle: str, size: int, any_case: bool) -> Iterator[Match]:
    carried = ""
    for index, (page, text) in enumerate(_paged(file, size)):
        text, line, done = (
            carried + (text.lower() if any_case else text),
            page.first_line - carried.count("\n"),
            0,
        )
        at = text.find(needle)
        while at >= 0:
            line, done = line + text.count("\n", done, at), at
            yield Match(index - (at < len(carried)), line)
            next_line = text.find("\n", at) + 1
            at = text.find(needle, next_line) if next_line else -1
        carried = text[max(0, len(text) - len(needle) + 1) :]


def _paged(file: File, size: int) -> Iterator[tuple[Page, str]]:
    decoder, start, read, line = codecs.getincrementaldecoder("utf-8")("replace"), 0, 0, 1
    with file.open() as stream:
        for block in blocks(stream, size):
            text, read = with_lf(decoder.decode(block)), read + len(block)
            # A character that the block cuts in two belongs to the next page.
            stop, breaks = read - len(decoder.getstate()[0]), text.count("\n")
            yield Page(start, stop, line, line + breaks - text.endswith("\n")), text
            start, line = stop, line + breaks
