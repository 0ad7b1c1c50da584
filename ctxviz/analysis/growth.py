"""Whether a history still holds all that it held each time the recorder looked at it."""

import hashlib
from collections.abc import Iterable
from itertools import chain, combinations, islice, pairwise

from ctxviz.analysis.comparison import as_first_written
from ctxviz.trail import wording
from ctxviz.trail.calls import FileState
from ctxviz.trail.folder import File

_MOST_OVERLAPPING = 6
"""Every choice among this many sections may be hashed, so it must stay small."""


def growth(file: File, sights: list[FileState]) -> tuple[bool, bool]:
    """Whether the file has only grown since each sight, and whether only once a conversion is undone."""

    def work_out() -> tuple[bool, bool]:
        try:
            data = file.read()
        except OSError:
            return False, False
        if _only_grew(data, sights):
            return True, False
        converted = any(_only_grew(form, sights) for form in as_first_written(data))
        return converted, converted

    return file.remember(("growth", *sights), work_out)


def _only_grew(data: bytes, sights: Iterable[FileState]) -> bool:
    digest, done = hashlib.sha256(), 0
    for sight in sorted(set(sights), key=lambda sight: sight.size):
        grown = _continued(digest, [memoryview(data)[done : sight.size]])
        if grown.digest() == sight.sha256:
            digest, done = grown, sight.size
        elif not _was_overtaken(data, digest, done, sight):
            return False
    return True


def _was_overtaken(data: bytes, digest: hashlib._Hash, done: int, sight: FileState) -> bool:
    """Whether the sight was of the first `done` bytes, and some of the sections that follow them.

    deepagents puts a section after the text that it read. Of two invocations that read the same text, the
    later to write so puts its section before the other's.
    """
    starts = (match.start() for match in wording.SECTION_START.finditer(data, done + 1))
    ends = islice(chain(starts, [len(data)]), _MOST_OVERLAPPING)
    sections = [memoryview(data)[start:stop] for start, stop in pairwise([done, *ends])]
    return any(
        done + sum(map(len, chosen)) == sight.size and _continued(digest, chosen).digest() == sight.sha256
        for number in range(1, len(sections))
        for chosen in combinations(sections, number)
    )


def _continued(digest: hashlib._Hash, parts: Iterable[memoryview]) -> hashlib._Hash:
    digest = digest.copy()
    for part in parts:
        digest.update(part)
    return digest
