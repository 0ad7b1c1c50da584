"""The LangChain callback handler that records a trail."""

import os
from collections.abc import Mapping
from functools import partial
from itertools import islice, takewhile
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.outputs import LLMResult
from msgspec import Struct, structs

from ctxviz.recording import langchain
from ctxviz.recording.journal import Invocation, Journal, Ticket
from ctxviz.recording.windows import model_window
from ctxviz.trail import wording
from ctxviz.trail.calls import Agent, CallKind, Usage
from ctxviz.trail.keys import describe_error
from ctxviz.trail.messages import Message
from ctxviz.trail.policy import Policy
from ctxviz.trail.text import encodable

Metadata = Mapping[str, Any] | None


class _Scope(Struct, frozen=True):
    """Where a run lies in the tree of runs."""

    invocation: Invocation
    caller: Agent | None = None
    """The agent whose tool call this run is inside, if any."""
    tool: Agent | None = None
    """That tool call, as the agent that any model call beneath it belongs to."""
    state: Any = None
    """The nearest input that holds messages. A graph's node gets them all, even those summarised away."""


class Recorder(BaseCallbackHandler):
    """Records every model call and tool result of an agent, in `folder/trails/`. It needs no closing.

        agent = agent.with_config(callbacks=[ctxviz.Recorder("offload")])

    `folder` should be the one that holds the agent's `large_tool_results/`. `name` labels the
    trails. `policy` says how the agent is set up, which a callback cannot see.
    """

    # Under async too, events are then handled in order, on the caller's thread.
    run_inline = True

    def __init__(
        self, folder: str | os.PathLike[str], *, name: str | None = None, policy: Policy | None = None
    ) -> None:
        self.folder = Journal.of(folder).folder
        self._name, self._policy = encodable(name or ""), policy
        self._scopes: dict[UUID, _Scope] = {}
        self._calls: dict[UUID, Ticket] = {}
        self._journals = {os.getpid(): Journal.of(folder)}

    @property
    def journal(self) -> Journal:
        # A forked child must neither write to its parent's file nor close it.
        pid = os.getpid()
        return self._journals.get(pid) or self._journals.setdefault(pid, Journal.of(self.folder))

    def __reduce__(self) -> tuple[Any, ...]:
        # An agent that holds a recorder must stay fit to copy, and to send to another process.
        return partial(type(self), self.folder, name=self._name, policy=self._policy), ()

    def __eq__(self, other: object) -> bool:
        # LangChain adds no handler twice, so two recorders of one folder record a call once.
        return isinstance(other, Recorder) and other.folder == self.folder

    def __hash__(self) -> int:
        return hash(self.folder)

    def on_chain_start(
        self,
        serialized: dict[str, Any] | None,
        inputs: Any,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        metadata: Metadata = None,
        **kwargs: Any,
    ) -> None:
        scope = self._scope(parent_run_id, metadata, inputs)
        has_messages = isinstance(inputs, dict) and "messages" in inputs
        self._scopes[run_id] = structs.replace(scope, state=inputs) if has_messages else scope

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        self._scopes.pop(run_id, None)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._scopes.pop(run_id, None)

    def on_chat_model_start(
        self,
        serialized: dict[str, Any],
        messages: list[list[BaseMessage]],
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        metadata: Metadata = None,
        **kwargs: Any,
    ) -> None:
        metadata, parameters, sent = metadata or {}, kwargs.get("invocation_params") or {}, messages[0]
        scope = self._scope(parent_run_id, metadata, {"messages": sent})
        kind: CallKind = "summary" if metadata.get("lc_source") == wording.SUMMARY_SOURCE else "agent"
        provider = str(metadata.get("ls_provider") or "")
        model = str(metadata.get("ls_model_name") or parameters.get("model") or parameters.get("_type") or "")
        invocation = scope.invocation
        if invocation.policy is None and (window := model_window(provider, model)):
            invocation.policy, invocation.policy_assumed = Policy(window=window), True
        items = langchain.input_items(sent, parameters.get("tools"))
        after = next(iter(_reply_ids({"messages": sent}, most=1)), "")
        unsent = [] if after else _left_behind(scope.state, sent)
        agent = _agent(scope, metadata)
        if ticket := self.journal.start(
            invocation, agent, kind, (provider, model), items, langchain.describe, after, unsent
        ):
            self._calls[run_id] = ticket

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        ticket = self._calls.pop(run_id, None)
        reply = next((getattr(each[0], "message", None) for each in response.generations if each), None)
        if ticket and reply is not None:
            usage = Usage.reported(getattr(reply, "usage_metadata", None))
            self.journal.end(ticket, langchain.to_message(reply), reply.id or "", usage)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if ticket := self._calls.pop(run_id, None):
            self.journal.fail(ticket, error)

    def on_tool_start(
        self,
        serialized: dict[str, Any],
        input_str: str,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        metadata: Metadata = None,
        **kwargs: Any,
    ) -> None:
        scope = self._scope(parent_run_id, metadata, None)
        name, call_id = (serialized or {}).get("name") or "tool", kwargs.get("tool_call_id") or ""
        tool = Agent(encodable(name), run_id.hex[-12:], encodable(call_id))
        self._scopes[run_id] = _Scope(scope.invocation, _agent(scope, metadata or {}), tool)

    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        scope = self._scopes.pop(run_id, None)
        if scope and scope.caller and scope.tool:
            for result in _tool_messages(output, scope.tool.call_id):
                message = langchain.to_message(result)
                message.name = message.name or scope.tool.name
                self.journal.returned(scope.invocation, scope.caller, message)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        scope = self._scopes.pop(run_id, None)
        # LangGraph pauses a run by raising, which is no failure of the tool.
        paused = any(base.__name__ == "GraphBubbleUp" for base in type(error).__mro__)
        if scope and scope.caller and scope.tool and not paused:
            tool = scope.tool
            failure = Message(
                "tool", describe_error(error), call_id=tool.call_id, name=tool.name, failed=True
            )
            self.journal.returned(scope.invocation, scope.caller, failure)

    def _scope(self, parent: UUID | None, metadata: Metadata, inputs: Any) -> _Scope:
        thread = (metadata or {}).get("thread_id")
        scope = self._scopes.get(parent) if parent else None
        # A plain chain around a graph has no thread id, and must not hide the graph's.
        if scope and (scope.tool or thread is None or scope.invocation.thread):
            return scope
        thread = "" if thread is None else encodable(str(thread))
        return _Scope(
            Invocation(thread, self._name, self._policy, follows=[] if thread else _reply_ids(inputs))
        )


def _agent(scope: _Scope, metadata: Mapping[str, Any]) -> Agent:
    name = encodable(str(metadata.get("lc_agent_name") or ""))
    if not (scope.tool and scope.caller):
        return Agent(name or "main")
    if scope.tool.name == wording.COMPACT_TOOL:
        return scope.caller
    # Metadata is inherited, so the caller's own name means that this agent has none.
    name = scope.tool.name if name in ("", scope.caller.name) else name
    return Agent(name, scope.tool.task, scope.tool.call_id)


def _reply_ids(inputs: Any, most: int = 3) -> list[str]:
    """The ids of the newest replies among the input's messages, newest first."""
    messages = inputs.get("messages") if isinstance(inputs, dict) else None
    ids: list[str] = []
    for message in reversed(messages) if isinstance(messages, list) else ():
        fields = message if isinstance(message, dict) else getattr(message, "__dict__", {})
        is_reply = fields.get("type", fields.get("role")) in ("ai", "assistant", "AIMessageChunk")
        if is_reply and fields.get("id"):
            ids.append(encodable(str(fields["id"])))
            if len(ids) == most:
                break
    return ids


def _left_behind(state: Any, sent: list[BaseMessage], most: int = 8) -> list[str]:
    """The ids of the state's messages that were not sent, from the newest back to its newest reply.

    A summary or a window can leave no reply in the input to say which branch of the thread this is. The
    state's newest reply is not enough, since a later call may have failed, or had its reply taken back.
    """
    reply, shown = _reply_ids(state, most=1), {message.id for message in sent}
    messages = state["messages"] if state and isinstance(state["messages"], list) else []
    ids = (encodable(str(each.id)) for each in reversed(messages) if getattr(each, "id", None))
    later = takewhile(lambda each: each not in reply, ids)
    return [*islice((each for each in later if each not in shown), most), *reply]


def _tool_messages(output: Any, call_id: str) -> list[ToolMessage]:
    """A tool returns its message, or a Command that holds it, or a list of either."""
    if isinstance(output, list):
        return [*_tool_messages(each, call_id) for each in output]
    if isinstance(output, ToolMessage):
        return [output] if not call_id or encodable(output.tool_call_id) == call_id else []
    update = getattr(output, "update", None)
    return _tool_messages(update.get("messages"), call_id) if isinstance(update, dict) else []
