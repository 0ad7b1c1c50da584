"""What a user pointed at: paths, URLs or uploads, which can be read again as they change."""

import os
import re
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from ctxviz.sources import archives
from ctxviz.sources.assembly import Assembly
from ctxviz.sources.listing import DATABASE_SIDECARS, Listing, is_litter, list_directory, local_file
from ctxviz.trail.collector import collector_paused
from ctxviz.trail.errors import Unusable
from ctxviz.trail.folder import File, Folder
from ctxviz.trail.progress import Progress, silently
lazy from ctxviz.sources.postgres import join_threads, read_postgres
lazy from ctxviz.sources.remote import list_url

UPLOAD = "upload"
_URL = re.compile(r"[a-z][a-z0-9+]+(://|::)")
POSTGRES_SCHEME = re.compile(r"^postgres(ql)?(\+\w+)?://")
"""SQLAlchemy's form also names a driver."""


def is_url(path: str) -> bool:
    return bool(_URL.match(path))


def is_postgres(path: str) -> bool:
    return bool(POSTGRES_SCHEME.match(path))


def shown(path: str) -> str:
    """A path or URL without the parts that can hold credentials."""
    if not is_url(path):
        return path
    if "@" in path.partition("?")[2]:  # The secret may be on either side of it.
        return re.sub(r"://.*", "://…", path, flags=re.S)
    return re.sub(r"://.*@", "://", path, flags=re.S).partition("?")[0]


class Source:
    """Unpacked archives live in a private directory, which goes when the source and its files do."""

    def __init__(
        self, paths: Sequence[str | Path] = (), uploads: Sequence[File] = (), thread: str | None = None
    ) -> None:
        self.paths = [
            path if is_url(path) else os.path.abspath(os.path.expanduser(path)) for path in map(str, paths)
        ]
        self._uploads, self._thread = uploads, thread
        self._archives: dict[tuple[str, int, float], Listing] = {}
        self._assembly = Assembly(lambda: Path(self._scratch.name))

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="ctxviz-")

    def close(self) -> None:
        """Delete what was unpacked, without waiting for the last reference to go."""
        self._scratch.cleanup()

    @collector_paused()
    def read(self, progress: Progress = silently) -> list[Folder]:
        """The folders as they are now. Only what has changed is read again, and a folder that
        has not changed is the same object as before."""
        self._assembly.take(self._listings(progress))
        if self._assembly.read_recordings(progress):
            # A record is written before the call that cites it, so listing again afterwards misses none.
            self._assembly.take(self._listings(progress))
        folders = self._assembly.folders(progress)
        for url in filter(is_postgres, self.paths):
            folders = join_threads(folders, read_postgres(url, self._thread))
        for folder in folders:
            folder.source = self
        return folders

    def require(self, progress: Progress = silently) -> list[Folder]:
        """Like `read`, but finding nothing is an error."""
        for path in self.paths:
            if not is_url(path) and not os.path.exists(path):
                raise Unusable(f"{path} does not exist.")
        if folders := self.read(progress):
            return folders
        raise Unusable(
            f"Nothing to read in {', '.join(map(shown, self.paths)) or 'the upload'}: no large_tool_results/,"
            " conversation_history/ or trails/, and no history file, transcript or checkpoint database."
            " An archive inside a folder or another archive is not opened."
        )

    def _listings(self, progress: Progress) -> list[Listing]:
        listings, loose = [], []
        for path in self.paths:
            if is_postgres(path):
                continue
            if is_url(path):
                files, top = list_url(path), shown(path).rstrip("/")
                if [file.path for file in files] == [top]:
                    loose += files
                else:
                    listings.append(Listing(top, _without_litter(files)))
            elif os.path.isdir(path):
                listings.append(list_directory(Path(path)))
            else:
                parts = [path + sidecar for sidecar in ("", *DATABASE_SIDECARS)]
                loose += [local_file(part, os.stat(part)) for part in parts if os.path.exists(part)]
        for file in _without_litter(self._uploads):
            top = "/".join(file.path.split("/")[:2])
            if top == file.path:
                loose.append(file)
            elif listings and listings[-1].top == top:
                listings[-1].files.append(file)
            else:
                listings.append(Listing(top, [file]))
        listings += [self._unpacked(file, progress) for file in loose if archives.is_archive(file.name)]
        return [*listings, Listing("", [file for file in loose if not archives.is_archive(file.name)])]

    def _unpacked(self, archive: File, progress: Progress) -> Listing:
        version = (archive.path, archive.size, archive.modified)
        if version not in self._archives:
            self._archives[version] = archives.unpack(archive, Path(self._scratch.name), progress)
        return self._archives[version]


def load(
    paths: Sequence[str | Path], progress: Progress = silently, thread: str | None = None
) -> list[Folder]:
    """Every folder in the given directories, archives, files and URLs."""
    return Source(paths, thread=thread).require(progress)


def _without_litter(files: Sequence[File]) -> list[File]:
    return [file for file in files if not any(map(is_litter, file.path.split("/")))]
