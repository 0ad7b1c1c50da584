"""Where a record differs from its preview, or from what the recorder saw."""

import codecs
import hashlib
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice, zip_longest

from ctxviz.analysis.findings import Difference
from ctxviz.analysis.scan import BOM, Scan, scan
from ctxviz.trail import wording
from ctxviz.trail.calls import FileState
from ctxviz.trail.folder import File
from ctxviz.trail.keys import mask_keys
from ctxviz.trail.text import count, encodable

NO_LINE = "(no such line)"
_MOST_DIFFERENCES = 10
_DIFFED_LINES = 400
"""A diff takes quadratic time, so it covers only this many lines from the first difference."""
_SHOWN_CHARACTERS = 160
_LINE_END = re.compile(rb"(?<!\r)\r+\n")


def preview_differences(preview: wording.Preview, file: File) -> list[Difference]:
    differences = _against(preview, scan(file, keep=False))
    # A blind conversion turns a record's own CRLF into CR CR LF, which is one line more.
    return differences and _against(preview, scan(file, undo_crlf=True, keep=False)) and differences


def _against(preview: wording.Preview, found: Scan) -> list[Difference]:
    differences = []
    if preview.total_lines not in (None, found.lines):
        differences.append(Difference(0, count(preview.total_lines or 0, "line"), count(found.lines, "line")))
    for number, shown in (preview.lines or {}).items():
        line = found.line(number)
        if line is None:
            if not differences:
                differences.append(_difference(number, shown, NO_LINE))
        elif line != shown and not _shows(shown, line):
            differences.append(_difference(number, shown, line))
    return sorted(differences, key=lambda difference: not difference.line)


def _shows(shown: str, line: str) -> bool:
    clipped = len(shown) >= wording.PREVIEW_LINE_LIMIT
    shown = encodable(shown)
    # A BOM may have been added, or taken away.
    pairs = (shown, line), (shown, line.removeprefix(BOM)), (shown.removeprefix(BOM), line)
    return any(one == other or (clipped and _alike(one, other)) for one, other in pairs)


def _alike(shown: str, line: str) -> bool:
    """Spelling out a lone surrogate moves the place at which a line is clipped."""
    return len(line) >= wording.PREVIEW_LINE_LIMIT and (line.startswith(shown) or shown.startswith(line))


def as_first_written(data: bytes) -> Iterator[bytes]:
    """The bytes as they may have been before Git or an editor converted them."""
    bare = data.removeprefix(codecs.BOM_UTF8)
    yield from (bare, bare.replace(b"\r\n", b"\n"), data.replace(b"\r\n", b"\n"))


def same_text(file: File, expected: bytes | None, first_sight: FileState | None) -> bool:
    """Whether the file differs from either only in its line ends or a BOM."""
    size = len(expected) if expected is not None else first_sight.size if first_sight else 0
    if file.size > 2 * size + len(codecs.BOM_UTF8):
        return False
    data = file.read()
    if expected is not None and _plain(data) == _plain(expected):
        return True
    hashes = (hashlib.sha256(form).digest() for form in as_first_written(data))
    return expected is None and first_sight is not None and first_sight.sha256 in hashes


def _plain(data: bytes) -> bytes:
    bare = data.removeprefix(codecs.BOM_UTF8).removeprefix(codecs.BOM_UTF8)
    return _LINE_END.sub(b"\n", bare) if b"\r" in bare else bare


def differing_lines(expected: bytes, file: File) -> list[Difference]:
    was = expected.decode("utf-8-sig", errors="replace").splitlines()
    now = file.read(2 * len(expected) + 4096).decode("utf-8-sig", errors="replace").splitlines()
    start = next((i for i, (old, new) in enumerate(zip_longest(was, now)) if old != new), None)
    if start is None:
        return [Difference(0, count(len(expected), "byte"), count(file.size, "byte"))]
    was, now = was[start : start + _DIFFED_LINES], now[start : start + _DIFFED_LINES]
    differences = (
        _difference(start + j + offset + 1, old, new)
        for tag, i, i_end, j, j_end in SequenceMatcher(None, was, now).get_opcodes()
        if tag != "equal"
        for offset, (old, new) in enumerate(zip_longest(was[i:i_end], now[j:j_end], fillvalue=NO_LINE))
    )
    return list(islice(differences, _MOST_DIFFERENCES))


def _difference(line: int, expected: str, found: str) -> Difference:
    """Of long lines, the part where they first differ. Keys are masked first: half of one cannot be."""
    sides = [mask_keys(encodable(side)) for side in (expected, found)]
    parting = (index for index, pair in enumerate(zip_longest(*sides)) if pair[0] != pair[1])
    start = max(0, next(parting, 0) - _SHOWN_CHARACTERS // 2)
    stop = start + _SHOWN_CHARACTERS
    return Difference(line, *("…" * bool(start) + s[start:stop] + "…" * (len(s) > stop) for s in sides))
