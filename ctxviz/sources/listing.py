"""List the files of one input that could matter, without reading them."""

import os
import stat
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO, NoReturn

from ctxviz.sources import limits
from ctxviz.trail import wording
from ctxviz.trail.errors import Unusable
from ctxviz.trail.folder import File, Unread

TRANSCRIPT_SUFFIXES = (".json", ".jsonl", ".ndjson")
DATABASE_SUFFIXES = (".sqlite", ".sqlite3", ".db")
DATABASE_SIDECARS = ("-wal", "-journal")

_LITTER = frozenset({"__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini", ".git", ".gitkeep", ".gitignore"})
_COMPANION_SUFFIXES = (
    *TRANSCRIPT_SUFFIXES,
    *(suffix + sidecar for suffix in DATABASE_SUFFIXES for sidecar in ("", *DATABASE_SIDECARS)),
    ".md",
)


@dataclass
class Listing:
    top: str
    """The directory or archive that was given. Empty for loose files."""
    files: list[File] = field(default_factory=list)
    directories: list[str] = field(default_factory=list)
    """The record directories, so that an emptied one still counts."""
    unread: list[Unread] = field(default_factory=list)
    nested: bool = False
    """Whether it has any directory. One that has none may be a heap of loose records."""


def is_litter(name: str) -> bool:
    return name in _LITTER or name.startswith("._") or name.endswith(":Zone.Identifier")


def could_matter(parent: str, name: str) -> bool:
    holds_records = parent in ("media", wording.BLOBS) or wording.record_directory(parent)
    return bool(holds_records) or name.lower().endswith(_COMPANION_SUFFIXES)


def refusing(reason: str) -> Callable[[], IO[bytes]]:
    def refuse() -> NoReturn:
        raise OSError(reason)

    return refuse


def local_file(path: str, status: os.stat_result) -> File:
    if not stat.S_ISREG(status.st_mode):
        return File(_posix(path), 0, refusing("it is not an ordinary file"))
    return File.on_disk(path, status.st_size, status.st_mtime)


def list_directory(top: Path) -> Listing:
    listing, entries, inside = Listing(_posix(str(top))), 0, top.resolve()
    waiting = [(str(top), 0)]
    while waiting:
        directory, depth = waiting.pop()
        limits.check_depth(depth, listing.top)
        parent = os.path.basename(directory)
        if wording.record_directory(parent):
            listing.directories.append(_posix(directory))
        try:
            with os.scandir(directory) as scan:
                children = list(islice((e for e in scan if not is_litter(e.name)), limits.MAX_FILES + 1))
        except FileNotFoundError:
            continue  # Deleted while we looked.
        except OSError as error:
            if not depth:
                raise Unusable(f"{top} cannot be read: {error.strerror}.") from None
            if wording.record_directory(parent) or parent == wording.TRAILS:
                listing.unread.append(Unread(_posix(directory), f"It cannot be listed: {error.strerror}."))
            continue
        limits.check_count(entries := entries + len(children), listing.top)
        listing.nested = listing.nested or any(entry.is_dir(follow_symlinks=False) for entry in children)
        while children:
            entry = children.pop()  # Each keeps its file's status, which is larger than all that we keep.
            if entry.is_dir(follow_symlinks=False):
                waiting.append((entry.path, depth + 1))
            elif entry.is_symlink() and wording.record_directory(entry.name):
                listing.unread.append(
                    Unread(_posix(entry.path), "It is a symbolic link, which is not followed.")
                )
            elif (could_matter(parent, entry.name) or not listing.nested) and (file := _entry(entry, inside)):
                listing.files.append(file)
    return listing


def _entry(entry: os.DirEntry[str], inside: Path) -> File | None:
    if entry.is_symlink() and not Path(os.path.realpath(entry.path)).is_relative_to(inside):
        return File(_posix(entry.path), 0, refusing("it is a symbolic link that leads outside the input"))
    try:
        return local_file(entry.path, entry.stat())
    except FileNotFoundError:
        return None
    except OSError as error:
        return File(_posix(entry.path), 0, refusing(str(error.strerror)), time.time())


def _posix(path: str) -> str:
    return path.replace(os.sep, "/")
