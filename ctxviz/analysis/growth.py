"""Whether a history still holds all that it held each time the recorder looked at it."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from ctxviz.analysis.comparison import as_first_written
from ctxviz.trail.calls import FileState
from ctxviz.trail.folder import File
from ctxviz.trail.sections import section_digests


class Growth(NamedTuple):
    only_grew: bool
    converted: bool = False
    """Whether its line ends or its BOM have changed, and nothing else."""
    gone: frozenset[bytes] = frozenset()
    """The digests of the sections that are no longer as they were."""


def growth(file: File | None, sights: list[FileState]) -> Growth:
    seen = frozenset(digest for sight in sights for digest, _ in sight.sections)

    def work_out(file: File) -> Growth:
        try:
            data = file.read()
        except OSError:
            return Growth(False, gone=seen)
        if _begins_as(data, sights):
            return Growth(True)
        if any(_begins_as(form, sights) for form in as_first_written(data)):
            return Growth(True, converted=True)
        # A file can also grow in its middle: deepagents puts a section after the text that it last read.
        held = section_digests(data).keys()
        return Growth(bool(seen) and seen == held, gone=seen.difference(held))

    return file.remember(("growth", *sights), lambda: work_out(file)) if file else Growth(False, gone=seen)


def _begins_as(data: bytes, sights: Iterable[FileState]) -> bool:
    digest, done = hashlib.sha256(), 0
    for sight in sorted(sights, key=lambda sight: sight.size):
        digest.update(memoryview(data)[done : sight.size])
        done = sight.size
        if digest.digest() != sight.sha256:
            return False
    return True
