"""A deepagents backend that loses nothing."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from deepagents.backends.protocol import (
    PERMISSION_DENIED,
    DeleteResult,
    EditResult,
    FileUploadResponse,
    WriteResult,
)
from deepagents.backends.utils import perform_string_replacement
from filelock import FileLock

from ctxviz.agents.fenced_backend import FencedBackend
from ctxviz.agents.files import write_atomically
from ctxviz.trail import wording
from ctxviz.trail.text import to_bytes

_RECORD_DIRECTORIES = (wording.RESULTS, wording.HISTORY, wording.BLOBS)
_KEPT = "records cannot be changed or deleted"


def safe_backend(folder: str | os.PathLike[str]) -> SafeBackend:
    """A disk backend for `create_deep_agent(backend=...)`, rooted at `folder`.

    Use it directly or as a CompositeBackend's `default`. Under a route the composite hides a
    record's new name, so a preview could cite the wrong file.
    """
    return SafeBackend(folder)


class SafeBackend(FencedBackend):
    """The library and the agent reach the same methods, so no rule depends on who is calling."""

    def write(self, file_path: str, content: str) -> WriteResult:
        try:
            with self._changing(file_path) as target:
                name = self._store(target, to_bytes(content), may_rename=True).name
        except (OSError, ValueError) as error:
            return WriteResult(error=_refusal(file_path, error))
        directory = file_path.rstrip("/").rpartition("/")[0]
        return WriteResult(path=file_path if name == target.name else f"{directory}/{name}")

    def edit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> EditResult:
        try:
            with self._changing(file_path) as target:
                stored, old, new = target.read_bytes(), to_bytes(old_string), to_bytes(new_string)
                if not self._record_place(target):
                    edited = perform_string_replacement(stored.decode(), old_string, new_string, replace_all)
                    if isinstance(edited, str):
                        return EditResult(error=edited)
                    self._replace(target, to_bytes(edited[0]))
                    return EditResult(path=file_path, occurrences=edited[1])
                # The library appends by replacing all that it last read. Others may have added since.
                if not (self._is_history(target) and stored.startswith(old) and new.startswith(old)):
                    raise PermissionError(_KEPT)
                self._append(target, new[len(old) :])
        except (OSError, ValueError) as error:
            return EditResult(error=_refusal(file_path, error))
        return EditResult(path=file_path, occurrences=1)

    def delete(self, file_path: str) -> DeleteResult:
        try:
            with self._changing(file_path) as target:
                if any(map(self._record_place, chain([target], target.rglob("*")))):
                    raise PermissionError(_KEPT)
                return super().delete(file_path)
        except (OSError, ValueError) as error:
            return DeleteResult(error=_refusal(file_path, error))

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, data) for path, data in files]

    def _upload(self, path: str, data: bytes) -> FileUploadResponse:
        try:
            with self._changing(path) as target:
                self._store(target, data, may_rename=False)
        except (OSError, ValueError) as error:
            denied = isinstance(error, PermissionError)
            return FileUploadResponse(path, PERMISSION_DENIED if denied else _refusal(path, error))
        return FileUploadResponse(path)

    @contextmanager
    def _changing(self, path: str) -> Iterator[Path]:
        target = self.locate(path)
        if target is None or target == self.cwd:
            raise PermissionError("it is out of reach")
        (self.cwd / wording.TRAILS).mkdir(parents=True, exist_ok=True)
        with FileLock(self.cwd / wording.TRAILS / "backend.lock"):
            yield target

    def _store(self, target: Path, data: bytes, may_rename: bool) -> Path:
        place = self._record_place(target)
        if self._is_history(target):
            self._append(target, data)
            return target
        if place:
            # A file or a directory in the wrong place would block the records that belong there.
            if len(place) != (3 if f"{'/'.join(place)}/".startswith(wording.MEDIA) else 2):
                raise PermissionError("that directory is for records")
            asked, digest = target, hashlib.sha256(data).hexdigest()
            while target.exists():
                if target.is_file() and target.read_bytes() == data:
                    return target
                # Only a preview cites the path that it is given back.
                if not (may_rename and place[0] == wording.RESULTS):
                    raise PermissionError(_KEPT)
                target = asked.with_name(f"{asked.name}-{digest[:8]}")
                digest = hashlib.sha256(digest.encode()).hexdigest()
        self._replace(target, data)
        return target

    def _append(self, history: Path, section: bytes) -> None:
        if not wording.HEADING.fullmatch(section[:200].partition(b"\n")[0].decode(errors="replace")):
            raise PermissionError("a history only grows, by the sections that summaries add")
        self._grow(history, section)

    def _grow(self, history: Path, section: bytes) -> None:
        self._replace(history, (history.read_bytes() if history.exists() else b"") + section)

    def _replace(self, target: Path, data: bytes) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(target, data, self.cwd / wording.TRAILS)

    def _record_place(self, target: Path) -> list[str]:
        """The path from its record directory on, below any artifacts root. Empty for other files."""
        names = self.names(target)
        return next((names[i:] for i, name in enumerate(names) if name in _RECORD_DIRECTORIES), [])

    def _is_history(self, target: Path) -> bool:
        place = self._record_place(target)
        in_history = (
            len(place) == 2 and place[0] == wording.HISTORY and f"{'/'.join(place)}/" != wording.MEDIA
        )
        return in_history and not wording.USER_MESSAGE_NAME.fullmatch(place[1])


def _refusal(path: str, error: Exception) -> str:
    # An OSError's full text would tell the agent where the folder is.
    return f"Error: cannot change {path!r}: {getattr(error, 'strerror', None) or error}."
