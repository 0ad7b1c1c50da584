"""A real deepagents run whose scripted model takes the same steps, whatever it is shown."""

import json
import random
import re
from typing import Any

from deepagents import create_deep_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver

from ctxviz import Policy, Recorder, safe_backend
from ctxviz.agents import layers
from ctxviz.agents.replay.engine import play
from ctxviz.agents.replay.outcome import read_outcome
from ctxviz.agents.replay.script import script_of
from ctxviz.sources import load
from ctxviz.trail.folder import pick_trail
from ctxviz.trail.wording import SUMMARY_REQUEST

BASE = Policy(window=16_000, offload_at=3_000)
WORDS = ["ledger", "replica", "stale", "queue", "rotated", "OPS-4471", "p95", "the", "checksum", "12.5%"]
tool_runs = []


def report(number):
    rng = random.Random(number)
    lines = 500 if number % 9 == 0 else 130 if number % 5 == 0 else rng.randint(15, 60)
    return "\n".join(f"r{number}.{n} " + " ".join(rng.choices(WORDS, k=7)) for n in range(lines))


@tool
def fetch(number: int) -> str:
    """Fetch a report."""
    tool_runs.append(number)
    return report(number)


def plan(compacts=False):
    """Each reply's tool calls, in the order that the main agent and its subagent ask for them."""

    def fetches(numbers):
        return [[("fetch", {"number": n})] for n in numbers]

    yield [("write_file", {"file_path": "/notes.md", "content": report(5)})]
    yield from fetches(range(1, 12))
    yield [("fetch", {"number": n}) for n in (12, 13, 14, 16)]
    yield []
    if compacts:
        yield [("compact_conversation", {})]
    yield [("task", {"description": "Read the archive.", "subagent_type": "general-purpose"})]
    yield from fetches(range(40, 54))
    yield []
    yield from fetches(range(17, 29))
    yield []


class SteadyModel(BaseChatModel):
    """Counts tokens by its own rule, as a provider does, so that estimates are off."""

    steps: Any
    replies: list = []  # noqa: RUF012

    @property
    def _llm_type(self):
        return "scripted"

    def _get_ls_params(self, stop=None, **kwargs):
        return {"ls_provider": "scripted", "ls_model_name": "steady", "ls_model_type": "chat"}

    def bind_tools(self, tools, **kwargs):
        return self.bind(tools=[convert_to_openai_tool(each) for each in tools])

    def _generate(self, messages, stop=None, run_manager=None, tools=(), **kwargs):
        if SUMMARY_REQUEST in messages[-1].text:
            text, calls = "Reports so far show stale replicas. " * 25, []
        else:
            self.replies.append(None)
            number = len(self.replies)
            calls = [
                {"name": n, "args": a, "id": f"c{number}_{i}"} for i, (n, a) in enumerate(next(self.steps))
            ]
            text = f"Step {number}."
        sent = json.dumps(tools) + "".join(
            m.text + json.dumps(getattr(m, "tool_calls", "")) for m in messages
        )
        tokens = [len(re.findall(r"\s*\S{1,6}", each)) for each in (sent, text + json.dumps(calls))]
        usage = {"input_tokens": tokens[0], "output_tokens": tokens[1], "total_tokens": sum(tokens)}
        metadata = {"model_provider": "scripted"}
        reply = AIMessage(text, tool_calls=calls, usage_metadata=usage, response_metadata=metadata)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def build(folder, policy, steps, **more):
    model, backend = layers.with_window(SteadyModel(steps=steps), policy), safe_backend(folder)
    summariser = model if policy.summariser else None
    agent = create_deep_agent(
        model,
        tools=[fetch],
        system_prompt="You review reports.",
        backend=backend,
        middleware=layers.middleware(policy, model, backend, summariser),
        subagents=layers.subagents(policy, model, backend, summariser=summariser),
        **{"checkpointer": InMemorySaver(), **more},
    )
    return agent.with_config(callbacks=[Recorder(folder, policy=policy)])


def say(agent, text, earlier=()):
    return agent.invoke({"messages": [*earlier, ("user", text)]}, {"configurable": {"thread_id": "review"}})


def read(folder):
    Recorder(folder).journal.close()
    return pick_trail(load([folder]))


def converse(agent, folder):
    """With `plan`: two user turns, parallel calls, a large argument and a subagent."""
    first = say(agent, "Review the first reports.")
    say(agent, "Now the archive, then the rest.", [] if agent.checkpointer else first["messages"])
    return read(folder)


def run(folder, policy, compacts=False):
    return converse(build(folder, policy, plan(compacts)), folder)


def run_printed(code, directory, monkeypatch):
    """The trail of the agent that printed code builds, with our model and our tool filled in."""
    steady, names = SteadyModel(steps=plan()), {"fetch": fetch}
    monkeypatch.setattr("langchain.chat_models.init_chat_model", lambda **settings: steady)
    monkeypatch.chdir(directory)
    exec(code.replace("tools=[]", "tools=[fetch]"), names)
    agent = names["agent"].with_config(callbacks=[Recorder("offload")])
    agent.checkpointer = InMemorySaver()
    return converse(agent, directory / "offload")[1]


def replayed(folder, trail, policy, into):
    play(script_of(folder, trail), policy, into)
    return read_outcome(trail, policy, into)
