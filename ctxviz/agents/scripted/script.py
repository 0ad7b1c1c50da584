"""What scripts are written with.

A script answers one request. It yields tool calls, is sent their results, and returns its reply:

    def count(seen: Seen) -> Steps:
        found = yield use("grep", pattern="noise", output_mode="count")
        return f"I found {found}."
"""

import html
import re
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

from ctxviz.trail import wording


@dataclass(frozen=True)
class Use:
    tool: str
    arguments: dict[str, Any]
    call_id: str = ""
    """An id to use in place of a unique one."""


@dataclass(frozen=True)
class Seen:
    """The model's input, apart from the steps that it has taken for this request."""

    request: str
    system: str
    earlier: str
    """The text of the messages before the request."""
    tools: frozenset[str]

    def record(self, directory: str = wording.RESULTS) -> str:
        return cited_record(self.earlier, directory)


Steps = Generator[Use, str, str]
Script = Callable[[Seen], Steps] | str
"""A string is a reply that needs no tool."""


def use(tool: str, **arguments: Any) -> Use:
    return Use(tool, arguments)


def cited_record(text: str, directory: str = wording.RESULTS) -> str:
    """The path of the first record in that directory that the text names, if any."""
    paths = [path for path in wording.mentioned_records(text) if path.startswith(directory)]
    return "/" + min(paths, key=text.find) if paths else ""


def search(pattern: str, path: str, **options: Any) -> Generator[Use, str, list[tuple[str, int, str]]]:
    """Call grep, and give each match's file, line number and text."""
    found = yield use("grep", pattern=pattern, path=path, output_mode="content", **options)
    matches, file = [], ""
    for row in found.splitlines():
        if match := re.fullmatch(r"  (\d+): (.*)", row):
            line = plain(match[2]) if wording.HISTORY in file else match[2]
            matches.append((file, int(match[1]), line))
        else:
            file = row.removesuffix(":")
    return matches


def lines_with(pattern: str, text: str) -> Generator[Use, str, list[str]]:
    """The matching lines of a result: from its record if the text cites one, else from the text."""
    if path := cited_record(text):
        return [line for _, _, line in (yield from search(pattern, path))]
    return [line for line in text.splitlines() if pattern in line]


def plain(history: str) -> str:
    """Text from a history file, without its markup."""
    return html.unescape(re.sub(r"</?(?:message|content|tool_call)\b[^>]*>", "", history)).strip()


def mentions(text: str, words: str) -> bool:
    """Whether the text holds the words. A number inside a longer one, or inside an id, does not count."""
    return bool(re.search(rf"\b{words}\b", text)) if words.isdigit() else words in text
