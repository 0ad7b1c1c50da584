"""The little that an audit needs to know of each message, so that no text has to stay in memory."""

from collections.abc import Collection
from itertools import starmap

from msgspec import Struct

from ctxviz.analysis.scan import digest_of
from ctxviz.trail import wording
from ctxviz.trail.folder import History
from ctxviz.trail.messages import Message, Role, ToolCall
from ctxviz.trail.text import encodable, estimate_tokens, headline

_DOCUMENT_LIMIT = 500
_EXTRAS = {
    "thinking": "thinking blocks", "reasoning": "thinking blocks", "redacted_thinking": "thinking blocks",
    "image": "media", "image_url": "media", "audio": "media", "input_audio": "media", "video": "media",
    "file": "files", "document": "files",
}  # fmt: skip


class Ask(Struct, array_like=True, gc=False):
    """A tool call, without its arguments."""

    id: str
    tool: str
    reads: tuple[str, str] | None = None
    """The record that it reads, and which part."""


class Shown(Struct, array_like=True, gc=False):
    """A preview, with a digest in place of its lines."""

    path: str
    total_lines: int | None
    digest: bytes


class Gist(Struct, array_like=True, gc=False):
    role: Role
    tokens: int
    fingerprint: bytes
    """The same for a message and for its copy in a history."""
    cut_fingerprint: bytes
    """Likewise, were its large arguments truncated."""
    asks: tuple[Ask, ...] = ()
    preview: Shown | None = None
    idle_compaction: str = ""
    extras: tuple[str, ...] = ()
    """The kinds of content beside its text, which a history may drop."""
    media: tuple[str, ...] = ()
    """The records that its blocks refer to."""
    files: tuple[str, ...] = ()
    """Those that its text refers to. A history spells a real reference just as it does a quoted one."""


class HistoryGist(Struct):
    sections: list[list[Gist]]
    times: list[float]
    damage: str
    damaged_line: int
    has_plain_form: bool

    @property
    def messages(self) -> list[Gist]:
        return [*section for section in self.sections]


def gist_of(message: Message, call_ids: Collection[str] = ()) -> Gist:
    role, content, calls = message.role, message.content, message.tool_calls
    text = content if isinstance(content, str) else " ".join(filter(None, message.texts))
    # Searching for one character first spares most messages a far slower pass.
    text = (text.replace("\r", "") if "\r" in text else text).strip()
    spelled = _spelled(calls) if calls else ""
    fingerprint = digest_of((role, text, spelled))
    gist = Gist(role, estimate_tokens(len(text)), fingerprint, fingerprint)
    if calls:
        gist.tokens += estimate_tokens(len(spelled))
        gist.asks = tuple(map(_ask, calls))
        if any(call.name in wording.WRITING_TOOLS for call in calls):
            gist.cut_fingerprint = digest_of((role, text, _spelled([_cut(call) for call in calls])))
            gist.fingerprint = gist.cut_fingerprint if wording.ARGUMENT_CUT in spelled else fingerprint
    elif role != "assistant":
        if preview := wording.read_preview(message, call_ids):
            digest = digest_of(preview.lines.values()) if preview.lines else b""
            gist.preview = Shown(preview.path, preview.total_lines, digest)
        if role == "tool" and text.startswith(wording.IDLE_COMPACTION):
            gist.idle_compaction = headline(encodable(text))
    if not isinstance(content, str) or ("<" in text and "<file url=" in text):
        _note_blocks(gist, message, text)
    return gist


def history_gist(history: History) -> HistoryGist:
    sections = [list(starmap(gist_of, wording.with_call_ids(s.messages))) for s in history.sections]
    times = [section.at for section in history.sections]
    return HistoryGist(sections, times, history.damage, history.damaged_line, history.has_plain_form)


def _spelled(calls: list[ToolCall]) -> str:
    return repr([(call.name, call.args) for call in calls])


def _cut(call: ToolCall) -> ToolCall:
    if call.name not in wording.WRITING_TOOLS or not isinstance(call.args, dict):
        return call
    return ToolCall("", call.name, [str(value)[: wording.ARGUMENT_KEPT] for value in call.args.values()])


def _ask(call: ToolCall) -> Ask:
    ask = Ask(encodable(call.id), encodable(call.name))
    if call.name == wording.READ_TOOL and isinstance(call.args, dict):
        path, part = str(call.args.get("file_path")), (call.args.get("offset") or 0, call.args.get("limit"))
        if wording.is_record_path(path):
            ask.reads = wording.record_name(path), repr(part)
    return ask


def _note_blocks(gist: Gist, message: Message, text: str) -> None:
    extras, urls = set(), []
    for block in message.other_blocks:
        kind = str(block.get("type"))
        if kind == "text-plain" and len(str(block.get("text"))) > _DOCUMENT_LIMIT:
            extras.add(f"documents past {_DOCUMENT_LIMIT} characters")
        extras.add(_EXTRAS.get(kind, ""))
        urls.append(str(block.get("url")))
    if files := wording.FILE_REFERENCE.findall(text):
        extras.add("files")
    gist.extras = tuple(sorted(extras - {""}))
    gist.media, gist.files = (
        tuple(wording.record_name(url) for url in each if wording.MEDIA in url and "://" not in url)
        for each in (urls, files)
    )
