"""pydantic-ai's messages, usage and tool definitions in our terms."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from pydantic_ai import messages as pai
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai_summarization.processor import DEFAULT_CONTINUATION_PROMPT
from pydantic_core import to_jsonable_python

from ctxviz.recording.inputs import Item, snapshot
from ctxviz.recording.langchain import schema_piece
from ctxviz.recording.writer import Writer
from ctxviz.trail.calls import Usage
from ctxviz.trail.messages import Kind, Message, Piece, ToolCall
from ctxviz.trail.text import CHARS_PER_TOKEN

_MEDIA_BY_KIND = {"image-url": "image", "audio-url": "audio", "video-url": "video"}


def input_items(messages: Sequence[pai.ModelMessage], parameters: ModelRequestParameters) -> Iterator[Item]:
    """The system prompt, the tool schemas, then the conversation. Each item's source is its slot and kind."""
    parts = [part for each in messages for part in (each.parts if each.kind == "request" else [each])]
    opening = next((n for n, part in enumerate(parts) if not isinstance(part, pai.SystemPromptPart)), 0)
    prompts = [part.content for part in parts[:opening] if isinstance(part, pai.SystemPromptPart)]
    prompts += [part.content for part in parameters.instruction_parts or ()]
    for position, prompt in enumerate(prompts):
        yield Item(position, Message("system", "\n\n" + prompt if position else prompt), ("", None))
    for tool in parameters.declared_tool_defs.values():
        schema = {"name": tool.name, "description": tool.description}
        yield Item(tool.name, schema | {"parameters": tool.parameters_json_schema}, None)
    for part in parts[opening:]:
        message = from_response(part) if isinstance(part, pai.ModelResponse) else _from_request(part)
        place = slot(part)
        yield Item(place, message, (place, "summary" if _is_summary(part) else None))


def describe(writer: Writer, item: Item) -> tuple[object, list[Piece]]:
    content = snapshot(item.content)
    if isinstance(content, dict):
        return content, [schema_piece(writer, content)]
    assert isinstance(content, Message)
    place: str = item.source[0]
    kind: Kind | None = item.source[1]
    continues = isinstance(item.identity, int) and item.identity > 0
    return content, [writer.piece(content, place, kind=kind, continues=continues)]


def slot(part: object) -> str:
    """Messages have no ids. Their time of making survives trimming, and saving as JSON."""
    made: datetime | None = getattr(part, "timestamp", None)
    kind = getattr(part, "tool_call_id", None) or getattr(part, "part_kind", "response")
    return f"{kind}@{round(made.timestamp() * 1e6):x}" if made else str(kind)


def from_response(response: pai.ModelResponse) -> Message:
    blocks = [_block(part) for part in response.parts if not isinstance(part, pai.ToolCallPart)]
    calls = [ToolCall(call.tool_call_id, call.tool_name, call.args_as_dict()) for call in response.tool_calls]
    return Message("assistant", _content(blocks), calls)


def from_result(call: pai.ToolCallPart, result: object, offload_at: int | None) -> Message:
    """What a tool returned, as the model would get it or, if it is too large for that, as it is stored."""
    value = result.return_value if isinstance(result, pai.ToolReturn) else result
    part = pai.ToolReturnPart(call.tool_name, value, call.tool_call_id)
    if offload_at and not isinstance(value, str) and not part.files:
        # pydantic-deep has its own way of writing JSON, and the record's hash depends on it.
        try:
            stored = json.dumps(value, default=str)
        except TypeError, ValueError:
            stored = str(value)
        if len(stored) > offload_at * CHARS_PER_TOKEN:
            part.content = stored
    return _from_request(part)


def usage_of(response: pai.ModelResponse) -> Usage | None:
    used = response.usage
    usage = Usage(used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens)
    return usage if usage.input else None


def _from_request(part: object) -> Message:
    if isinstance(part, pai.BaseToolReturnPart):
        content = _content([_block(each) for each in (part.model_response_str(), *part.files)])
        failed = part.outcome != "success"
        return Message("tool", content, call_id=part.tool_call_id, name=part.tool_name, failed=failed)
    if isinstance(part, pai.SystemPromptPart):
        return Message("system", part.content)
    if isinstance(part, pai.UserPromptPart):
        items = [part.content] if isinstance(part.content, str) else part.content
        return Message("user", _content([_block(i) for i in items if not isinstance(i, pai.CachePoint)]))
    return Message("user", _content([_block(part)]))


def _is_summary(part: object) -> bool:
    if isinstance(part, pai.UserPromptPart):
        return isinstance(part.content, str) and part.content.startswith(DEFAULT_CONTINUATION_PROMPT)
    return isinstance(part, pai.CompactionPart)


def _block(part: object) -> dict[str, Any]:
    match part:
        case str():
            return {"type": "text", "text": part}
        case pai.TextPart() | pai.TextContent() | pai.CompactionPart(content=str()):
            return {"type": "text", "text": part.content}
        case pai.ThinkingPart():
            return {"type": "reasoning", "reasoning": part.content}
        case pai.FilePart():
            return _block(part.content)
        case pai.BinaryContent():
            kind = "image" if part.is_image else "file"
            return {"type": kind, "mime_type": part.media_type, "base64": part.base64}
        case pai.FileUrl():
            return {"type": _MEDIA_BY_KIND.get(getattr(part, "kind", ""), "file"), "url": part.url}
    kind = getattr(part, "part_kind", type(part).__name__)
    return {"type": kind, "value": to_jsonable_python(part, bytes_mode="base64", fallback=repr)}


def _content(blocks: list[dict[str, Any]]) -> str | list[Any]:
    if not blocks:
        return ""
    return str(blocks[0]["text"]) if len(blocks) == 1 and blocks[0]["type"] == "text" else blocks
