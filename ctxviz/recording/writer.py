"""One process's recording file in a folder."""

import hashlib
import os
import secrets
import sqlite3
import time
import weakref
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import zstandard

from ctxviz.recording import events
from ctxviz.trail import wording
from ctxviz.trail.messages import Kind, Message, Piece
from ctxviz.trail.text import encodable

_PAGE_SIZE = 1024
"""Small pages waste less of the file, and less is written to the journal."""
_REMEMBERED_BODIES = 10_000
"""Bounds a server's memory. A body that was forgotten is compressed again, and still stored once."""


class Writer:
    """Commits each event with the bodies that it needs. The caller serialises access.

    No two processes share a file, so writers never wait for each other, and files from many
    machines can be copied into one folder.
    """

    def __init__(self, folder: Path) -> None:
        directory = folder / wording.TRAILS
        directory.mkdir(parents=True, exist_ok=True)
        stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
        self.path = directory / f"{stamp}-{secrets.token_hex(6)}{events.SUFFIX}"
        self.calls = 0
        self._compress = zstandard.ZstdCompressor(level=2, write_checksum=True).compress
        self._bodies: dict[bytes, bytes] = {}
        self._stored: set[bytes] = set()
        self._database = sqlite3.connect(self.path, check_same_thread=False, timeout=2)
        self._size: int | None = None
        """As of the last commit, if that succeeded."""
        self._unfinished_read: sqlite3.Cursor | None = None
        # At exit the connection stays open, for the calls of later exit handlers and daemon threads.
        self._tidy = weakref.finalize(self, _drop_journal, self._database, os.getpid())
        self._close = weakref.finalize(self, self._database.close)
        self._close.atexit = False
        try:
            self._identity = self.path.stat()
            # A rollback journal, not WAL: the recording stays one file that can be copied, and read
            # without writing beside it. Like the records, it survives a killed process unsynced.
            self._database.executescript(
                f"PRAGMA page_size = {_PAGE_SIZE}; PRAGMA synchronous = OFF; PRAGMA journal_mode = PERSIST;"
                + events.SCHEMA
            )
        except sqlite3.Error, OSError:
            self.close()  # On a full disk, each event would otherwise leave an empty file.
            for suffix in "", "-journal":
                Path(f"{self.path}{suffix}").unlink(missing_ok=True)
            raise

    def in_place(self) -> bool:
        """Whether the path still leads to the file that is being written, and nothing else has resized it."""
        try:
            found = self.path.stat()
        except FileNotFoundError, NotADirectoryError:
            return False
        return os.path.samestat(found, self._identity) and self._size in (None, found.st_size)

    def piece(
        self, message: Message, slot: str = "", *, kind: Kind | None = None, continues: bool = False
    ) -> Piece:
        """Describe a message, and hold its body for the next commit."""
        body = events.encode_body(message)
        key = hashlib.sha256(body).digest()
        if key not in self._stored:
            self._bodies[key] = body
        kind, cites = (kind, "") if kind else wording.classify(message, opens_conversation=False)
        return Piece(
            key,
            kind,
            message.role,
            message.tokens,
            encodable(slot),
            encodable(message.name),
            encodable(message.call_id),
            encodable(cites),
            events.is_structured(message),
            message.failed,
            continues,
        )

    def commit(self, new_events: Collection[events.Event]) -> None:
        bodies, self._bodies = self._bodies, {}
        read, self._unfinished_read, self._size = self._unfinished_read, None, None
        with self._database as database:
            # sqlite3 would parse its own BEGIN and COMMIT anew each time. These it keeps prepared.
            database.execute("BEGIN")
            for key, body in bodies.items():
                database.execute("INSERT OR IGNORE INTO bodies VALUES (?, ?)", (key, self._compress(body)))
            for event in new_events:
                database.execute("INSERT INTO events (data) VALUES (?)", (events.encode_event(event),))
            database.execute("COMMIT")
        # While a read is unfinished, SQLite keeps its journal open and trusts its cache, which halves the
        # system calls of a commit. Readers are not held up. After a failure it must look at the file afresh.
        self._unfinished_read = read or database.execute("SELECT 1 FROM sqlite_schema")
        [(pages,)] = database.execute("PRAGMA page_count")
        self._size = pages * _PAGE_SIZE
        if len(self._stored) > _REMEMBERED_BODIES:
            self._stored.clear()
        self._stored.update(bodies)

    def close(self) -> None:
        self._tidy()
        self._close()


def ruins_file(error: Exception) -> bool:
    """Whether only a new file can help. A full, failing or busy disk may get better."""
    name = getattr(error, "sqlite_errorname", "")
    return bool(name) and not name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_BUSY", "SQLITE_TOOBIG"))


def _drop_journal(database: sqlite3.Connection, owner: int) -> None:
    if owner == os.getpid():
        with suppress(sqlite3.Error):  # A spent journal does no harm if it has to stay.
            database.execute("PRAGMA journal_mode = DELETE")
