"""One message in the XML form of history."""

import html
import json
import re

import msgspec

from ctxviz.sources import limits
from ctxviz.trail.messages import Message, Role, ToolCall

_TOOL_CALL = re.compile(r"""\n *<tool_call id=("[^"]*"|'[^']*') name=("[^"]*"|'[^']*')>([^<]*)</tool_call>""")
_BLOCK = re.compile(r" ?<(\w++)([^<>]*?)(?:/>|>([^<]*)</\1>) ?")
_URL = re.compile(r"""url=("[^"]*"|'[^']*')""")
_ROLES: dict[str, Role] = {"ai": "assistant", "tool": "tool", "function": "tool", "system": "system"}


def xml_message(kind: str, body: str) -> Message:
    # Content is escaped, so any "<" is markup. A strict XML parser would refuse its raw form feeds.
    message = Message(_ROLES.get(kind, "user"))
    if "<" in body and ("<tool_call " in body or "<function_call " in body):
        message.tool_calls = [
            ToolCall(_attribute(call_id), _attribute(name), _arguments(_unescape(arguments)))
            for call_id, name, arguments in _TOOL_CALL.findall(body)
        ]
        body = body.partition("<content>")[2].rpartition("</content>")[0]
    message.content = _blocks(body) if "<" in body else _unescape(body)
    return message


def _blocks(body: str) -> list[object]:
    blocks: list[object] = []
    end = 0
    for block in _BLOCK.finditer(body):
        kind, attributes, inner = block.groups()
        url = _URL.search(attributes)
        details = {"url": _attribute(url[1])} if url else {kind: _unescape(inner or "")}
        blocks += [_unescape(body[end : block.start()]), {"type": kind, **details}]
        end = block.end()
    return [block for block in [*blocks, _unescape(body[end:])] if block]


def _attribute(quoted: str) -> str:
    return html.unescape(quoted[1:-1]) if "&" in quoted else quoted[1:-1]


def _unescape(text: str) -> str:
    """Text has only these three entities, and on a page of markup this is many times quicker than html's."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&") if "&" in text else text


def _arguments(text: str) -> object:
    try:
        try:
            value = msgspec.json.decode(text)
        except msgspec.DecodeError:  # It is many times quicker, but takes neither NaN nor a lone surrogate.
            value = json.loads(text)
        may_be_deep = text.count("[") + text.count("{") > limits.MAX_NESTING
        return limits.within_nesting(value) if may_be_deep else value
    except ValueError, RecursionError:
        return text
