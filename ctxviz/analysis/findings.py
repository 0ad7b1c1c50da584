"""What an audit can find. docs/auditing.md has a row for each code."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Rule(NamedTuple):
    title: str
    cause: str
    remedy: str


MOST_EVIDENCE = 10
"""Cases that one finding lists."""

_RESTORE = "With a recording, ctxviz restore writes a mended copy."
_SAFE_BACKEND = "ctxviz.safe_backend prevents it."

PROBLEMS = {
    "missing-record": Rule(
        "A record is missing",
        "It was deleted, by the agent or by a clean-up, or left out when the folder was copied.",
        f"Copy the whole folder again. {_RESTORE}",
    ),
    "preview-mismatch": Rule(
        "A record differs from its preview",
        "A reused tool call id overwrote it, or it was edited or cut short.",
        f"Give each tool call its own id, and deny the agent writes to records. {_SAFE_BACKEND}",
    ),
    "record-changed": Rule(
        "A record has changed",
        "A reused tool call id overwrote it, or it was edited or cut short.",
        f"{_RESTORE} {_SAFE_BACKEND}",
    ),
    "history-damaged": Rule(
        "A history is damaged",
        "A write was interrupted, a message could not be encoded, or the file was edited.",
        f"{_RESTORE} {_SAFE_BACKEND}",
    ),
    "history-not-saved": Rule(
        "A summary saved no history",
        "The backend refused the write, another middleware summarised, or deepagents is older than 0.3.7.",
        f"Look for 'Failed to offload conversation history' in the agent's log. {_RESTORE}",
    ),
    "history-incomplete": Rule(
        "A history lacks messages",
        "A failed save, overlapping invocations, an unencodable message or an edit removed them.",
        f"{_RESTORE} {_SAFE_BACKEND}",
    ),
    "unreadable-file": Rule(
        "A file cannot be read",
        "It was cut short, saved in another encoding, or is closed to this user.",
        "Copy it again from where the agent wrote it.",
    ),
    "not-understood": Rule(
        "A format is not understood",
        "Another program wrote it, or a release of deepagents that is newer than this ctxviz.",
        "Upgrade ctxviz, or move the file out of the folder. Until then it is not known to be sound.",
    ),
    "must-keep": Rule(
        "Text that must be kept was not",
        "It never appeared, or it left the context with no chain of references to a stored copy.",
        "Run ctxviz find to see when. Put what must never leave in the system prompt or in memory.",
    ),
}

WARNINGS = {
    "key-like-string": Rule(
        "A key-like string is stored",
        "A tool or a user put it in the conversation, often by reading .env.",
        "Rotate the key, and root the backend in a folder of its own.",
    ),
    "bad-summary": Rule(
        "A summary says nothing",
        "The summariser failed, or was shown too little of the conversation.",
        "Check the summariser, and pass trim_tokens_to_summarize=None.",
    ),
    "dropped-by-design": Rule(
        "Content was dropped by design",
        "Clearing, windowing and truncation store nothing, and a history holds only some kinds of block.",
        "If the agent may need it again, offload or summarise instead.",
    ),
    "frequent-summaries": Rule(
        "Summaries come in quick succession",
        "What a summary keeps is nearly as large as its trigger, or the agent has no checkpointer.",
        "Keep less, offload sooner or widen the window, and give the agent a checkpointer.",
    ),
    "window-nearly-full": Rule(
        "The window is nearly full, with no summary",
        "The model has no profile, streams no usage, or the trigger is too high.",
        "Set max_input_tokens in the model's profile, and stream_usage=True on a custom URL.",
    ),
    "idle-compaction": Rule(
        "A compaction did nothing",
        "The context was below half of the trigger, or the summariser failed.",
        "Tell the agent when compacting is worthwhile.",
    ),
    "orphan-result": Rule(
        "A tool result has no call",
        "Trimming cut between a tool call and its result. Providers refuse such input.",
        "Trim at a user's message, or drop the result with its call.",
    ),
    "large-inline-result": Rule(
        "A large result stayed in context",
        "Offloading is off for this agent, or the record could not be written.",
        "Give the agent, and each declared subagent, a FilesystemMiddleware with the backend.",
    ),
    "long-lines": Rule(
        "A record cannot be paged through",
        "read_file pages by line, and a tool that returns a dict makes one line of JSON.",
        "Return indented JSON, or one item a line.",
    ),
    "repeated-reads": Rule(
        "A record is read again and again",
        "What the agent reads leaves its context before it has used it.",
        "Keep more after a summary, or tell the agent to grep for what it needs.",
    ),
    "identical-records": Rule(
        "Records are identical",
        "The agent was run twice in this folder, or repeated a tool call after losing sight of its result.",
        "Tell it to read the stored record instead, or cache the tool.",
    ),
    "estimate-off": Rule(
        "The estimate is far from the reported usage",
        "deepagents counts four characters a token, which is wrong for some scripts and models.",
        "Scale the offload threshold to match, and make sure that usage is reported.",
    ),
    "unused-tools": Rule(
        "Tools are paid for and never used",
        "Every tool's schema is sent with every call.",
        "Remove the tools that this agent does not need, or give them to a subagent.",
    ),
    "empty-record": Rule(
        "A record is empty",
        "The result could not be encoded, so deepagents left an empty file and kept it inline.",
        _SAFE_BACKEND,
    ),
    "repeated-section": Rule(
        "A history repeats a section",
        "A call failed after its summary, and the retry summarised the same messages again.",
        "Nothing is lost. Retry inside the model's client, so that the summary is kept.",
    ),
    "line-ends": Rule(
        "Line ends or a BOM were changed",
        "Git or an editor converted the file. Its text is the same.",
        "Mark the folder as binary in .gitattributes, or send it as a zip.",
    ),
    "recording-gap": Rule(
        "The recording has a gap",
        "The disk was full or read-only, or the folder was moved while the agent ran.",
        "What happened in the gap cannot be checked. Record to a folder that stays in place.",
    ),
}


class Difference(NamedTuple):
    line: int
    expected: str
    found: str


@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    record: str | None
    message: str
    evidence: Sequence[str] = ()
    differences: Sequence[Difference] = ()
    tokens: int = 0
    """An estimate of what is at stake."""
    line: int = 0
    thread: str = ""
    call: int = 0

    @property
    def is_problem(self) -> bool:
        return self.code in PROBLEMS

    @property
    def rule(self) -> Rule:
        return PROBLEMS.get(self.code) or WARNINGS[self.code]
