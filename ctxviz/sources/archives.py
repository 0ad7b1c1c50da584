"""Unpack .zip and .tar archives. Members get numbered files, so no name in one is ever used as a path."""

import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from stat import S_ISLNK
from typing import IO, NamedTuple, cast

from isal import igzip, isal_zlib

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
    cast(type[Exception], isal_zlib.error),  # Its stub says that this is an instance.
    EOFError,
    NotImplementedError,
    OSError,
    ValueError,
    OverflowError,
    RecursionError,
)
_MAX_HEADER_BYTES = 1 << 20
_UTF8_NAME = 0x800
_NOT_A_FILE = refusing("it is a link or a device, not a file")


class _Member(NamedTuple):
    name: str
    size: int
    is_directory: bool
    open: Callable[[], IO[bytes]]
    same_as: str = ""
    """For a hard link, the earlier member that holds its content."""


class _TarHeader(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> object:
        """The hook that tarfile's source offers to subclasses. It does not call `frombuf`."""
        # tarfile reads a long name or an extended header into memory, whatever size it claims.
        if self.size < 0 or (self.size > _MAX_HEADER_BYTES and not self.isreg()):
            raise tarfile.ReadError("a header claims an impossible size")
        return super()._proc_member(archive)  # type: ignore[misc]


def is_archive(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def unpack(archive: File, scratch: Path, progress: Progress) -> Listing:
    listing, files = Listing(archive.path), dict[str, File]()
    into = Path(tempfile.mkdtemp(dir=scratch))
    read_members = _zip_members if archive.name.lower().endswith(".zip") else _tar_members
    try:
        with archive.open() as stream:
            for number, member in enumerate(read_members(stream, archive.name), 1):
                progress(f"Unpacking {archive.name}", stream.tell(), archive.size)
                if path := _place(member, listing):
                    original = files.get(member.same_as)
                    file = (
                        replace(original, path=path) if original else _copy(member, path, into / str(number))
                    )
                    files[member.name] = file
                    listing.files.append(file)
    except Unusable:
        raise
    except _BROKEN as error:
        if not listing.files:
            known = "zip, tar or gzipped tar"
            raise Unusable(f"{archive.name} is not a whole archive in {known} form: {error}.") from None
        listing.unread.append(Unread(archive.path, f"The archive is cut short or damaged: {error}."))
    return listing


def _place(member: _Member, listing: Listing) -> str:
    """The member's path, if it is a file that could matter."""
    # PowerShell's zips separate with backslashes.
    parts = [part for part in member.name.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    limits.check_depth(len(parts), listing.top)
    if not parts or any(map(is_litter, parts)):
        return ""
    listing.nested = listing.nested or member.is_directory or len(parts) > 1
    path = "/".join([listing.top, *parts])
    if member.is_directory and wording.record_directory(parts[-1]):
        listing.directories.append(path)
    return path if not member.is_directory and (len(parts) == 1 or could_matter(*parts[-2:])) else ""


def _copy(member: _Member, path: str, target: Path) -> File:
    try:
        with member.open() as source, target.open("wb") as copy:
            shutil.copyfileobj(source, copy)
    except _BROKEN as error:
        return File(path, 0, refusing(str(error)))
    return File(path, member.size, lambda: target.open("rb"), local=str(target))


def _zip_members(stream: IO[bytes], name: str) -> Iterator[_Member]:
    with zipfile.ZipFile(stream) as archive:
        members = archive.infolist()
        limits.check_unpacked(len(members), sum(member.file_size for member in members), name)
        if any(member.flag_bits & 1 for member in members):
            raise Unusable(f"{name} is protected by a password. Unpack it and give its path.")
        # zipfile expands the other methods without bound, whatever size the member claims.
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise Unusable(f"{name} is not compressed with Deflate. Unpack it and give its path.")
        for member in members:
            path = member.orig_filename
            if not member.flag_bits & _UTF8_NAME:  # Finder writes UTF-8 without saying so.
                path = path.encode("cp437").decode(errors="surrogateescape")
            opener = _NOT_A_FILE if S_ISLNK(member.external_attr >> 16) else partial(archive.open, member)
            yield _Member(path, member.file_size, path.endswith(("/", "\\")), opener)


def _tar_members(stream: IO[bytes], name: str) -> Iterator[_Member]:
    is_gzipped = stream.read(2) == b"\x1f\x8b"  # A browser may inflate a download, and keep its name.
    stream.seek(0)
    # ISA-L inflates three to five times as fast as zlib, and this is read twice.
    inflated = igzip.open(stream) if is_gzipped else stream  # type: ignore[no-untyped-call]
    with tarfile.TarFile(fileobj=inflated, tarinfo=_TarHeader) as archive:
        # Reading the headers first refuses an archive past the limits before any of it is written.
        members, size, damage = list[tarfile.TarInfo](), 0, None
        try:
            for member in archive:
                members.append(member)
                limits.check_unpacked(len(members), size := size + member.size, name)
            # tarfile takes a cut or garbled header for the end. Reading on also checks gzip's checksum.
            if set(archive.fileobj.read(_MAX_HEADER_BYTES)) != {0}:
                raise EOFError("it does not end as an archive should")
        except Unusable:
            raise
        except _BROKEN as error:
            damage = error
        for member in members:
            opener = partial(archive.fileobject, archive, member) if member.isfile() else _NOT_A_FILE
            yield _Member(member.name, member.size, member.isdir(), opener, member.linkname * member.islnk())
        if damage:
            raise damage
