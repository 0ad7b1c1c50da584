"""One recorded thread with an agent, as a scenario or a user drives it."""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig

from ctxviz.agents import own_agent
from ctxviz.agents.evidence import Evidence
from ctxviz.agents.stage import Agent
from ctxviz.agents.supervisor import Supervisor
from ctxviz.recording.recorder import Recorder
from ctxviz.trail import wording
from ctxviz.trail.errors import Unusable
from ctxviz.trail.policy import Policy

_BUTTON = "compact_"
"""Opens the id of a tool call that we made in the model's name."""


@dataclass(frozen=True)
class Conversation:
    folder: Path
    thread: str
    name: str
    policy: Policy | None
    build: Callable[[Policy | None, bool], Agent]
    """Gives the agent under a policy or, if asked, its twin that always compacts."""
    supervisor: Supervisor
    loop: asyncio.Runner
    context: Any = None

    def beside(self, label: str, **changes: Any) -> Conversation:
        """A new thread in the same folder, perhaps with another `policy` or `context`."""
        thread = f"{self.thread}-{secrets.token_hex(2)}"
        return replace(self, thread=thread, name=f"{self.name}: {label}", **changes)

    def say(self, text: str) -> str:
        self._run(self.build(self.policy, False), {"messages": [HumanMessage(text)]})
        state = self.build(self.policy, False).get_state(self._config)
        if state.interrupts:
            raise Unusable("The agent paused for a person's approval, which ctxviz cannot give.")
        return next((message.text for message in state.values.get("messages", [])[-1:]), "")

    def compact(self) -> str:
        """Summarise now, whatever the model thinks, and say what came of it."""
        twin, messages = self.build(self.policy, True), self._messages()
        if len(messages) < 2 or _compacted(messages[-2]):
            return "There is nothing new to compact."
        call = {"name": wording.COMPACT_TOOL, "args": {}, "id": _BUTTON + secrets.token_hex(6)}
        request = AIMessage("", tool_calls=[call], id=call["id"])
        # The tool of a user's own agent judges how full the window is by the newest reply.
        if replies := [message for message in messages if isinstance(message, AIMessage)]:
            request.usage_metadata = replies[-1].usage_metadata
            request.response_metadata = {
                "model_provider": replies[-1].response_metadata.get("model_provider")
            }
        twin.update_state(self._config, {"messages": [request]}, as_node="model")
        self._run(twin, None, interrupt_after=["tools"])
        outcome = self._messages()[-1]
        # Only a real call can show what the context holds now.
        self._run(self.build(self.policy, False), None)
        if not _compacted(outcome):
            return outcome.text
        shifts = self.evidence().shifts(on_demand=True)
        if not shifts:
            return "Compacted."
        grew = " The summary is longer than the little that it replaced." * (
            shifts[-1].after > shifts[-1].before
        )
        return f"Compacted: {shifts[-1]}.{grew}"

    def evidence(self) -> Evidence:
        """What has been recorded of this thread so far."""
        return Evidence(self.folder, self.thread)

    @property
    def _config(self) -> RunnableConfig:
        return {"configurable": {"thread_id": self.thread}}

    def _messages(self) -> list[BaseMessage]:
        return list(self.build(self.policy, False).get_state(self._config).values.get("messages", []))

    def _run(self, agent: Agent, start: dict[str, Any] | None, **options: Any) -> None:
        # The supervisor goes first, so that a call which it refuses is not recorded as made.
        recorder = Recorder(self.folder, name=self.name, policy=self.policy)
        config: RunnableConfig = {**self._config, "callbacks": [self.supervisor, recorder]}
        options |= {"context": self.context, "stream_mode": "messages", "durability": "sync"}

        async def stream_async(start: dict[str, Any] | None) -> None:
            async for event in agent.astream(start, config, **options):
                self._show(event)

        if own_agent.needs_async(agent):
            self.loop.run(stream_async(start))
            return
        try:
            for event in agent.stream(start, config, **options):
                self._show(event)
        except (NotImplementedError, TypeError) as error:
            if not own_agent.shows_need_for_async(agent, error):
                raise
            self.loop.run(stream_async(None))  # On from the step that refused.

    def _show(self, event: Any) -> None:
        message, metadata = event
        if isinstance(message, AIMessage) and metadata.get("lc_source") != wording.SUMMARY_SOURCE:
            self.supervisor.progress.write(message.text)


def _compacted(message: BaseMessage) -> bool:
    by_button = getattr(message, "tool_call_id", "").startswith(_BUTTON)
    return by_button and not message.text.startswith(wording.IDLE_COMPACTION)
