"""The layers of a policy that neither deepagents nor LangChain ships. None of them stores what it cuts."""

import sys
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from typing import Any

from deepagents.backends.protocol import BackendProtocol
from deepagents.middleware.summarization import SummarizationMiddleware
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, HumanMessage, ToolMessage
from langchain_core.messages.utils import count_tokens_approximately
from langgraph.types import Command

from ctxviz.recording.langchain import to_message
from ctxviz.trail import wording
from ctxviz.trail.text import CHARS_PER_TOKEN

ToolResult = ToolMessage | Command[Any]


class TruncateLines(AgentMiddleware[Any, Any]):
    """Cuts a tool result of more than `lines` lines to its head and tail.

    One that would still be over `offload_at` tokens is left whole, so that its record is whole too.
    """

    def __init__(self, lines: int, offload_at: int | None = None) -> None:
        self.lines, self.offload_at = lines, offload_at

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]
    ) -> ToolResult:
        return self._cut_result(handler(request), request.tool_call["name"])

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        return self._cut_result(await handler(request), request.tool_call["name"])

    def _cut_result(self, result: ToolResult, tool: str) -> ToolResult:
        if isinstance(result, ToolMessage):
            cut = result.model_copy(update={"content": self._cut(result.content)})
            most = None if tool in wording.FILE_TOOLS else self.offload_at
            return result if most and len(to_message(cut).record_text) > most * CHARS_PER_TOKEN else cut
        update = getattr(result, "update", None)
        if not (isinstance(update, dict) and isinstance(update.get("messages"), list)):
            return result
        messages = [
            self._cut_result(m, tool) if isinstance(m, ToolMessage) else m for m in update["messages"]
        ]
        return replace(result, update={**update, "messages": messages})

    def _cut(self, content: Any) -> Any:
        if isinstance(content, list):
            return [self._cut(block) for block in content]
        if isinstance(content, dict) and content.get("type") == "text":
            return {**content, "text": self._cut(content.get("text"))}
        if not isinstance(content, str):
            return content
        lines = content.removesuffix("\n").split("\n")
        omitted, head = len(lines) - self.lines, (self.lines + 1) // 2
        if omitted <= 0:
            return content
        return "\n".join([*lines[:head], f"... ({omitted} lines omitted) ...", *lines[head + omitted :]])


class SlidingWindow(AgentMiddleware[Any, Any]):
    """Shows the model the newest `messages` messages, after the summary or the request that they serve."""

    def __init__(self, messages: int) -> None:
        self.messages = messages

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(request.override(messages=self._newest(request.messages)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await handler(request.override(messages=self._newest(request.messages)))

    def _newest(self, messages: list[AnyMessage]) -> list[AnyMessage]:
        edge = len(messages) - self.messages
        if edge <= 0:
            return messages
        # A result needs its call. Leave both out, unless they are the newest step.
        candidates = [*range(edge, len(messages)), *range(edge, -1, -1)]
        start = next((i for i in candidates if not isinstance(messages[i], ToolMessage)), 0)
        earlier, kept = messages[:start], messages[start:]
        if earlier and earlier[0].additional_kwargs.get("lc_source") == wording.SUMMARY_SOURCE:
            return [earlier[0], *kept]
        if isinstance(kept[0], HumanMessage):
            return kept
        # Some providers refuse a conversation that opens with a reply.
        return [message for message in earlier if isinstance(message, HumanMessage)][-1:] + kept


def without_summaries(
    model: BaseChatModel, backend: BackendProtocol, truncate_args_at: int | None = None
) -> SummarizationMiddleware:
    """Takes the place of deepagents' summarisation, and only truncates old arguments.

    With no trigger, that middleware still steps in when the history outgrows the window, although a
    layer inside it may cut the history down. So its count stops at the one threshold that it needs.
    """

    def count(messages: Iterable[Any], tools: Any = None) -> int:
        if not truncate_args_at:
            return 0
        scaled = count_tokens_approximately(messages, tools=tools, use_usage_metadata_scaling=True)
        return min(scaled, truncate_args_at)

    return SummarizationMiddleware(
        model,
        backend=backend,
        keep=("messages", sys.maxsize),
        token_counter=count,
        truncate_args_settings={"trigger": ("tokens", truncate_args_at) if truncate_args_at else None},
    )
