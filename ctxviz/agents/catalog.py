"""The built-in scenarios, described without loading them."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal, get_args

from ctxviz.trail.policy import Policy

Layer = Literal["input", "runtime", "compression", "isolation", "long-term memory"]
LAYERS: tuple[Layer, ...] = get_args(Layer)

# What `large-report` says and later asks, for pages that follow it.
DISTINCTIVE_SENTENCE = "The spare key to the Lisbon depot is under the blue heron statue."
RECALL_QUESTIONS = (
    "What did fetch_report return? Say how many records there were, and quote record 4242.",
    "Where was the full report saved? Give the path.",
    "What did I tell you about the spare key? Quote my sentence.",
)


@dataclass(frozen=True)
class ScenarioInfo:
    name: str
    title: str
    shows: str
    layer: Layer
    policy: Policy
    """The settings under which it shows that."""
    extra: str = ""
    """The extra of ctxviz that it needs, if any."""
    package: str = ""
    """A module that the extra installs."""
    chats: bool = True
    """Whether the conversation can go on, and be compacted, after the script ends."""

    @property
    def module(self) -> str:
        return f"ctxviz.agents.scenarios.{self.name.replace('-', '_')}"

    @property
    def available(self) -> bool:
        return not self.package or find_spec(self.package) is not None


_SMALL = Policy(window=12_000, offload_at=2_000)
_ROOMY = Policy(window=16_000, offload_at=4_000)

SCENARIOS = {
    info.name: info
    for info in (
        ScenarioInfo(
            "large-report",
            "A large report",
            "A 5,000-line result becomes a preview, old turns become a summary, and the agent finds both"
            " again on disk.",
            "compression",
            _SMALL,
        ),
        ScenarioInfo(
            "hotel-reviews",
            "Hotel reviews",
            "The agent counts the noise complaints in 80 reviews with grep, never having seen them whole.",
            "compression",
            Policy(window=12_000, offload_at=500),
        ),
        ScenarioInfo(
            "project-memory",
            "Project memory and skills",
            "The prompt, AGENTS.md and tool schemas are paid for on every call, and a skill's body only"
            " once it is needed.",
            "input",
            _ROOMY,
        ),
        ScenarioInfo(
            "runtime-context",
            "Runtime context",
            "Tools use a user id and a connection string, in a subagent too, and no call ever holds the"
            " connection string.",
            "runtime",
            _ROOMY,
        ),
        ScenarioInfo(
            "subagent-research",
            "Research in a subagent",
            "A subagent reads the sources in a window of its own, and only its short answer reaches the"
            " parent.",
            "isolation",
            _ROOMY,
        ),
        ScenarioInfo(
            "user-memory",
            "Memory for each user",
            "What one user asks the agent to remember reaches their next thread, and never another user's.",
            "long-term memory",
            _ROOMY,
        ),
        ScenarioInfo(
            "self-compaction",
            "Compacting between tasks",
            "The agent compacts when a task ends, beside the same work left to the 85% trigger.",
            "compression",
            Policy(window=16_000, offload_at=4_000, compact_tool=True, truncate_args_at=6_000),
        ),
        ScenarioInfo(
            "lost-record",
            "A lost record",
            "On the stock backend a reused call id overwrites a record; the audit catches it, and restore"
            " gets it back.",
            "compression",
            _SMALL,
        ),
        ScenarioInfo(
            "pydantic-budget",
            "A pydantic-ai budget",
            "A pydantic-ai agent keeps to a token budget by truncating and summarising, and stores nothing"
            " that it drops.",
            "compression",
            _SMALL,
            extra="pydantic-ai",
            package="pydantic_ai_summarization",
            chats=False,
        ),
    )
}
