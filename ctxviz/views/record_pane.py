"""What the chosen message stands for: a record, a section of history, or just itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ctxviz.analysis import paging
from ctxviz.analysis.dropped import items_replaced
from ctxviz.analysis.links import Citation
from ctxviz.analysis.summaries import replacement
from ctxviz.trail import wording
from ctxviz.trail.calls import Call
from ctxviz.trail.folder import File
from ctxviz.trail.messages import Kind, Message, Piece
from ctxviz.trail.text import estimate_tokens, to_bytes
from ctxviz.trail.trail import Trail
from ctxviz.views.call_pane import MESSAGES_A_PAGE, first_line, has_original, unfolded
from ctxviz.views.markup import render
from ctxviz.views.scene import Scene
from ctxviz.views.selection import folder_id
from ctxviz.views.table import paged
from ctxviz.views.text_pane import text_page

_ELSEWHERE = "This is the recorder's copy: the agent's backend keeps its files somewhere else."
_MISSING = "This is the recorder's copy: the record is not in the folder."
_NO_SECTION = "This is the recorder's copy: no section holds them."
_NEVER_STORED = "This is the recorder's copy. Nothing was stored, so the agent cannot get it back."


class Pane(NamedTuple):
    html: str
    file: File | None = None
    """What it offers to download."""


class Said(NamedTuple):
    kind: Kind
    record: str
    tokens: int
    line: str
    text: str
    found: bool


def said(messages: Sequence[Message], find: str = "") -> list[Said]:
    kinds = wording.classify_all(messages, may_open_with_summary=False)
    return [
        Said(kind, cites and wording.record_name(cites), m.tokens, first_line(m), unfolded(m, find), found)
        for m, (kind, cites) in zip(messages, kinds, strict=True)
        for found in [bool(find) and find in m.searchable]
    ]


def record_pane(scene: Scene) -> Pane:
    piece, record = scene.piece, scene.selection.record
    citation = Citation(scene.trail, piece) if piece else None
    if not record and piece and scene.selection.view != "message":
        record = piece.cites and wording.record_name(piece.cites)
    elif not piece and (link := scene.link_to(record)):
        citation = next((c for c in link.citations if c.trail is scene.trail), link.citations[0])
    try:
        return _Opened(scene, record, citation, view=scene.selection.view).pane()
    except OSError as error:
        return Pane(render("notice", tone="bad", text=f"{record} cannot be read: {error.strerror or error}."))


class _Part(NamedTuple):
    """Some messages of a history."""

    messages: list[Message]
    section: int
    """Counts from 1. It is 0 for the recorder's copy."""
    sections: int
    is_own: bool
    """Whether they are the ones that the chosen summary replaced."""
    note: str = ""


@dataclass
class _Opened:
    scene: Scene
    record: str
    citation: Citation | None
    views: dict[str, str] = field(default_factory=dict)
    """The other ways to look at it, by the selection's `view`."""
    view: str = ""

    @property
    def _file(self) -> File | None:
        return self.scene.folder.records.get(self.record)

    @property
    def _why_absent(self) -> str:
        if not self.record:
            return _NEVER_STORED
        return _MISSING if self.citation and self.citation.first_sight else _ELSEWHERE

    def pane(self) -> Pane:
        trail, piece = (self.citation.trail, self.citation.piece) if self.citation else (None, None)
        as_sent = self.scene.selection.view == "message"
        if trail and piece and piece.kind == "summary" and not as_sent:
            return self._history(trail, trail.first_seen.get(piece))
        if self.scene.folder.history(self.record):
            return self._history(None, None)
        if self.record:
            return self._record()
        if not (trail and piece):
            return Pane(render("notice", tone="quiet", text="Choose a message or a record to read it here."))
        if has_original(self.scene, piece) and not as_sent:
            return self._text(self._copy(trail, trail.originals[piece].piece), _NEVER_STORED)
        return self._text(self._copy(trail, piece, whole=True), "")

    def _record(self) -> Pane:
        citation, file, link = self.citation, self._file, self.scene.link_to(self.record)
        if citation and citation.trail and citation.original:
            if file and link and link.broken:
                self.views = {"": "In the folder", "copy": "What the tool returned"}
            if not file or (self.views and self.scene.selection.view == "copy"):
                note = "" if file else self._why_absent
                return self._text(self._copy(citation.trail, citation.original.piece), note)
        if not file:
            return self._render("text", None, page=None, note="This record is not in the folder.")
        if not wording.is_text_record(self.record):
            return self._render(
                "text", file, page=None, note="This record is not text. Download it to open it."
            )
        return self._text(file, "")

    def _text(self, file: File, note: str) -> Pane:
        preview = self.citation.preview if self.citation and self.record else None
        page = text_page(file, preview, self.scene.selection, self.scene.find)
        piece = self.citation.piece if self.citation else None
        seen = (preview.lines if preview else None) or {}
        tokens = piece.tokens if piece else estimate_tokens(sum(map(len, seen.values())))
        values = {"seen": seen, "seen_tokens": tokens, "most_matches": paging.MOST_MATCHES}
        return self._render("text", file, page=page, note=note, tokens=estimate_tokens(file.size), **values)

    def _copy(self, trail: Trail, piece: Piece, whole: bool = False) -> File:
        def load() -> File:
            message = trail.message(piece)
            name = self.record or f"{piece.name or piece.kind}.txt"
            return File.holding(name, to_bytes(message.shown if whole else message.record_text))

        # One at a time, since a copy can be 100 MB.
        held: dict[object, File] = self.scene.remember("copy", dict)
        if (file := held.get((piece, whole))) is None:
            held.clear()
            file = held[piece, whole] = load()
        return file

    def _history(self, trail: Trail | None, call: Call | None) -> Pane:
        selection, file = self.scene.selection, self._file
        if not (part := self._part(trail, call)):
            return self._record()
        can_compare = part.is_own and trail and trail.origin != "history"
        self.views = {"": "Replaced messages"}
        self.views |= {"dropped": "What it dropped"} if can_compare else {}
        self.views |= {"file": "Whole file"} if file else {}
        if file and (selection.view == "file" or (selection.line and not selection.section)):
            self.view = "file"
            return self._text(file, "")
        if selection.view == "dropped" and can_compare and trail and call:
            items = self.scene.remember(("items", call), lambda: items_replaced(trail, call, part.messages))
            return self._render("dropped", file, items=items, note=part.note)
        return self._messages(part, call.number if call and part.is_own else 0)

    def _part(self, trail: Trail | None, call: Call | None) -> _Part | None:
        """The chosen section or, by default, what the call's summary replaced."""
        history = self.scene.folder.history(self.record)
        sections = history.sections if history else []
        replaced = replacement(trail, call) if trail and call and call.summary else None
        index = replaced.section(history) if replaced and history else None
        own = 0 if index is None else index + 1
        asked = max(self.scene.selection.section, 0)
        if number := min(asked or (own if replaced else 1), len(sections)):
            return _Part(sections[number - 1].messages, number, len(sections), is_own=number == own)
        if trail and replaced:
            note = _NO_SECTION if self._file else self._why_absent
            return _Part(trail.read(replaced.pieces), 0, len(sections), is_own=True, note=note)
        return None

    def _messages(self, part: _Part, summarised_at: int) -> Pane:
        find = self.scene.find
        hits = (i for i, message in enumerate(part.messages) if find and find in message.searchable)
        wanted = self.scene.selection.part or next(hits, 0) // MESSAGES_A_PAGE + 1
        shown, page, pages = paged(part.messages, wanted, MESSAGES_A_PAGE)
        return self._render(
            "history",
            self._file,
            note=part.note,
            messages=said(shown, find),
            total=len(part.messages),
            tokens=sum(message.tokens for message in part.messages),
            summarised_at=summarised_at,
            section=part.section,
            sections=part.sections,
            page=page,
            pages=pages,
        )

    def _render(self, template: str, file: File | None, **values: Any) -> Pane:
        scene, piece = self.scene, self.citation.piece if self.citation else None
        title = self.record or (" ".join(filter(None, [piece.kind, piece.name])) if piece else "")
        problems = (
            [each for each in scene.audit.problems if each.record == self.record] if scene.audit else []
        )
        values |= {"title": title, "link": scene.link_to(self.record), "problems": problems[:2]}
        values |= {"views": self.views, "viewing": self.view, "scene": scene}
        return Pane(render(template, folder=folder_id(scene.folder.path), **values), file)
