"""Audit a folder: whether every preview and summary still leads to its record, and what is wrong."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from ctxviz.analysis.conversation_checks import history_warnings
from ctxviz.analysis.findings import PROBLEMS, WARNINGS, Finding
from ctxviz.analysis.gists import HistoryGist
from ctxviz.analysis.links import Link, LinkChecker, gather_links
from ctxviz.analysis.proof import HistoryProof, name_messages, proof_findings, proofs
from ctxviz.analysis.record_checks import record_findings
from ctxviz.analysis.second_core import second_core
from ctxviz.analysis.studies import Study, is_studied, study
from ctxviz.analysis.trail_checks import promises_history, trail_findings
from ctxviz.trail import wording
from ctxviz.trail.collector import collector_paused
from ctxviz.trail.folder import Folder
from ctxviz.trail.messages import Piece
from ctxviz.trail.progress import Progress, silently
from ctxviz.trail.text import count

_RANKS = {code: rank for rank, code in enumerate([*PROBLEMS, *WARNINGS])}


@dataclass(eq=False)
class Audit:
    folder: Folder
    links: list[Link]
    histories: dict[str, HistoryGist]
    proofs: dict[str, HistoryProof]
    findings: list[Finding]

    @cached_property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_problem]

    @cached_property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.is_problem]

    @cached_property
    def link_to(self) -> dict[str, Link]:
        return {link.record: link for link in self.links}

    @cached_property
    def unreferenced(self) -> list[str]:
        gists = (*history.messages for history in self.histories.values())
        media = {name for gist in gists for name in gist.media + gist.files}
        return [name for name in self.folder.records if name not in self.link_to and name not in media]

    @cached_property
    def _outcomes(self) -> Counter[str]:
        return Counter(link.proof if link.status == "verified" else link.status for link in self.links)

    @property
    def proven(self) -> bool:
        """Whether a recording vouches for every link, and so nothing can have been lost unseen."""
        recorded = any(trail.origin == "recording" for trail in self.folder.own_trails)
        whole = not any(trail.gaps for trail in self.folder.own_trails)
        by_hash = all(link.proof in ("hash", "messages") for link in self.links)
        return recorded and whole and by_hash and not self._unchecked and not self.problems

    @property
    def _unchecked(self) -> int:
        return self._outcomes["elsewhere"] + self._outcomes["unchecked"]

    @property
    def _dropped(self) -> bool:
        return any(finding.code == "dropped-by-design" for finding in self.findings)

    @property
    def badge(self) -> str:
        if self.problems:
            return count(len(self.problems), "problem")
        if self._unchecked:
            return f"{count(self._unchecked, 'link')} unchecked"
        return "nothing lost" if self.proven and not self._dropped else "no problem found"

    @property
    def verdict(self) -> str:
        links, broken = count(len(self.links), "link"), sum(link.broken for link in self.links)
        if problems := self.problems:
            whole = f"{broken:,} of {links} {'is' if broken == 1 else 'are'} broken" if broken else ""
            return f"{count(len(problems), 'problem')}: {whole or problems[0].rule.title.lower()}."
        if self._unchecked:
            return f"No problem found, but {self._unchecked:,} of {links} could not be checked."
        if not self.links:
            return f"No problem found: no preview or summary cites a record{' yet' * self.proven}."
        if self.proven:
            opening = "No record was lost" if self._dropped else "Nothing was lost"
            which = {1: "the one link", 2: "both links"}.get(len(self.links), f"all {links}")
            return f"{opening}: the recording confirms {which}."
        lines = ", and the shown lines match" if self._outcomes["lines"] else ""
        return f"No problem found: every link leads to its record ({len(self.links):,} checked){lines}."

    @property
    def contents(self) -> str:
        sections = sum(len(history.sections) for history in self.histories.values())
        parts = [
            count(len(self.folder.records), "record"),
            count(sum(link.kind == "preview" for link in self.links), "preview"),
            count(sections, "section of history", "sections of history"),
        ]
        origins = Counter(trail.origin for trail in self.folder.own_trails)
        parts += [f"{count(number, 'trail')} from a {origin}" for origin, number in origins.items()]
        scripted = any(trail.scripted for trail in self.folder.own_trails)
        return ", ".join(parts) + " (scripted model)" * scripted + "."

    @property
    def not_checked(self) -> list[str]:
        """What this audit cannot vouch for, and why."""
        unproven = [name for name in self.histories if name not in self.proofs]
        notes = [
            (self._outcomes["lines"], "preview", "checked by the shown lines only. With no recording there"
             " is no hash, so a change to a line that was not shown would go unseen"),
            (len(unproven), "history file", "read, but with no recording nothing says which messages belong"),
            (self._outcomes["elsewhere"], "link", "never in this folder: the agent uses a state, store or"
             " sandbox backend, or another folder. The recorder's copy opens instead"),
            (self._outcomes["unchecked"], "link", "not followed: the record's directory is not in the input,"
             " or the file or its preview cannot be read"),
            (len(self.unreferenced), "record", "cited by nothing in the input, which is no problem: the"
             " preview or summary may still be in the agent's state"),
        ]  # fmt: skip
        return [f"{count(number, noun)}: {why}." for number, noun, why in notes if number]

    def with_findings(self, findings: list[Finding]) -> Audit:
        return replace(self, findings=sorted(findings, key=lambda finding: _RANKS[finding.code]))


@collector_paused()
def audit(folder: Folder, progress: Progress = silently) -> Audit:
    findings: list[Finding] = []
    with second_core(folder) as collect:
        for done, trail in enumerate(folder.own_trails):
            progress("Checking trails", done, len(folder.own_trails))
            findings += trail_findings(trail)
        studies = _studies(folder, progress, collect)
    scans = {name: each.scan for name, each in studies.items()}
    histories = {name: each.history for name, each in studies.items() if each.history}
    links = gather_links(folder, histories)
    previewed = {link.record for link in links if link.kind == "preview"}
    if not previewed.isdisjoint(histories):  # An oversized user message can be a pasted history.
        histories = {name: history for name, history in histories.items() if name not in previewed}
        links = gather_links(folder, histories)
    checker = LinkChecker(folder, scans)
    findings += [*checker.check(link) for link in links]
    findings += record_findings(folder, scans, histories, previewed)
    result = Audit(folder, links, histories, proofs(folder, histories, progress), [])
    return result.with_findings([*findings, *_history_findings(result), *_missing_media(result)])


def _studies(folder: Folder, progress: Progress, collect: Callable[[], None]) -> dict[str, Study]:
    """In order of name, which a URL's files are fetched ahead in. `collect` takes in the second process's."""
    for done, (name, file) in enumerate(folder.records.items()):
        if not is_studied(file):
            collect()
            progress("Reading records", done, len(folder.records))
            study(folder, name)
    return {name: study(folder, name) for name in folder.records}


def _history_findings(result: Audit) -> Iterator[Finding]:
    for record, proof in result.proofs.items():
        link = result.link_to.get(record)
        if link and link.status == "verified":
            yield from proof_findings(proof)
            link.status = "mismatch" if proof.missing or proof.unseen_sections else link.status
            link.proof = "messages"
        for claim in proof.replacements:
            lost = [(claim, piece) for piece in proof.missing.get(claim, [])]
            if claim.unsaved and (lost or claim.opens_trail) and promises_history(claim.trail, claim.summary):
                yield _not_saved(claim.trail.id, claim.call.number, name_messages(lost), claim.pieces)
    for trail in result.folder.own_trails:
        for call in trail.calls if trail.origin != "recording" else ():
            if call.summary and not call.summary.cites and promises_history(trail, call.summary):
                yield _not_saved(trail.id, call.number, [], call.removed)
    for record, history in result.histories.items():
        yield from history_warnings(record, history, has_trail=record in result.proofs)


def _missing_media(result: Audit) -> Iterator[Finding]:
    referrers = {name: record for record, proof in result.proofs.items() for name in proof.files}
    for record, history in result.histories.items():
        referrers |= {name: record for gist in history.messages for name in gist.media}
    for name, record in sorted(referrers.items()):
        if name not in result.folder.records and wording.HISTORY in result.folder.covers:
            yield Finding("missing-record", name, f"{record} refers to {name}, which is not in the folder.")


def _not_saved(thread: str, call: int, evidence: list[str], pieces: list[Piece]) -> Finding:
    message = f"The summary at call {call} of {thread} replaced messages that were saved nowhere."
    tokens, evidence = sum(piece.tokens for piece in pieces), evidence or ["It names no history file."]
    return Finding("history-not-saved", None, message, evidence, tokens=tokens, thread=thread, call=call)
