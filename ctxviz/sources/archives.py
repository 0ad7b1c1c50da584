"""Unpack .zip and .tar archives. Members get numbered files, so no name in one is ever used as a path."""

import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from stat import S_ISLNK
from typing import IO, NamedTuple

from ctxviz.sources import limits
from ctxviz.sources.listing import Listing, could_matter, is_litter, refusing
from ctxviz.trail import wording
from ctxviz.trail.errors import Unusable
from ctxviz.trail.folder import File, Unread
from ctxviz.trail.progress import Progress

SUFFIXES = (".zip", ".tar.gz", ".tgz", ".tar")
_BROKEN = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
    OSError,
)


class _Member(NamedTuple):
    name: str
    size: int
    is_directory: bool
    open: Callable[[], IO[bytes] | None]


def is_archive(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def unpack(archive: File, scratch: Path, progress: Progress) -> Listing:
    listing, unpacked = Listing(archive.path), 0
    into = Path(tempfile.mkdtemp(dir=scratch))
    read_members = _zip_members if archive.name.lower().endswith(".zip") else _tar_members
    try:
        with archive.open() as stream:
            for number, member in enumerate(read_members(stream, archive.name), 1):
                limits.check_count(number, archive.name)
                limits.check_unpacked(unpacked := unpacked + member.size, archive.name)
                progress(f"Unpacking {archive.name}", stream.tell(), archive.size)
                _add(member, listing, into / str(number))
    except UnicodeDecodeError:
        raise Unusable(
            f"{archive.name} has file names that are not UTF-8. Unpack it and give its path."
        ) from None
    except Unusable:
        raise
    except (*_BROKEN, ValueError) as error:
        if not listing.files:
            raise Unusable(f"{archive.name} is not a whole archive: {error}.") from None
        listing.unread.append(Unread(archive.path, f"The archive is cut short or damaged: {error}."))
    return listing


def _add(member: _Member, listing: Listing, target: Path) -> None:
    # PowerShell's zips separate with backslashes.
    parts = [part for part in member.name.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    limits.check_depth(len(parts), listing.top)
    if not parts or any(map(is_litter, parts)):
        return
    path = "/".join([listing.top, *parts])
    if member.is_directory:
        if wording.record_directory(parts[-1]):
            listing.directories.append(path)
    elif len(parts) == 1 or could_matter(parts[-2], parts[-1]):
        try:
            source = member.open() or refusing("it is a link or a device, not a file")()
            with source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy)
            listing.files.append(File(path, member.size, lambda: target.open("rb"), local=str(target)))
        except _BROKEN as error:
            listing.files.append(File(path, 0, refusing(str(error))))


def _zip_members(stream: IO[bytes], name: str) -> Iterator[_Member]:
    # Finder writes UTF-8 names without saying so.
    with zipfile.ZipFile(stream, metadata_encoding="utf-8") as archive:
        members = archive.infolist()
        limits.check_count(len(members), name)
        limits.check_unpacked(sum(member.file_size for member in members), name)
        if any(member.flag_bits & 1 for member in members):
            raise Unusable(f"{name} is protected by a password. Unpack it and give its path.")
        for member in members:
            is_link = S_ISLNK(member.external_attr >> 16)
            opener = (lambda: None) if is_link else partial(archive.open, member)
            yield _Member(member.filename, member.file_size, member.filename.endswith(("/", "\\")), opener)


def _tar_members(stream: IO[bytes], name: str) -> Iterator[_Member]:
    with tarfile.open(fileobj=stream) as archive:
        for member in archive:
            opener = partial(archive.extractfile, member) if member.isfile() else lambda: None
            yield _Member(member.name, member.size, member.isdir(), opener)
