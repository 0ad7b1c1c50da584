"""One HTML file that opens offline: the verdict, the findings, the chart, and each link beside its record."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from markupsafe import Markup

from ctxviz.analysis.audit import Audit
from ctxviz.analysis.links import Citation, Link
from ctxviz.analysis.scan import BOM, scan, with_lf
from ctxviz.analysis.summaries import replacement
from ctxviz.trail.folder import File, Folder, pick_trail
from ctxviz.trail.keys import mask_keys
from ctxviz.trail.messages import Message
from ctxviz.trail.text import to_bytes
from ctxviz.trail.trail import Trail
from ctxviz.trail.wording import is_text_record
from ctxviz.views.chart import Chart
from ctxviz.views.figures import Figure
from ctxviz.views.headline import Stat, stats
from ctxviz.views.link_map import link_map
from ctxviz.views.markup import asset, plotly_script, render, render_masked
from ctxviz.views.record_pane import Said, said
from ctxviz.views.scene import windows
from ctxviz.views.thinning import axis_of
from ctxviz.views.trails import places

RECORD_CHARACTERS = 20_000
MOST_MESSAGES = 60
MOST_PAIRS = 200
_MOST_WINDOWS = 6
_LONGEST_KEY = 8_000
"""Text is masked before it is cut, since half of a key cannot be recognised."""


@dataclass
class Pair:
    """A preview or summary, and what it stands for."""

    link: Link
    call: int = 0
    stand_in: str = ""
    seen: dict[int, str] = field(default_factory=dict)
    lines: list[tuple[int, str]] = field(default_factory=list)
    messages: list[Said] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def write_report(path: Path, audits: Sequence[Audit], thread: str | None, *, masked: bool) -> None:
    chosen = pick_trail([audit.folder for audit in audits], thread)[1] if thread else None
    path.write_text(report_html(audits, chosen, masked=masked), encoding="utf-8")


def report_html(audits: Sequence[Audit], chosen: Trail | None, *, masked: bool) -> str:
    """Each folder's chart is of the chosen trail, if that is one of its own, and otherwise of its newest."""
    clean: Callable[[str], str] = mask_keys if masked else str
    parts, names = [], places([audit.folder for audit in audits])
    # A reader takes the first verdict for that of the whole report.
    for audit in sorted(audits, key=lambda audit: not audit.problems):
        trails = audit.folder.trails
        trail = chosen if chosen in trails else next(iter(trails), None)
        cited = [
            (link, c) for link in sorted(audit.links, key=lambda k: not k.broken) for c in _citations(link)
        ]
        parts.append(
            {
                "audit": audit,
                "where": names[audit.folder],
                "trail": trail,
                "charts": list(_charts(trail)) if trail else [],
                "map": link_map(audit),
                "pairs": [
                    (_pair(audit.folder, link, c, clean), c.trail is trail) for link, c in cited[:MOST_PAIRS]
                ],
                "left_out": max(0, len(cited) - MOST_PAIRS),
            }
        )
    script = "\n".join([plotly_script().decode(), asset("draw.js"), asset("report.js")]).replace("\r\n", "\n")
    return (render_masked if masked else render)(
        "report",
        parts=parts,
        is_masked=masked,
        as_json=json.dumps,
        limits={"characters": RECORD_CHARACTERS, "messages": MOST_MESSAGES},
        style=Markup(asset("views.css") + asset("report.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _charts(trail: Trail) -> Iterator[tuple[str, list[Stat], Figure]]:
    for index, window in enumerate([each for each in windows(trail) if each.agent][:_MOST_WINDOWS]):
        chart = Chart(trail, window.calls, axis_of(window.calls), 220 if index else 320)
        yield window.name, stats(trail, window)[: -1 if index else None], chart.figure()


def _citations(link: Link) -> list[Citation]:
    """A preview that a trail holds is not shown again for its copy in a history."""
    return [citation for citation in link.citations if citation.trail] or link.citations[:1]


def _pair(folder: Folder, link: Link, citation: Citation, clean: Callable[[str], str]) -> Pair:
    trail, piece, preview = citation.trail, citation.piece, citation.preview
    pair = Pair(link, citation.call, seen=(preview.lines if preview else None) or {})
    shown = "\n".join(f"{number}  {line}" for number, line in pair.seen.items())
    pair.stand_in = with_lf(clean(trail.message(piece).shown if trail and piece else shown))[
        :RECORD_CHARACTERS
    ]
    file = folder.records.get(link.record)
    if link.kind == "summary" and trail and piece:
        messages = _replaced(folder, link, trail, trail.first_seen[piece].number, pair)
        pair.messages = said([_cleaned(message, clean) for message in messages[:MOST_MESSAGES]])
        if len(messages) > MOST_MESSAGES:
            pair.notes.append(f"The first {MOST_MESSAGES} of {len(messages):,} messages.")
    elif not file and trail and citation.original:
        pair.notes.append("The record is not in the folder. This is the recorder's copy.")
        file = File.holding(link.record, to_bytes(trail.message(citation.original.piece).record_text))
    if file:
        _add_record(pair, file, clean)
    elif not pair.messages:
        pair.notes.append("The record is not in the folder.")
    return pair


def _replaced(folder: Folder, link: Link, trail: Trail, number: int, pair: Pair) -> list[Message]:
    call, history = trail.call(number), folder.history(link.record)
    if not call.summary:
        return []
    replaced = replacement(trail, call)
    if history and (index := replaced.section(history)) is not None:
        pair.notes.append(f"Section {index + 1} of {len(history.sections)}.")
        return history.sections[index].messages
    pair.notes.append("No section in the folder holds these messages. This is the recorder's copy.")
    return trail.read(replaced.pieces)


def _cleaned(message: Message, clean: Callable[[str], str]) -> Message:
    return Message(message.role, clean(message.shown), call_id=message.call_id, name=message.name)


def _add_record(pair: Pair, file: File, clean: Callable[[str], str]) -> None:
    found = scan(file, text=is_text_record(pair.link.record))
    if found.error:
        pair.notes.append(f"The record cannot be read: {found.error}.")
        return
    pair.notes.append(f"{file.size:,} bytes, SHA-256 {found.sha256.hex()}")
    if pair.link.kind == "summary":
        return
    head = with_lf(file.read(4 * (RECORD_CHARACTERS + _LONGEST_KEY)).decode(errors="replace")).removeprefix(
        BOM
    )
    text = clean(head[: RECORD_CHARACTERS + _LONGEST_KEY])
    pair.lines = list(enumerate(text[:RECORD_CHARACTERS].removesuffix("\n").split("\n"), 1))
    if len(head) > RECORD_CHARACTERS:
        pair.notes.insert(0, f"Cut to its first {RECORD_CHARACTERS:,} characters and its last lines.")
        tail = enumerate(found.tail, found.lines - len(found.tail) + 1)
        pair.lines += [(number, clean(line)) for number, line in tail if number > len(pair.lines)]
