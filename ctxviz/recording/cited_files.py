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
_ENDING = 4096


class _Hashed(NamedTuple):
    digest: hashlib._Hash
    size: int
    ending: bytes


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

        def ending(size: int) -> bytes:
            return file.read(size - file.seek(max(0, size - _ENDING)))

        start = earlier if earlier and ending(earlier.size) == earlier.ending else None
        file.seek(start.size if start else 0)
        digest = hashlib.file_digest(file, start.digest.copy if start else "sha256")
        size = file.tell()
        return _Hashed(digest, size, ending(size))
