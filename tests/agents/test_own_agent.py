import json
import sys

import pytest

from ctxviz.agents.evidence import Evidence
from ctxviz.agents.runner import Runner
from ctxviz.agents.runs import Job, own_run

SOURCE = '''
import ctxviz
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import before_model, wrap_model_call
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from ctxviz.agents import layers
from ctxviz.agents.scripted.model import ScriptedModel
from ctxviz.agents.scripted.script import use
from my_neighbour import WEATHER


def ask(seen):
    return (yield use("weather"))


def weather():
    """Tell the weather."""
    print("chatter from a tool")
    return WEATHER


@tool("weather")
async def async_weather():
    """Tell the weather."""
    return WEATHER


@tool("weather")
def broken_weather():
    """Tell the weather."""
    raise RuntimeError("the barometer fell")


@before_model
async def async_hook(state, runtime):
    return None


@wrap_model_call
async def async_wrapper(request, handler):
    return await handler(request)


model = ScriptedModel(scripts={"Weather?": ask})
agent = create_deep_agent(model, [weather], checkpointer=InMemorySaver())
plain = lambda: create_agent(model, [weather])
with_async_tool = lambda: create_agent(model, [async_weather])
with_async_middleware = lambda: create_agent(model, [weather], middleware=[async_hook])
with_async_wrapper = lambda: create_deep_agent(model, [weather], middleware=[async_wrapper])
with_broken_tool = lambda: create_agent(model, [broken_weather])
with_approval = lambda: create_deep_agent(model, [weather], interrupt_on={"weather": True})


async def made_async():
    return plain()


def already_recorded(folder):
    return agent.with_config(callbacks=[ctxviz.Recorder(folder)])


def compacting(folder):
    backend, policy = ctxviz.safe_backend(folder), ctxviz.Policy(window=4_000, compact_tool=True)
    small = layers.with_window(model, policy)
    middleware = layers.middleware(policy, small, backend)
    return create_deep_agent(small, [weather], backend=backend, middleware=middleware)


def exits():
    raise SystemExit("no settings")
'''


@pytest.fixture(autouse=True)
def _the_users_code(tmp_path):
    (tmp_path / "my_agent.py").write_text(SOURCE)
    (tmp_path / "my_neighbour.py").write_text("WEATHER = 'Sunny.'")
    yield
    for name in "my_agent", "my_neighbour":
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    "target",
    [
        "my_agent:agent",
        "my_agent.py:agent",
        "my_agent.py:plain",
        "my_agent.py:made_async",
        "my_agent.py:with_async_tool",
        "my_agent.py:with_async_middleware",
        "my_agent.py:with_async_wrapper",
        "my_agent.py:already_recorded",
    ],
)
def test_an_agent_is_loaded_chatted_with_and_recorded(run, target):
    result = run(target, "--json", input="Weather?\n\nWeather?\n")

    outcome = json.loads(result.stdout)
    assert (result.exit_code, outcome["error"], outcome["replies"]) == (0, "", ["Sunny."] * 2)
    recorded = Evidence(outcome["folder"], outcome["thread"])
    assert [len(call.input) - len(recorded.calls[0].input) for call in recorded.trail.calls] == [0, 2, 4, 6]


def test_a_chat_resumes_in_a_new_runner(start, tmp_path):
    folder, runner = start(f"{tmp_path}/my_agent.py:agent")
    runner.do(Job("say", "The parcel number is 90210."))
    runner.close()

    resumed = Runner(folder, own_run(folder))
    resumed.do(Job("say", "Which parcel number?"))
    resumed.close()
    assert "90210" in resumed.reply


def test_an_agent_with_the_tool_compacts_into_the_runs_folder(run):
    result = run("my_agent.py:compacting", "--json", input="Weather?\n" * 12 + "/compact\n")
    outcome = json.loads(result.stdout)
    assert outcome["replies"][-1].startswith("Compacted: ")
    assert "Sunny." in Evidence(outcome["folder"], outcome["thread"]).stored("conversation_history")


@pytest.mark.parametrize(
    ("target", "message", "reason"),
    [
        ("my_agent.py:nobody", "Hello", "no agent called 'nobody'"),
        ("my_agent.py:model", "Hello", "must be a compiled agent"),
        ("my_agent.py:exits", "Hello", "SystemExit: no settings"),
        ("no_such_module:agent", "Hello", "No module named"),
        ("my_agent.py:plain", "/compact", "has no compact_conversation tool"),
        ("my_agent.py:with_broken_tool", "Weather?", "RuntimeError: the barometer fell"),
        ("my_agent.py:with_approval", "Weather?", "paused for a person's approval"),
    ],
)
def test_what_goes_wrong_is_said_plainly(run, target, message, reason):
    result = run(target, "--say", message)
    assert result.exit_code == 2 and reason in result.stderr and "Traceback" not in result.stderr
