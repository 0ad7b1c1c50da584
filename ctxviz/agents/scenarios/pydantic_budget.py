"""A pydantic-ai agent under a sliding window, a summarising budget and truncation, all at once."""

import asyncio
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_ai import Agent
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart, UserPromptPart
from pydantic_ai.models import Model, infer_model
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.providers import infer_provider_class
from pydantic_ai.usage import RequestUsage, RunUsage
from pydantic_ai_summarization import (
    ContextManagerCapability,
    count_tokens_approximately,
    create_sliding_window_processor,
)

from ctxviz.agents.providers import COMPATIBLE, check_key, provider_of
from ctxviz.agents.runs import Check, RunSpec, read_run
from ctxviz.recording.pydantic_ai import PydanticRecorder
from ctxviz.sources import load
from ctxviz.trail.errors import Unusable
from ctxviz.trail.folder import pick_trail
from ctxviz.trail.text import count, estimate_tokens
from ctxviz.trail.trail import SCRIPTED_PROVIDER, Trail

SERVICES = ("billing", "search", "ingest", "auth", "gateway", "ledger", "mailer", "catalog", "checkout")
# Many short turns fill the window with messages, one huge result is cut, and long ones fill the budget.
TURNS: dict[str, list[tuple[str, str]]] = {
    **{f"What is the status of {name}?": [("status", name)] for name in SERVICES},
    "Read the log of gateway.": [("log", "gateway")],
    **{
        f"Compare the incident reports of {one} and {other}.": [("report", one), ("report", other)]
        for one, other in zip(SERVICES[:8:2], SERVICES[1::2], strict=True)
    },
    "Is gateway healthy now?": [("status", "gateway")],
}
_WINDOW_MESSAGES, _WINDOW_SLACK = 24, 8
_FRAMING_TOKENS = 10
"""What a provider adds around each part, and the library's count leaves out."""
_PYDANTIC_PROVIDERS = {"google_genai": "google", "openai": "openai-chat", COMPATIBLE: "openai-chat"}


def status(service: str) -> str:
    """Say whether a service is healthy."""
    return f"{service} is healthy: p95 is {40 + 7 * len(service)} ms."


def log(service: str) -> str:
    """Return today's whole log of a service."""
    return "\n".join(f"{service} request {n} took {n * 37 % 900} ms" for n in range(1, 3001))


def report(service: str) -> str:
    """Return the latest incident report of a service."""
    line = "Minute {}: {} had {} requests waiting, and replica {} was restarted."
    return "\n".join(line.format(n, service, n * 53 % 700, n % 5) for n in range(1, 91))


def play_alone(folder: Path, spec: RunSpec) -> list[Check]:
    policy, state, used = spec.policy, read_run(folder), RunUsage()
    keep = policy.sliding_window or _WINDOW_MESSAGES
    window, half = policy.window or 12_000, max(1, (policy.truncate_lines or 10) // 2)
    budget = ContextManagerCapability(
        max_tokens=window,
        compress_threshold=min(1.0, (policy.trigger_tokens or window) / window),
        keep=("messages", 2),
        summarization_model=_Capped(_model(policy.summariser or spec.model, spec), spec, used),
        max_tool_output_tokens=policy.offload_at,
        tool_output_head_lines=half,
        tool_output_tail_lines=half,
    )
    slide = create_sliding_window_processor(("messages", keep + _WINDOW_SLACK), ("messages", keep))
    agent = Agent(
        _Capped(_model(spec.model, spec), spec, used),
        instructions="You are on call. Answer each question briefly, using your tools.",
        tools=[status, log, report],
        # Only a history processor's result is kept. Without one after it, the budget summarises every turn.
        capabilities=[budget, ProcessHistory(slide), PydanticRecorder(folder, "pydantic-budget")],
    )
    thread = state.thread if state else "pydantic-budget"
    asyncio.run(_talk(agent, thread))
    folders = load([folder])
    return _checks(pick_trail(folders, thread)[1], window, budget.compression_count)


async def _talk(agent: Agent[Any, str], thread: str) -> None:
    history: list[ModelMessage] = []
    for question in TURNS:
        history = (await agent.run(question, message_history=history, conversation_id=thread)).all_messages()


def _checks(trail: Trail, window: int, compressions: int) -> list[Check]:
    calls = trail.calls_of()
    slid = sum(bool(call.removed) and not call.summary for call in calls)
    summaries = sum(bool(call.summary) for call in calls)
    cut = sum(piece.key != raw.piece.key for piece, raw in trail.originals.items())
    peak = max(call.input_tokens for call in calls)
    return [
        Check("The sliding window dropped old messages", slid > 0, f"at {count(slid, 'call')}"),
        Check("Oversized tool output was cut to its head and tail", cut > 0, count(cut, "result")),
        Check(
            "Each of the library's compressions is a summary in the trail",
            summaries == compressions > 0,
            f"{count(compressions, 'compression')}, {count(summaries, 'summary', 'summaries')}",
        ),
        Check("Every call kept to the budget", peak <= window, f"peak {peak / window:.0%} of {window:,}"),
    ]


def _model(name: str, spec: RunSpec) -> Model:
    if name == SCRIPTED_PROVIDER:
        return _Scripted(spec.pace)
    known, base_url = provider_of(name), spec.models[name]
    check_key(name, base_url)
    if known is None:
        return infer_model(name)
    if known.id == "ollama":  # pydantic-ai speaks to Ollama's OpenAI-compatible address.
        base_url = (base_url or "http://localhost:11434").rstrip("/").removesuffix("/v1") + "/v1"
    provider = _PYDANTIC_PROVIDERS.get(known.id, known.id)
    # Always a key of our choosing, or the client would send OpenAI's to someone else's server.
    settings = {"api_key": known.key, "base_url": base_url or None}
    return infer_model(
        f"{provider}:{name.partition(':')[2]}", lambda _: infer_provider_class(provider)(**settings)
    )


@dataclass(init=False)
class _Capped(WrapperModel):
    """pydantic-ai's own limits would not count the summariser."""

    def __init__(self, model: Model, spec: RunSpec, used: RunUsage) -> None:
        super().__init__(model)
        self._spec, self._used = spec, used

    async def request(self, *arguments: Any, **named: Any) -> ModelResponse:
        if self._used.requests >= self._spec.max_calls:
            raise Unusable(f"Stopped at the cap of {count(self._spec.max_calls, 'call')}.")
        if self._used.total_tokens >= self._spec.max_tokens:
            raise Unusable(f"Stopped at the cap of {count(self._spec.max_tokens, 'token')}.")
        response = await super().request(*arguments, **named)
        self._used.requests += 1
        self._used.incr(response.usage)
        return response


class _Scripted(FunctionModel):
    def __init__(self, pace: float) -> None:
        super().__init__(self._reply, model_name=SCRIPTED_PROVIDER)
        self._pace = pace

    @property
    def system(self) -> str:
        return SCRIPTED_PROVIDER

    async def _reply(self, messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        await asyncio.sleep(self._pace)
        last = messages[-1].parts[-1]
        parts: list[TextPart | ToolCallPart]
        if not info.function_tools:
            parts = [TextPart("The services were checked and are healthy. Their reports show restarts.")]
        elif isinstance(last, UserPromptPart):
            parts = [ToolCallPart(tool, {"service": name}) for tool, name in TURNS[str(last.content)]]
        else:
            parts = [TextPart(f"It ends: {str(getattr(last, 'content', '')).splitlines()[-1]}")]
        schemas = [[tool.name, tool.description, tool.parameters_json_schema] for tool in info.function_tools]
        response = ModelResponse(parts)
        response.usage = RequestUsage(
            input_tokens=count_tokens_approximately(messages)
            + _FRAMING_TOKENS * sum(len(message.parts) for message in messages)
            + estimate_tokens(len(json.dumps([info.instructions, schemas]))),
            output_tokens=count_tokens_approximately([response]),
        )
        return response
