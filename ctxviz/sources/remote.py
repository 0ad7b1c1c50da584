"""List and fetch the files under any fsspec URL."""

import re
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO, Any
from uuid import uuid4
from weakref import WeakValueDictionary

lazy from fsspec import url_to_fs
lazy from fsspec.asyn import AsyncFileSystem

from ctxviz.sources import archives, limits
from ctxviz.sources.listing import could_matter
from ctxviz.sources.source import shown
from ctxviz.trail.errors import Unusable
from ctxviz.trail.folder import File
from ctxviz.trail.keys import describe_error

FETCHES_AT_ONCE = 16
_READ_AHEAD_BYTES = 16 << 20
"""A larger file is fetched only when it is asked for."""
_TIME_FIELDS = ("LastModified", "mtime", "last_modified", "updated", "created")
"""fsspec leaves the name to each file system."""
_ADVICE: dict[type[Exception], str] = {
    FileNotFoundError: "Check the bucket and the path.",
    PermissionError: "Check the credentials in the environment.",
}

_Version = tuple[str, int, float]
"""A file's name on the server, its size and its time."""

_fetchers = ThreadPoolExecutor(FETCHES_AT_ONCE, "ctxviz-fetch")
_mirrors: WeakValueDictionary[str, _Mirror] = WeakValueDictionary()


def list_url(url: str) -> list[File]:
    """The files that could matter. Trouble with the server is Unusable, here and when they are read."""
    with _reaching(url):
        mirror = _mirrors.get(url) or _mirrors.setdefault(url, _Mirror(url))
        return mirror.files()


class _Mirror:
    """Fetches each version of a file once, into a private directory that goes when its files do."""

    def __init__(self, url: str) -> None:
        self._url, self._lock = url, threading.Lock()
        self._system, root = url_to_fs(url, skip_instance_cache=True, use_listings_cache=False)
        self._root: str = root.rstrip("/")
        self._scratch = tempfile.TemporaryDirectory(prefix="ctxviz-", ignore_cleanup_errors=True)
        self._fetches: dict[_Version, Future[Path]] = {}

    def files(self) -> list[File]:
        found = self._find()
        # Readers take one kind of file at a time, in order of name, so this is the order to fetch in.
        names = sorted(found, key=lambda name: (name.split("/")[-2:-1], name))
        versions = [(name, found[name].get("size") or 0, _modified(found[name])) for name in names]
        with self._lock:
            for outdated in self._fetches.keys() - set(versions):
                self._fetches.pop(outdated).add_done_callback(_discard)
        top, files = shown(self._url).rstrip("/"), []
        for at, (name, size, modified) in enumerate(versions):
            opener = partial(self._open, versions[at : at + 2 * FETCHES_AT_ONCE])
            files.append(File(top + name.removeprefix(self._root), size, opener, modified, remote=True))
        return files

    def _find(self) -> dict[str, dict[str, Any]]:
        name = self._root.rpartition("/")[2]
        if archives.is_archive(name) or could_matter("", name):
            info = self._system.info(self._root)
            if info["type"] == "file":
                return {self._root: info}
        # fsspec's own walk skips a directory that it fails to list, which would look like lost records.
        # Object stores replace it with one flat listing, which raises, and takes no such option.
        walks = getattr(type(self._system), "_find", AsyncFileSystem._find) is AsyncFileSystem._find
        found = self._system.find(self._root, detail=True, **({"on_error": "raise"} if walks else {}))
        limits.check_count(len(found), shown(self._url))
        return {
            name: info
            for name, info in found.items()
            if info["type"] == "file" and not name.endswith("/") and could_matter(*f"/{name}".split("/")[-2:])
        }

    def _open(self, versions: list[_Version]) -> IO[bytes]:
        """Opens the first of the files, and starts on the others."""
        wanted = versions[0]
        with self._lock:
            for version in versions:
                if version not in self._fetches and (version is wanted or version[1] < _READ_AHEAD_BYTES):
                    self._fetches[version] = _fetchers.submit(self._fetch, version[0])
            fetch = self._fetches[wanted]
        with _reaching(self._url):
            if fetch.exception():
                self._forget_unfinished()
            return fetch.result().open("rb")

    def _fetch(self, name: str) -> Path:
        copy = Path(self._scratch.name, uuid4().hex)
        self._system.get_file(name, str(copy))
        return copy

    def _forget_unfinished(self) -> None:
        """The next read tries again, in case the server is back."""
        with self._lock:
            self._fetches = {version: fetch for version, fetch in self._fetches.items() if _succeeded(fetch)}


def _succeeded(fetch: Future[Path]) -> bool:
    return fetch.done() and not fetch.exception()


def _discard(fetch: Future[Path]) -> None:
    if _succeeded(fetch):
        fetch.result().unlink(missing_ok=True)


def _modified(info: dict[str, Any]) -> float:
    moment = next((info[field] for field in _TIME_FIELDS if info.get(field)), 0.0)
    if isinstance(moment, datetime):
        return moment.timestamp()
    return moment if isinstance(moment, int | float) else 0.0


@contextmanager
def _reaching(url: str) -> Iterator[None]:
    """An OSError would be taken for a damaged file, and a server's trouble says nothing about the files."""
    try:
        yield
    except Unusable:
        raise
    except ImportError as error:
        driver = "" if url.startswith("s3") or error.name == "fsspec" else f" ({error})"
        raise Unusable(
            f'Reading {shown(url)} needs an extra. In a clone, run: pip install ".[s3]"{driver}'
        ) from None
    except Exception as error:  # Each file system has errors of its own.
        reason = describe_error(error)
        for secret in re.findall(r"://[^:/]*:(.+)@", url) + re.findall(r"[?&][^=&]+=([^&]{8,})", url):
            reason = reason.replace(secret, "•" * 8)
        advice = _ADVICE.get(type(error), "Check the address, the credentials and the connection.")
        raise Unusable(f"{shown(url)} cannot be read. {advice} ({reason})") from None
