"""What the model saw on one call, and how that differs from the call before."""

from typing import NamedTuple

from ctxviz.analysis.caching import cache_breaks
from ctxviz.analysis.changes import Cause, changes
from ctxviz.analysis.cost import Pricing, call_cost
from ctxviz.analysis.scan import with_lf
from ctxviz.trail import wording
from ctxviz.trail.messages import Message, Piece
from ctxviz.trail.text import headline
from ctxviz.views.limits import limits
from ctxviz.views.markup import render
from ctxviz.views.scene import Scene
from ctxviz.views.selection import REPLY
from ctxviz.views.table import paged

MESSAGES_A_PAGE = 100
UNFOLDED = 4_000
"""Characters of a message that show in a list."""


class Row(NamedTuple):
    number: int
    piece: Piece
    tokens: int
    line: str
    new: bool = False


def first_line(message: Message) -> str:
    if summary := wording.read_summary(message):
        return headline(summary.text)
    if preview := wording.read_preview(message):
        return f"Stands for {wording.record_name(preview.path)}"
    return headline(message.shown)


def unfolded(message: Message, around: str = "") -> str:
    """The start of a message or, if it holds the text further on, the part around that."""
    text = message.shown
    start = max(0, text.find(around) - UNFOLDED // 2)
    return "…" * bool(start) + with_lf(text[start : start + UNFOLDED]) + "…" * (len(text) > start + UNFOLDED)


def call_pane(scene: Scene, pricing: Pricing | None) -> str:
    trail, call, chosen = scene.trail, scene.call, scene.piece
    assert trail
    shares, added = (
        call.shares([piece.tokens for piece in scene.sent]),
        set(call.added if call.previous else ()),
    )
    rows = [Row(n, p, t, "", p in added) for n, (p, t) in enumerate(zip(scene.sent, shares, strict=True), 1)]
    schemas, rows = (
        [r for r in rows if r.piece.kind == "schema"],
        [r for r in rows if r.piece.kind != "schema"],
    )
    if call.reply:
        rows.append(Row(REPLY, call.reply, call.output_tokens, ""))
    place = next((index for index, row in enumerate(rows) if row.piece == chosen), len(rows) - 1)
    rows, page, pages = paged(rows, scene.selection.earlier or place // MESSAGES_A_PAGE + 1, MESSAGES_A_PAGE)
    lines = trail.digest([row.piece for row in rows], first_line)

    left: dict[Cause, list[int]] = {}
    for change in changes(trail, call):
        if change.was.kind != "summary":
            left.setdefault(change.cause, []).append(change.tokens)
    breaks = scene.remember("breaks", lambda: {each.call: each for each in cache_breaks(trail)})
    broke = breaks.get(call.number)
    stands_in = chosen and (chosen.kind in ("preview", "summary") or has_original(scene, chosen))
    return render(
        "call",
        scene=scene,
        call=call,
        before=trail.before(call) if call.kind == "agent" else None,
        neighbours=scene.neighbours,
        rows=[row._replace(line=lines[row.piece]) for row in rows],
        schemas=schemas,
        page=page,
        pages=pages,
        text=unfolded(trail.message(chosen)) if chosen and stands_in else "",
        left=left,
        window=scene.remember(
            ("limits", scene.window.agent), lambda: limits(trail, scene.window.calls)
        ).window,
        broke=broke,
        broke_at=scene.sent.index(broke.piece) + 1 if broke else 0,
        dollars=call_cost(call, pricing),
        basis=pricing.basis if pricing and call_cost(call) is None else "",
        subagents={w.agent.call_id: w.calls[0].number for w in scene.windows if w.agent and w.agent.call_id},
        record_name=wording.record_name,
    )


def has_original(scene: Scene, piece: Piece) -> bool:
    """Whether the tool returned something other than this message."""
    original = scene.trail.originals.get(piece) if scene.trail else None
    return original is not None and original.piece.key != piece.key
