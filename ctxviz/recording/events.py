"""The stored form of a recording: its tables, its events and its bodies.

Users keep recordings, so what is here may only grow. A new field goes last, with a default. A new
event also needs a new FORMAT_VERSION, so that older releases ask for an upgrade and report no damage.
"""

import json
from typing import Any

import msgspec
from msgspec import Struct

from ctxviz.trail.calls import Agent, CallKind, FileState, Usage
from ctxviz.trail.messages import Message, Piece, ToolCall
from ctxviz.trail.policy import Policy

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"ctxv")
SUFFIX = ".sqlite"

SCHEMA = f"""
    BEGIN;
    PRAGMA application_id = {APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE events (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE bodies (sha256 BLOB PRIMARY KEY, data BLOB NOT NULL);
    COMMIT;
"""


class _Event(Struct, array_like=True, frozen=True):
    at: float
    invocation: str


class Opened(_Event, tag=1, frozen=True):
    """Precedes an invocation's first event in a file."""

    thread: str
    """Empty if the invocation has no thread id."""
    name: str
    policy: Policy | None
    policy_assumed: bool
    follows: list[str] = []
    """Ids of replies in its input, which join it to the invocation that made them."""


class Step(Struct, array_like=True, frozen=True, gc=False):
    """A run of pieces from the base call's input, then some new ones."""

    start: int
    stop: int
    new: list[Piece]


class Started(_Event, tag=2, frozen=True):
    call: int
    """Counts from 1 in each file."""
    agent: Agent
    kind: CallKind
    model: str
    provider: str
    base: int
    """The call whose input the steps copy from; 0 for none."""
    steps: list[Step]
    after: str
    """The id of the newest reply in the input."""
    cited_files: list[tuple[Piece, FileState]] = []
    unsent: list[str] = []
    """With no `after`: ids of the state's messages that were not sent, back to its newest reply."""


class Ended(_Event, tag=3, frozen=True):
    call: int
    reply: Piece | None = None
    usage: Usage | None = None
    error: str = ""


class Returned(_Event, tag=4, frozen=True):
    agent: Agent
    piece: Piece
    sha256: bytes | None = None
    """Of the text that a record would hold, where that differs from the piece's key."""


class Gap(_Event, tag=5, frozen=True):
    lost: int
    reason: str


Event = Opened | Started | Ended | Returned | Gap

encode_event = msgspec.msgpack.Encoder().encode
decode_event = msgspec.msgpack.Decoder[Event](Event).decode
# The standard library, unlike msgspec, carries lone surrogates through.
to_json = json.JSONEncoder(ensure_ascii=False, default=repr, skipkeys=True).encode


class _Structure(Struct):
    content: str | list[Any]
    tool_calls: list[ToolCall]
    extra: dict[str, Any]


def is_structured(message: Message) -> bool:
    return bool(message.tool_calls or message.extra or not isinstance(message.content, str))


def encode_body(message: Message) -> bytes:
    """Plain text is stored bare, so that its key is also the SHA-256 of its record."""
    if is_structured(message):
        calls = [msgspec.structs.asdict(call) for call in message.tool_calls]
        text = to_json({"content": message.content, "tool_calls": calls, "extra": message.extra})
    else:
        text = message.text
    return text.encode(errors="surrogatepass")


def decode_body(piece: Piece, body: bytes) -> Message:
    text = body.decode(errors="surrogatepass")
    message = Message(piece.role, text, call_id=piece.call_id, name=piece.name, failed=piece.failed)
    if piece.structured:
        stored = msgspec.convert(json.loads(text), _Structure)
        message.content, message.tool_calls, message.extra = stored.content, stored.tool_calls, stored.extra
    return message
