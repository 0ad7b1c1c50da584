"""An agent's state as plain data, in any of LangChain's dump forms, turned into a trail and files."""

import base64
import binascii
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from ctxviz.sources.conversations import NewestSummary, Turn, trail_of_state
from ctxviz.trail import wording
from ctxviz.trail.calls import Usage
from ctxviz.trail.folder import File
from ctxviz.trail.messages import Message, Role, ToolCall
from ctxviz.trail.text import encodable, to_bytes
from ctxviz.trail.trail import Origin, Trail

_ROLES: dict[str, Role] = {
    "human": "user", "user": "user", "ai": "assistant", "assistant": "assistant",
    "tool": "tool", "function": "tool", "system": "system", "developer": "system",
}  # fmt: skip


@dataclass
class State:
    trail: Trail
    records: dict[str, File] = field(default_factory=dict)
    """Those that live in the state itself."""

    @property
    def cited(self) -> set[str]:
        return {wording.record_name(piece.cites) for piece in self.trail.pieces() if piece.cites}


def read_state(state: Mapping[str, Any], thread: str, origin: Origin, at: float = 0.0) -> State | None:
    """None if the data is not an agent's state."""
    messages = state.get("messages")
    items = messages if isinstance(messages, list) else []
    known, records = list(map(read_turn, items)), read_files(state.get("files"))
    if sum(map(bool, known)) * 2 <= len(items) and not records:
        return None
    # Among messages, one with a role of its own is a participant's, as it is to the recorder.
    turns = [
        turn for item, first in zip(items, known, strict=True) if (turn := first or read_turn(item, "user"))
    ]
    summary = _newest_summary(state.get(wording.SUMMARY_EVENT), len(turns))
    return State(trail_of_state(encodable(thread), origin, turns, summary, at), records)


def read_turn(item: object, other_role: Role | None = None) -> Turn | None:
    if not isinstance(item, dict):
        return None
    fields, kind = item, item.get("role") or item.get("type")
    if isinstance(item.get("data"), dict):  # messages_to_dict
        fields = item["data"]
        kind = fields.get("role") or kind
    elif isinstance(item.get("kwargs"), dict) and isinstance(item.get("id"), list) and item["id"]:  # dumpd
        fields = item["kwargs"]
        kind = fields.get("role") or item["id"][-1]
    role = _ROLES.get(str(kind).lower().removesuffix("chunk").removesuffix("message"), other_role)
    content = fields.get("content")
    is_silent = "content" in fields and content is None  # As OpenAI writes a refusal.
    if role is None or not (isinstance(content, str | list) or is_silent or fields.get("tool_calls")):
        return None
    calls, extra, about = (
        fields.get("tool_calls"),
        fields.get("additional_kwargs"),
        fields.get("response_metadata"),
    )
    about = about if isinstance(about, dict) else {}
    message = Message(
        role,
        content if isinstance(content, str | list) else "",
        [_tool_call(call) for call in calls if isinstance(call, dict)] if isinstance(calls, list) else [],
        call_id=_text(fields.get("tool_call_id")),
        name=_text(fields.get("name")),
        failed=fields.get("status") == "error",
        extra=extra if isinstance(extra, dict) else {},
    )
    usage = Usage.reported(_with_integers(fields.get("usage_metadata")))
    return Turn(
        wording.as_sent(message),
        usage,
        _text(about.get("model_name") or about.get("model")),
        _text(about.get("model_provider")),
    )


def read_files(files: object) -> dict[str, File]:
    """The records among a state's or a store's files, which are given by path."""
    records = {}
    for path, entry in files.items() if isinstance(files, Mapping) else ():
        name = wording.record_name(str(path))
        content = entry.get("content") if isinstance(entry, dict) else entry
        if isinstance(content, list):
            content = "\n".join(map(str, content))
        if wording.is_record_path(str(path)) and isinstance(content, str):
            data = to_bytes(content)
            if isinstance(entry, dict) and entry.get("encoding") == "base64":
                try:
                    data = base64.b64decode(data)
                except binascii.Error:
                    continue  # Whatever cites it is then reported as missing its record.
            records[name] = File.holding(encodable(str(path)), data)
            records[name].in_state = True
    return records


def _newest_summary(event: object, messages: int) -> NewestSummary | None:
    if not isinstance(event, dict) or not (turn := read_turn(event.get(wording.SUMMARY_MESSAGE))):
        return None
    cutoff, created = (
        min(max(index, 0), messages) if isinstance(index, int) else None
        for index in map(_with_integers, [event.get(wording.CUTOFF_INDEX), event.get(wording.CREATED_INDEX)])
    )
    return NewestSummary(turn.message, cutoff or 0, created)


def _tool_call(call: dict[str, Any]) -> ToolCall:
    function = call.get("function")
    if not isinstance(function, dict):
        return ToolCall(_text(call.get("id")), _text(call.get("name")), call.get("args"))
    arguments = function.get("arguments")
    with suppress(ValueError, RecursionError):  # Arguments that are not JSON are shown as they came.
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    return ToolCall(_text(call.get("id")), _text(function.get("name")), arguments)


def _with_integers(value: object) -> object:
    """A dump that went through a data frame or a CSV file has 12.0 or "12" where 12 was."""
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    with suppress(msgspec.ValidationError, UnicodeError):
        return msgspec.convert(value, int, strict=False) if isinstance(value, float | str) else value
    return None


def _text(value: object) -> str:
    return encodable(value) if isinstance(value, str) else ""
