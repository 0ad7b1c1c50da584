"""The plain form of history, which escapes nothing, so that a message can quote any marker."""

import ast
import json
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from ctxviz.sources.limits import within_nesting
from ctxviz.trail.folder import Section
from ctxviz.trail.messages import Message, Role, ToolCall
from ctxviz.trail.wording import HEADING, heading_time

_ROLES: dict[str, Role] = {"Human": "user", "AI": "assistant", "Tool": "tool", "System": "system"}
_LABELS = {role: label for label, role in _ROLES.items()}
_ROLE = rf"(?P<role>{'|'.join(_ROLES)}):(?: |$)"
_OPENING = re.compile(_ROLE, re.M)
_MARKER = re.compile(
    rf"\n(?:{_ROLE}|\n{HEADING.pattern}\n\n(?=(?:{'|'.join(_ROLES)}):|<message |\n|\Z))", re.M
)
_CALLS = re.compile(r"""\[\{["'](?:name|id|args|type)["']: ?""")
_JAVASCRIPT_NAME = re.compile(r"([\w-]{1,64}), ")
_MAX_CALLS_CHARACTERS = 1_000_000

# literal_eval would print advice on Python's syntax for each odd escape in a damaged history.
warnings.filterwarnings("ignore", category=SyntaxWarning, module="<unknown>")


class PlainForm:
    def __init__(self, text: str, known: Iterable[Message]) -> None:
        self._text, self._quoted = text, _spans_of(text, known)

    @staticmethod
    def opens(text: str, at: int) -> bool:
        return bool(_OPENING.match(text, at))

    def messages(self, start: int, section: Section) -> Iterator[tuple[Message, int]]:
        """The section's messages from `start`, each with the place where it ends."""
        text, javascript = self._text, section.heading.endswith("Z")
        for marker in _MARKER.finditer(text, start):
            end = marker.start()
            # A quoted heading is from an earlier time.
            if self._is_quoted(end) or not (marker["role"] or heading_time(marker[2]) > section.at):
                continue
            yield _message(text[start:end], javascript), end
            if not marker["role"]:
                return
            start = end + 1
        yield _message(text[start:].removesuffix("\n").removesuffix("\n"), javascript), len(text)

    def _is_quoted(self, at: int) -> bool:
        index = bisect_right(self._quoted, (at, len(self._text)))
        return index > 0 and at < self._quoted[index - 1][1]


def _spans_of(text: str, known: Iterable[Message]) -> list[tuple[int, int]]:
    """Where the known messages that quote markers lie, in order and without overlaps."""
    found = []
    for source in {f"\n{_LABELS[m.role]}: " + m.text.replace("\r\n", "\n") for m in known}:
        at = text.find(source) if _MARKER.search(source + "\n\n", 1) else -1
        while at >= 0:
            found.append((at + 1, at + len(source)))
            at = text.find(source, at + len(source))
    spans: list[tuple[int, int]] = []
    for start, stop in sorted(found, key=lambda span: (span[0], -span[1])):
        if not spans or start >= spans[-1][1]:
            spans.append((start, stop))
    return spans


def _message(source: str, javascript: bool) -> Message:
    label, _, text = source.partition(":")
    message, text = Message(_ROLES[label]), text.removeprefix(" ")
    if javascript and message.role != "user" and (name := _JAVASCRIPT_NAME.match(text)):
        message.name, text = name[1], text[name.end() :]
    if message.role == "assistant":
        text = text.removesuffix("undefined") if javascript else text
        if text.endswith("}]") and (calls := _CALLS.search(text, text.rfind("\n") + 1)):
            message.tool_calls = _tool_calls(text[calls.start() :])
            text = text[: calls.start()] if message.tool_calls else text
    message.content = text
    return message


def _tool_calls(source: str) -> list[ToolCall]:
    if len(source) > _MAX_CALLS_CHARACTERS:
        return []
    try:
        calls = json.loads(source) if source[2] == '"' else ast.literal_eval(source)
        within_nesting(calls)
        return [ToolCall(str(call.get("id") or ""), str(call["name"]), call.get("args")) for call in calls]
    except ValueError, SyntaxError, TypeError, KeyError, AttributeError, RecursionError, MemoryError:
        return []
