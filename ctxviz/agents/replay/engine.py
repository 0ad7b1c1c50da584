"""Play a script through a policy's middleware, and record what the model would have been sent.

The middleware's own hooks are called in the order that an agent's graph calls them. With no graph
there is no tool that could run, and paused, forked and nested runs keep their recorded order.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from deepagents.middleware.summarization import SummarizationToolMiddleware
from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain.tools import ToolRuntime
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, ToolMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.runnables import ensure_config
from langchain_core.tools import StructuredTool
from langgraph.types import Command

from ctxviz.agents import layers
from ctxviz.agents.replay.backend import ReplayBackend
from ctxviz.agents.replay.prompt import Prompt, prompt_under
from ctxviz.agents.replay.script import Script, Step
from ctxviz.agents.replay.stand_in import Scribe, StandIn, settled
from ctxviz.analysis.prices import split_model
from ctxviz.recording.journal import Invocation, Journal
from ctxviz.recording.langchain import from_message, to_message
from ctxviz.trail import wording
from ctxviz.trail.calls import Usage
from ctxviz.trail.messages import Piece
from ctxviz.trail.policy import Policy
from ctxviz.trail.progress import Progress, silently
from ctxviz.trail.text import CHARS_PER_TOKEN

Layer = AgentMiddleware[Any, Any, Any]
NO_COMPACT_TOOL = f"Error: {wording.COMPACT_TOOL} is not a valid tool."


@dataclass
class _Conversation:
    """An agent's state after one of its calls."""

    state: dict[str, Any] = field(default_factory=lambda: {"messages": []})
    step: Step | None = None
    usage: Usage | None = None
    sent: list[AnyMessage] = field(default_factory=list)
    summarised: tuple[AnyMessage, ...] = ()
    """Messages that have been taken out of `state`."""

    @property
    def messages(self) -> list[AnyMessage]:
        return cast(list[AnyMessage], self.state["messages"])

    def copy(self) -> _Conversation:
        return replace(self, state={**self.state, "messages": [*self.messages]})

    def update(self, command: Command[Any] | None) -> None:
        changes = dict(command.update or {}) if command else {}
        if changed := {message.id: message for message in changes.pop("messages", [])}:
            self.messages[:] = [changed.get(message.id, message) for message in self.messages]
        self.state.update(changes)

    def set_aside_summarised(self) -> None:
        """Each layer walks all the messages that it is given, which would make a long run quadratic."""
        event = self.state.get(wording.SUMMARY_EVENT, {})
        if cutoff := event.get(wording.CUTOFF_INDEX):
            self.summarised += tuple(self.messages[:cutoff])
            del self.messages[:cutoff]
            moved = {wording.CUTOFF_INDEX: 0, wording.CREATED_INDEX: event[wording.CREATED_INDEX] - cutoff}
            self.state[wording.SUMMARY_EVENT] = event | moved

    def forget_summary(self) -> None:
        self.state, self.summarised = {"messages": [*self.summarised, *self.messages]}, ()


def play(script: Script, policy: Policy, into: Path, progress: Progress = silently) -> None:
    """Write the replay to a new folder. It ends early at a call that deepagents could not make fit."""
    journal = Journal(into)
    try:
        _Replay(script, policy, journal).play(progress)
    finally:
        journal.close()


class _Replay:
    def __init__(self, script: Script, policy: Policy, journal: Journal) -> None:
        self.script, self.policy, self.journal = script, policy, journal
        self.scribe, self.backend = Scribe(script, journal), ReplayBackend(journal.folder)
        self.step = script.steps[0]
        self.invocations: dict[str, Invocation] = {}
        self.prompts: dict[tuple[Piece, ...], Prompt] = {}
        self.made_ids = 0

        provider = self.step.model[0]
        self.model = layers.with_window(StandIn(provider=provider, summarise=self._summarise), policy)
        self.summariser = StandIn(provider=provider, summarise=self._summarise) if policy.summariser else None
        made = layers.middleware(policy, self.model, self.backend, self.summariser)
        self.compaction = next((m for m in made if isinstance(m, SummarizationToolMiddleware)), None)
        self.around_calls = [m for m in made if _has(m, "wrap_model_call") and m is not self.compaction]
        self.around_tools = [m for m in made if _has(m, "wrap_tool_call")]

    @property
    def invocation(self) -> Invocation:
        if (recorded := self.step.invocation) not in self.invocations:
            name = f"{self.script.name} (replay)"
            self.invocations[recorded] = Invocation(f"{self.script.thread}-replay", name, self.policy)
        return self.invocations[recorded]

    @property
    def prompt(self) -> Prompt:
        if (fixed := self.step.fixed) not in self.prompts:
            tool = self.compaction.tools[0] if self.compaction else None
            self.prompts[fixed] = prompt_under([(piece, self.script.texts[piece]) for piece in fixed], tool)
        return self.prompts[fixed]

    def play(self, progress: Progress) -> None:
        followers = Counter(step.previous for step in self.script.steps)
        after = {0: _Conversation()}
        for done, step in enumerate(self.script.steps):
            progress("Replaying", done, len(self.script.steps))
            self.step = step
            followers[step.previous] -= 1
            conversation = (
                after[step.previous].copy() if followers[step.previous] else after.pop(step.previous)
            )
            if self.script.forgets and conversation.step and conversation.step.invocation != step.invocation:
                conversation.forget_summary()
            known = len(conversation.messages)
            self._take_in(conversation)
            try:
                self._call(conversation)
            except ContextOverflowError as error:
                refused = [*conversation.sent, *conversation.messages[known:]]
                self.scribe.refused_call(self.invocation, step, self.prompt.sent, refused, error)
                return
            conversation.set_aside_summarised()
            after[step.number] = conversation

    def _take_in(self, conversation: _Conversation) -> None:
        """Add the step's new messages, passing tool results through the layers."""
        reply = conversation.step.reply if conversation.step else None
        asked_by_model = True
        for piece in self.step.new:
            message = cast(AnyMessage, from_message(self.script.texts[piece]))
            self.made_ids += 1
            message.id = piece.slot or f"{piece.key.hex()}#{self.made_ids}"
            if piece.kind == "summary":
                message.additional_kwargs["lc_source"] = wording.SUMMARY_SOURCE
            elif isinstance(message, AIMessage):
                asked_by_model = bool(reply and (piece.slot or piece.key) == (reply.slot or reply.key))
                _add_report(message, self.step, conversation.usage if asked_by_model else None)
            elif isinstance(message, ToolMessage):
                if message.name == wording.COMPACT_TOOL:
                    message.content = self._compact(conversation, message, asked_by_model)
                message = self._tool_result(conversation, message)
            conversation.messages.append(settled(message))

    def _tool_result(self, conversation: _Conversation, raw: ToolMessage) -> ToolMessage:
        if raw.name == "read_file" and self.policy.offload_at and isinstance(raw.content, str):
            # The threshold also caps this tool, from inside, where no hook reaches.
            raw.content = raw.content[: self.policy.offload_at * CHARS_PER_TOKEN]
        self.journal.returned(self.invocation, self.step.agent, to_message(raw))
        handler: Any = lambda request: raw  # noqa: E731
        for layer in reversed(self.around_tools):
            handler = partial(layer.wrap_tool_call, handler=handler)
        tool_call: Any = {"name": raw.name or "", "args": {}, "id": raw.tool_call_id}
        shown: ToolMessage = handler(ToolCallRequest(tool_call, None, {}, _runtime(conversation, raw)))
        shown.id = raw.id
        return shown

    def _compact(self, conversation: _Conversation, recorded: ToolMessage, asked_by_model: bool) -> Any:
        """Run the real tool, and give its answer. A compaction that a person forced is forced again."""
        compaction = self.compaction
        forced = not asked_by_model and not recorded.text.startswith(wording.IDLE_COMPACTION)
        if forced and self.policy.summarise_at:
            compaction = layers.forced_compaction(self.summariser or self.model, self.backend)
        if not compaction:
            return NO_COMPACT_TOOL
        tool = compaction.tools[0]
        assert isinstance(tool, StructuredTool) and tool.func
        update = tool.func(_runtime(conversation, recorded)).update
        [answer] = update.pop("messages")
        conversation.state.update(update)
        return answer.content

    def _call(self, conversation: _Conversation) -> None:
        prompt = self.prompt

        def answer(request: ModelRequest[Any]) -> ModelResponse[Any]:
            step = self.step
            if ensure_config().get("metadata", {}).get("lc_source") == wording.SUMMARY_SOURCE:
                summary = self.scribe.summary_call(
                    self.invocation, step, step.model, prompt.sent, request.messages
                )
                return ModelResponse([summary])
            conversation.usage = self.scribe.agent_call(self.invocation, step, prompt.sent, request.messages)
            conversation.sent = request.messages
            return ModelResponse([])

        offloading, *inner = self.around_calls
        handler: Any = answer
        for layer in reversed(inner):
            handler = partial(_wrapped, layer, conversation, handler)

        def with_prompt(request: ModelRequest[Any]) -> Any:
            # The recorded schemas have been through the outermost layer once already.
            return handler(request.override(system_message=prompt.system, tools=prompt.tools))

        state: Any = conversation.state
        request: ModelRequest[Any] = ModelRequest(
            model=self.model, messages=[*conversation.messages], state=state
        )
        _wrapped(offloading, conversation, with_prompt, request)
        conversation.step = self.step

    def _summarise(self, messages: list[BaseMessage]) -> AIMessage:
        model = split_model(self.policy.summariser) if self.policy.summariser else self.step.model
        return self.scribe.summary_call(self.invocation, self.step, model, [], messages)


def _wrapped(layer: Layer, conversation: _Conversation, handler: Any, request: ModelRequest[Any]) -> Any:
    response = layer.wrap_model_call(request, handler)
    if isinstance(response, ExtendedModelResponse):
        conversation.update(response.command)
        return response.model_response
    return response


def _has(layer: Layer, hook: str) -> bool:
    return getattr(type(layer), hook) is not getattr(AgentMiddleware, hook)


def _runtime(conversation: _Conversation, result: ToolMessage) -> Any:
    return ToolRuntime(conversation.state, None, {}, lambda chunk: None, result.tool_call_id, None)


def _add_report(reply: AIMessage, step: Step, usage: Usage | None) -> None:
    """Summarisation goes by the last reply's reported usage as well as by its own count."""
    reply.response_metadata = {"model_provider": step.model[0] or None, "model_name": step.model[1]}
    if usage:
        total = usage.input + usage.output
        reply.usage_metadata = UsageMetadata(
            input_tokens=usage.input, output_tokens=usage.output, total_tokens=total
        )
