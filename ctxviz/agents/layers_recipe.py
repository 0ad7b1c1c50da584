"""Which middleware a policy calls for, as data. `layers` builds it, and `snippet` prints it."""

from dataclasses import dataclass, field

from ctxviz.trail.policy import Policy

_DEEPAGENTS = "deepagents.middleware"
_SUMMARIZATION = "deepagents.middleware.summarization"
_LANGCHAIN = "langchain.agents.middleware"
_OURS = "ctxviz.agents.layers_trimming"

COMPACTION_GUIDANCE = (
    "Call compact_conversation when you finish one task and the next does not need its details."
)


@dataclass(frozen=True)
class Name:
    """Stands for `model`, `backend`, `summariser`, or an earlier layer."""

    name: str


@dataclass(frozen=True)
class Make:
    """A call of `module.function(**arguments)`."""

    module: str
    function: str
    arguments: dict[str, object] = field(default_factory=dict)


MODEL, BACKEND, SUMMARISER = Name("model"), Name("backend"), Name("summariser")


def recipe(policy: Policy, compaction_guidance: str | None = None) -> dict[str, Make]:
    """The layers by name, outermost first."""
    offloading = {"backend": BACKEND, "tool_token_limit_before_evict": policy.offload_at}
    layers = {
        "offloading": Make(_DEEPAGENTS, "FilesystemMiddleware", {**offloading}),
        "summaries": _summaries(policy),
    }
    if policy.compact_tool:
        guidance = compaction_guidance or COMPACTION_GUIDANCE
        arguments: dict[str, object] = {"summarization": Name("summaries"), "system_prompt": guidance}
        layers["compaction"] = Make(_SUMMARIZATION, "SummarizationToolMiddleware", arguments)
    if policy.truncate_lines:
        arguments = {"lines": policy.truncate_lines, "offload_at": policy.offload_at}
        layers["truncation"] = Make(_OURS, "TruncateLines", arguments)
    if policy.sliding_window:
        layers["sliding_window"] = Make(_OURS, "SlidingWindow", {"messages": policy.sliding_window})
    if policy.clear_at:
        edit = Make(_LANGCHAIN, "ClearToolUsesEdit", {"trigger": policy.clear_at})
        layers["clearing"] = Make(_LANGCHAIN, "ContextEditingMiddleware", {"edits": [edit]})
    return layers


def is_inherited(policy: Policy) -> bool:
    """Whether the general-purpose subagent gets every layer unasked. It takes only replacements."""
    return recipe(policy).keys() == {"offloading", "summaries"}


def reply_limit(window: int) -> int:
    """deepagents takes the reply's limit out of the window, and with more would summarise before 85%."""
    return window // 10


def _summaries(policy: Policy) -> Make:
    arguments: dict[str, object] = {"model": MODEL, "backend": BACKEND}
    if policy.summarise_at is None:
        arguments["truncate_args_at"] = policy.truncate_args_at
        return Make(_OURS, "without_summaries", arguments)
    if policy.summariser:
        arguments["summarizer"] = SUMMARISER
    usual = Policy()
    unchanged = (policy.summarise_at, policy.keep) == (usual.summarise_at, usual.keep)
    if unchanged and not (policy.truncate_args_at or policy.sliding_window):
        return Make(_SUMMARIZATION, "create_summarization_middleware", arguments)
    is_share = policy.window and policy.summarise_at <= 1
    arguments["trigger"] = (
        ("fraction", policy.summarise_at) if is_share else ("tokens", policy.trigger_tokens)
    )
    arguments["keep"] = policy.effective_keep
    # Without this, the summariser is shown only the last 4,000 tokens.
    arguments["trim_tokens_to_summarize"] = None
    if policy.truncate_args_at:
        arguments["truncate_args_settings"] = {"trigger": ("tokens", policy.truncate_args_at)}
    if policy.sliding_window:
        # The agent's own prompt passes through the sliding window, which hides what is to be summarised.
        arguments["reuse_agent_prompt"] = False
    return Make(_SUMMARIZATION, "SummarizationMiddleware", arguments)
