"""Real pydantic-ai agents, with scripted models, against what those models were sent."""

import asyncio
import hashlib
import json

import pytest
from pydantic_ai import Agent, BinaryContent, ModelMessagesTypeAdapter, ModelRetry
from pydantic_ai.capabilities import LocalWorkspace, ProcessHistory
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.usage import RequestUsage
from pydantic_ai_summarization import ContextManagerCapability, create_sliding_window_processor
from pydantic_deep import DeepAgentDeps, create_deep_agent

import ctxviz
from ctxviz.analysis.audit import audit
from ctxviz.recording.trails import Recordings
from ctxviz.sources import load

pytestmark = pytest.mark.filterwarnings("ignore:There is no current event loop")


def trails(folder):
    recordings = Recordings()
    recordings.update({path.name: (path, 0) for path in (folder / "trails").glob("*.sqlite")})
    return recordings.trails


def fetching(times, seen=None):
    """Calls `fetch` so many times, then answers."""
    seen = [] if seen is None else seen

    def reply(messages, info):
        seen.append(list(messages))
        step = len(seen)
        part = ToolCallPart("fetch", {"number": step}, f"call_{step}") if step <= times else TextPart("Done.")
        return ModelResponse([part], usage=RequestUsage(input_tokens=100 * step, output_tokens=7))

    async def stream(messages, info):
        [part] = reply(messages, info).parts
        if isinstance(part, TextPart):
            yield "Do"
            yield "ne."
        else:
            yield {0: DeltaToolCall(part.tool_name, part.args_as_json_str(), tool_call_id=part.tool_call_id)}

    return FunctionModel(reply, stream_function=stream)


def saying(text):
    return FunctionModel(lambda messages, info: ModelResponse([TextPart(text)]))


def fetch(number: int) -> str:
    return "\n".join(f"report {number} line {line}" for line in range(100))


async def streamed(agent):
    async with agent.run_stream("Go.") as result:
        return "".join([text async for text in result.stream_text(delta=True)])


async def by_events(agent):
    async with agent.run_stream_events("Go.") as events:
        return [event async for event in events][-1].result.output


async def whole(agent):
    return (await agent.run("Go.")).output


@pytest.mark.parametrize("drive", [whole, streamed, by_events])
def test_records_what_the_model_saw(tmp_path, drive):
    recorder = ctxviz.PydanticRecorder(tmp_path, "reports")
    agent = Agent(fetching(2), instructions="Be brief.", tools=[fetch], capabilities=[recorder])
    assert asyncio.run(drive(agent)) == "Done."
    [trail] = trails(tmp_path)
    assert (trail.name, len(trail.calls)) == ("reports", 3)
    last = trail.calls[-1]
    kinds = ["system", "schema", "user", "assistant", "result", "assistant", "result"]
    assert [piece.kind for piece in last.input] == kinds
    texts = [message.text for message in trail.read(list(last.input))]
    assert (texts[0], texts[2], texts[-1]) == ("Be brief.", "Go.", fetch(2))
    assert trail.message(last.reply).text == "Done."
    assert all(call.usage and not call.error and not call.removed for call in trail.calls)
    assert trail.calls[0].reply == list(last.input)[3]
    assert last.kept_out == 0


@pytest.mark.parametrize("drive", [whole, streamed])
@pytest.mark.parametrize("position", [0, 2])
def test_budget_summaries_and_cut_output(tmp_path, position, drive):
    manager = ContextManagerCapability(
        max_tokens=300, summarization_model=saying("All was well."), max_tool_output_tokens=100
    )
    layers = [manager, ProcessHistory(create_sliding_window_processor(("messages", 40), ("messages", 30)))]
    layers.insert(position, ctxviz.PydanticRecorder(tmp_path))
    asyncio.run(drive(Agent(fetching(12), system_prompt="Be brief.", tools=[fetch], capabilities=layers)))
    [trail] = trails(tmp_path)
    policy = trail.policy
    assert (policy.window, policy.trigger_tokens) == (300, 270)
    assert (policy.sliding_window, policy.truncate_lines, policy.offload_at) == (30, 10, None)
    summaries = [call.summary for call in trail.calls if call.summary]
    assert len(summaries) == manager.compression_count > 1
    assert sum(call.kind == "summary" for call in trail.calls) == manager.compression_count
    assert trail.message(summaries[0]).text.endswith("All was well.")
    cut, raw = next(iter(trail.originals.items()))
    assert "(90 lines omitted)" in trail.message(cut).text
    assert trail.message(raw.piece).text == fetch(1)


def test_sliding_window_counts_what_it_drops(tmp_path):
    window = ProcessHistory(create_sliding_window_processor(("messages", 6), ("messages", 4)))
    seen = []
    layers = [window, ctxviz.PydanticRecorder(tmp_path)]
    Agent(fetching(8, seen), tools=[fetch], capabilities=layers).run_sync("Go.")
    [trail] = trails(tmp_path)
    assert [sum(p.kind != "schema" for p in call.input) for call in trail.calls] == list(map(len, seen))
    dropped = sum(piece.tokens for call in trail.calls for piece in call.removed)
    assert trail.calls[-1].kept_out == dropped > 0


def test_a_conversation_is_one_trail_even_through_json(tmp_path):
    agent = Agent(saying("Hello."), capabilities=[ctxviz.PydanticRecorder(tmp_path)])
    saved = agent.run_sync("One.").all_messages_json()
    agent.run_sync("Two.", message_history=ModelMessagesTypeAdapter.validate_json(saved))
    agent.run_sync("Another conversation.")
    first, second = trails(tmp_path)
    assert (len(first.calls), len(second.calls)) == (2, 1)
    assert (len(first.calls[1].added), first.calls[1].removed) == (2, [])


def test_an_agent_inside_a_tool_is_a_subagent(tmp_path):
    recorder = ctxviz.PydanticRecorder(tmp_path)
    reader = Agent(saying("Read."), name="reader", capabilities=[recorder])

    async def fetch(number: int) -> str:
        return (await reader.run(f"Read {number}.")).output

    Agent(fetching(2), tools=[fetch], capabilities=[recorder]).run_sync("Go.")
    [trail] = trails(tmp_path)
    owners = [(agent.name, agent.call_id) for agent in trail.agents]
    assert owners == [("main", ""), ("reader", "call_1"), ("reader", "call_2")]


def test_media_retries_and_errors(tmp_path):
    def fetch(number: int) -> str:
        raise ModelRetry("No such report.")

    def reply(messages, info):
        if len(messages) > 1:
            raise RuntimeError("provider down")
        return ModelResponse([ToolCallPart("fetch", {"number": 1})])

    agent = Agent(FunctionModel(reply), tools=[fetch], capabilities=[ctxviz.PydanticRecorder(tmp_path)])
    with pytest.raises(RuntimeError):
        agent.run_sync(["Look.", BinaryContent(b"\x89PNG", media_type="image/png")])
    [trail] = trails(tmp_path)
    _, asked, _, refused = trail.read(list(trail.calls[1].input))
    assert asked.shown == "Look.\n[image]"
    assert refused.failed and "No such report." in refused.text
    assert "provider down" in trail.calls[1].error


def test_the_agent_carries_on_when_nothing_can_be_written(tmp_path, caplog):
    (tmp_path / "trails").write_text("in the way")
    agent = Agent(fetching(2), tools=[fetch], capabilities=[ctxviz.PydanticRecorder(tmp_path)])
    assert agent.run_sync("Go.").output == "Done."
    assert len(caplog.records) == 1 and "gap" in caplog.text


@pytest.mark.parametrize(
    "result", ["a line of the report\n" * 500, {"rows": ["数据"] * 2000}], ids=["text", "json"]
)
def test_pydantic_deep_previews_cite_its_files(tmp_path, result):
    def fetch(number: int):
        return result

    folder = tmp_path / ".deep"
    agent = create_deep_agent(
        fetching(1),
        tools=[fetch],
        capabilities=[ctxviz.PydanticRecorder(folder)],
        workspace=LocalWorkspace(tmp_path),
        eviction_token_limit=1000,
        context_manager_max_tokens=50_000,
        summarization_model=saying("Summary."),
        web_search=False,
        web_fetch=False,
        include_subagents=False,
        include_skills=False,
        cost_tracking=False,
    )
    agent.run_sync("Go.", deps=DeepAgentDeps())
    [trail] = trails(folder)
    assert (trail.policy.window, trail.policy.offload_at) == (50_000, 1000)
    assert [link.status for link in audit(*load([folder])).links] == ["verified"]
    [preview] = [piece for piece in trail.pieces() if piece.kind == "preview"]
    stored = (tmp_path / preview.cites).read_bytes()
    assert stored.decode() == (result if isinstance(result, str) else json.dumps(result))
    assert (
        trail.originals[preview].sha256
        == trail.cited_files[preview].sha256
        == hashlib.sha256(stored).digest()
    )
