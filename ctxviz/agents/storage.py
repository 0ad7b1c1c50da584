"""A run's checkpoints and long-term store, in one SQLite file."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.sqlite import SqliteStore

from ctxviz.agents.runs import CHECKPOINTS


class Storage:
    def __init__(self, folder: Path) -> None:
        self._path = folder / CHECKPOINTS
        self._connections: list[sqlite3.Connection] = []
        # By default a checkpoint may name any class to build, and the folder may have been elsewhere.
        self.checkpointer = _Saver(self._connect(), serde=JsonPlusSerializer(allowed_msgpack_modules=None))

    def store(self) -> SqliteStore:
        return SqliteStore(self._connect(isolation_level=None))

    def close(self) -> None:
        for connection in self._connections:
            connection.close()

    def _connect(self, **options: Any) -> sqlite3.Connection:
        connection: sqlite3.Connection = sqlite3.connect(self._path, check_same_thread=False, **options)
        connection.execute("PRAGMA synchronous = NORMAL")  # With WAL, this still survives a killed process.
        self._connections.append(connection)
        return connection


class _Saver(SqliteSaver):
    """Serves async agents too. LangGraph's async saver would need a connection for each event loop."""

    async def aget_tuple(self, *args: Any, **kwargs: Any) -> Any:
        return await asyncio.to_thread(self.get_tuple, *args, **kwargs)

    async def alist(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        for checkpoint in await asyncio.to_thread(lambda: list(self.list(*args, **kwargs))):
            yield checkpoint

    async def aput(self, *args: Any, **kwargs: Any) -> Any:
        return await asyncio.to_thread(self.put, *args, **kwargs)

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        await asyncio.to_thread(self.put_writes, *args, **kwargs)
