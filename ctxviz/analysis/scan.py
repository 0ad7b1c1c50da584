"""One pass over a record, in bounded memory, that gathers all that an audit asks of its bytes."""

import codecs
import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import IO

from msgspec import Struct

from ctxviz.trail import wording
from ctxviz.trail.folder import File
from ctxviz.trail.keys import find_keys, masked
from ctxviz.trail.text import to_bytes

BOM = "\ufeff"
_BLOCK = 2 << 20
_OTHER_BREAKS = "\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_HEAD_LINES = 2 * wording.PREVIEW_EDGE_LINES
_OPENING_LINES = re.compile(rf"(?:[^\n]*+\n){{1,{_HEAD_LINES}}}")
_MOST_KEYS = 20
_LONGEST_KEY = 4096


class Scan(Struct, array_like=True, gc=False):
    sha256: bytes = b""
    lines: int = 0
    head: tuple[str, ...] = ()
    tail: tuple[str, ...] = ()
    """The first and last lines, clipped as a preview clips them."""
    edges: bytes = b""
    first_ten: bytes = b""
    """Digests of the lines that a preview shows, in its present form and in its oldest."""
    long_line: int = 0
    """The number of the first line that `read_file` cannot return whole."""
    keys: tuple[tuple[int, str], ...] = ()
    """Key-like strings, masked, by line."""
    error: str = ""
    whole: bool = False
    """Whether every byte was read, so that the rest holds even if some were not UTF-8."""

    def line(self, number: int) -> str | None:
        if 0 < number <= len(self.head):
            return self.head[number - 1]
        from_end = self.lines - number
        return self.tail[-1 - from_end] if 0 <= from_end < len(self.tail) else None


def scan(file: File, *, text: bool = True, undo_crlf: bool = False, keep: bool = True) -> Scan:
    return file.remember(("scan", text, undo_crlf), lambda: _scan(file, text, undo_crlf), keep)


def survey(file: File, is_text: bool) -> Scan:
    """A scan with digests for its first and last lines, so that one of every record fits in memory."""
    found = _scan(file, is_text, undo_crlf=False)
    head, tail = ([line[: wording.PREVIEW_LINE_LIMIT] for line in part] for part in (found.head, found.tail))
    found.first_ten = digest_of(head)
    found.edges = digest_of(head[: len(tail)] + tail) if found.lines > len(head) else found.first_ten
    found.head = found.tail = ()
    return found


def digest_of(lines: Iterable[str]) -> bytes:
    return hashlib.sha256(to_bytes("\n".join(lines))).digest()[:8]


def blocks(stream: IO[bytes], size: int = _BLOCK) -> Iterator[bytes]:
    """Whole lines, unless a line is longer than a block."""
    while block := stream.read(size):
        if len(block) == size and not block.endswith(b"\n"):
            block += stream.readline(size)
            block += stream.read(1) if block.endswith(b"\r") else b""
        yield block


def with_lf(text: str) -> str:
    """The text with LF for every break that `str.splitlines`, and so deepagents, knows."""
    if not any(map(text.__contains__, _OTHER_BREAKS)):
        return text
    return "\n".join((text + "x").splitlines())[:-1]


def _scan(file: File, is_text: bool, undo_crlf: bool) -> Scan:
    found, digest, decoder = Scan(), hashlib.sha256(), codecs.getincrementaldecoder("utf-8")()
    unfinished, cut_line = "", b""

    def decode(block: bytes) -> str:
        try:
            return decoder.decode(block, final=not block)
        except UnicodeDecodeError:
            found.error, decoder.errors = "it is not UTF-8 text" if block else "it is cut short", "replace"
            return decoder.decode(block, final=not block)

    try:
        with file.open() as stream:
            for block in blocks(stream):
                digest.update(block)
                if is_text:
                    cut_line = _note_keys(found, cut_line, block)
                    text = decode(block.replace(b"\r\n", b"\n") if undo_crlf else block)
                    unfinished = _note_lines(found, unfinished + with_lf(text))
        unfinished, found.whole = unfinished + decode(b""), True
    except OSError as error:
        found.error = error.strerror or str(error)
    if unfinished:
        _note_lines(found, unfinished + "\n")
    found.sha256 = digest.digest()
    return found


def _note_lines(found: Scan, text: str) -> str:
    """Take in the whole lines, and give back as much of the rest as matters."""
    limit, clip = wording.READ_FILE_LIMIT, wording.PREVIEW_LINE_LIMIT + len(BOM)
    start, end = 0, text.rfind("\n")
    while not found.long_line and len(text) - start > limit:
        last_break = text.rfind("\n", start, start + limit + 1)
        if last_break < 0:
            found.long_line = found.lines + text.count("\n", 0, start) + 1
        start = last_break + 1
    if end >= 0:
        # Only the two ends are split, because splitting copies all that is left over.
        if wanted := _HEAD_LINES - len(found.head):
            opening = next(_OPENING_LINES.finditer(text))[0]
            found.head += tuple([line[:clip] for line in opening.split("\n")[:-1][:wanted]])
        start = end
        for _ in range(wording.PREVIEW_EDGE_LINES):
            start = text.rfind("\n", 0, max(start, 0))
        last = [line[:clip] for line in text[start + 1 : end].split("\n")]
        found.tail = (*found.tail, *last)[-wording.PREVIEW_EDGE_LINES :]
        found.lines += text.count("\n")
    return text[end + 1 : end + 2 + limit]


def _note_keys(found: Scan, carried: bytes, block: bytes) -> bytes:
    """Gives the end of a line that the block cuts, where a key may have begun."""
    data, end = carried + block, 0
    for key in find_keys(data) if len(found.keys) < _MOST_KEYS else ():
        if (end := key.end()) > len(carried):
            before = with_lf(data[len(carried) : key.start()].decode(errors="replace"))
            found.keys += ((found.lines + before.count("\n") + 1, masked(key[0])),)
        if len(found.keys) == _MOST_KEYS:
            break
    return b"" if data.endswith(b"\n") else data[max(end, len(data) - _LONGEST_KEY) :]
