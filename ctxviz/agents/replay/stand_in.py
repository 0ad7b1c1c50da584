"""Stands where the model stood: records what it is sent, and answers from the script."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from langchain_core.language_models import BaseChatModel, LangSmithParams
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from ctxviz.agents.replay.calibration import Size
from ctxviz.agents.replay.script import Script, Step
from ctxviz.recording.inputs import Item
from ctxviz.recording.journal import Invocation, Journal, Ticket
from ctxviz.recording.langchain import to_message
from ctxviz.recording.writer import Writer
from ctxviz.trail.calls import CallKind, Usage
from ctxviz.trail.messages import Message, Piece
from ctxviz.trail.text import estimate_tokens

Fixed = list[tuple[Piece, Message]]
_FILLER = "A replay has no model, so this stands in for a summary of the recorded size. "


class RecordedFailure(Exception):
    """The recorded call failed, so its replay does."""


class StandIn(BaseChatModel):
    """What the middleware asks of a model: its window, its provider, and summaries."""

    provider: str
    summarise: Callable[[list[BaseMessage]], AIMessage]

    @property
    def _llm_type(self) -> str:
        # LangChain counts fewer characters to a token for Anthropic's models.
        return "anthropic-chat" if self.provider == "anthropic" else "replay"

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        return LangSmithParams(ls_provider=self.provider, ls_model_type="chat")

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self.summarise(messages))])


class _Settled:
    """Clearing copies the whole history on every call, though it only ever replaces messages."""

    def __deepcopy__(self, memo: object = None) -> Self:
        return self


class _SettledReply(_Settled, AIMessage):
    pass


class _SettledResult(_Settled, ToolMessage):
    pass


def settled(message: AnyMessage) -> AnyMessage:
    """The same message, which costs nothing to copy."""
    if isinstance(message, AIMessage):
        return _SettledReply.model_construct(**dict(message))
    return _SettledResult.model_construct(**dict(message)) if isinstance(message, ToolMessage) else message


class _Sent(NamedTuple):
    content: object
    item: Item
    tokens: int


@dataclass
class Scribe:
    """Writes the replayed calls to a recording."""

    script: Script
    journal: Journal
    _known: dict[object, _Sent] = field(default_factory=dict)
    _last: dict[object, list[_Sent]] = field(default_factory=dict)
    _endings: dict[int, str] = field(default_factory=dict)
    """The id of each step's newest message, by which the steps that carry on from it name it."""

    def agent_call(
        self, invocation: Invocation, step: Step, fixed: Fixed, messages: Sequence[BaseMessage]
    ) -> Usage | None:
        ticket, size, repeated = self._start(invocation, step, "agent", step.model, fixed, messages)
        usage = step.usage and self.script.calibration.usage(
            self.script.reported(step, size), step.usage.output, repeated
        )
        self._endings[step.number] = step.reply.slot if step.reply else messages[-1].id or ""
        if ticket and step.reply:
            self.journal.end(ticket, self.script.texts[step.reply], step.reply.slot, usage)
        elif ticket and step.error:
            self.journal.fail(ticket, RecordedFailure(step.error))
        return usage

    def refused_call(
        self,
        invocation: Invocation,
        step: Step,
        fixed: Fixed,
        messages: Sequence[BaseMessage],
        error: Exception,
    ) -> None:
        if ticket := self._start(invocation, step, "agent", step.model, fixed, messages)[0]:
            self.journal.fail(ticket, error)

    def summary_call(
        self,
        invocation: Invocation,
        step: Step,
        model: tuple[str, str],
        fixed: Fixed,
        messages: Sequence[BaseMessage],
    ) -> AIMessage:
        ticket, size, repeated = self._start(invocation, step, "summary", model, fixed, messages)
        length, calibration = max(1, self.script.summary_size(step)), self.script.calibration
        text = (_FILLER * (length // len(_FILLER) + 1))[: length - 1] + "…"
        sent = self.script.reported(step, size) if fixed else calibration.tokens(size)
        usage = step.usage and calibration.usage(sent, estimate_tokens(length) * calibration.text, repeated)
        if ticket:
            self.journal.end(ticket, Message("assistant", text), "", usage)
        return AIMessage(text)

    def _start(
        self,
        invocation: Invocation,
        step: Step,
        kind: CallKind,
        model: tuple[str, str],
        fixed: Fixed,
        messages: Sequence[BaseMessage],
    ) -> tuple[Ticket | None, Size, float]:
        """Also gives the input's size, and the share of it that repeats the agent's last call."""
        sent = [_Sent(piece, Item(piece, piece, (message, piece)), piece.tokens) for piece, message in fixed]
        sent += map(self._recognise, messages)
        tokens = Counter[bool]()
        for each in sent:
            tokens[each.item.source[0].role == "assistant"] += each.tokens
        repeated = 0
        for each, was in zip(sent, self._last.get(step.agent, []), strict=False):
            if each.content != was.content:
                break
            repeated += each.tokens
        if kind == "agent":
            self._last[step.agent] = sent
        after = self._endings.get(step.previous, "")
        items = [each.item for each in sent]
        ticket = self.journal.start(invocation, step.agent, kind, model, items, _describe, after)
        return ticket, Size(tokens[False], tokens[True]), repeated / (tokens.total() or 1)

    def _recognise(self, source: BaseMessage) -> _Sent:
        """A message is sent on many calls, and is measured once for as long as it stays the same."""
        content = source.content, source.__dict__.get("tool_calls")
        known = self._known.get(source.id)
        if not known or known.content != content:
            message = to_message(source)
            item = Item(source.id, message, (message, source.id or ""))
            known = self._known[source.id] = _Sent(content, item, message.tokens)
        return known


def _describe(writer: Writer, item: Item) -> tuple[object, list[Piece]]:
    message, place = item.source
    if isinstance(place, Piece):
        return item.content, [writer.piece(message, kind=place.kind, continues=place.continues)]
    return item.content, [writer.piece(message, place)]
