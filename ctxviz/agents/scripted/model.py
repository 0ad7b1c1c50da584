"""A chat model that is a pure function of its input, so that runs need no key and tests no mocks."""

import hashlib
import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, LanguageModelInput, ModelProfile
from langchain_core.language_models.base import LangSmithParams
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

from ctxviz.agents.scripted import habits
from ctxviz.agents.scripted.script import Script, Seen
from ctxviz.trail import wording
from ctxviz.trail.text import headline, to_bytes
from ctxviz.trail.trail import SCRIPTED_PROVIDER

_CALL_ID = re.compile(r"call_(?P<request>[0-9a-f]{6})[0-9a-f]{4}_(?P<step>\d{1,3})")
"""An id says which step of which request it is, so a script keeps its place when the input is cut."""


class ScriptedModel(BaseChatModel):
    scripts: Mapping[str, Script] = Field(default_factory=dict, exclude=True, repr=False)
    """By the exact text of the request that each answers."""
    pace: float = 0.0
    """Seconds that a call takes."""
    profile: ModelProfile | None = Field(default=ModelProfile(max_input_tokens=200_000), exclude=True)

    @property
    def _llm_type(self) -> str:
        return SCRIPTED_PROVIDER

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        return {"ls_provider": SCRIPTED_PROVIDER, "ls_model_name": SCRIPTED_PROVIDER, "ls_model_type": "chat"}

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return generate_from_stream(self._stream(messages, **kwargs))

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        tools = kwargs.get("tools") or []
        reply = self._reply(messages, frozenset(tool["function"]["name"] for tool in tools))
        words = re.findall(r"(?:\s*\S+){1,4}\s*", reply.text)
        for word in words:
            time.sleep(self.pace / (len(words) + 1))
            yield ChatGenerationChunk(message=AIMessageChunk(content=word))
        time.sleep(self.pace / (len(words) + 1))
        sent, wrote = count_tokens_approximately(messages, tools=tools), count_tokens_approximately([reply])
        last = AIMessageChunk(
            content="",
            tool_call_chunks=[
                {"name": call["name"], "args": json.dumps(call["args"]), "id": call["id"], "index": 0}
                for call in reply.tool_calls
            ],
            usage_metadata={"input_tokens": sent, "output_tokens": wrote, "total_tokens": sent + wrote},
            response_metadata={"model_provider": SCRIPTED_PROVIDER, "model_name": SCRIPTED_PROVIDER},
            chunk_position="last",
        )
        yield ChatGenerationChunk(message=last)

    def _reply(self, messages: list[BaseMessage], tools: frozenset[str]) -> AIMessage:
        if messages[-1].type == "human" and wording.SUMMARY_REQUEST in messages[-1].text:
            return AIMessage(habits.summarise(messages))
        system = "\n".join(message.text for message in messages if message.type == "system")
        talk = [message for message in messages if message.type != "system"]
        asked = max((i for i, message in enumerate(talk) if message.type == "human"), default=-1)
        results = [message for message in talk[asked + 1 :] if isinstance(message, ToolMessage)]
        request = talk[asked].text if asked >= 0 else ""
        last = _CALL_ID.fullmatch(results[-1].tool_call_id) if results else None
        if results and not last and results[-1].name == wording.COMPACT_TOOL:
            return AIMessage(results[-1].text)  # The user compacted, and asked nothing.
        if last and last["request"] != _digest(request, 6):
            # A summary has taken the request's place.
            request = next((text for text in self.scripts if _digest(text, 6) == last["request"]), "")
            asked += 1
        if not request:
            return AIMessage(f"I have lost sight of the request. I last saw: {headline(messages[-1].text)}")
        script = self.scripts.get(request, habits.chat)
        if isinstance(script, str):
            return AIMessage(script)

        # Replay the script against the results that are still in sight. The steps taken only ever
        # grow, so it ends even if every result is cleared.
        taken = int(last["step"]) if last else len(results)
        texts = [""] * taken + [result.text for result in results]
        steps = script(Seen(request, system, "\n".join(m.text for m in talk[: max(asked, 0)]), tools))
        try:
            step = next(steps)
            for text in texts[len(texts) - taken :]:
                step = steps.send(text)
        except StopIteration as finished:
            return AIMessage(finished.value)
        situation = _digest(repr([(m.text, getattr(m, "tool_call_id", "")) for m in messages]), 4)
        call_id = step.call_id or f"call_{_digest(request, 6)}{situation}_{taken + 1}"
        return AIMessage("", tool_calls=[{"name": step.tool, "args": step.arguments, "id": call_id}])


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(to_bytes(text)).hexdigest()[:length]
