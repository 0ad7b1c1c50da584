"""A run as it goes: the conversation, how full the window is, and the files as they appear."""

import heapq
import time
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ctxviz.agents.runs import RunState
from ctxviz.analysis.changes import on_demand
from ctxviz.trail.calls import Call
from ctxviz.trail.messages import FIXED_KINDS, Message, Piece
from ctxviz.views.call_pane import first_line, unfolded
from ctxviz.views.limits import limits
from ctxviz.views.markup import render
from ctxviz.views.scene import Scene, numbered
from ctxviz.views.selection import REPLY

_NEWEST_TURNS = 80
_NEWEST_FILES = 6


class Turn(NamedTuple):
    piece: Piece
    call: Call
    speech: str
    """Empty for a tool's call or result, which takes one line."""
    line: str

    @property
    def place(self) -> dict[str, object]:
        number = REPLY if self.piece is self.call.reply else numbered(self.call).index(self.piece) + 1
        return {"page": "trail", "call": self.call.number, "message": number}


def conversation(scene: Scene | None, run: RunState) -> str:
    turns, trail = [], scene.trail if scene else None
    if scene and trail:
        newest = list(islice(_newest_first(scene), _NEWEST_TURNS))[::-1]
        said = trail.digest([piece for piece, _ in newest], _said)
        turns = [Turn(piece, call, *said[piece]) for piece, call in newest]
    return render("conversation", turns=turns, run=run, trail=trail, on_demand=on_demand, most=_NEWEST_TURNS)


def gauge(scene: Scene) -> str:
    assert scene.trail
    calls = scene.windows[0].calls
    return render("gauge", call=calls[-1], limits=limits(scene.trail, calls))


def feed(scene: Scene, run: RunState) -> str:
    newest = heapq.nlargest(_NEWEST_FILES, scene.folder.records.items(), key=lambda pair: pair[1].modified)
    files = [
        (name, file.size, time.strftime("%H:%M:%S", time.localtime(file.modified))) for name, file in newest
    ]
    return render("feed", files=files, total=len(scene.folder.records), run=run)


def _newest_first(scene: Scene) -> Iterator[tuple[Piece, Call]]:
    assert scene.trail
    for call in reversed(scene.windows[0].calls):
        if call.reply:
            yield call.reply, call
        before = scene.trail.before(call)
        replied = before.reply if before else None
        if call.summary:
            yield call.summary, call
        for piece in reversed(call.added):
            shown_already = replied and (piece.slot == replied.slot or piece.key == replied.key)
            rewritten = any(piece.slot and piece.slot == old.slot for old in call.removed)
            if piece.kind not in (*FIXED_KINDS, "summary") and not shown_already and not rewritten:
                yield piece, call


def _said(message: Message) -> tuple[str, str]:
    speaks = message.role in ("user", "assistant") and not message.tool_calls
    return unfolded(message) if speaks else "", first_line(message)
