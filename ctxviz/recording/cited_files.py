"""Look at the file that a preview or summary cites.

A callback cannot see the backend, so this is the only sign that it writes to our folder.
"""

import hashlib
from collections import OrderedDict
from pathlib import Path
from typing import NamedTuple

from ctxviz.trail import wording
from ctxviz.trail.calls import FileState
from ctxviz.trail.messages import Piece

_REMEMBERED_HISTORIES = 64
_LANDMARK = 4096
_BLOCK = 1 << 18
_LONGEST_HEADING = 64


class _Hashed(NamedTuple):
    digest: hashlib._Hash
    size: int
    newest_section: int
    landmarks: bytes
    """The file's ending, and the start of its newest section. An overlapping invocation can push that
    section along with one that differs from it only in its heading."""


class CitedFiles:
    """Each summary cites the whole of a growing history, so only what it has gained is hashed.

    A change further back is then missed here, but the audit finds it by the earlier hash.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._histories: OrderedDict[Path, _Hashed] = OrderedDict()

    def look_at(self, citing: Piece) -> FileState | None:
        path = self._folder / wording.record_name(citing.cites)
        try:
            if not path.is_file():
                return None
            hashed = _hash(path, self._histories.pop(path, None))
        except OSError, ValueError:
            return None
        if citing.kind == "summary":
            self._histories[path] = hashed
            if len(self._histories) > _REMEMBERED_HISTORIES:
                self._histories.popitem(last=False)
        return FileState(hashed.size, hashed.digest.digest())


def _hash(path: Path, earlier: _Hashed | None) -> _Hashed:
    with path.open("rb") as file:

        def landmarks(newest_section: int, size: int) -> bytes:
            starts = newest_section, max(0, size - _LANDMARK)
            return b"".join(file.read(min(_LANDMARK, size - file.seek(start))) for start in starts)

        digest, size, newest_section = hashlib.sha256(), 0, 0
        if earlier and landmarks(earlier.newest_section, earlier.size) == earlier.landmarks:
            digest, size, newest_section, _ = earlier
        file.seek(size)
        while block := file.read(_BLOCK):
            digest.update(block)
            if (heading_end := block.rfind(wording.AFTER_HEADING)) >= 0:
                newest_section = max(0, size + heading_end - _LONGEST_HEADING)
            size += len(block)
        return _Hashed(digest, size, newest_section, landmarks(newest_section, size))
