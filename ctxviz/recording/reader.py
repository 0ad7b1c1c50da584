"""Read one recording file, which may be growing, cut short or hostile."""

import shutil
import sqlite3
import tempfile
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from itertools import batched
from pathlib import Path

import msgspec
import zstandard

from ctxviz.recording import events
from ctxviz.trail.errors import Unusable

MAX_BODY_BYTES = 1 << 30
_BATCH = 1_000
"""Rows per connection. The writer waits while one is open, so it must be short."""
_TRIES = 5


def is_recording(header: bytes) -> bool:
    return header.startswith(b"SQLite format 3\0") and int.from_bytes(header[68:72]) == events.APPLICATION_ID


class Reader:
    """Holds no connection between reads, so a thousand recordings need no thousand descriptors."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage = ""
        self._last_event = 0
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def new_events(self) -> list[events.Event]:
        """The events since the last read. If the file is damaged, those before the damage."""
        found: list[events.Event] = []
        query = "SELECT id, data FROM events WHERE id > ? ORDER BY id LIMIT ?"
        try:
            more = True
            while more:
                before = len(found)
                with self._connect() as database:
                    rows = (
                        database.execute(query, (self._last_event, _BATCH)) if _has_tables(database) else ()
                    )
                    for event_id, data in rows:
                        found.append(events.decode_event(data))
                        self._last_event = event_id
                more = len(found) - before == _BATCH
            self.damage = ""
        except Unusable as error:
            self.damage = str(error)
        except (sqlite3.Error, msgspec.DecodeError, TypeError, ValueError, OSError) as error:
            self.damage = f"The recording is damaged after event {self._last_event:,}: {error}."
        return found

    def bodies(self, keys: Collection[bytes]) -> dict[bytes, bytes]:
        """Those of the bodies that this file holds intact. The caller names what is missing."""
        found, decompress = {}, zstandard.ZstdDecompressor().decompress
        with suppress(sqlite3.Error, ValueError, OSError):
            for batch in batched(keys, _BATCH, strict=False):
                with self._connect() as database:
                    stored = dict(_stored(database, batch))
                for key, data in stored.items():
                    with suppress(zstandard.ZstdError, TypeError):
                        if 0 <= zstandard.frame_content_size(data) <= MAX_BODY_BYTES:
                            found[key] = decompress(data)
        return found

    def _connect(self) -> closing[sqlite3.Connection]:
        # For an instant, a commit that is just beginning looks to SQLite like one that was cut short.
        for _ in range(_TRIES):
            try:
                return closing(_snapshot(self.path, "ro"))
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_READONLY_ROLLBACK":
                    raise
        # The writer was killed inside a commit. Undoing that is a write, so it happens to a copy.
        if not self._scratch:
            scratch = tempfile.TemporaryDirectory(prefix="ctxviz-")
            for suffix in "", "-journal":
                shutil.copyfile(f"{self.path}{suffix}", Path(scratch.name, f"copy{suffix}"))
            self._scratch = scratch
        return closing(_snapshot(Path(self._scratch.name, "copy"), "rw"))


def _snapshot(path: Path, mode: str) -> sqlite3.Connection:
    database = sqlite3.connect(f"{path.absolute().as_uri()}?mode={mode}", uri=True, timeout=10)
    try:
        # Despite its name, writable_schema is how SQLite is told to read a file that was cut short.
        database.executescript(
            "PRAGMA trusted_schema = OFF; PRAGMA writable_schema = ON; BEGIN; PRAGMA schema_version"
        )
    except sqlite3.Error:
        database.close()
        raise
    return database


def _stored(database: sqlite3.Connection, keys: Collection[bytes]) -> Iterator[tuple[bytes, bytes]]:
    for key in keys if _has_tables(database) else ():
        with suppress(sqlite3.DatabaseError):  # One damaged page must not hide the others.
            for (data,) in database.execute("SELECT data FROM bodies WHERE sha256 = ?", (key,)):
                yield key, data


def _has_tables(database: sqlite3.Connection) -> bool:
    [(version,)] = database.execute("PRAGMA user_version")
    if version > events.FORMAT_VERSION:
        raise Unusable(
            f"The recording has format {version}, and this ctxviz reads up to {events.FORMAT_VERSION}."
            " Upgrade ctxviz to open it."
        )
    # A view or a generated column could make a query run without end.
    schema = [sql for (sql,) in database.execute("SELECT sql FROM sqlite_schema WHERE sql NOT NULL")]
    if schema and not (len(schema) == 2 and all(f" {sql};" in events.SCHEMA for sql in schema)):
        raise Unusable("The file does not have the tables of a ctxviz recording.")
    return bool(schema)
