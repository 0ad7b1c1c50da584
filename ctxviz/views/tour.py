"""The tour's story, told from the trail of a real `large-report` run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from ctxviz.agents.catalog import RECALL_QUESTIONS
from ctxviz.analysis.changes import on_demand
from ctxviz.analysis.summaries import replacement
from ctxviz.trail.calls import Call
from ctxviz.trail.messages import Piece
from ctxviz.trail.text import count, headline, short
from ctxviz.trail.trail import Trail
from ctxviz.views.headline import Stat

RECALLED = "blue heron statue"


@dataclass
class Step:
    sentence: str
    stats: list[Stat]
    call: Call
    """The last that the picture shows."""
    picture: Literal["chart", "unmanaged chart", "inspector", "recall"]
    turns: list[tuple[Piece, str]] = field(default_factory=list)


def _offload(trail: Trail) -> tuple[Call, Piece, Piece] | None:
    previews = ((piece, call) for piece, call in list(trail.first_seen.items()) if piece.kind == "preview")
    return next(((call, p, trail.originals[p].piece) for p, call in previews if p in trail.originals), None)


def _summary(trail: Trail, asked_for: bool) -> tuple[Call, Call] | None:
    calls = (call for call in trail.calls_of() if call.summary and on_demand(call) == asked_for)
    return next(((before, call) for call in calls if (before := trail.before(call))), None)


def _window(trail: Trail) -> int:
    return (trail.policy and trail.policy.window) or 1


def _big_result(trail: Trail) -> Step | None:
    if not (found := _offload(trail)):
        return None
    call, preview, whole = found
    sentence = (
        f"A tool returns {short(whole.tokens)} tokens, {whole.tokens / _window(trail):.1f} times the"
        " model's window, so deepagents stores the result and the context hardly grows."
    )
    figures = [("The tool returned", whole.tokens), ("The model got", preview.tokens)]
    stats = [Stat(name, f"~{tokens:,}", "tokens") for name, tokens in figures]
    return Step(sentence, [*stats, Stat("Window", f"{_window(trail):,}", "tokens")], call, "unmanaged chart")


def _preview(trail: Trail) -> Step | None:
    if not (found := _offload(trail)):
        return None
    call, preview, whole = found
    sentence = (
        "The model sees only a preview, with the first and last lines and the path of the whole record."
    )
    stats = [
        Stat("Preview", f"~{preview.tokens:,}", "tokens"),
        Stat("Record", f"~{whole.tokens:,}", "tokens"),
    ]
    return Step(sentence, [*stats, Stat("Shown", f"{preview.tokens / whole.tokens:.1%}")], call, "inspector")


def _filling(trail: Trail) -> Step | None:
    if not (found := _summary(trail, asked_for=False)):
        return None
    before, _ = found
    calls = [call for call in trail.calls_of() if call.number <= before.number]
    sentence = f"Every call sends the whole conversation again, so in {len(calls)} calls the window fills up."
    stats = [
        Stat("First call", f"{calls[0].input_tokens:,}", "tokens"),
        Stat(
            f"Call {before.number}",
            f"{before.input_tokens:,}",
            f"{before.input_tokens / _window(trail):.0%} full",
        ),
        Stat("Sent so far", short(sum(call.input_tokens for call in calls)), "tokens"),
    ]
    return Step(sentence, stats, before, "chart")


def _fall(before: Call, call: Call) -> list[Stat]:
    return [
        Stat("Before", f"{before.input_tokens:,}", "tokens"),
        Stat("After", f"{call.input_tokens:,}", "tokens"),
        Stat("Freed", f"{1 - call.input_tokens / before.input_tokens:.0%}"),
    ]


def _summarised(trail: Trail) -> Step | None:
    if not (found := _summary(trail, asked_for=False)):
        return None
    replaced = count(len(replacement(trail, found[1]).messages), "old message")
    sentence = f"At the trigger a summary takes the place of {replaced}, which move to a history file."
    return Step(sentence, _fall(*found), found[1], "inspector")


def _compacted(trail: Trail) -> Step | None:
    if not (found := _summary(trail, asked_for=True)):
        return None
    sentence = "There is no need to wait for the trigger: the conversation can be compacted on demand."
    return Step(sentence, _fall(*found), found[1], "chart")


def _recall(trail: Trail) -> Step | None:
    calls = trail.calls_of()
    asked = [call for call in calls[-8:] if trail.message(list(call.input)[-1]).text == RECALL_QUESTIONS[-1]]
    last = calls[-1]
    if not asked or not last.reply or trail.message(last.reply).tool_calls:
        return None
    pieces = [*last.input.between(len(asked[0].input) - 1, len(last.input)), last.reply]
    turns = [(p, headline(m.shown, 170)) for p, m in trail.messages(pieces) if p.role != "tool"]
    sentence = (
        "Asked about a sentence that left its context, the agent follows the summary's path and finds it."
    )
    stats = [
        Stat("Look-ups", str(len(turns) - 2)),
        Stat("Read back", f"~{sum(piece.tokens for piece in pieces if piece.role == 'tool'):,}", "tokens"),
    ]
    return Step(sentence, stats, last, "recall", turns)


STEPS: dict[str, Callable[[Trail], Step | None]] = {
    "A big result": _big_result,
    "Its preview": _preview,
    "The window fills": _filling,
    "A summary": _summarised,
    "Compact now": _compacted,
    "Recall": _recall,
}
"""Each gives None until the run has got that far."""
