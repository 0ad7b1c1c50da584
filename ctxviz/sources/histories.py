"""Split a history file into sections and messages. One file can mix the XML and plain forms."""

import html
import json
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from ctxviz.sources import limits
from ctxviz.sources.plain_history import PlainForm
from ctxviz.trail.folder import File, History, Section
from ctxviz.trail.messages import Message, Role, ToolCall
from ctxviz.trail.text import with_lf_ends
from ctxviz.trail.wording import HEADING

_SPACE = re.compile(r"\s*")
_OPENING = re.compile(r"<message type=\"([^\"<>]*)\">")
_NEXT_MARKER = re.compile(rf"<message type=\"|{HEADING.pattern}")
_TOOL_CALL = re.compile(r"""\n *<tool_call id=("[^"]*"|'[^']*') name=("[^"]*"|'[^']*')>([^<]*)</tool_call>""")
_BLOCK = re.compile(r" ?<(\w++)([^<>]*?)(?:/>|>([^<]*)</\1>) ?")
_URL = re.compile(r"""url=("[^"]*"|'[^']*')""")
_PART_OPENINGS = ("<message ", "\nHuman:", "\nAI:", "\nTool:", "\nSystem:", "## ")
_ROLES: dict[str, Role] = {"ai": "assistant", "tool": "tool", "function": "tool", "system": "system"}


def opens_like_history(file: File) -> bool:
    try:
        return bool(HEADING.match(file.read(256).decode("utf-8-sig", errors="replace").lstrip()))
    except OSError:
        return False


def read_history(file: File, known: Callable[[], Iterable[Message]]) -> History | None:
    """`known` gives messages from a transcript, which settle what is quoted in the plain form."""
    if not opens_like_history(file):
        return None
    try:
        limits.check_parsed(file.size)
        # Bytes that are not UTF-8 are reported when the file is scanned, as for any record.
        text = file.read().decode("utf-8-sig", errors="replace")
        limits.check_parts(text, _PART_OPENINGS, limits.MAX_MESSAGES, "messages")
    except OSError as error:
        return History([], f"It could not be read: {error}.")
    return parse_history(text, known)


def parse_history(text: str, known: Callable[[], Iterable[Message]] = tuple) -> History:
    text = with_lf_ends(text)
    history, plain, at = History([]), None, 0
    while (at := _skip_space(text, at)) < len(text):
        section = history.sections[-1] if history.sections else None
        damage = ""
        if heading := HEADING.match(text, at):
            history.sections.append(Section(heading[0], _seconds(heading[1]), []))
            start, at = at, heading.end()
            if len(text) - at < 3:
                damage = "It ends after a heading"
        elif section and (opening := _OPENING.match(text, at)):
            if (end := _end_of_message(text, opening.end())) > 0:
                section.messages.append(_xml_message(opening[1], text[opening.end() : end]))
                start, at = at, end + len("</message>")
            else:
                start, at, damage = at, _next_marker(text, opening.end()), "A message is cut short"
        elif section and not section.messages and PlainForm.opens(text, at):
            plain = plain or PlainForm(text, known(), _seconds)
            start, at = at, plain.read_section(at, section)
            if at == len(text) and not text.endswith("\n"):
                section.messages.pop()
                start, damage = at, "It ends inside a message, or its closing blank line was removed"
        else:
            start, at, damage = (
                at,
                _next_marker(text, at + 1),
                "Text that is neither a heading nor a message starts",
            )
        if damage and not history.damage:
            line = text.count("\n", 0, start) + 1
            history.damage, history.damaged_line = f"{damage} at line {line:,}.", line
            history.damaged_section = len(history.sections) - 1
    return history


def _end_of_message(text: str, start: int) -> int:
    """Negative if another opens first. Most hold no markup, and one character is far quicker to find."""
    markup = text.find("<", start)
    if markup < 0 or text.startswith("</message>", markup):
        return markup
    following = text.find("<message type=", markup)
    return text.find("</message>", markup, following if following > 0 else len(text))


def _skip_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _next_marker(text: str, at: int) -> int:
    marker = _NEXT_MARKER.search(text, at)
    return marker.start() if marker else len(text)


def _seconds(timestamp: str) -> float:
    try:
        moment = datetime.fromisoformat(timestamp)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        return 0.0


def _xml_message(kind: str, body: str) -> Message:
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
    return html.unescape(quoted[1:-1])


def _unescape(text: str) -> str:
    """Text has only these three entities, and on a page of markup this is many times quicker than html's."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&") if "&" in text else text


def _arguments(text: str) -> object:
    try:
        value = json.loads(text)
        return (
            limits.within_nesting(value) if text.count("[") + text.count("{") > limits.MAX_NESTING else value
        )
    except (ValueError, RecursionError):
        return text
