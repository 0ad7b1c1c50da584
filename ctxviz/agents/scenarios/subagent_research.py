"""Isolation: a subagent does the reading, and the parent pays only for its answer."""

import re
from collections.abc import Iterator

from deepagents import SubAgent, create_deep_agent

from ctxviz.agents.conversation import Conversation
from ctxviz.agents.evidence import answered, check
from ctxviz.agents.runs import Check
from ctxviz.agents.scripted.script import Script, Seen, Steps, use
from ctxviz.agents.stage import Agent, Stage
from ctxviz.trail import wording

SUPPLIERS = {"Alder": 14, "Birch": 9, "Cedar": 21, "Damson": 4, "Elm": 11}
QUESTION = "Have the researcher subagent find which of our five suppliers had the fewest late deliveries."
BRIEF = f"Read the delivery logs of {', '.join(SUPPLIERS)}. Name the one with the fewest late deliveries."


def read_log(supplier: str) -> str:
    """Read one supplier's delivery log: Alder, Birch, Cedar, Damson or Elm."""
    late = SUPPLIERS.get(supplier.title())
    if late is None:
        return f"There is no such supplier. They are: {', '.join(SUPPLIERS)}."
    outcomes = ["late" if n * 37 % 80 < late else "on time" for n in range(80)]
    rows = [f"Consignment {n}: {n * 7 % 30 + 2} pallets, {outcome}" for n, outcome in enumerate(outcomes)]
    return "\n".join([*rows, f"{supplier.title()} was late {late} times."])


def build(stage: Stage) -> Agent:
    researcher: SubAgent = {
        "name": "researcher",
        "description": "Reads the suppliers' delivery logs and reports what it found.",
        "system_prompt": "Read every log with read_log. Answer in two sentences, and quote no rows.",
        "tools": [read_log],
    }
    prompt = "You manage purchasing. Leave all reading to the researcher subagent."
    return create_deep_agent(**stage.settings(subagents=[researcher]), system_prompt=prompt)


def play(talk: Conversation) -> Iterator[Check]:
    answer = talk.say(QUESTION)

    run = talk.evidence()
    read = sum(result.piece.tokens for result in run.trail.results if result.agent.task)
    returned = sum(r.piece.tokens for r in run.trail.results if r.piece.name == wording.TASK_TOOL)
    unread = "No subagent read a log."
    yield check("A subagent read the logs in its own window", run.saw("Consignment"), unread)
    leaked = run.saw("Consignment", run.calls)
    yield check("No row of a log reached the parent", not leaked, f"{len(leaked)} of its calls hold one.")
    detail = f"About {read:,} tokens read, {returned:,} returned: {read - returned:,} kept out of the parent."
    yield check(
        "The answer is a fraction of the reading", read > 5 * returned > 0, detail if read else unread, detail
    )
    yield answered("The parent names the supplier", answer, "Damson")
    yield run.nothing_lost()


# What the scripted model does with each request. A real model decides for itself.


def _delegate(seen: Seen) -> Steps:
    report = yield use("task", description=BRIEF, subagent_type="researcher")
    return f"The researcher reports: {report}"


def _research(seen: Seen) -> Steps:
    late = {}
    for supplier in SUPPLIERS:
        if total := re.search(r"was late (\d+) times", (yield use("read_log", supplier=supplier))):
            late[supplier] = int(total[1])
    if not late:
        return "The logs are no longer in my context."
    best = min(late, key=late.__getitem__)
    return f"Of the {len(late)} logs in my context, {best} was late least often: {late[best]} times."


SCRIPTS: dict[str, Script] = {QUESTION: _delegate, BRIEF: _research}
