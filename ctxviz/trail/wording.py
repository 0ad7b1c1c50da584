"""Everything that ctxviz knows of deepagents' layout and wording, from 0.2.4 on."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from ctxviz.trail.messages import Kind, Message
from ctxviz.trail.text import encodable, with_lf_ends

RESULTS = "large_tool_results"
HISTORY = "conversation_history"
BLOBS = "blobs"
MEDIA = f"{HISTORY}/media/"
TRAILS = "trails"
"""Ours: recordings, and the state of runs that ctxviz starts."""

NOT_INCLUDED = ".not-included.md"
"""Ours: after a record directory's name, marks a copy that was made without that directory."""

FLAT_DIRECTORIES = {"deepagents_large_results_": RESULTS, "deepagents_conversation_history_": HISTORY}
"""The command-line agent's temporary directories, by prefix."""
CLI_ARTIFACTS = "dcode-artifacts"
"""The command-line agent cites this directory, but keeps histories somewhere else."""

BLOB_NAME = re.compile(r"[0-9a-f]{64}")
MEDIA_NAME = re.compile(r"[0-9a-f]{16}\.\w+")
USER_MESSAGE_NAME = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}\.md")
HEADING = re.compile(
    r"## (?:Summarized|Compacted|Offloaded) at (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?)"
)
SECTION_START = re.compile(rb"## Summarized at \S*")
MESSAGE_START = b"<message "
PREVIEW_LINE_LIMIT = 1000
PREVIEW_EDGE_LINES = 5
READ_FILE_LIMIT = 80_000
"""Characters that one `read_file` returns by default. It pages by line, so a longer line is cut."""

COMPACT_TOOL = "compact_conversation"
READ_TOOL = "read_file"
TASK_TOOL = "task"
FILE_TOOLS = frozenset({"ls", "glob", "grep", "read_file", "edit_file", "write_file", "delete"})
"""Their results are never offloaded."""
WRITING_TOOLS = frozenset({"write_file", "edit_file"})
SUMMARY_SOURCE = "summarization"
SUMMARY_EVENT = "_summarization_event"
SUMMARY_MESSAGE, CUTOFF_INDEX, CREATED_INDEX = "summary_message", "cutoff_index", "created_at_index"
"""Keys of that event."""
SUMMARY_REQUEST = "Context Extraction Assistant"
IDLE_COMPACTION = ("Nothing to compact yet", "Compaction failed:")
STAND_IN_SUMMARIES = (
    "Previous conversation was too long to summarize",
    "No previous conversation history",
    "Error generating summary",
)
CLEARED = "[cleared]"
ARGUMENT_KEPT = 20
"""Characters that remain of a truncated argument."""
ARGUMENT_CUT = "...(argument truncated)"

_TOOL_STUB = re.compile(
    r"Tool result too large, (?:the result of this tool call (?P<id>.*?) was saved in the filesystem at this"
    rf" path: (?P<path>.+)|.*?(?P<other>\S*{RESULTS}/\S+))"
)
_NO_CALL = ["(no call)"]
_PYDANTIC_STUB = "Tool result too large, saved to: "
"""pydantic-deep's, whose lines have no numbers to check them by."""
_USER_STUB = re.compile(r"Message content too large and was saved to the filesystem at: (?P<path>.+)")
_STUBS = {"tool": _TOOL_STUB, "user": _USER_STUB}
_INTRODUCTION = re.compile(
    r"\nHere (?:(?P<first_ten>are the first 10 lines of the result:\n)|is a preview [^:]{0,400}:\n\n)"
)
_GUTTER = re.compile(r" *(\d{1,12})(\.\d+)?(?:  |\t|$)(.*)")
_OMITTED = re.compile(r"\.\.\. \[(\d{1,12}) lines truncated\] \.\.\.")
_ROW = r"(?:  |\t)(.*)\n"
_HEAD_AND_TAIL = re.compile(
    "".join(f" *{number}{_ROW}" for number in range(1, 6))
    + _OMITTED.pattern
    + r"\n"
    + rf" *(\d{{1,12}}){_ROW}" * 5
)
_SAVED_SUMMARY = "You are in the middle of a conversation that has been summarized."
_SAVED_TO = re.compile(r"has been saved to (.+?) should you need")
_UNSAVED_SUMMARY = "Here is a summary of the conversation to date:"
_MENTION = re.compile(rf"(?:{RESULTS}|{HISTORY})/[^\s\"'`<>,;)\]\\]+")
FILE_REFERENCE = re.compile(r'<file url="([^"]+)"')
"""What a history holds in place of an inline file."""


class Preview(Struct, gc=False):
    path: str
    lines: dict[int, str] | None
    """The lines that the model saw, by number. None if the wording is unknown."""
    total_lines: int | None = None
    """None if the preview does not say."""


class Summary(Struct):
    path: str
    """Empty if the history was not saved."""
    text: str


def record_name(cited: str) -> str:
    """A cited path as a name below the folder, whatever root or absolute prefix it had."""
    directory, _, name = unicodedata.normalize("NFC", encodable(cited)).replace("\\", "/").rpartition("/")
    parent = directory.rpartition("/")[2]
    if directory.endswith(MEDIA[:-1]):
        return MEDIA + name
    if parent == BLOBS and BLOB_NAME.fullmatch(name):
        return f"{BLOBS}/{name}"
    kind = record_directory(parent) or (HISTORY if name.endswith(".md") else RESULTS)
    return f"{kind}/{name}"


def is_record_path(path: str) -> bool:
    return unicodedata.normalize("NFC", encodable(path)).endswith(record_name(path))


def is_text_record(record: str) -> bool:
    return not record.startswith((MEDIA, BLOBS))


def record_directory(name: str) -> str | None:
    if name in (RESULTS, HISTORY):
        return name
    return next((kind for prefix, kind in FLAT_DIRECTORIES.items() if name.startswith(prefix)), None)


def mentioned_records(text: str) -> set[str]:
    if "/" not in text or not (RESULTS in text or HISTORY in text):  # Far quicker than the pattern.
        return set()
    return {mention.rstrip(".:") for mention in _MENTION.findall(encodable(text))}


def read_preview(message: Message, call_ids: Collection[str] = ()) -> Preview | None:
    """The preview that this message is. One that it merely quotes does not count.

    `call_ids` are the tool calls that the message may answer, where it does not say itself.
    """
    stub = _STUBS.get(message.role)
    text = message.content if isinstance(message.content, str) else next(iter(message.texts), "")
    if not stub or not text.startswith(("Tool result too large", "Message content too large")):
        return None
    text = with_lf_ends(text)
    if not (opening := stub.match(text, 0, 4096)):
        return None
    named = (opening.groupdict().get("id") or "").removesuffix("...")[:64]
    answered = [message.call_id] if message.call_id else call_ids
    if answered and not any(encodable(call_id).startswith(encodable(named)) for call_id in answered):
        return None
    path = opening["path"] or opening["other"]
    if opening[0].startswith(_PYDANTIC_STUB):
        return Preview(path, {})
    introduction = _INTRODUCTION.search(text, opening.end())
    if not introduction:
        return Preview(path, None)
    if rows := _HEAD_AND_TAIL.match(text, introduction.end()):  # The usual shape, read in one step.
        lines, omitted = rows.group(1, 2, 3, 4, 5, 8, 10, 12, 14, 16), int(rows[6])
        tail = range(omitted + 6, omitted + 11)
        if tuple(map(int, rows.group(7, 9, 11, 13, 15))) == tuple(tail):
            return Preview(path, dict(zip((1, 2, 3, 4, 5, *tail), lines, strict=True)), tail[-1])
    return _read_rows(path, text[introduction.end() :].split("\n"), bool(introduction["first_ten"]))


def _read_rows(path: str, rows: list[str], first_ten: bool) -> Preview:
    lines: dict[int, str] = {}
    last, omitted = 0, 0
    for row in rows:
        number, continued, line = numbered.groups() if (numbered := _GUTTER.fullmatch(row)) else ("0", "", "")
        if continued:
            continue  # Only the start of a line is compared.
        if int(number) == last + 1:
            last += 1
            lines[last] = line[:PREVIEW_LINE_LIMIT]
        elif not omitted and (marker := _OMITTED.fullmatch(row)):
            omitted = int(marker[1])
            last += omitted
        elif not row or (row[0] == " " and not numbered):
            break  # A history puts the message's other blocks after the last row and a space.
        else:
            return Preview(path, None)
        if len(lines) == 2 * PREVIEW_EDGE_LINES:
            break
    if not lines or (omitted and len(lines) < 2 * PREVIEW_EDGE_LINES):
        return Preview(path, None)
    return Preview(path, lines, None if first_ten and last == 2 * PREVIEW_EDGE_LINES else last)


def as_sent(message: Message) -> Message:
    """A state keeps an oversized user message whole, though the model saw only its first and last lines."""
    path = message.extra.get("lc_evicted_to")
    if not isinstance(path, str) or message.role != "user" or read_preview(message):
        return message
    lines = message.record_text.splitlines()
    shown = lines[:PREVIEW_EDGE_LINES] + lines[PREVIEW_EDGE_LINES:][-PREVIEW_EDGE_LINES:]
    note = f"(The model saw only these lines of a message that is stored at {path})"
    text = "\n".join([note, *(line[:PREVIEW_LINE_LIMIT] for line in shown)])
    return Message("user", [text, *message.other_blocks], name=message.name)


def read_summary(message: Message) -> Summary | None:
    """The summary that this message is, judged by its wording alone."""
    if message.role != "user":
        return None
    text = message.text
    if text.startswith(_UNSAVED_SUMMARY):
        return Summary("", text.removeprefix(_UNSAVED_SUMMARY).strip())
    if text.startswith(_SAVED_SUMMARY) and (saved := _SAVED_TO.search(text, 0, 4096)):
        return Summary(saved[1], text.partition("<summary>")[2].rpartition("</summary>")[0].strip())
    return None


def classify(message: Message, opens_conversation: bool, call_ids: Collection[str] = ()) -> tuple[Kind, str]:
    """A message's kind, and the path that it cites. Only a conversation's first can be a summary."""
    if message.role == "system":
        return _system_kind(message.text.lstrip()), ""
    if opens_conversation and (summary := read_summary(message)):
        return "summary", summary.path
    if message.extra.get("lc_source") == SUMMARY_SOURCE:
        return "summary", summary.path if (summary := read_summary(message)) else ""
    if preview := read_preview(message, call_ids):
        return "preview", preview.path
    return "result" if message.role == "tool" else message.role, ""


def classify_all(messages: Iterable[Message], may_open_with_summary: bool) -> Iterator[tuple[Kind, str]]:
    for message, call_ids in with_call_ids(messages):
        yield classify(message, may_open_with_summary, call_ids)
        may_open_with_summary = may_open_with_summary and message.role == "system"


def with_call_ids(messages: Iterable[Message]) -> Iterator[tuple[Message, list[str]]]:
    """Each message with the tool calls that it may answer, since a history does not say."""
    call_ids: list[str] = []  # Any: a section can open with a result, and some histories show no calls.
    for message in messages:
        if message.tool_calls:
            call_ids = [call.id for call in message.tool_calls]
        elif message.role == "user" and not call_ids:
            call_ids = _NO_CALL  # A plain history cannot tell a result from a user's quotation of one.
        elif message.role == "assistant" and (call_ids is _NO_CALL or message.text.endswith("}]")):
            call_ids = []  # Its calls are not shown, or could not be told from its text.
        yield message, call_ids if message.role == "tool" else []


def _system_kind(text: str) -> Literal["system", "memory", "skills"]:
    if text.startswith("<agent_memory>"):
        return "memory"
    return "skills" if text.startswith("## Skills System") else "system"


def second_name(record: str, sha256: bytes) -> str:
    """Ours: where a result goes when another already has its name."""
    return f"{record}-{sha256.hex()[:8]}"


def heading_time(timestamp: str) -> float:
    """In seconds since the epoch, or 0 if there is no such time."""
    try:
        moment = datetime.fromisoformat(timestamp)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        return 0.0


def section_heading(timestamp: str) -> str:
    return f"## Summarized at {timestamp}"
