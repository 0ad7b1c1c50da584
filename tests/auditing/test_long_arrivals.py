"""A conversation that arrives long is summarised before any call is sent it."""

import re

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage

from ctxviz import Recorder
from tests.auditing.commands import audited, problems, restore
from tests.auditing.driven import DrivenAgent, Refusing

pytestmark = pytest.mark.filterwarnings("ignore:Offloading conversation history")


def arrive_long(folder, turns_before=0, **options):
    agent = DrivenAgent(folder, trigger=6, keep=1, **options)
    agent.chat(turns_before)
    earlier = [*(HumanMessage(f"Deadline {n} is Friday."), AIMessage(f"Noted {n}.")) for n in range(5)]
    config = {"configurable": {"thread_id": "t"}, "callbacks": agent.callbacks}
    state = agent.graph.invoke({"messages": [*earlier, HumanMessage("And now?")]}, config)
    agent.messages = state["messages"]
    return agent


@pytest.mark.parametrize("turns_before", [0, 2])
@pytest.mark.parametrize("instead", ['<message type="human">Deadline 2 is Monday.</message>\n', ""])
def test_a_change_to_its_history_is_found_and_undone(folder, turns_before, instead):
    agent = arrive_long(folder, turns_before)
    agent.chat(6)
    assert audited(folder)["verdict"].startswith("Nothing was lost")
    message = '<message type="human">Deadline 2 is Friday.</message>\n'
    original = agent.history.read_text()
    agent.history.write_text(original.replace(message, instead))
    assert problems(folder) == {"record-changed"}

    copy, outcome = restore(folder)
    assert (outcome["unrecovered"], (copy / agent.history_path[1:]).read_text()) == ([], original)


@pytest.mark.parametrize("turns_before", [4, 5, 6])
def test_sections_from_before_the_recorder_came_are_checked_too(folder, turns_before):
    agent = DrivenAgent(folder, trigger=6, keep=1, record=False)
    agent.say("The deadline is Friday.")
    agent.chat(turns_before - 1)
    agent.callbacks = [Recorder(folder)]
    agent.chat(6)
    assert problems(folder) == set()
    agent.history.write_text(agent.history.read_text().replace("Friday", "Monday"))
    assert problems(folder) == {"record-changed"}


def test_a_return_to_an_earlier_summary_makes_no_new_one(folder):
    agent = arrive_long(folder)
    thread = {"configurable": {"thread_id": "t"}}
    start = agent.graph.update_state(thread, {"messages": [RemoveMessage(agent.messages[-1].id)]})
    agent.chat(6)
    agent.say(**start["configurable"])
    assert audited(folder)["verdict"].startswith("Nothing was lost")


@pytest.mark.parametrize("turns_before", [0, 2])
@pytest.mark.parametrize("lost", ["section", "file"])
def test_restore_owns_up_to_what_it_cannot_put_back(folder, turns_before, lost):
    agent = arrive_long(folder, turns_before, summaries={"reuse_agent_prompt": False})
    agent.chat(6)
    text = agent.history.read_text()
    agent.history.write_text(text[text.index("## Summarized at", 1) :])
    if lost == "file":
        agent.history.unlink()
    assert problems(folder)
    copy, outcome = restore(folder)
    assert (len(outcome["unrecovered"]), problems(copy)) == (1, {"record-changed"})


@pytest.mark.parametrize("save", [rb"\r?\n", rb"\n+\Z"], ids=["line ends", "final blank line"])
def test_an_editor_may_save_its_history(folder, save):
    agent = arrive_long(folder)
    agent.fetch("a,b\r\n1,2")
    agent.chat(6)
    agent.history.write_bytes(re.sub(save, b"\r\n", agent.history.read_bytes()))
    assert audited(folder)["verdict"].startswith("Nothing was lost")


@pytest.mark.parametrize("turns_after", [0, 6])
def test_a_failed_save_is_found(folder, turns_after):
    backend = Refusing(folder, virtual_mode=True)
    backend.full = True
    agent = arrive_long(folder, backend=backend)
    backend.full = False
    agent.chat(turns_after)
    assert problems(folder) == {"history-not-saved"}
    assert len(restore(folder)[1]["unrecovered"]) == 1


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_later_section_is_restored_whole(folder, line_end):
    agent = arrive_long(folder)
    agent.chat(6)
    text = agent.history.read_text()
    agent.history.write_text(text, newline=line_end)
    assert problems(folder) == set()
    agent.history.write_text(text.rpartition("## Summarized at")[0], newline=line_end)
    assert problems(folder) == {"history-incomplete"}

    copy, outcome = restore(folder)
    assert (outcome["unrecovered"], problems(copy)) == ([], set())
