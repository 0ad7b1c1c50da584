"""A recorded run with its context management taken out: what was said, in full, and when."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from statistics import mean

from msgspec.structs import replace

from ctxviz.agents.replay.calibration import Calibration, Size, calibrate, size_of
from ctxviz.trail import wording
from ctxviz.trail.calls import Agent, Call, Result, Usage
from ctxviz.trail.errors import Unusable
from ctxviz.trail.folder import Folder
from ctxviz.trail.messages import FIXED_KINDS, Message, Piece
from ctxviz.trail.text import CHARS_PER_TOKEN
from ctxviz.trail.trail import Trail

USUAL_SUMMARY_TOKENS = 300
"""The size of a stand-in where the run has no summary to measure."""


@dataclass(slots=True)
class Step:
    """One of an agent's own calls."""

    number: int
    previous: int
    """The step whose conversation this one carries on; 0 if it starts one."""
    agent: Agent
    invocation: str
    model: tuple[str, str]
    """Provider and name."""
    fixed: tuple[Piece, ...]
    """The system prompt's parts, and the tool schemas."""
    new: list[Piece]
    """What joined the conversation since the previous step."""
    reply: Piece | None
    error: str
    usage: Usage | None
    size: Size


@dataclass
class Script:
    thread: str
    name: str
    steps: list[Step]
    texts: dict[Piece, Message]
    """A preview's text here is the original's."""
    calibration: Calibration
    summary_sizes: dict[int, int]
    """Characters, by the number of the step that first saw the summary."""
    forgets: bool
    """Without a checkpointer, each invocation starts from the whole history again."""

    @cached_property
    def _smallest(self) -> dict[Agent, Step]:
        counted = sorted((step for step in self.steps if step.usage), key=lambda step: -sum(step.size))
        return {step.agent: step for step in counted}

    def reported(self, step: Step, size: Size) -> float:
        """What the provider would have reported for this step, had its input been of that size."""
        least = self._smallest.get(step.agent, step)
        low, high = ((each.size, each.usage.input if each.usage else 0) for each in (least, step))
        return self.calibration.predict(size, low, high)

    def summary_size(self, step: Step) -> int:
        usual = mean(self.summary_sizes.values() or [USUAL_SUMMARY_TOKENS * CHARS_PER_TOKEN])
        return self.summary_sizes.get(step.number, round(usual))


@dataclass
class _Conversation:
    """What tells a message that is new from one that is shown again, or shown changed."""

    slots: set[str] = field(default_factory=set)
    results: list[Result] = field(default_factory=list)


def script_of(folder: Folder, trail: Trail) -> Script:
    calls = [call for call in list(trail.calls) if call.kind == "agent"]
    if not calls:
        raise Unusable("This trail has no call by an agent, so there is nothing to replay.")
    conversations: dict[Agent, _Conversation] = defaultdict(_Conversation)
    for result in list(trail.results):
        conversations[result.agent].results.append(result)
    steps: dict[int, Step] = {}
    for call in calls:
        steps[call.number] = _step(trail, call, steps.get(call.previous), conversations[call.agent])
    texts = _texts(folder, trail, list(steps.values()))
    summaries = {call.number: summary for call in calls if (summary := call.summary)}
    sizes = {} if trail.origin == "history" else _summary_sizes(trail, summaries)
    histories = {piece.cites for n, piece in summaries.items() if steps[n].agent == calls[0].agent} - {""}
    forgets = trail.origin == "recording" and (trail.id == calls[0].invocation or len(histories) > 1)
    return Script(trail.id, trail.name, [*steps.values()], texts, calibrate(trail), sizes, forgets)


def stored_text(folder: Folder, preview: Piece) -> str | None:
    record = folder.records.get(wording.record_name(preview.cites))
    return record.read().decode(errors="replace") if record else None


def _step(trail: Trail, call: Call, previous: Step | None, conversation: _Conversation) -> Step:
    if previous and not any(piece.kind in FIXED_KINDS for piece in [*call.added, *call.removed]):
        fixed = previous.fixed
    else:
        fixed = tuple(takewhile(lambda piece: piece.kind in FIXED_KINDS, call.input))
    talk = [piece for piece in call.added if piece not in fixed]
    before = trail.before(call)
    if before and _carries_on(before, call, talk, len(fixed)):
        new = [p for p in talk if p.kind != "summary" and p.slot not in conversation.slots]
        new = _with_unseen_step(before, call, new, conversation) if call.removed else new
    else:
        previous, new = None, [piece for piece in call.input if piece not in fixed]
    conversation.slots.update(piece.slot for piece in new if piece.slot)
    return Step(
        call.number,
        previous.number if previous else 0,
        call.agent,
        call.invocation,
        (call.provider, call.model),
        fixed,
        new,
        call.reply,
        call.error,
        call.usage,
        size_of(call.estimates),
    )


def _carries_on(before: Call, call: Call, talk: list[Piece], fixed: int) -> bool:
    """Whether anything joins a call to the one before. A thread's id can be used for a new conversation."""
    return len(talk) + fixed < len(call.input) or bool(call.summary) or before.reply in talk


def _with_unseen_step(before: Call, call: Call, new: list[Piece], conversation: _Conversation) -> list[Piece]:
    """A reply and its results can be summarised before any call sees them."""
    reply = before.reply
    if not reply or not reply.slot or reply.slot in conversation.slots | {piece.slot for piece in new}:
        return new
    shown = {piece.call_id for piece in new}
    results = [
        replace(result.piece, slot=f"{reply.slot}-{result.piece.call_id}")
        for result in conversation.results
        if before.started <= result.at <= call.started and result.piece.call_id not in shown
    ]
    return [reply, *results, *new]


def _texts(folder: Folder, trail: Trail, steps: Sequence[Step]) -> dict[Piece, Message]:
    said = [piece for step in steps for piece in [*step.fixed, *step.new, step.reply] if piece]
    raw = {piece: result.piece if (result := trail.originals.get(piece)) else piece for piece in said}
    texts = dict(zip(raw, trail.read(list(raw.values())), strict=True))
    for piece in raw:
        if raw[piece].kind == "preview" and (original := stored_text(folder, piece)) is not None:
            media = texts[piece].other_blocks  # A record holds only the text.
            content = [{"type": "text", "text": original}, *media] if media else original
            texts[piece] = replace(texts[piece], content=content)
    return texts


def _summary_sizes(trail: Trail, summaries: dict[int, Piece]) -> dict[int, int]:
    return {
        number: len(summary.text if (summary := wording.read_summary(message)) else message.text)
        for number, message in zip(summaries, trail.read(list(summaries.values())), strict=True)
    }
