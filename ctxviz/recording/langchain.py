"""LangChain's messages, usage and tool schemas in our terms, and back."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from ctxviz.recording.events import to_json
from ctxviz.recording.inputs import TOOLS, Item, snapshot
from ctxviz.recording.writer import Writer
from ctxviz.trail.messages import Message, Piece, Role, ToolCall


def to_message(source: BaseMessage) -> Message:
    extra = {key: value for key, value in source.additional_kwargs.items() if value and key != "tool_calls"}
    message = Message(_role(source), source.content, name=source.name or "", extra=extra)
    if isinstance(source, AIMessage):
        message.tool_calls = [ToolCall(c["id"] or "", c["name"], c["args"]) for c in source.tool_calls]
        if source.invalid_tool_calls:
            extra["invalid_tool_calls"] = source.invalid_tool_calls
    elif isinstance(source, ToolMessage):
        message.call_id, message.failed = source.tool_call_id, source.status == "error"
    return message


def from_message(message: Message) -> BaseMessage:
    content, name = message.content, message.name or None
    match message.role:
        case "system":
            return SystemMessage(content)
        case "user":
            return HumanMessage(content, name=name)
        case "assistant":
            calls = [{"id": call.id, "name": call.name, "args": call.args} for call in message.tool_calls]
            return AIMessage(content, name=name, tool_calls=calls)
        case "tool":
            status = "error" if message.failed else "success"
            return ToolMessage(content, name=name, tool_call_id=message.call_id, status=status)


def input_items(messages: Sequence[BaseMessage], tools: object) -> list[Item]:
    items = []
    for position, message in enumerate(messages):
        held = message.__dict__  # Several times quicker than a pydantic model's attributes.
        content = (
            held["content"],
            held.get("tool_calls"),
            held["additional_kwargs"],
            held["type"],
            held["name"],
        )
        items.append(Item(held["id"] or position, content, message))
    if tools:
        # Schemas go after the system prompt, so that a call only adds to the end of the one before.
        items.insert(
            int(bool(messages) and isinstance(messages[0], SystemMessage)), Item(TOOLS, tools, tools)
        )
    return items


def describe(writer: Writer, item: Item) -> tuple[object, list[Piece]]:
    content = snapshot(item.content)
    if not isinstance(item.source, BaseMessage):
        return content, [schema_piece(writer, schema) for schema in _schemas(item.source)]
    message = to_message(item.source)
    if message.role != "system" or isinstance(message.content, str) or not message.content:
        return content, [writer.piece(message, "" if message.role == "system" else item.source.id or "")]
    # deepagents sends the prompt, skills and memory as separate blocks, which change separately.
    parts = [Message("system", [block]) for block in message.content]
    return content, [writer.piece(part, continues=index > 0) for index, part in enumerate(parts)]


def schema_piece(writer: Writer, schema: Mapping[str, Any]) -> Piece:
    inner = schema.get("function") or schema.get("toolSpec") or schema
    name = str(inner.get("name") or schema.get("type") or "tool")
    return writer.piece(Message("system", to_json(schema), name=name), kind="schema")


def _schemas(tools: Any) -> list[Mapping[str, Any]]:
    schemas: list[Mapping[str, Any]] = []
    for tool in tools:
        if not isinstance(tool, Mapping):
            tool = {"name": getattr(tool, "name", type(tool).__name__), "schema": repr(tool)}
        # Google groups all functions under one tool. A remote MCP tool carries its own credentials.
        public = {key: value for key, value in tool.items() if key not in ("headers", "authorization")}
        schemas += tool.get("function_declarations") or [public]
    return schemas


def _role(message: BaseMessage) -> Role:
    if isinstance(message, AIMessage):
        return "assistant"
    if isinstance(message, SystemMessage):
        return "system"
    if isinstance(message, ToolMessage) or message.type == "function":
        return "tool"
    roles: dict[str, Role] = {"assistant": "assistant", "system": "system", "developer": "system"}
    return roles.get(getattr(message, "role", ""), "user")
