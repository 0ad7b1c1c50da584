"""Calls and links as rows, and as CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import get_args

from msgspec import Struct

from ctxviz.analysis.changes import changes, on_demand
from ctxviz.analysis.links import Link
from ctxviz.trail.calls import Call, CallKind
from ctxviz.trail.messages import Kind
from ctxviz.trail.text import count, encodable
from ctxviz.trail.trail import Trail

_FORMULA_OPENINGS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


class CallRow(Struct):
    number: int
    agent: str
    kind: CallKind
    model: str
    started: str
    seconds: float | None
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    estimated: bool
    event: str
    error: str
    parts: dict[Kind, int]


def call_rows(trail: Trail) -> list[CallRow]:
    return [
        CallRow(
            call.number,
            call.agent.name,
            call.kind,
            call.model,
            timestamp(call.started),
            None if call.ended is None else round(call.ended - call.started, 3),
            call.input_tokens,
            call.output_tokens,
            call.usage.cache_read if call.usage else 0,
            call.usage.cache_write if call.usage else 0,
            call.estimated,
            event_text(trail, call),
            call.error,
            call.parts,
        )
        for call in list(trail.calls)
    ]


def event_text(trail: Trail, call: Call) -> str:
    """What left the context just before the call, such as "1 offloaded"."""
    causes = [change.cause for change in changes(trail, call) if change.cause != "summarised"]
    parts = [f"{count(causes.count(cause), 'message')} {cause}" for cause in dict.fromkeys(causes)]
    if call.summary:
        before = trail.before(call)
        fall = f" {before.input_tokens:,} → {call.input_tokens:,}" if before else ""
        parts.insert(0, ("compacted" if on_demand(call) else "summarised") + fall)
    return ", ".join(parts)


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds") if 0 < seconds < 1e11 else ""


def calls_csv(trail: Trail) -> str:
    names, kinds = CallRow.__struct_fields__[:-1], get_args(Kind)
    rows = (
        [*(getattr(row, name) for name in names), *(row.parts.get(kind, 0) for kind in kinds)]
        for row in call_rows(trail)
    )
    return _csv([*names, *(f"{kind}_tokens" for kind in kinds)], rows)


def links_csv(links: Iterable[Link]) -> str:
    rows = ([link.kind, link.record, link.status, link.proof, link.tokens] for link in links)
    return _csv(["kind", "record", "status", "checked_by", "tokens"], rows)


def _csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    # Quotes keep a semicolon or a tab from starting a new cell, whatever the spreadsheet splits on.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_inert(cell) if isinstance(cell, str) else cell for cell in r] for r in [header, *rows])
    return text.getvalue()


def _inert(text: str) -> str:
    text = " ".join(encodable(text).split())
    return ";".join(
        f"'{part}" if part.lstrip(' "').startswith(_FORMULA_OPENINGS) else part for part in text.split(";")
    )
