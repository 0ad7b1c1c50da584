"""Find a thread's files in a LangGraph Postgres store.

The agent's code chose their namespace, and a route may have cut the start off their keys. Neither is
recorded, so files are found by what the thread cites. The store's own reads can write (they
refresh expiry times), hence plain SQL.
"""

import re

from psycopg import Connection
from psycopg.rows import DictRow

from ctxviz.sources.states import read_files
from ctxviz.trail import wording
from ctxviz.trail.folder import Folder
from ctxviz.trail.trail import Trail

_HOLDERS = "SELECT prefix, key FROM store WHERE key = ANY(%(keys)s)"


def add_stored_files(database: Connection[DictRow], folder: Folder, trail: Trail) -> None:
    cited = {piece.cites for piece in trail.pieces() if piece.cites}
    paths = {
        path[at:]: path
        for path in cited
        if wording.record_name(path) not in folder.records and "\0" not in path
        for at, character in enumerate(path)
        if character == "/"
    }
    if not paths or not database.execute("SELECT to_regclass('store') AS name").fetchall()[0]["name"]:
        return
    for namespace in _namespaces(database, paths, trail.id):
        # All of a namespace of the thread's own, but only what it cites from one that is shared.
        own = _names(namespace, trail.id)
        query = "SELECT key, value FROM store WHERE prefix = %s AND (%s OR key = ANY(%s))"
        stored = {row["key"]: row["value"] for row in database.execute(query, [namespace, own, list(paths)])}
        records = read_files({paths.get(key, key): value for key, value in stored.items()})
        folder.records = records | folder.records
        folder.covers |= {name.partition("/")[0] for name in records} & {wording.RESULTS, wording.HISTORY}
        if any(map(wording.is_record_path, stored)):  # The route is above both directories.
            folder.covers |= {wording.RESULTS, wording.HISTORY}


def _namespaces(database: Connection[DictRow], paths: dict[str, str], thread: str) -> list[str]:
    """Those named after the thread, or else the only holder of a key. A guess could prove a wrong file."""
    values = {"keys": list(paths), "thread": thread, "below": re.sub(r"[\\%_]", r"\\\g<0>", thread) + ".%"}
    # Only a namespace's start has an index. The other queries visit every file of every thread.
    own = database.execute(
        f"{_HOLDERS} AND (prefix = %(thread)s OR prefix LIKE %(below)s)", values
    ).fetchall()
    if {paths[row["key"]] for row in own} != set(paths.values()):
        named = "strpos('.' || prefix || '.', '.' || %(thread)s || '.') > 0"
        own = database.execute(f"{_HOLDERS} AND {named}", values).fetchall()
    only = f"SELECT min(prefix) AS prefix FROM ({_HOLDERS}) holders GROUP BY key HAVING count(*) = 1"
    return sorted({row["prefix"] for row in own or database.execute(only, values)})


def _names(namespace: str, thread: str) -> bool:
    return f".{thread}." in f".{namespace}."
