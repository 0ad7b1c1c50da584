"""Which messages each summary replaced, and which section of a history should hold them."""

from bisect import bisect_right
from dataclasses import dataclass, field

from ctxviz.analysis.changes import CLEARED_KEY
from ctxviz.analysis.gists import gist_of
from ctxviz.trail import wording
from ctxviz.trail.calls import Call, FileState
from ctxviz.trail.folder import History
from ctxviz.trail.messages import FIXED_KINDS, Piece
from ctxviz.trail.trail import Trail


@dataclass(eq=False)
class Replacement:
    trail: Trail
    call: Call
    """The first to see the summary."""
    summary: Piece
    messages: list[list[Piece]] = field(default_factory=list)
    """Each message in every form in which it was seen, the likeliest to be stored first."""
    reply: Piece | None = None
    """The reply to the call before, if no call ever saw it. It may have been replaced, or discarded."""
    record: str = ""
    """The history that claims them: the summary's own or, if it saved none, the next one's."""

    @property
    def pieces(self) -> list[Piece]:
        return [forms[0] for forms in self.messages] + ([self.reply] if self.reply else [])

    @property
    def opens_trail(self) -> bool:
        """Whether the conversation arrived long, so that no call was sent the messages that were replaced."""
        return not self.call.previous

    @property
    def sight(self) -> FileState | None:
        """Its history, as the recorder found it."""
        return self.trail.cited_files.get(self.summary)

    @property
    def unsaved(self) -> bool:
        """After a failed call the next attempt summarises again, and may yet save the messages."""
        return not self.summary.cites and not self.call.error

    def section(self, history: History) -> int | None:
        """The index of the section that this summary wrote."""
        sections = history.sections
        if self.trail.origin in ("recording", "history"):
            index = bisect_right(sections, self.call.started, key=lambda section: section.at) - 1
            before = self.trail.before(self.call)
            return index if index >= 0 and sections[index].at >= (before.started if before else 0) else None
        # A state keeps no times, and only its newest summary. Subagents may have written since.
        prints = {gist.fingerprint for gist in map(gist_of, self.trail.read(self.pieces[-3:]))}
        ends = [
            i for i, s in enumerate(sections) if s.messages and gist_of(s.messages[-1]).fingerprint in prints
        ]
        return ends[-1] if ends else len(sections) - 1 if sections else None


def replacements(trail: Trail) -> list[Replacement]:
    calls = [call for call in trail.calls if call.summary]
    forms = _forms(trail) if calls else {}
    found, unsaved = [], dict[Piece, list[Replacement]]()
    for call in calls:
        found.append(each := replacement(trail, call, forms))
        waiting = [earlier for piece in call.removed for earlier in unsaved.pop(piece, [])]
        for earlier in waiting:
            earlier.record = each.record
        if not each.record:
            unsaved.setdefault(each.summary, []).extend([*waiting, each])
    return found


def replacement(trail: Trail, call: Call, forms: dict[str, list[Piece]] | None = None) -> Replacement:
    assert call.summary
    forms, kept = _forms(trail) if forms is None else forms, {piece.slot for piece in call.input}
    found = Replacement(trail, call, call.summary)
    found.record = wording.record_name(call.summary.cites) if call.summary.cites else ""
    for piece in call.removed:
        if piece.kind not in (*FIXED_KINDS, "summary") and not (piece.slot and piece.slot in kept):
            earlier = [form for form in forms.get(piece.slot, []) if form != piece]
            raw = [original.piece] if (original := trail.originals.get(piece)) else []
            # Clearing changes only the request, so a history gets the message as it was.
            if seen := [form for form in (piece, *earlier, *raw) if form.key != CLEARED_KEY]:
                found.messages.append(seen)
    before = trail.before(call)
    if before and before.reply and before.reply.slot not in kept:
        found.reply = before.reply
    return found


def _forms(trail: Trail) -> dict[str, list[Piece]]:
    forms: dict[str, list[Piece]] = {}
    for piece in trail.pieces():
        if piece.slot:
            forms.setdefault(piece.slot, []).append(piece)
    return forms
