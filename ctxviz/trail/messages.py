"""A message, and the figures about it that are kept apart from its text."""

import json
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from ctxviz.trail.text import estimate_tokens

Role = Literal["system", "user", "assistant", "tool"]
Kind = Literal["system", "memory", "skills", "schema", "user", "assistant", "result", "preview", "summary"]

FIXED_KINDS: frozenset[Kind] = frozenset({"system", "memory", "skills", "schema"})
"""What an agent sends on every call, whatever has been said."""

_TOKENS_PER_MESSAGE = 4
_TOKENS_PER_MEDIA_BLOCK = 85
MEDIA_BLOCKS = frozenset({"image", "image_url", "audio", "input_audio", "video", "file", "document"})
_to_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


class ToolCall(Struct):
    id: str
    name: str
    args: Any

    def __str__(self) -> str:
        return f"{self.name}({_to_json(self.args)})"


class Message(Struct):
    role: Role
    content: str | list[Any] = ""
    """Text, or content blocks as the model got them."""
    tool_calls: list[ToolCall] = []
    call_id: str = ""
    """For a tool's result, the id of the tool call that it answers."""
    name: str = ""
    failed: bool = False
    extra: dict[str, Any] = {}
    """Provider fields that travel with the message, such as its reasoning."""

    @property
    def texts(self) -> list[str]:
        if isinstance(self.content, str):
            return [self.content]
        return [text for block in self.content if (text := _text_of(block)) is not None]

    @property
    def text(self) -> str:
        """The same as LangChain's `message.text`."""
        return "".join(self.texts)

    @property
    def record_text(self) -> str:
        """What deepagents stores when it offloads this message."""
        return "\n".join(self.texts)

    @property
    def other_blocks(self) -> list[dict[str, Any]]:
        if isinstance(self.content, str):
            return []
        return [block for block in self.content if isinstance(block, dict) and _text_of(block) is None]

    @property
    def shown(self) -> str:
        """The whole message for a reader: text, then other blocks, then tool calls."""
        blocks = [
            f"[{block.get('type')}]" if is_media(block) else _to_json(block) for block in self.other_blocks
        ]
        return "\n".join(filter(None, [self.record_text, *blocks, *map(str, self.tool_calls)]))

    @property
    def searchable(self) -> str:
        """Every string in the message, free of JSON's escapes."""
        if isinstance(self.content, str) and not self.tool_calls:
            return self.content
        blocks = [block for block in self.other_blocks if not is_media(block)]
        rest = [blocks, [[call.name, call.args] for call in self.tool_calls]]
        return "\n".join([self.record_text, *_leaves(rest)])

    @property
    def tokens(self) -> int:
        """An estimate, made the way LangChain makes it."""
        characters = sum(map(len, self.texts)) + len(self.call_id) + len(self.name)
        media, calls = 0, self.tool_calls
        for block in self.other_blocks:
            if is_media(block):
                media += _TOKENS_PER_MEDIA_BLOCK
            else:
                characters += len(repr(block))
            if block.get("type") in ("tool_use", "function_call"):
                calls = []  # The blocks have them.
        for call in calls:
            characters += len(str(call)) + len(call.id) + 52
        return estimate_tokens(characters) + media + _TOKENS_PER_MESSAGE


class Piece(Struct, frozen=True, array_like=True, cache_hash=True, gc=False):
    """One message, system-prompt part or tool schema in a call's input, without its text.

    Recordings store the fields by position, so new ones go last and have a default.
    """

    key: bytes
    """Finds the text. In a recording it is the SHA-256 of the stored body."""
    kind: Kind
    role: Role
    tokens: int
    """An estimate."""
    slot: str = ""
    """The message's id, which stays the same when its content is cleared or offloaded."""
    name: str = ""
    """The tool that a result or schema belongs to."""
    call_id: str = ""
    cites: str = ""
    """For a preview or summary, the path that it gives for its record."""
    structured: bool = False
    """Whether the body is JSON, because there is more to the message than text."""
    failed: bool = False
    continues: bool = False
    """Whether this is a further part of the system message before it."""


def is_media(block: dict[str, Any]) -> bool:
    return str(block.get("type")) in MEDIA_BLOCKS


def _text_of(block: object) -> str | None:
    if isinstance(block, dict) and block.get("type") == "text":
        block = block.get("text")
    return block if isinstance(block, str) else None


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield str(value)
