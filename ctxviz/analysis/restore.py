"""Mend a copy of a folder from its recording."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

from ctxviz.analysis.audit import Audit, audit
from ctxviz.analysis.export import check_destination, files_of, write_files
from ctxviz.analysis.findings import Finding
from ctxviz.analysis.links import Link
from ctxviz.analysis.proof import HistoryProof
from ctxviz.analysis.restore_history import inline_media, mended_history
from ctxviz.analysis.studies import study
from ctxviz.analysis.trail_checks import promises_history
from ctxviz.trail import wording
from ctxviz.trail.calls import Result
from ctxviz.trail.folder import File, Folder
from ctxviz.trail.progress import Progress, silently
from ctxviz.trail.sections import section_digests
from ctxviz.trail.text import count, to_bytes
from ctxviz.trail.trail import Trail


@dataclass
class Restored:
    path: str = ""
    mended: dict[str, str] = field(default_factory=dict)
    """Each record that was written afresh, with where it came from."""
    unrecovered: list[str] = field(default_factory=list)


def restore(folder: Folder, to: Path, progress: Progress = silently) -> Restored:
    check_destination(to, [folder])
    files, restored = mend(audit(folder, progress))
    to.mkdir(parents=True, exist_ok=True)
    for name, reason in write_files(files, to, progress).items():
        restored.mended.pop(name, None)
        restored.unrecovered.append(f"{name} could not be copied: {reason}.")
    restored.path = str(to)
    return restored


def mend(found: Audit) -> tuple[dict[str, File], Restored]:
    """The files of the mended folder, by name."""
    files, restored = files_of(found.folder), Restored()

    def put(name: str, file: File, how: str) -> None:
        files[name], restored.mended[name] = file, how

    short: set[str] = set()
    for link in found.links:
        if link.kind == "preview" and (link.status, link.proof) != ("verified", "lines"):
            for name, trail, result in _results_to_write(found.folder, link):
                if file := _recorded_copy(name, trail, result):
                    put(name, file, f"what {result.piece.name or 'the tool'} returned, byte for byte")
                else:
                    short.add(link.record)
    faulty = {problem.record for problem in found.problems}
    beyond_repair: set[str] = set()
    for record, proof in found.proofs.items():
        first = proof.replacements[0]
        if not promises_history(first.trail, first.summary):
            continue
        data = b""
        if proof.missing or record in faulty:
            data, media = mended_history(found.folder, proof)
            lacked = sum(map(len, proof.missing.values()))
            if data and hashlib.sha256(data).digest() != _stored_hash(found.folder, record):
                how = f"{count(lacked, 'message')} put back" if lacked else "written again from the recording"
                put(record, File.holding(record, data), how)
            for name in media.keys() - files.keys():
                put(name, File.holding(name, media[name]), "from a recorded message")
        if _still_lacks(found.folder, proof, data):
            beyond_repair.add(record)
            restored.unrecovered.append(f"{record} lacks messages that the agent never saw.")
    if lost := {name for name in faulty if name and name.startswith(wording.MEDIA)} - restored.mended.keys():
        for trail in found.folder.own_trails:
            for _, message in trail.messages([piece for piece in trail.pieces() if piece.structured]):
                for name, data in inline_media(message).items():
                    if name in lost:
                        put(name, File.holding(name, data), "from a recorded message")
    restored.unrecovered += [
        f"{problem.message} No recording holds the original."
        for problem in _unmended(found, restored.mended.keys() | beyond_repair, short)
    ]
    return files, restored


def _still_lacks(folder: Folder, proof: HistoryProof, mended: bytes) -> bool:
    first = proof.replacements[0]
    if first.opens_trail and (first.unsaved or not (first.sight or proof.record in folder.records)):
        return True
    return bool(proof.unseen_sections) and not proof.unseen_sections.issubset(section_digests(mended))


def _stored_hash(folder: Folder, record: str) -> bytes | None:
    return study(folder, record).scan.sha256 if record in folder.records else None


def _unmended(found: Audit, written: Collection[str], short: set[str]) -> list[Finding]:
    """`short` has the records of which some version could not be written."""
    # A second version of a record adds a dash and its hash to the name.
    mended = {*written, *(name.rpartition("-")[0] for name in written)} - short
    recorded = {trail.id for trail in found.folder.own_trails if trail.origin == "recording"}
    return [p for p in found.problems if not (p.record in mended if p.record else p.thread in recorded)]


def _results_to_write(folder: Folder, link: Link) -> list[tuple[str, Trail, Result]]:
    """Every version that the folder lacks. Of results that shared a name, the one in place keeps it."""
    versions = {c.original.sha256: (c.trail, c.original) for c in link.citations if c.trail and c.original}
    present = _stored_hash(folder, link.record)
    keeps_name = present if present in versions else next(reversed(versions), None)
    names = {
        sha: link.record if sha == keeps_name else wording.second_name(link.record, sha) for sha in versions
    }
    return [(name, *versions[sha]) for sha, name in names.items() if _stored_hash(folder, name) != sha]


def _recorded_copy(name: str, trail: Trail, result: Result) -> File | None:
    def read() -> bytes:
        return to_bytes(trail.message(result.piece).record_text)

    data = read()  # Read again when it is written, so that only one record is in memory at a time.
    return (
        File(name, len(data), lambda: BytesIO(read()))
        if hashlib.sha256(data).digest() == result.sha256
        else None
    )
