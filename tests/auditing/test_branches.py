"""Turns of one thread that start from the same checkpoint, one after the other or at once."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from deepagents.backends import FilesystemBackend
from langchain.agents.middleware import wrap_model_call

from ctxviz.analysis.summaries import replacements
from ctxviz.sources import load
from tests.auditing.commands import audited, problems
from tests.auditing.driven import DrivenAgent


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
    agent.say("The deadline is Friday." + " Mind the gap." * padding, agent.fetching("Noted. " * padding))
    start, sections = agent.checkpoint(), agent.history.read_text().count("## Summarized at")

    def turn():
        with ThreadPoolExecutor(1) as pool:  # In this thread, it would be a part of the turn it overtakes.
            pool.submit(agent.say, checkpoint_id=start).result()

    backend.meanwhile = [turn] * (turns - 1)
    turn()
    assert agent.history.read_text().count("## Summarized at") == sections + turns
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


@pytest.mark.parametrize("middleware", [[], [labelling]], ids=["plain", "rewritten"])
@pytest.mark.parametrize(("turns", "padding"), [(2, 1), (2, 2_000), (5, 1)])
def test_overlapping_turns_that_lose_nothing_raise_no_problem(folder, turns, padding, middleware):
    overlapping(folder, turns, padding, middleware)
    assert audited(folder)["verdict"].startswith("Nothing was lost")


def test_an_edit_among_overlapping_turns_is_still_found(folder):
    agent = overlapping(folder, 2, 1, [])
    agent.history.write_text(agent.history.read_text().replace("Friday", "Monday"))
    assert problems(folder) == {"history-incomplete"}
