"""Runtime context reaches tools, a subagent's too, and never the model."""

from collections.abc import Iterator
from dataclasses import dataclass

from deepagents import SubAgent, create_deep_agent
from langchain.tools import ToolRuntime, tool

from ctxviz.agents.conversation import Conversation
from ctxviz.agents.evidence import answered, check
from ctxviz.agents.runs import Check
from ctxviz.agents.scripted.script import Script, Seen, Steps, use
from ctxviz.agents.stage import Agent, Stage


@dataclass(frozen=True)
class Session:
    user_id: str
    connection_string: str


CONTEXT = Session("user-2041", "Server=orders.example;Database=shop;Password=made-up-for-this-demo")
DATABASES = {
    CONTEXT.connection_string: {"user-2041": ["A-117, a kettle, 40 euros", "A-152, a lamp, 65 euros"]}
}
OWN = "List my orders."
DELEGATED = "Ask the accountant subagent how much I have spent in total."
BRIEF = "Look up the signed-in user's orders and add up their prices."


@tool
def list_orders(runtime: ToolRuntime[Session]) -> str:
    """List the signed-in user's orders."""
    session = runtime.context
    return "\n".join(DATABASES[session.connection_string][session.user_id])


def build(stage: Stage) -> Agent:
    accountant: SubAgent = {
        "name": "accountant",
        "description": "Adds up what the signed-in user has spent.",
        "system_prompt": "Use list_orders, and answer in one sentence.",
        "tools": [list_orders],
    }
    return create_deep_agent(
        **stage.settings(subagents=[accountant]),
        tools=[list_orders],
        context_schema=Session,
        system_prompt="You help the signed-in customer with their orders.",
    )


def play(talk: Conversation) -> Iterator[Check]:
    talk.say(OWN)
    total = talk.say(DELEGATED)

    run = talk.evidence()
    looked_up = [r.agent for r in run.trail.results if r.piece.name == "list_orders" and not r.piece.failed]
    in_main, in_subagent = any(not a.task for a in looked_up), any(a.task for a in looked_up)
    yield check("The agent's tool used the context", in_main, "The agent never called list_orders.")
    yield check("So did the subagent's", in_subagent, "No subagent called list_orders.")
    leaks = [call.number for call in run.saw(CONTEXT.connection_string)]
    searched = f"{len(run.trail.calls)} calls searched."
    yield check("The connection string is in no call", not leaks, f"It is in calls {leaks}.", searched)
    yield answered("The total is right", total, "105")
    yield run.nothing_lost()


# What the scripted model does with each request. A real model decides for itself.


def _list(seen: Seen) -> Steps:
    orders = yield use("list_orders")
    return f"Your orders:\n{orders}"


def _delegate(seen: Seen) -> Steps:
    return (yield use("task", description=BRIEF, subagent_type="accountant"))


def _add_up(seen: Seen) -> Steps:
    words = (yield use("list_orders")).split()
    return f"The orders come to {sum(int(word) for word in words if word.isdigit())} euros."


SCRIPTS: dict[str, Script] = {OWN: _list, DELEGATED: _delegate, BRIEF: _add_up}
