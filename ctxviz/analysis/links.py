"""Follow every preview and summary to its record, and see whether the two agree."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ctxviz.analysis.comparison import differing_lines, preview_differences, same_text
from ctxviz.analysis.findings import Difference, Finding
from ctxviz.analysis.gists import Gist, HistoryGist, Shown, gist_of
from ctxviz.analysis.scan import Scan
from ctxviz.trail import wording
from ctxviz.trail.calls import FileState, Result
from ctxviz.trail.folder import Folder
from ctxviz.trail.messages import Piece
from ctxviz.trail.text import estimate_tokens, to_bytes
from ctxviz.trail.trail import Trail

Status = Literal["mismatch", "missing", "unchecked", "verified", "elsewhere"]
Proof = Literal["hash", "messages", "lines", "existence", ""]
LinkKind = Literal["preview", "summary"]

_WORST_FIRST: tuple[Status, ...] = ("mismatch", "missing", "unchecked", "verified", "elsewhere")
_STRONGEST_FIRST: tuple[Proof, ...] = ("hash", "lines", "existence", "")
_PROOF_TEXT = {
    "hash": "hash matches",
    "messages": "every message is there",
    "lines": "shown lines match",
    "existence": "file exists",
}
_STATUS_TEXT = {"mismatch": "differs", "unchecked": "not checked", "elsewhere": "stored elsewhere"}


@dataclass(slots=True, eq=False)
class Citation:
    """One preview or summary: a piece of a trail, or a message in a section of a history."""

    trail: Trail | None = None
    piece: Piece | None = None
    history: str = ""
    section: int = 0
    message: int = 0
    """Its index in that section."""
    folder: Folder | None = None
    gist: Gist | None = None

    @property
    def quoted(self) -> wording.Preview | None:
        """The preview in the history. The lines of every preview would not fit in memory, so it is read."""
        history = self.folder.history(self.history) if self.folder else None
        sections = history.sections[self.section :] if history else []
        return (
            next(map(wording.read_preview, sections[0].messages[self.message :]), None) if sections else None
        )

    @property
    def preview(self) -> wording.Preview | None:
        return (
            wording.read_preview(self.trail.message(self.piece)) if self.trail and self.piece else self.quoted
        )

    @property
    def shown(self) -> Shown | None:
        gist = (
            self.trail.digest([self.piece], gist_of)[self.piece] if self.trail and self.piece else self.gist
        )
        return gist.preview if gist else None

    @property
    def original(self) -> Result | None:
        return self.trail.originals.get(self.piece) if self.trail and self.piece else None

    @property
    def first_sight(self) -> FileState | None:
        return self.trail.cited_files.get(self.piece) if self.trail and self.piece else None

    @property
    def recorded(self) -> bool:
        return self.trail is not None and self.trail.origin == "recording"

    @property
    def call(self) -> int:
        return self.trail.first_seen[self.piece].number if self.trail and self.piece else 0


@dataclass(slots=True, eq=False)
class Link:
    kind: LinkKind
    record: str
    citations: list[Citation] = field(default_factory=list)
    status: Status = "unchecked"
    proof: Proof = ""
    tokens: int = 0

    @property
    def outcome(self) -> str:
        if self.status == "verified":
            return _PROOF_TEXT[self.proof]
        return status_text(self.status)

    @property
    def broken(self) -> bool:
        return self.status in ("missing", "mismatch")


def status_text(status: Status) -> str:
    return _STATUS_TEXT.get(status, status)


def gather_links(folder: Folder, histories: Mapping[str, HistoryGist]) -> list[Link]:
    links: dict[tuple[LinkKind, str], Link] = {}

    def cite(kind: LinkKind, path: str, citation: Citation) -> None:
        key = kind, wording.record_name(path)
        (links.get(key) or links.setdefault(key, Link(*key))).citations.append(citation)

    for trail in folder.own_trails:
        for piece in trail.pieces():
            if piece.cites:
                cite("summary" if piece.kind == "summary" else "preview", piece.cites, Citation(trail, piece))
    for name, history in histories.items():
        for index, section in enumerate(history.sections):
            for position, gist in enumerate(section):
                if gist.preview:
                    citation = Citation(
                        history=name, section=index, message=position, folder=folder, gist=gist
                    )
                    cite("preview", gist.preview.path, citation)
    return list(links.values())


class LinkChecker:
    def __init__(self, folder: Folder, scans: Mapping[str, Scan]) -> None:
        self._folder, self._scans = folder, scans
        self._results = {result.sha256 for trail in folder.own_trails for result in list(trail.results)}
        self._findings: list[Finding] = []

    def check(self, link: Link) -> list[Finding]:
        """Sets the link's status. Of several citations with the same fault, the first is reported."""
        self._findings = []
        file = self._folder.records.get(link.record)
        original = next(filter(None, (citation.original for citation in link.citations)), None)
        link.tokens = original.piece.tokens if original else estimate_tokens(file.size if file else 0)
        outcomes = list(self._outcomes(link))
        link.status = min((status for status, _ in outcomes), key=_WORST_FIRST.index)
        proofs = (proof for status, proof in outcomes if status == link.status)
        link.proof = min(proofs, key=_STRONGEST_FIRST.index)
        if any(finding.code == "record-changed" for finding in self._findings):
            self._findings = [finding for finding in self._findings if finding.code != "preview-mismatch"]
        return list({finding.code: finding for finding in reversed(self._findings)}.values())

    def _outcomes(self, link: Link) -> Iterator[tuple[Status, Proof]]:
        was_here = [citation for citation in link.citations if citation.first_sight]
        if link.record not in self._scans:
            yield self._absent(link, was_here), ""
        elif not self._scans[link.record].whole:
            yield "unchecked", ""
        elif link.kind == "summary":
            yield "verified", "existence"
        else:
            for citation in link.citations:
                if was_here and citation.recorded and not citation.first_sight:
                    yield "elsewhere", ""  # Another thread's backend used the same name.
                else:
                    yield self._by_hash(link, citation) or self._by_lines(link, citation)

    def _absent(self, link: Link, was_here: list[Citation]) -> Status:
        if not was_here and any(citation.recorded for citation in link.citations):
            return "elsewhere"
        if link.record.partition("/")[0] not in self._folder.covers:
            return "unchecked"
        message = f"A {link.kind} cites {link.record}, which is not in the folder."
        self._report(link, (was_here or link.citations)[0], "missing-record", message)
        return "missing"

    def _by_hash(self, link: Link, citation: Citation) -> tuple[Status, Proof] | None:
        original, first_sight = citation.original, citation.first_sight
        if not (known := original or first_sight):
            return None
        file, found = self._folder.records[link.record], self._scans[link.record].sha256
        if known.sha256 == found:
            return "verified", "hash"
        second = self._scans.get(wording.second_name(link.record, known.sha256))
        if second and second.sha256 == known.sha256:
            return "verified", "hash"
        if first_sight and first_sight.sha256 == found and found not in self._results:
            return None  # A middleware changed the result before it was stored, and nothing has since.
        assert citation.trail
        expected = to_bytes(citation.trail.message(original.piece).record_text) if original else None
        if same_text(file, expected, first_sight):
            self._report(
                link, citation, "line-ends", f"{link.record} differs only in its line ends or a BOM."
            )
            return "verified", "hash"
        differences = differing_lines(expected, file) if expected is not None else []
        how = "holds another tool call's result" if found in self._results else "is not what was stored"
        self._report(link, citation, "record-changed", f"{link.record} {how}.", differences)
        return "mismatch", "hash"

    def _by_lines(self, link: Link, citation: Citation) -> tuple[Status, Proof]:
        shown, found = citation.shown, self._scans[link.record]
        if shown and (shown.total_lines, shown.digest) in (
            (found.lines, found.edges),
            (None, found.first_ten),
        ):
            return "verified", "lines"
        preview = citation.preview
        if preview is None or preview.lines is None:
            message = f"The preview of {link.record} is in a wording that ctxviz does not know."
            self._report(link, citation, "not-understood", message)
            return "unchecked", ""
        if not preview.lines:
            return "verified", "existence"
        differences = preview_differences(preview, self._folder.records[link.record])
        seconds = (wording.second_name(link.record, c.original.sha256) for c in link.citations if c.original)
        others = filter(None, map(self._folder.records.get, seconds))
        if not differences or any(not preview_differences(preview, file) for file in others):
            return "verified", "lines"
        message = f"{link.record} does not hold the lines that the model was shown."
        self._report(link, citation, "preview-mismatch", message, differences)
        return "mismatch", "lines"

    def _report(
        self, link: Link, citation: Citation, code: str, message: str, differences: Sequence[Difference] = ()
    ) -> None:
        trail, line = citation.trail, differences[0].line if differences else 0
        evidence = [f"Cited by {f'call {citation.call} of {trail.name}' if trail else citation.history}."]
        thread, call = trail.id if trail else "", citation.call
        self._findings.append(
            Finding(code, link.record, message, evidence, differences, link.tokens, line, thread, call)
        )
