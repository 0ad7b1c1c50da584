"""Fail an audit if some text never appears, or is ever out of an agent's reach."""

from collections.abc import Iterator, Sequence

from ctxviz.analysis.audit import Audit
from ctxviz.analysis.find import MEANINGS, find
from ctxviz.analysis.findings import Finding
from ctxviz.trail.folder import Folder, pick_trail
from ctxviz.trail.keys import mask_keys
from ctxviz.trail.text import headline


def with_must_keep(audits: list[Audit], texts: Sequence[str], thread: str | None = None) -> list[Audit]:
    """Text need appear in only one trail, and must be kept in every trail in which it does."""
    if not texts:
        return audits
    if thread:
        pick_trail([audit.folder for audit in audits], thread)  # Refuses one that does not exist.
    found: dict[Audit, list[Finding]] = {audit: [] for audit in audits}
    for text in texts:
        outcomes = [(audit, loss) for audit in audits for loss in _outcomes(audit.folder, text, thread)]
        for audit, loss in outcomes:
            found[audit] += [loss] if loss else []
        if not outcomes:
            found[audits[0]].append(Finding("must-keep", None, f"{_quoted(text)} never appears."))
    return [audit.with_findings(audit.findings + found[audit]) for audit in audits]


def _outcomes(folder: Folder, text: str, thread: str | None) -> Iterator[Finding | None]:
    """For each trail in which the text appears, its first loss if there is one."""
    for trail in folder.trails:
        if thread not in (None, trail.id, trail.name):
            continue
        sightings = find(folder, trail, text)
        for call, (state, place, _) in zip(trail.calls, sightings, strict=False):
            if call.kind == "agent" and state in ("stranded", "gone"):
                message = (
                    f"{_quoted(text)} is {state} at call {call.number} of {trail.name}: {MEANINGS[state]}."
                )
                record, evidence = (place.record, [f"It is in {place}."]) if place else (None, [])
                line = place.line if place else 0
                yield Finding(
                    "must-keep", record, message, evidence, line=line, thread=trail.id, call=call.number
                )
                break
        else:
            # No call has been sent the last reply, but it has appeared.
            replies = trail.read([call.reply for call in trail.calls[-1:] if call.reply])
            if any(s.state != "absent" for s in sightings) or any(text in m.searchable for m in replies):
                yield None


def _quoted(text: str) -> str:
    return f'"{headline(mask_keys(text), 80)}"'
