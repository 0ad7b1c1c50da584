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
from ctxviz.trail.sections import section_digests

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
            if citing.kind == "summary":
                return self._look_at_history(path)
            with path.open("rb") as file:
                sha256 = hashlib.file_digest(file, "sha256").digest()
                return FileState(file.tell(), sha256)
        except OSError, ValueError:
            return None

    def _look_at_history(self, path: Path) -> FileState:
        digest, start, ending = self._histories.pop(path, _nothing_hashed())
        with path.open("rb") as file:
            file.seek(start - len(ending))
            if file.read(len(ending)) != ending:
                digest, start, ending = _nothing_hashed()
                file.seek(0)
            gained = file.read()
        digest.update(gained)
        size = start + len(gained)
        self._histories[path] = _Hashed(digest, size, (ending + gained[-_ENDING:])[-_ENDING:])
        if len(self._histories) > _REMEMBERED_HISTORIES:
            self._histories.popitem(last=False)
        return FileState(size, digest.digest(), tuple(section_digests(gained).items()))


def _nothing_hashed() -> _Hashed:
    return _Hashed(hashlib.sha256(), 0, b"")
