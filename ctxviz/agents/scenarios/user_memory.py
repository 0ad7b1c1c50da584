"""Long-term memory: /memories/ lives in a store, apart for each user, and outlasts a thread."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from deepagents import create_deep_agent
from deepagents.backends import CompositeBackend, StoreBackend

from ctxviz.agents.conversation import Conversation
from ctxviz.agents.evidence import answered, check
from ctxviz.agents.runs import Check
from ctxviz.agents.safe_backend import safe_backend
from ctxviz.agents.scripted.script import Script, Seen, Steps, use
from ctxviz.agents.stage import Agent, Stage
from ctxviz.trail import wording


@dataclass(frozen=True)
class User:
    user_id: str


CONTEXT = User("user-1")
PROFILE = "/memories/profile.md"
TELL = "Remember this for future conversations: I am allergic to walnuts."
ASK = "What am I allergic to?"


def build(stage: Stage) -> Agent:
    memories = StoreBackend(namespace=lambda runtime: (runtime.context.user_id,))
    backend = CompositeBackend(default=safe_backend(stage.folder), routes={"/memories/": memories})
    return create_deep_agent(
        **stage.settings(backend),
        store=stage.storage.store(),
        memory=[PROFILE],
        context_schema=User,
        system_prompt=f"You plan meals. Save what users ask you to remember in {PROFILE}. Never guess.",
    )


def play(talk: Conversation) -> Iterator[Check]:
    # Memory is loaded once for each thread, so a second user must never be given the first's thread.
    first, stranger = talk.beside("first thread"), talk.beside("another user", context=User("user-2"))
    first.say(TELL)
    stranger.say(ASK)
    answer = talk.say(ASK)

    run = talk.evidence()
    saved = any(map(first.evidence().used, wording.WRITING_TOOLS))
    yield check("The agent saved the fact", saved, "It never wrote a file.")
    loaded = run.saw("walnut", run.calls[:1])
    yield check("A new thread of that user starts with it", loaded, "It is not in that thread's first call.")
    yield answered("The agent recalls it there", answer, "walnut")
    leaks = stranger.evidence().saw("walnut")
    yield check("Another user's calls never hold it", not leaks, f"{len(leaks)} of them do.")
    yield run.nothing_lost()


# What the scripted model does with each request. A real model decides for itself.


def _remember(seen: Seen) -> Steps:
    yield use("write_file", file_path=PROFILE, content=f"The user said: {seen.request.partition(': ')[2]}\n")
    return "I have saved that."


def _recall(seen: Seen) -> Steps:
    yield from ()
    fact = re.search(r"The user said: I am (.*)", seen.system)
    return f"You are {fact[1]}" if fact else "You have not told me of any allergy."


SCRIPTS: dict[str, Script] = {TELL: _remember, ASK: _recall}
