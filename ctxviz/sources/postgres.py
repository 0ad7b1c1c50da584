"""Read threads from a LangGraph Postgres checkpointer, and their files from its store."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from weakref import WeakValueDictionary

from ctxviz.sources.assembly import add_state, new_folder
from ctxviz.sources.source import POSTGRES_SCHEME, shown
from ctxviz.trail.errors import Unusable
from ctxviz.trail.folder import Folder, Unread
from ctxviz.trail.keys import describe_error
from ctxviz.trail.wording import record_name
lazy from ctxviz.sources.checkpoints import ThreadReader, strict_serializer

try:
    import psycopg
    from langgraph.checkpoint.postgres import PostgresSaver
    from psycopg.rows import DictRow, dict_row

    from ctxviz.sources.postgres_store import add_stored_files
except ImportError:
    raise Unusable('Reading Postgres needs an extra. In a clone, run: pip install ".[postgres]"') from None

NEWEST_THREADS = 20
"""How many threads are read when none is named."""

_WAITS = {
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
}
_NEXT_THREAD = "SELECT min(thread_id) FROM checkpoints WHERE thread_id >"
# Steps from thread to thread along the index, where DISTINCT would visit every checkpoint.
_THREADS = f"""
    WITH RECURSIVE threads(id) AS (
        {_NEXT_THREAD} %(after)s UNION ALL SELECT ({_NEXT_THREAD} id) FROM threads WHERE id IS NOT NULL
    )
"""
_HEAD = "SELECT max(checkpoint_id) FROM checkpoints WHERE checkpoint_ns = '' AND thread_id ="

_unchanged: WeakValueDictionary[object, Folder] = WeakValueDictionary()
"""A page that polls gets the same folder until the thread moves on."""


def list_threads(url: str, after: str = "", limit: int = 50) -> list[str]:
    """One page of thread ids, in order. The last id of a page is `after` for the next."""
    with _connected(url) as database:
        query = f"{_THREADS} SELECT id FROM threads WHERE id IS NOT NULL LIMIT %(limit)s"
        return [row["id"] for row in database.execute(query, {"after": after, "limit": limit})]


def read_postgres(url: str, thread: str | None = None) -> list[Folder]:
    """A folder for the given thread, or for each of the newest."""
    with _connected(url) as database:
        if thread is None:
            heads = _newest(database, url)
        elif head := database.execute(f"{_HEAD} %s", [thread]).fetchall()[0]["max"]:
            heads = {thread: head}
        else:
            known = ", ".join(list_threads(url, limit=10))
            raise Unusable(f"There is no thread {thread!r} in {shown(url)}. The first threads are: {known}")
        folders = [_folder(database, url, thread, head) for thread, head in heads.items()]
    return [folder for folder in folders if folder.own_trails or folder.unread]


def join_threads(folders: list[Folder], threads: list[Folder]) -> list[Folder]:
    """All the folders, with each thread whose files lie in one of the others moved into it."""
    guests: dict[Folder | None, list[Folder]] = {}
    for thread in threads:
        guests.setdefault(_home_of(thread, folders), []).append(thread)
    return [_with_threads(folder, guests.get(folder, [])) for folder in folders] + guests.get(None, [])


def _home_of(thread: Folder, folders: list[Folder]) -> Folder | None:
    cited = {record_name(p.cites) for trail in thread.own_trails for p in trail.pieces() if p.cites}
    best = max(folders, key=lambda folder: len(cited & folder.records.keys()), default=None)
    if thread.records or not best or not cited:
        return None
    return best if len(folders) == 1 or cited & best.records.keys() else None


def _with_threads(folder: Folder, threads: list[Folder]) -> Folder:
    # A recording of a thread knows all that its checkpoint does.
    recorded = {trail.id for trail in folder.own_trails}
    more = [trail for thread in threads for trail in thread.own_trails if trail.id not in recorded]
    if not more:
        return folder
    return _unchanged.setdefault((folder, *threads), replace(folder, own_trails=folder.own_trails + more))


def _newest(database: psycopg.Connection[DictRow], url: str) -> dict[str, str]:
    # Checkpoint ids sort by time.
    query = f"""{_THREADS} SELECT id, ({_HEAD} id) AS head, count(*) OVER () AS total FROM threads
        WHERE id IS NOT NULL ORDER BY head DESC NULLS LAST LIMIT {NEWEST_THREADS}"""
    rows = database.execute(query, {"after": ""}).fetchall()
    if rows and rows[0]["total"] > NEWEST_THREADS:
        _say_that_there_are_more(shown(url))
    return {row["id"]: row["head"] for row in rows}


@cache
def _say_that_there_are_more(where: str) -> None:
    message = (
        "Only the %d newest threads of %s are read. List all with `ctxviz threads`; name one with --thread."
    )
    logging.getLogger("ctxviz").warning(message, NEWEST_THREADS, where)


def _folder(database: psycopg.Connection[DictRow], url: str, thread: str, head: str) -> Folder:
    if known := _unchanged.get((url, thread, head)):
        return known
    folder = new_folder(f"{shown(url)}#{thread}")
    try:
        state = ThreadReader(PostgresSaver(database, serde=strict_serializer())).read(thread)
    except psycopg.Error:
        raise
    except Exception as error:  # Damaged data can fail anywhere in the saver or the reducers.
        folder.unread.append(Unread(folder.path, f"The thread could not be read: {describe_error(error)}"))
        return folder
    if state:
        add_state(folder, state)
        add_stored_files(database, folder, state.trail)
    return _unchanged.setdefault((url, thread, head), folder)


@contextmanager
def _connected(url: str) -> Iterator[psycopg.Connection[DictRow]]:
    """One read-only transaction, so a thread and its files are seen as of one moment."""
    try:
        with psycopg.connect(_settings(url), row_factory=dict_row, prepare_threshold=None) as database:
            database.read_only, database.isolation_level = True, psycopg.IsolationLevel.REPEATABLE_READ
            yield database
    except psycopg.errors.UndefinedTable:
        raise Unusable(f"{shown(url)} has no LangGraph checkpoints. Check the database's name.") from None
    except psycopg.Error as error:
        reason = " ".join(describe_error(error).split())
        raise Unusable(f"{shown(url)} cannot be read. {reason}") from None


def _settings(url: str) -> str:
    url = POSTGRES_SCHEME.sub("postgresql://", url)
    # libpq quotes what it cannot parse, and would take the end of such a password for the host.
    try:
        if re.fullmatch(r"\w+://([^@/]*@)?[^@]*", url):
            return psycopg.conninfo.make_conninfo("", **_WAITS | psycopg.conninfo.conninfo_to_dict(url))
    except psycopg.Error, ValueError:
        pass
    raise Unusable(
        "The Postgres URL is not valid. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE,"
        " and percent-encode any @, / or % in the password."
    )
