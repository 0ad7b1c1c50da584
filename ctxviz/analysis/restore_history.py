"""Rewrite a history, in deepagents' own format, with the messages that it lacks."""

import base64
import binascii
import hashlib
import mimetypes
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace
lazy from langchain_core.messages import get_buffer_string

from ctxviz.analysis.gists import gist_of
from ctxviz.analysis.proof import HistoryProof
from ctxviz.analysis.summaries import Replacement
from ctxviz.trail import wording
from ctxviz.trail.folder import Folder, History, Section
from ctxviz.trail.messages import FIXED_KINDS, Message, Piece, is_media
from ctxviz.trail.sections import section_digests
from ctxviz.trail.text import to_bytes
lazy from ctxviz.recording.langchain import from_message


def mended_history(folder: Folder, proof: HistoryProof) -> tuple[bytes, dict[str, bytes]]:
    """The file, and the media that its new sections refer to. Sound sections stay as they are."""
    history = folder.history(proof.record) or History([])
    sources = _sources(folder, proof.record, history)
    own = {claim: claim.section(history) if claim.summary.cites else None for claim in proof.replacements}
    damaged = history.damaged_section
    exact = {claim: pieces for claim in own if (pieces := _as_summarised(claim, proof.unseen_sections))}
    redone = [c for c in own if c in exact or c in proof.missing or (c.pieces and own[c] in (None, damaged))]
    outdated = {own[claim] for claim in redone} - {own[claim] for claim in own if claim not in redone}
    sections = [(s.at, sources[i]) for i, s in enumerate(history.sections) if i not in outdated]
    media: dict[str, bytes] = {}
    for claim in redone:
        old = history.sections[index] if (index := own[claim]) is not None and index in outdated else None
        at = old.at if old else claim.call.started - 1e-6
        pieces = exact.get(claim) or (_slid_out(claim, old) + claim.pieces if old else claim.pieces)
        sections.append((at, _section(claim.trail.read(pieces), at, media)))
    return b"".join(source for _, source in sorted(sections, key=lambda section: section[0])), media


def inline_media(message: Message) -> dict[str, bytes]:
    """A message's embedded media, under the names that deepagents gives them."""
    return dict(filter(None, map(_embedded, message.other_blocks)))


def _sources(folder: Folder, record: str, history: History) -> list[bytes]:
    data, starts = folder.records[record].read() if history.sections else b"", [0]
    for section in history.sections:
        starts.append(data.index(section.heading.encode(), starts[-1] + (len(starts) > 1)))
    return [data[start:stop] for start, stop in zip(starts[1:], [*starts[2:], len(data)], strict=False)]


def _as_summarised(claim: Replacement, wanted: frozenset[bytes]) -> list[Piece]:
    """The messages that the summariser was sent, if their hash shows that they make a wanted section."""
    if not claim.sight or wanted.isdisjoint(dict(claim.sight.sections)):
        return []
    earlier = (claim.trail.call(number) for number in range(claim.call.number - 1, 0, -1))
    summariser = next((call for call in earlier if call.invocation == claim.call.invocation), claim.call)
    kept = {"", *(piece.slot for piece in claim.call.input)}
    talk = list(summariser.input)[:-1]  # The last is its instruction.
    pieces = [
        piece for piece in talk if piece.slot not in kept and piece.kind not in (*FIXED_KINDS, "summary")
    ]
    return pieces if wanted.intersection(section_digests(_section(claim.trail.read(pieces), 0, {}))) else []


def _slid_out(claim: Replacement, section: Section) -> list[Piece]:
    """Recorded messages that a section holds, but that a window had hidden before the summary came."""
    talk = {piece.slot: piece for piece in reversed(claim.trail.pieces()) if piece.slot}
    gists = claim.trail.digest([*talk.values(), *claim.pieces], gist_of)
    held = {gist_of(message).fingerprint for message in section.messages}
    held -= {gists[form].fingerprint for form in claim.pieces}
    slots = {piece.slot for piece in claim.pieces}
    found = [piece for piece in talk.values() if piece.slot not in slots and gists[piece].fingerprint in held]
    return found[::-1]


def _section(replaced: list[Message], at: float, media: dict[str, bytes]) -> bytes:
    messages = []
    for message in replaced:
        if embedded := inline_media(message):
            media |= embedded
            message = replace(message, content=[_by_reference(block) for block in message.content])
        messages.append(from_message(message))
    heading = wording.section_heading(datetime.fromtimestamp(at, UTC).isoformat())
    return to_bytes(f"{heading}\n\n{get_buffer_string(messages, format='xml')}\n\n") if messages else b""


def _by_reference(block: Any) -> Any:
    if not (isinstance(block, dict) and (embedded := _embedded(block))):
        return block
    kind = (mimetypes.guess_type(embedded[0])[0] or "").partition("/")[0]
    if kind in ("image", "audio", "video"):
        return {"type": kind, "url": f"/{embedded[0]}"}
    return {"type": "text", "text": f'<file url="/{embedded[0]}" />'}


def _embedded(block: dict[str, Any]) -> tuple[str, bytes] | None:
    url = block.get("image_url") or block.get("url")
    header, _, data = str(url.get("url") if isinstance(url, dict) else url).partition(";base64,")
    if block.get("source_type") == "base64":  # The older form, in which LangChain gives files to callbacks.
        data = str(block.get("data"))
    data, mime = str(block.get("base64") or data), str(block.get("mime_type") or header.removeprefix("data:"))
    try:
        raw = base64.b64decode(data.encode(errors="replace")) if is_media(block) else b""
    except binascii.Error:
        return None
    name = hashlib.sha256(raw).hexdigest()[:16] + (mimetypes.guess_extension(mime) or ".bin")
    return (wording.MEDIA + name, raw) if raw else None
