"""A conversation that arrives long is summarised before any call is sent it."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage

from tests.auditing.commands import audited, printed_json, problems
from tests.auditing.driven import DrivenAgent, Refusing

pytestmark = pytest.mark.filterwarnings("ignore:Offloading conversation history")


def arrive_long(folder, turns_before=0, **options):
    agent = DrivenAgent(folder, trigger=6, keep=1, **options)
    agent.chat(turns_before)
    earlier = [*(HumanMessage(f"Deadline {n} is Friday."), AIMessage(f"Noted {n}.")) for n in range(5)]
    config = {"configurable": {"thread_id": "t"}, "callbacks": agent.callbacks}
    agent.messages = agent.graph.invoke({"messages": [*earlier, HumanMessage("And now?")]}, config)[
        "messages"
    ]
    return agent


def restore(folder):
    copy = folder.with_name("mended")
    [outcome] = printed_json("restore", folder, "--to", copy)["folders"]
    return copy, outcome["unrecovered"]


@pytest.mark.parametrize("turns_before", [0, 2])
@pytest.mark.parametrize("instead", ['<message type="human">Deadline 2 is Monday.</message>\n', ""])
def test_a_change_to_its_history_is_found_by_the_hash(folder, turns_before, instead):
    agent = arrive_long(folder, turns_before)
    agent.chat(6)
    assert audited(folder)["verdict"].startswith("Nothing was lost")
    message = '<message type="human">Deadline 2 is Friday.</message>\n'
    agent.history.write_text(changed := agent.history.read_text().replace(message, instead))
    assert problems(folder) == {"record-changed"}

    copy, [unrecovered] = restore(folder)
    assert "no recorded call was sent" in unrecovered
    assert (copy / agent.history_path[1:]).read_text() == changed


def test_a_return_to_an_earlier_summary_makes_no_new_one(folder):
    agent = arrive_long(folder)
    thread = {"configurable": {"thread_id": "t"}}
    start = agent.graph.update_state(thread, {"messages": [RemoveMessage(agent.messages[-1].id)]})
    agent.chat(6)
    agent.say(**start["configurable"])
    assert audited(folder)["verdict"].startswith("Nothing was lost")


def test_the_loss_of_its_whole_section_is_found(folder):
    agent = arrive_long(folder)
    agent.chat(6)
    text = agent.history.read_text()
    agent.history.write_text(text[text.index("## Summarized at", 1) :])
    assert problems(folder) == {"record-changed"}


@pytest.mark.parametrize("turns_after", [0, 6])
def test_a_failed_save_is_found(folder, turns_after):
    backend = Refusing(folder, virtual_mode=True)
    backend.full = True
    agent = arrive_long(folder, backend=backend)
    backend.full = False
    agent.chat(turns_after)
    assert problems(folder) == {"history-not-saved"}
    assert len(restore(folder)[1]) == 1


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_later_section_is_restored_whole(folder, line_end):
    agent = arrive_long(folder)
    agent.chat(6)
    text = agent.history.read_text()
    agent.history.write_text(text, newline=line_end)
    assert problems(folder) == set()
    agent.history.write_text(text.rpartition("## Summarized at")[0], newline=line_end)
    assert problems(folder) == {"history-incomplete"}

    copy, unrecovered = restore(folder)
    assert (unrecovered, problems(copy)) == ([], set())
