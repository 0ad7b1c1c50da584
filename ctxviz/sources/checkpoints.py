"""Read threads through LangGraph's own savers. Importing this takes seconds, so it is done lazily."""

import logging
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

from deepagents.graph import DeepAgentState
from deepagents.middleware.filesystem import FilesystemState
from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

from ctxviz.sources.states import State, read_state
from ctxviz.trail import wording
from ctxviz.trail.keys import describe_error
from ctxviz.trail.progress import Progress

# LangGraph warns of each type that it declines to build, and declining them is our intent.
logging.getLogger("langgraph.checkpoint.serde.jsonplus").setLevel(logging.ERROR)


class _Channels(DeepAgentState, FilesystemState):
    """The channels that we read, with the reducers that replay their stored differences."""

    _summarization_event: Any


def strict_serializer() -> JsonPlusSerializer:
    """Builds messages and LangGraph's short list of plain types, and imports nothing that the data names."""
    return JsonPlusSerializer(pickle_fallback=False, allowed_json_modules=None, allowed_msgpack_modules=None)


class ThreadReader:
    def __init__(self, saver: BaseCheckpointSaver[Any]) -> None:
        graph = StateGraph(_Channels)
        graph.add_node("never_run", lambda state: {})
        graph.add_edge(START, "never_run")
        self._graph = graph.compile(checkpointer=saver)

    def read(self, thread: str) -> State | None:
        snapshot = self._graph.get_state({"configurable": {"thread_id": thread}})
        values = dict(snapshot.values)
        values["messages"] = [_plain(message) for message in values.get("messages", [])]
        if isinstance(event := values.get(wording.SUMMARY_EVENT), dict):
            values[wording.SUMMARY_EVENT] = {key: _plain(value) for key, value in event.items()}
        at = datetime.fromisoformat(snapshot.created_at).timestamp() if snapshot.created_at else 0.0
        return read_state(values, thread, "checkpoint", at)


def read_checkpoints(copy: Path, progress: Progress) -> tuple[list[State], str]:
    """The threads of a SQLite database, and what is wrong with it. The saver writes, so give it a copy."""
    states, damage = [], ""
    with closing(sqlite3.connect(copy, check_same_thread=False)) as database:
        threads = [
            str(thread) for (thread,) in database.execute("SELECT DISTINCT thread_id FROM checkpoints")
        ]
        reader = ThreadReader(SqliteSaver(database, serde=strict_serializer()))
        for done, thread in enumerate(threads):
            progress("Reading checkpoints", done, len(threads))
            try:
                states.append(reader.read(thread))
            except Exception as error:  # Damaged data can fail anywhere in the saver or the reducers.
                damage = f"Thread {thread} could not be read: {describe_error(error)}"
    return [state for state in states if state], damage


def _plain(value: object) -> object:
    return dict(value) if isinstance(value, BaseMessage) else value
