"""Answer a question about a result without ever seeing it whole. The files live in the agent's state."""

from collections.abc import Iterator

from deepagents import create_deep_agent
from deepagents.backends import StateBackend

from ctxviz.agents.conversation import Conversation
from ctxviz.agents.evidence import answered, check
from ctxviz.agents.runs import Check
from ctxviz.agents.scripted.script import Script, Seen, Steps, lines_with, use
from ctxviz.agents.stage import Agent, Stage

REMARKS = (
    "Street noise kept us awake until two.",
    "The breakfast was generous and the coffee strong.",
    "Our room was spotless, with a view of the harbour.",
    "The staff found us a table when everywhere was full.",
)
QUESTION = "Fetch the hotel's reviews with fetch_reviews. How many of them complain about noise?"


def review(number: int) -> str:
    return f"Review {number}, room {100 + number * 7 % 300}: {REMARKS[number % 4]}"


def fetch_reviews() -> str:
    """Fetch all the hotel's reviews, one a line."""
    return "\n".join(map(review, range(1, 81)))


def build(stage: Stage) -> Agent:
    prompt = (
        "You analyse hotel reviews. When a result is stored in a file, grep it instead of reading it all."
    )
    return create_deep_agent(**stage.settings(StateBackend()), tools=[fetch_reviews], system_prompt=prompt)


def play(talk: Conversation) -> Iterator[Check]:
    answer = talk.say(QUESTION)

    run = talk.evidence()
    fetched = run.used("fetch_reviews")
    missed = "They stayed in the context." if fetched else "fetch_reviews was never called."
    yield check("The reviews were offloaded", run.pieces("preview"), missed)
    yield check("The agent searched them with grep", run.used("grep"), "grep was never called.")
    seen = sum(bool(run.saw(review(number))) for number in range(1, 81))
    detail = f"It saw {seen} of 80."
    yield check("The model never saw them all", fetched and seen < 80, detail if fetched else missed, detail)
    yield answered("It counts 20 complaints", answer, "20")
    yield run.nothing_lost()


# What the scripted model does with each request. A real model decides for itself.


def _count(seen: Seen) -> Steps:
    result = yield use("fetch_reviews")
    complaints = yield from lines_with("noise", result)
    return f"{len(complaints)} reviews complain about noise."


SCRIPTS: dict[str, Script] = {QUESTION: _count}
