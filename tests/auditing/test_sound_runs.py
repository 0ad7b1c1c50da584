"""No false alarm: whatever the content, whatever the backend, and while the folder is being written."""

import json
import os
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from deepagents.backends import CompositeBackend, FilesystemBackend, StateBackend, StoreBackend
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import RemoveMessage, messages_to_dict
from langgraph.store.memory import InMemoryStore

from ctxviz import safe_backend
from ctxviz.analysis import second_core
from ctxviz.analysis.settling import settled_audits
from ctxviz.analysis.studies import is_studied, study
from ctxviz.sources import Source, load
from tests.auditing.commands import audited, outcomes, printed_json, problems
from tests.auditing.corpus import assert_answer
from tests.auditing.driven import DrivenAgent, report
from tests.auditing.random_runs import converse


@pytest.mark.parametrize("seed", range(12))
def test_any_content_audits_as_sound(folder, tmp_path, seed):
    rng = random.Random(seed)
    backend = safe_backend(folder) if seed % 3 == 0 else None
    agent = DrivenAgent(folder, trigger=rng.randint(4, 14), keep=rng.randint(1, 3), backend=backend)
    converse(agent, seed)
    assert "was lost: the recording confirms" in audited(folder)["verdict"]

    shutil.rmtree(folder / "trails")
    bare = audited(folder)
    (tmp_path / "messages.json").write_text(json.dumps(messages_to_dict(agent.messages)))
    for found in bare, audited(tmp_path):
        assert (outcomes(found), found["problems"]) == ({("preview", "verified", "lines")}, [])


def converse_plainly(agent):
    agent.fetch(report("Due on Friday"), "call_0")
    agent.chat(7)


@pytest.mark.parametrize("where", ["state", "store", "another folder"])
def test_records_that_were_never_in_the_folder_are_elsewhere(folder, tmp_path, where):
    backend = {
        "state": StateBackend(),
        "store": StoreBackend(namespace=lambda runtime: ("files",)),
        "another folder": FilesystemBackend(tmp_path / "other", virtual_mode=True),
    }[where]
    converse_plainly(DrivenAgent(folder, backend=backend, store=InMemoryStore()))
    found = audited(folder, "--must-keep", "Due on Friday")
    assert outcomes(found) == {("preview", "elsewhere", None), ("summary", "elsewhere", None)}
    assert found["verdict"] == "No problem found, but 2 of 2 links could not be checked."


def test_a_state_backend_may_share_a_folder_and_an_id_with_a_disk_backend(folder):
    DrivenAgent(folder, backend=StateBackend()).fetch(report("March"), "call_0", thread="state")
    DrivenAgent(folder).fetch(report("April"), "call_0", thread="disk")
    assert problems(folder) == set()


def test_an_artifacts_root_that_is_not_on_disk(folder):
    routes = {"/artifacts/": FilesystemBackend(folder, virtual_mode=True)}
    backend = CompositeBackend(StateBackend(), routes, artifacts_root="/artifacts")
    converse_plainly(DrivenAgent(folder, backend=backend))
    assert audited(folder)["verdict"] == "Nothing was lost: the recording confirms both links."


def test_an_artifacts_root_below_the_recorders_folder(folder):
    backend = CompositeBackend(FilesystemBackend(folder, virtual_mode=True), {}, artifacts_root="/artifacts")
    converse_plainly(DrivenAgent(folder, backend=backend))
    assert not any(each["problems"] for each in printed_json("audit", folder)["folders"])


def test_results_that_an_overflow_stored_whatever_their_size(folder):
    agent = DrivenAgent(folder, offload_at=20_000)
    agent.say(None, agent.fetching("A short result.\n" * 300, "call_0"), ContextOverflowError("Too long."))
    agent.chat()
    assert agent.record("call_0").exists() and audited(folder)["verdict"].startswith("Nothing was lost")


def test_a_reply_that_is_taken_back_makes_no_second_summary(agent, folder):
    for _ in range(12):
        agent.chat(2)
        taken_back = {"messages": [RemoveMessage(agent.messages[-1].id)]}
        agent.graph.update_state({"configurable": {"thread_id": "t"}}, taken_back)
    events = [call["event"] for call in printed_json("calls", folder)["calls"]]
    assert sum("summarised" in event for event in events) == agent.history.read_text().count("## Summarized")
    assert problems(folder) == set()


def test_an_agent_that_reads_its_own_records_makes_no_new_links(agent, folder):
    converse_plainly(agent)
    before = audited(folder)["links"]
    agent.use("read_file", file_path=agent.history_path)
    agent.fetch(agent.history.read_text()[:700])
    agent.chat()
    assert (audited(folder)["links"], problems(folder)) == (before, set())


@pytest.mark.parametrize("record", [True, False])
def test_a_folder_that_is_being_written(folder, record):
    agent, source, verdicts = DrivenAgent(folder, trigger=5, record=record), Source([folder]), []
    agent.fetch(report())

    def work():
        for number in range(20):
            agent.fetch(report(title=f"Report {number}") * 20)

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(work)
        while not writing.done():
            verdicts += [each.verdict for each in settled_audits(source.read) if each.problems]
        writing.result()
    assert verdicts == []


def test_a_history_caught_empty_in_mid_write_is_looked_at_again(agent, folder):
    converse_plainly(agent)
    source, whole, looks = Source([folder]), agent.history.read_bytes(), iter([300, 0, 0, 0, 0, None])

    def read():
        agent.history.write_bytes(whole[: next(looks)])
        return source.read()

    [found] = settled_audits(read)
    assert found.verdict.startswith("Nothing was lost")


def test_an_idle_agent_may_write_between_the_listing_and_the_audit(folder):
    agent = DrivenAgent(folder, record=False)
    converse_plainly(agent)
    for path in folder.rglob("*"):
        os.utime(path, (1, 1))
    looks = [load([folder])]
    agent.fetch(report("Too new to be listed"))
    agent.chat()
    [found] = settled_audits(lambda: looks.pop() if looks else load([folder]))
    assert (len(found.links), found.problems) == (2, [])


@pytest.mark.parametrize("name", ["records-swapped", "newlines-unicode", "image", "lookalikes-plain"])
def test_a_second_process_gives_the_same_answer(case, monkeypatch, name):
    monkeypatch.setattr(second_core, "WORTH_A_PROCESS", 0)
    path = case(name)
    assert_answer(name, path)

    [alone], [helped] = load([path]), load([path])
    _, last_to_arrive, *_ = helped.records.values()
    with second_core.second_core(helped) as collect:
        while not is_studied(last_to_arrive):
            time.sleep(0.01)
            collect()
    assert all(study(helped, record) == study(alone, record) for record in alone.records)
