"""Turns of one thread that start from the same checkpoint, one after the other or at once."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from deepagents.backends import FilesystemBackend
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import RemoveMessage

from ctxviz import Policy
from ctxviz.analysis.summaries import replacements
from ctxviz.sources import load
from ctxviz.trail.folder import pick_trail
from tests.auditing.commands import audited, finding, problems
from tests.auditing.driven import DrivenAgent
from tests.tuning.steady import replayed


@wrap_model_call
def labelling(request, call):
    """The model is sent other words than those which the history stores."""
    messages = [
        each.model_copy(update={"content": f"Customer: {each.text}"})
        if each.type == "human" and not each.additional_kwargs
        else each
        for each in request.messages
    ]
    return call(request.override(messages=messages))


class Overtaken(FilesystemBackend):
    """Lets other turns run between a summary's reading of the history and its writing."""

    meanwhile = ()

    def edit(self, *arguments):
        if self.meanwhile:
            self.meanwhile.pop()()
        return super().edit(*arguments)


def overlapping(folder, turns, padding, middleware):
    backend = Overtaken(folder, virtual_mode=True)
    agent = DrivenAgent(folder, trigger=4, keep=1, backend=backend, middleware=middleware, offload_at=20_000)
    agent.chat(4)
    noted = "Noted. " * padding + "\n\n## Summarized at noon\n\n<message type='ai'>" * 6
    agent.say("The deadline is Friday." + " Mind the gap." * padding, agent.fetching(noted))
    start, sections = agent.checkpoint(), agent.history.read_text().count("## Summarized at 2")

    def turn():
        with ThreadPoolExecutor(1) as pool:  # In this thread, it would be a part of the turn it overtakes.
            pool.submit(agent.say, checkpoint_id=start).result()

    backend.meanwhile = [turn] * (turns - 1)
    turn()
    assert agent.history.read_text().count("## Summarized at 2") == sections + turns
    agent.chat()
    return agent


@pytest.mark.parametrize("reuse_agent_prompt", [True, False])
def test_a_branch_that_opens_with_a_summary_follows_its_own_checkpoint(folder, reuse_agent_prompt):
    agent = DrivenAgent(folder, trigger=4, keep=1, summaries={"reuse_agent_prompt": reuse_agent_prompt})
    agent.chat(2)
    agent.say("Before the fork.")
    start = agent.checkpoint()
    agent.say("From the left.", checkpoint_id=start)
    agent.say("From the right.", checkpoint_id=start)

    [trail] = load([folder])[0].trails
    *_, fork, left, right = trail.calls_of()
    assert left.previous == right.previous == fork.number
    assert trail.message(replacements(trail)[-1].pieces[0]).text == "Before the fork."


@pytest.mark.parametrize("mishap", ["failed", "taken back"])
@pytest.mark.parametrize("turns_before", [0, 2])
def test_a_turn_with_no_reply_is_no_dead_branch(folder, mishap, turns_before):
    agent = DrivenAgent(folder, trigger=2 * turns_before + 2, keep=1)
    agent.chat(turns_before)
    if mishap == "failed":
        with pytest.raises(ConnectionError):
            agent.say("The deadline is Friday.", ConnectionError())
    else:
        agent.say("The deadline is Friday.")
        taken_back = {"messages": [RemoveMessage(agent.messages[-1].id)]}
        agent.graph.update_state({"configurable": {"thread_id": "t"}}, taken_back)
    agent.say()
    assert problems(folder) == set()
    agent.history.write_text(agent.history.read_text().replace("Friday", "Monday"))
    assert "user: The deadline is Friday." in finding("history-incomplete", folder)["evidence"]


def test_a_replay_keeps_the_branches_apart(folder, tmp_path):
    agent = DrivenAgent(folder, trigger=1_000)
    agent.say("Before the fork. " * 100)
    start = agent.checkpoint()
    for side in "left", "right":
        agent.say(f"From the {side}. " * 100, checkpoint_id=start)

    policy = Policy(window=100_000, summarise_at=500, keep=("messages", 1))
    fork, left, right = replayed(*pick_trail(load([folder])), policy, tmp_path / "replay").trail.calls_of()
    assert left.summary and right.summary and left.previous == right.previous == fork.number


@pytest.mark.parametrize("middleware", [[], [labelling]], ids=["plain", "rewritten"])
@pytest.mark.parametrize(("turns", "padding"), [(2, 1), (2, 2_000), (8, 1)])
def test_overlapping_turns_that_lose_nothing_raise_no_problem(folder, turns, padding, middleware):
    overlapping(folder, turns, padding, middleware)
    assert audited(folder)["verdict"].startswith("Nothing was lost")


def test_an_edit_among_overlapping_turns_is_still_found(folder):
    agent = overlapping(folder, 2, 1, [])
    agent.history.write_text(agent.history.read_text().replace("Friday", "Monday"))
    assert problems(folder) == {"history-incomplete"}
