"""The pydantic-ai capability that records a trail."""

import copy
import os
from collections.abc import AsyncGenerator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple
from uuid import uuid4

try:
    from pydantic_ai import AgentRunResult, RunContext, ToolDefinition
    from pydantic_ai.capabilities import (
        AbstractCapability,
        CapabilityOrdering,
        WrapRunHandler,
        WrapToolExecuteHandler,
    )
    from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart
    from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
    from pydantic_ai.models.wrapper import WrapperModel
    from pydantic_ai.settings import ModelSettings

    from ctxviz.recording import pydantic_ai_budget as budget
    from ctxviz.recording import pydantic_ai_messages as convert
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'Recording pydantic-ai needs an extra. In a clone, run: pip install ".[pydantic-ai]"'
    ) from error

from ctxviz.recording.journal import Invocation, Journal, Ticket, logger
from ctxviz.trail.calls import Agent, CallKind
from ctxviz.trail.keys import describe_error
from ctxviz.trail.policy import Policy
from ctxviz.trail.text import encodable


class _Scope(NamedTuple):
    """Whose calls these are."""

    journal: Journal
    invocation: Invocation
    agent: Agent


_inside_tool: ContextVar[_Scope | None] = ContextVar("ctxviz_inside_tool", default=None)
"""Set while a tool runs, so that a recorded agent which it starts joins the trail as a subagent."""


class PydanticRecorder(AbstractCapability[Any]):
    """Records every model call and tool result of a pydantic-ai agent, in `folder/trails/`.

        agent = Agent(model, capabilities=[..., ctxviz.PydanticRecorder("offload")])

    A trail is one conversation. For pydantic-deep, `folder` should be the workspace's `.deep`.
    `name` labels the trails. `policy` replaces the one that is read from the agent's capabilities.
    """

    def __init__(
        self, folder: str | os.PathLike[str], name: str | None = None, policy: Policy | None = None
    ) -> None:
        self.folder = Journal.of(folder).folder
        self._name, self._policy = encodable(name or ""), policy
        self._scope: _Scope | None = None
        self._offload_at: int | None = None

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        # Innermost, it sees requests after every other layer, and tool results before any.
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> PydanticRecorder:
        run, journal, caller = copy.copy(self), Journal.of(self.folder), _inside_tool.get()
        if caller and caller.journal is journal:
            name = encodable((ctx.agent and ctx.agent.name) or caller.agent.name)
            run._scope = caller._replace(agent=Agent(name, uuid4().hex[:12], caller.agent.call_id))
        else:
            thread = encodable(ctx.conversation_id or "")
            run._scope = _Scope(journal, Invocation(thread, self._name, self._policy), Agent())
        return run

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        assert self._scope
        with ExitStack() as overrides:
            with _harmless():
                layers = budget.layers_of(ctx)
                seen = budget.policy_of(layers, getattr(ctx.model, "context_window", None))
                self._offload_at = seen.offload_at
                self._scope.invocation.policy = self._scope.invocation.policy or seen
                for summariser in budget.summarisers(layers):
                    if isinstance(summariser.model, Model):
                        recorded = _RecordedModel(summariser.model, self._scope, "summary")
                        overrides.enter_context(summariser.override(model=recorded))
            return await handler()

    def get_wrapper_model(self, model: Model) -> Model | None:
        return _RecordedModel(model, self._scope, "agent") if self._scope else None

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        assert self._scope
        tool = Agent(encodable(call.tool_name), "", encodable(call.tool_call_id))
        token = _inside_tool.set(self._scope._replace(agent=tool))
        try:
            return await handler(args)
        finally:
            _inside_tool.reset(token)

    async def after_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        result: Any,
    ) -> Any:
        assert self._scope
        journal, invocation, agent = self._scope
        with _harmless():
            journal.returned(invocation, agent, convert.from_result(call, result, self._offload_at))
        return result


class _RecordedModel(WrapperModel):
    """Hooks see a request before pydantic-ai has finished with it. A model sees what is sent."""

    def __init__(self, wrapped: Model, scope: _Scope, kind: CallKind) -> None:
        super().__init__(wrapped)
        self._scope, self._kind = scope, kind

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        with self._call(messages, model_request_parameters) as ticket:
            response = await super().request(messages, model_settings, model_request_parameters)
        self._end(ticket, response)
        return response

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        opening = super().request_stream(messages, model_settings, model_request_parameters, run_context)
        with self._call(messages, model_request_parameters) as ticket:
            async with opening as stream:
                yield stream
        self._end(ticket, stream.get())

    @contextmanager
    def _call(
        self, messages: list[ModelMessage], parameters: ModelRequestParameters
    ) -> Iterator[Ticket | None]:
        journal, invocation, agent = self._scope
        ticket = None
        with _harmless():
            items = list(convert.input_items(messages, parameters))
            after = next((convert.slot(each) for each in reversed(messages) if each.kind == "response"), "")
            model = (self.system, self.model_name)
            ticket = journal.start(invocation, agent, self._kind, model, items, convert.describe, after)
        try:
            yield ticket
        except BaseException as error:
            if ticket:
                journal.fail(ticket, error)
            raise

    def _end(self, ticket: Ticket | None, response: ModelResponse) -> None:
        if ticket:
            with _harmless():
                reply, usage = convert.from_response(response), convert.usage_of(response)
                self._scope.journal.end(ticket, reply, convert.slot(response), usage)


@contextmanager
def _harmless() -> Iterator[None]:
    """pydantic-ai, unlike LangChain, lets an observer's error end the run."""
    try:
        yield
    except Exception as error:
        logger.warning("ctxviz could not record a step of this run: %s", describe_error(error))
