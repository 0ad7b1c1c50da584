"""Split a history file into sections and messages. One file can mix the XML and plain forms."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property

from ctxviz.sources import limits
from ctxviz.sources.plain_history import PlainForm
from ctxviz.sources.xml_history import xml_message
from ctxviz.trail.folder import File, History, Section
from ctxviz.trail.messages import Message
from ctxviz.trail.text import with_lf_ends
from ctxviz.trail.wording import HEADING, heading_time

_NOT_SPACE = re.compile(r"\S")
_OPENING = re.compile(r"\s*+<message type=\"([^\"<>]*)\">")
_NEXT_MARKER = re.compile(rf"<message type=\"|{HEADING.pattern}")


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
        return parse_history(file.read().decode("utf-8-sig", errors="replace"), known)
    except OSError as error:
        return History([], f"It could not be read: {error}.")


def parse_history(text: str, known: Callable[[], Iterable[Message]] = tuple) -> History:
    """Raises OSError if it has too many messages."""
    # A line ends after each heading, so a history with no LF at all was saved with CR in its place.
    return _Parser(with_lf_ends(text) if "\n" in text else text.replace("\r", "\n"), known).parse()


class _Parser:
    """Each `_read` method takes the place where something starts, and gives the place where it ends."""

    def __init__(self, text: str, known: Callable[[], Iterable[Message]]) -> None:
        self._text, self._known, self._history = text, known, History([])
        self._parts = 0

    def parse(self) -> History:
        text, sections, at = self._text, self._history.sections, 0
        while following := _NOT_SPACE.search(text, at):
            at = following.start()
            if heading := HEADING.match(text, at):
                at = self._read_heading(heading)
            elif sections and _OPENING.match(text, at):
                at = self._read_xml_messages(at, sections[-1].messages)
            elif sections and not sections[-1].messages and PlainForm.opens(text, at):
                at = self._read_plain_section(at, sections[-1])
            else:
                self._note_damage("Text that is neither a heading nor a message starts", at)
                at = _next_marker(text, at + 1)
            self._count_part()
        return self._history

    def _read_heading(self, heading: re.Match[str]) -> int:
        self._history.sections.append(Section(heading[0], heading_time(heading[1]), []))
        if len(self._text) - heading.end() < 3:
            self._note_damage("It ends after a heading", heading.start())
        return heading.end()

    def _read_xml_messages(self, at: int, messages: list[Message]) -> int:
        text = self._text
        while opening := _OPENING.match(text, at):
            start = opening.end()
            if (end := _end_of_message(text, start)) < 0:
                self._note_damage("A message is cut short", start)
                return _next_marker(text, start)
            messages.append(xml_message(opening[1], text[start:end]))
            at = end + len("</message>")
            self._count_part()
        return at

    def _read_plain_section(self, at: int, section: Section) -> int:
        self._history.has_plain_form = True
        text, end = self._text, at
        for message, stop in self._plain.messages(at, section):
            section.messages.append(message)
            end = stop
            self._count_part()
        if end == len(text) and not text.endswith("\n"):
            section.messages.pop()
            self._note_damage("It ends inside a message, or its closing blank line was removed", end)
        return end

    @cached_property
    def _plain(self) -> PlainForm:
        return PlainForm(self._text, self._known())

    def _count_part(self) -> None:
        self._parts += 1
        limits.check_messages(self._parts)

    def _note_damage(self, damage: str, at: int) -> None:
        history = self._history
        if not history.damage:
            line = self._text.count("\n", 0, at) + 1
            history.damage, history.damaged_line = f"{damage} at line {line:,}.", line
            history.damaged_section = len(history.sections) - 1


def _end_of_message(text: str, start: int) -> int:
    """Negative if another opens first. Most hold no markup, and one character is far quicker to find."""
    markup = text.find("<", start)
    if markup < 0 or text.startswith("</message>", markup):
        return markup
    following = text.find("<message type=", markup)
    return text.find("</message>", markup, following if following > 0 else len(text))


def _next_marker(text: str, at: int) -> int:
    marker = _NEXT_MARKER.search(text, at)
    return marker.start() if marker else len(text)
