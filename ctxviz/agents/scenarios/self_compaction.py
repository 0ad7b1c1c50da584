"""An agent that compacts when a task ends, beside the same work left to the automatic trigger."""

from collections.abc import Iterator

from deepagents import create_deep_agent
from msgspec.structs import replace

from ctxviz.agents.conversation import Conversation
from ctxviz.agents.evidence import check
from ctxviz.agents.runs import Check
from ctxviz.agents.scripted.script import Script, Seen, Steps, use
from ctxviz.agents.stage import Agent, Stage
from ctxviz.trail import wording

GUIDANCE = (
    "Each request is a separate task. When you have finished one, call compact_conversation before you"
    " give your final answer: the next task needs none of its details."
)
SERVERS = 11
TASKS = [
    f"Write a 500-word upgrade plan for the {fleet} fleet to /plans/{fleet}.md. Then inspect its servers 1"
    f" to {SERVERS}, one at a time."
    for fleet in ("billing", "search")
]


def inspect_server(fleet: str, number: int) -> str:
    """Run the pre-upgrade inspection on one server of a fleet."""
    probes = [
        f"{fleet}-{number} probe {n}: answered in {(number + n) * 13 % 90 + 5} ms, in range"
        for n in range(44)
    ]
    return "\n".join([*probes, "Verdict: " + ("ready" if number % 4 else "disk too full")])


def build(stage: Stage) -> Agent:
    return create_deep_agent(
        **stage.settings(compaction_guidance=GUIDANCE),
        tools=[inspect_server],
        system_prompt="You plan and check server upgrades.",
    )


def play(talk: Conversation) -> Iterator[Check]:
    passive = talk.beside(
        "left to the trigger", policy=talk.policy and replace(talk.policy, compact_tool=False)
    )
    for conversation in passive, talk:
        for task in TASKS:
            conversation.say(task)

    run, other = talk.evidence(), passive.evidence()
    chosen, forced = run.summaries(on_demand=True), other.summaries(on_demand=False)
    missed = "It was refused as too early." if run.used(wording.COMPACT_TOOL) else "It never called the tool."
    yield check("The agent compacted by itself", chosen, missed, ", ".join(chosen))
    yield check("Without the tool, the trigger fired", forced, "No call reached it.", ", ".join(forced))
    peaks = f"{run.peak:,} tokens against {other.peak:,}."
    yield check("Compacting kept the peak lower", chosen and run.peak < other.peak, peaks, peaks)
    cut = run.saw(wording.ARGUMENT_CUT) or other.saw(wording.ARGUMENT_CUT)
    missed = "No write was both large and old enough."
    yield check("An old, large write_file argument was cut", cut, missed, f"In {len(cut)} calls.")
    yield run.nothing_lost()


# What the scripted model does with each request. A real model decides for itself.


def _upgrade(seen: Seen) -> Steps:
    fleet = seen.request.partition(" fleet")[0].split()[-1]
    steps = [
        f"{number}. Drain {fleet}-{number}, and wait for its open requests to finish. Take a snapshot,"
        " install the new release and restart. Watch the error rate for ten minutes, and restore the snapshot"
        " if it rises. Then put the server back in the pool."
        for number in range(1, SERVERS + 1)
    ]
    yield use("write_file", file_path=f"/plans/{fleet}.md", content="\n".join(steps))
    for number in range(1, SERVERS + 1):
        yield use("inspect_server", fleet=fleet, number=number)
    if wording.COMPACT_TOOL in seen.tools:
        yield use(wording.COMPACT_TOOL)
    return f"The plan is in /plans/{fleet}.md, and I have inspected all {SERVERS} servers."


SCRIPTS: dict[str, Script] = dict.fromkeys(TASKS, _upgrade)
