"""Whether a history still holds all that it held each time the recorder looked at it."""

import hashlib
from collections.abc import Iterable
from itertools import chain, combinations, islice, pairwise
from typing import NamedTuple

from ctxviz.analysis.comparison import as_first_written
from ctxviz.trail import wording
from ctxviz.trail.calls import FileState
from ctxviz.trail.folder import File

_MOST_OVERLAPPING = 6
"""Every choice among this many sections may be hashed, so it must stay small."""


class Growth(NamedTuple):
    only_grew: bool = False
    intact_sections: int = 0
    """If it did not: how many sections at its start are still as they were."""
    converted: bool = False
    """Whether that holds only once a change of line ends or a BOM is undone."""


def growth(file: File, sights: list[FileState]) -> Growth:
    def work_out() -> Growth:
        try:
            data = file.read()
        except OSError:
            return Growth()
        if (found := _compare(data, sights)).only_grew:
            return found
        found = max(found, *(_compare(form, sights) for form in as_first_written(data)))
        return found._replace(converted=found.only_grew)

    return file.remember(("growth", *sights), work_out)


def _compare(data: bytes, sights: Iterable[FileState]) -> Growth:
    digest, done = hashlib.sha256(), 0
    for sight in sorted(set(sights), key=lambda sight: sight.size):
        grown = _continued(digest, [memoryview(data)[done : sight.size]])
        if grown.digest() == sight.sha256:
            digest, done = grown, sight.size
        elif not _was_overtaken(data, digest, done, sight):
            return Growth(intact_sections=len(wording.SECTION_START.findall(data, 0, done)))
    return Growth(only_grew=True)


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
