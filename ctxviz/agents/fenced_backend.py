"""deepagents' own disk backend, with `trails/` and everything outside the folder out of reach."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from deepagents.backends import FilesystemBackend
from deepagents.backends.protocol import (
    PERMISSION_DENIED,
    DeleteResult,
    EditResult,
    FileDownloadResponse,
    FileUploadResponse,
    GlobResult,
    GrepMatch,
    GrepResult,
    LsResult,
    ReadResult,
    WriteResult,
)
from deepagents.backends.utils import compile_grep_include_glob

from ctxviz.trail import wording

_LARGEST_SEARCHED_MB = 1024
"""The library's grep passes over files above 10 MB without a word, and records can be larger."""


class FencedBackend(FilesystemBackend):
    """The async methods of the library call these, so they need no guards of their own."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        root = Path(folder).expanduser()
        root.mkdir(parents=True, exist_ok=True)
        super().__init__(root, virtual_mode=True, max_file_size_mb=_LARGEST_SEARCHED_MB)

    def locate(self, path: str) -> Path | None:
        """Where a path really leads, or None if the agent may not go there."""
        try:
            target = (self.cwd / path.lstrip("/")).resolve()
            hidden = self.names(target)[:1] == [wording.TRAILS]
        except OSError, ValueError, RuntimeError:
            return None
        return None if hidden or ".." in path else target

    def names(self, target: Path) -> list[str]:
        """Its parts below the folder, as a file system that ignores case and final dots reads them."""
        return [part.casefold().rstrip(". ") for part in target.relative_to(self.cwd).parts]

    def ls(self, path: str) -> LsResult:
        if not self.locate(path):
            return LsResult(error=out_of_reach(path))
        found = super().ls(path)
        return replace(found, entries=found.entries and [e for e in found.entries if self.locate(e["path"])])

    def glob(self, pattern: str, path: str | None = None) -> GlobResult:
        if not self.locate(path or "/"):
            return GlobResult(matches=[])
        found = super().glob(pattern, path)
        return replace(found, matches=found.matches and [m for m in found.matches if self.locate(m["path"])])

    def grep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
        context_lines: int = 0,
        ignore_case: bool = False,
    ) -> GrepResult:
        target = self.locate(path or "/")
        if not target:
            return GrepResult(matches=[])
        places, wanted = [path], None
        if target == self.cwd:
            # Search around trails/. Matches dropped afterwards would still count towards the cap, and
            # opening a database that this process has open would release SQLite's locks on it.
            places = [entry["path"] for entry in self.ls("/").entries or [] if entry["path"] != "/.git/"]
            try:
                glob, wanted = None, compile_grep_include_glob(glob) if glob else None
            except ValueError as error:
                return GrepResult(error=str(error), matches=[])
        matches: list[GrepMatch] = []
        errors, truncated = [], False
        cap = None if wanted or max_count is None else max_count + 1
        search = partial(super().grep, context_lines=context_lines, ignore_case=ignore_case)
        for place in places:
            found = search(pattern, place, glob, max_count=cap)
            names = {match["path"] for match in found.matches or []}
            if found.truncated and cap and not all(map(self.locate, names)):
                found = search(pattern, place, glob)  # Matches behind a link have used up the cap.
                names = {match["path"] for match in found.matches or []}
            shown = {name for name in names if self.locate(name) and (not wanted or wanted(name.lstrip("/")))}
            matches += [match for match in found.matches or [] if match["path"] in shown]
            errors += [found.error] if found.error else []
            truncated |= found.truncated or (max_count is not None and len(matches) > max_count)
        return GrepResult("\n".join(errors) or None, matches[:max_count], truncated)

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        if not self.locate(file_path):
            return ReadResult(error=out_of_reach(file_path))
        return super().read(file_path, offset, limit)

    def write(self, file_path: str, content: str) -> WriteResult:
        if not self.locate(file_path):
            return WriteResult(error=out_of_reach(file_path))
        return super().write(file_path, content)

    def edit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> EditResult:
        if not self.locate(file_path):
            return EditResult(error=out_of_reach(file_path))
        return super().edit(file_path, old_string, new_string, replace_all)

    def delete(self, file_path: str) -> DeleteResult:
        if self.locate(file_path) in (None, self.cwd):
            return DeleteResult(error=out_of_reach(file_path))
        return super().delete(file_path)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        upload = super().upload_files
        return [
            upload([(path, data)])[0] if self.locate(path) else FileUploadResponse(path, PERMISSION_DENIED)
            for path, data in files
        ]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        download = super().download_files
        return [
            download([path])[0] if self.locate(path) else FileDownloadResponse(path, None, PERMISSION_DENIED)
            for path in paths
        ]


def out_of_reach(path: str) -> str:
    return f"Error: {path!r} is out of reach."
