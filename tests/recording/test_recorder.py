"""What is recorded equals what the model was really sent."""

import asyncio
import copy
import hashlib
import pickle
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from deepagents.backends import FilesystemBackend, StateBackend, StoreBackend
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.store.memory import InMemoryStore

import ctxviz
from ctxviz.analysis.audit import audit
from ctxviz.recording.journal import KEPT_OPEN
from ctxviz.sources import load
from tests.recording.witness import (
    BRIEFS,
    FAIL,
    FAN_OUT,
    LARGE,
    SMALL,
    Witness,
    ask,
    fetch,
    in_any_order,
    recorded,
    trails_in,
    witnessed_agent,
)

CONFIG = {"configurable": {"thread_id": "t"}}
UNTIL_A_SUMMARY = [LARGE, SMALL, SMALL, SMALL, SMALL]


async def drain(stream):
    return [event async for event in stream]


WAYS = {
    "invoke": lambda agent, request: agent.invoke(request, CONFIG),
    "stream": lambda agent, request: list(agent.stream(request, CONFIG, stream_mode="messages")),
    "ainvoke": lambda agent, request: asyncio.run(agent.ainvoke(request, CONFIG)),
    "astream_events": lambda agent, request: asyncio.run(drain(agent.astream_events(request, CONFIG))),
}


@pytest.fixture(params=WAYS)
def say(request):
    return lambda agent, text: WAYS[request.param](agent, {"messages": text})


@pytest.fixture
def model(tmp_path):
    """A model that is called directly, with no agent around it."""
    witness = Witness(log=[])
    return witness.with_config(
        callbacks=[ctxviz.Recorder(tmp_path)], metadata={"thread_id": "t"}
    ), witness.log


def test_messages_schemas_tokens_results_and_errors_are_exact(tmp_path, say):
    (tmp_path / "AGENTS.md").write_text("Be brief.")
    agent, sent = witnessed_agent(tmp_path, memory=["/AGENTS.md"], system_prompt="You fetch.")
    for text in UNTIL_A_SUMMARY:
        say(agent, text)
    with pytest.raises(ConnectionError):
        say(agent, FAIL)

    trail = trails_in(tmp_path)["t"]
    assert recorded(trail) == sent
    assert trail.calls[0].parts.keys() == {"system", "memory", "schema", "user"}
    assert [call.error for call in trail.calls if call.error] == ["ConnectionError: The model is down."]
    assert all(call.started <= call.ended and call.model == "scripted" for call in trail.calls)
    assert [trail.message(result.piece).text for result in trail.results] == [fetch(500), *[fetch(90)] * 4]
    assert trail.message(trail.calls[0].reply).tool_calls[0].args == {"lines": 500}

    [preview] = [piece for piece in trail.pieces() if piece.kind == "preview"]
    digest = hashlib.sha256((tmp_path / preview.cites[1:]).read_bytes()).digest()
    assert trail.cited_files[preview].sha256 == trail.originals[preview].sha256 == digest

    asked_to_summarise = ["Context Extraction Assistant" in str(each.messages[-1]) for each in sent]
    assert any(asked_to_summarise)
    assert [call.kind == "summary" for call in trail.calls] == asked_to_summarise
    assert sum(bool(call.summary) for call in trail.calls) == sum(asked_to_summarise)


def test_parallel_subagents_each_have_a_window(tmp_path, say):
    agent, sent = witnessed_agent(tmp_path)
    say(agent, FAN_OUT)

    trail = trails_in(tmp_path)["t"]
    assert in_any_order(recorded(trail)) == in_any_order(sent)
    main, *subagents = trail.agents
    assert [result.piece.name for result in trail.results if result.agent == main] == ["task"] * 3
    assert len(trail.calls_of(main)) == 2 and len(subagents) == 3
    for index, subagent in enumerate(sorted(subagents, key=lambda each: each.call_id)):
        assert (subagent.name, subagent.call_id) == ("general-purpose", f"task_{index}")
        first, second = trail.calls_of(subagent)
        assert trail.message(list(first.input)[-1]).text == BRIEFS[index]
        assert trail.before(second) is first and not second.removed


def test_threads_that_run_at_once_stay_apart(tmp_path):
    agent, sent = witnessed_agent(tmp_path)

    def converse(thread):
        for text in f"I am {thread}.", SMALL:
            ask(agent, text, thread)

    threads = [f"visitor-{number}" for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(converse, threads))

    trails = trails_in(tmp_path)
    assert sorted(trails) == threads
    for thread, trail in trails.items():
        assert recorded(trail) == [each for each in sent if f"I am {thread}." in str(each.messages)]


def test_with_no_thread_id_shared_messages_make_one_trail(tmp_path):
    agent, sent = witnessed_agent(tmp_path, checkpointer=None)
    first = agent.invoke({"messages": SMALL})
    agent.invoke({"messages": [*first["messages"], HumanMessage(LARGE)]})
    carried_on = len(sent)
    agent.invoke({"messages": SMALL})

    newer, older = trails_in(tmp_path).values()
    assert (recorded(older), recorded(newer)) == (sent[:carried_on], sent[carried_on:])
    assert [call.previous for call in older.calls] == [0, 1, 2, 3]


@pytest.mark.parametrize("backend", [StateBackend(), StoreBackend(namespace=lambda runtime: ("files",))])
def test_with_no_files_on_disk_the_recording_holds_the_record(tmp_path, backend):
    agent, sent = witnessed_agent(tmp_path, backend, store=InMemoryStore())
    for text in UNTIL_A_SUMMARY:
        ask(agent, text)

    [folder] = load([tmp_path])
    [trail] = folder.trails
    assert recorded(trail) == sent and not folder.records and not trail.cited_files
    [preview] = [piece for piece in trail.pieces() if piece.kind == "preview"]
    assert trail.message(trail.originals[preview].piece).text == fetch(500)
    found = audit(folder)
    assert not found.problems and {link.status for link in found.links} == {"elsewhere"}


def test_a_tool_that_raises_is_recorded_as_failed(tmp_path):
    with pytest.raises(ValueError, match="no such lines"):
        ask(witnessed_agent(tmp_path)[0], "Fetch -1 lines.")
    trail = trails_in(tmp_path)["t"]
    [result] = trail.results
    assert result.piece.failed and trail.message(result.piece).text == "ValueError: There are no such lines."


def test_two_recorders_of_one_folder_record_each_call_once(tmp_path):
    agent, sent = witnessed_agent(tmp_path)
    agent.invoke({"messages": SMALL}, {**CONFIG, "callbacks": [ctxviz.Recorder(tmp_path, name="second")]})
    trail = trails_in(tmp_path)["t"]
    assert recorded(trail) == sent and len(trail.results) == 1


def test_the_agents_grep_finds_nothing_in_the_recording(tmp_path):
    ask(witnessed_agent(tmp_path)[0], "heron")
    assert FilesystemBackend(tmp_path, virtual_mode=True).grep("heron", "/").matches == []


def test_messages_that_change_in_place_or_have_no_id_are_recorded_as_sent(tmp_path, model):
    model, sent = model
    blocks = [{"type": "text", "text": "lone \ud800 and \x00"}, {"type": "thinking", "thinking": "hmm"}]
    question = HumanMessage(blocks, id="same")
    for call_id in "a", "b":
        call = AIMessage("", tool_calls=[{"id": call_id, "name": "fetch", "args": {"lines": 1}}])
        model.invoke([question, call, ToolMessage("ok", tool_call_id=call_id), question])
        question.content[0]["text"] += " and more"
    assert recorded(trails_in(tmp_path)["t"]) == sent


def test_a_batch_is_one_call_for_each_input(tmp_path):
    witness = Witness(log=[])
    inputs = [[HumanMessage("one")], [HumanMessage("two")]]
    witness.generate(inputs, callbacks=[ctxviz.Recorder(tmp_path)], metadata={"thread_id": "t"})
    assert recorded(trails_in(tmp_path)["t"]) == witness.log


def test_a_key_in_an_error_is_not_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "model is down")
    with pytest.raises(ConnectionError):
        ask(witnessed_agent(tmp_path)[0], FAIL)
    assert trails_in(tmp_path)["t"].calls[0].error == "ConnectionError: The ••••••••."


def test_a_folder_for_each_request_does_not_use_up_descriptors(tmp_path):
    for number in range(KEPT_OPEN * 3):
        Witness(log=[]).invoke("Hello", {"callbacks": [ctxviz.Recorder(tmp_path / str(number))]})
    held = {file.path for file in psutil.Process().open_files() if file.path.endswith(".sqlite")}
    assert len([path for path in held if str(tmp_path) in path]) <= KEPT_OPEN
    assert len(load([tmp_path])) == KEPT_OPEN * 3


def test_a_recorder_for_each_request_shares_one_file(tmp_path):
    for _ in range(3):
        Witness(log=[]).invoke("Hello", {"callbacks": [ctxviz.Recorder(tmp_path)]})
    assert len(list(tmp_path.glob("trails/*.sqlite"))) == 1


def test_a_recorder_can_be_copied_and_pickled(tmp_path):
    recorder, witness = ctxviz.Recorder(tmp_path, name="named"), Witness(log=[])
    for twin in copy.deepcopy(recorder), pickle.loads(pickle.dumps(recorder)):
        witness.invoke("Hello", {"callbacks": [twin], "metadata": {"thread_id": "t"}})
    trail = trails_in(tmp_path)["t"]
    assert (trail.name, recorded(trail)) == ("named", witness.log)
