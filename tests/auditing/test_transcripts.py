"""One real conversation gives the same answer in each form of dump, and as a checkpoint database."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass

import pytest
from deepagents.backends import StateBackend
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, convert_to_openai_messages, message_to_dict
from langgraph.checkpoint.sqlite import SqliteSaver

from tests.auditing.commands import (
    audited,
    audited_folders,
    contents,
    ctxviz,
    outcomes,
    printed_json,
    problems,
    refusal,
)
from tests.auditing.driven import DrivenAgent, report

DUMPS = {
    "messages_to_dict": message_to_dict,
    "model_dump": lambda message: message.model_dump(),
    "dumpd": dumpd,
    "openai": convert_to_openai_messages,
}
FILES = {
    "list.json": lambda items: json.dumps(items).encode(),
    "lines.jsonl": lambda items: "".join(json.dumps(i, ensure_ascii=False) + "\n" for i in items).encode(),
    "state.json": lambda items: json.dumps({"todos": [], "messages": items, "files": {}}, indent=2).encode(),
    "snapshot.json": lambda items: json.dumps({"values": {"messages": items}, "next": []}).encode(),
    "request.json": lambda items: json.dumps({"tools": ["x" * 99_999], "messages": items}).encode(),
    "PowerShell.JSON": lambda items: json.dumps(items, ensure_ascii=False).encode("utf-16"),
}
SOUND = {("preview", "verified", "lines"), ("summary", "verified", "existence")}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    agent = DrivenAgent(tmp_path_factory.mktemp("run") / "offload", record=False, trigger=99)
    agent.say("仓库\u2028还剩多少托盘？")
    agent.fetch(report(), "call_1")
    agent.fetch(report("other", "Second"), "call_2")
    return agent


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("dump", DUMPS)
def test_each_form_of_transcript(run, tmp_path, dump, file):
    offload = shutil.copytree(run.folder, tmp_path / "offload")
    (tmp_path / file).write_bytes(FILES[file]([DUMPS[dump](message) for message in run.messages]))
    (offload / "large_tool_results/call_2").write_text(report())
    links = [(link["record"][-6:], link["status"]) for link in audited(tmp_path)["links"]]
    assert links == [("call_1", "verified"), ("call_2", "mismatch")]

    calls = printed_json("calls", tmp_path)["calls"]
    usage = [message.usage_metadata["input_tokens"] for message in run.messages if message.type == "ai"]
    assert [call["estimated"] for call in calls] == [dump == "openai"] * len(usage)
    assert dump == "openai" or [call["input_tokens"] for call in calls] == usage
    seen = printed_json("calls", tmp_path, "--call", len(calls))["messages"]
    assert [message["text"] for message in seen] == [message.text for message in run.messages[:-1]]
    assert seen[-2]["tool_calls"] == [{k: run.messages[-3].tool_calls[0][k] for k in ("id", "name", "args")}]


def converse(agent, **where):
    agent.fetch(report("Due on Friday"), "call_1", **where)
    agent.chat(**where)
    agent.fetch(report("other", "Second"), "call_2", **where)


def state_of(agent):
    values = agent.graph.get_state({"configurable": {"thread_id": "t"}}).values
    return json.loads(json.dumps(values, default=message_to_dict))


@pytest.mark.parametrize("first", ["messages", "files"])
def test_a_dumped_state_holds_its_own_files(folder, tmp_path, first):
    agent = DrivenAgent(folder, record=False, backend=StateBackend())
    converse(agent)
    state = state_of(agent)
    state["files"] = {"notes.md": {"content": "x" * 99_999}, **state["files"]}
    (path := tmp_path / "state.json").write_text(json.dumps({first: None, **state}))
    assert (audited(path)["records"], problems(path)) == (3, set())
    del state["files"]["/large_tool_results/call_1"]
    path.write_text(json.dumps(state))
    assert problems(path) == {"missing-record"}


@pytest.mark.parametrize("spelled", [float, str])
def test_whole_numbers_may_be_spelled_otherwise(case, spelled):
    path = case("several-summaries") / "messages.json"
    state = json.loads(path.read_text("utf-8"))
    state["_summarization_event"] = {"cutoff_index": 2, "summary_message": state["messages"][0]}
    seen = []
    for number in int, spelled:
        path.write_text(json.dumps(json.loads(json.dumps(state), parse_int=number)))
        calls = printed_json("calls", path)["calls"]
        sent = printed_json("calls", path, "--call", len(calls))["messages"]
        seen.append(([call["input_tokens"] for call in calls if not call["estimated"]], len(sent)))
    assert seen == [([1665, 1572, 1613], 5)] * 2


def test_commands_name_the_damage_in_a_transcript(tmp_path):
    path = tmp_path / "m.jsonl"
    turn = '{"role": "user", "content": "Hi"}\n{"role": "assistant", "content": "Hello"}\n'
    path.write_text(turn + turn[:-9])
    for command in ["calls", path], ["find", path, "Hello"]:
        result = ctxviz(*command)
        assert result.exit_code == 0
        assert "m.jsonl: The transcript is cut short" in result.stderr
    path.write_text("```json\n" + turn)
    assert "m.jsonl: The transcript is cut short or is not JSON" in refusal("calls", path)


def test_a_reply_with_null_content_is_a_call(tmp_path):
    said = [("user", "Hello"), ("assistant", None), ("user", "Well?"), ("assistant", "No.")]
    (path := tmp_path / "chat.json").write_text(json.dumps([{"role": r, "content": c} for r, c in said]))
    assert len(printed_json("calls", path)["calls"]) == 2


@pytest.fixture
def database(tmp_path):
    """Still open, so that the newest checkpoints are only in the write-ahead log."""
    with closing(sqlite3.connect(tmp_path / "sessions.db", check_same_thread=False)) as connection:
        yield connection


@pytest.mark.parametrize("backend", [None, StateBackend()], ids=["disk", "state"])
def test_a_live_checkpoint_database_is_read_and_not_changed(folder, tmp_path, database, backend):
    agent = DrivenAgent(folder, record=False, backend=backend, checkpointer=SqliteSaver(database))
    converse(agent)
    before = contents(tmp_path)
    assert before["sessions.db-wal"]
    found = audited(tmp_path)
    assert (found["records"], outcomes(found), found["problems"]) == (3, SOUND, [])
    usage = [message.usage_metadata["input_tokens"] for message in agent.messages if message.type == "ai"]
    assert [call["input_tokens"] for call in printed_json("calls", tmp_path)["calls"]] == usage
    assert contents(tmp_path) == before


def test_each_thread_of_a_state_backend_has_files_of_its_own(folder, tmp_path, database):
    agent = DrivenAgent(folder, record=False, backend=StateBackend(), checkpointer=SqliteSaver(database))
    for thread in "March", "April":
        agent.fetch(report(title=thread), "call_0", thread=thread)
    found = audited_folders(tmp_path / "sessions.db")
    assert [(each["records"], each["problems"]) for each in found] == [(1, []), (1, [])]
    seen = printed_json("calls", tmp_path, "--thread", "March", "--call", 2)["messages"]
    assert "March, row 1" in seen[-1]["text"]


def test_a_recorded_state_backend_is_proved_against_its_checkpoints(folder, tmp_path, database):
    converse(DrivenAgent(folder, backend=StateBackend(), checkpointer=SqliteSaver(database)))
    assert audited(tmp_path)["verdict"].startswith("Nothing was lost")


def test_recorded_threads_of_a_state_backend_may_share_a_name(folder, tmp_path, database):
    agent = DrivenAgent(folder, backend=StateBackend(), checkpointer=SqliteSaver(database))
    for thread in "March", "April":
        agent.fetch(report(title=thread), "call_0", thread=thread)
    assert not any(each["problems"] for each in audited_folders(tmp_path))


def test_a_checkpoint_builds_no_type_but_messages(folder, tmp_path, database):
    agent = DrivenAgent(folder, record=False, checkpointer=SqliteSaver(database))
    agent.say(None, AIMessage("Here.", additional_kwargs={"found": Built()}))
    Built.times = 0
    assert printed_json("calls", tmp_path)["calls"] and Built.times == 0


@dataclass
class Built:
    times = 0

    def __post_init__(self):
        Built.times += 1


def test_an_oversized_user_message_in_a_state_is_not_counted_as_sent(folder, tmp_path):
    agent = DrivenAgent(folder, record=False)
    agent.say(report("Due on Friday") * 4)
    (tmp_path / "state.json").write_text(json.dumps(state_of(agent)))
    assert [call["state"] for call in printed_json("find", tmp_path, "Friday")["calls"]] == ["reachable"]
