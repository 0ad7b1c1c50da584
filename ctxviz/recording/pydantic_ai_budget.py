"""Read an agent's policy from the capabilities of summarization-pydantic-ai and pydantic-deep.

They keep their processors in private attributes, and this is the one module that reads those.
"""

from typing import Any

from msgspec.structs import replace
from pydantic_ai import Agent, RunContext
from pydantic_ai.capabilities import AbstractCapability, ProcessHistory
from pydantic_ai_summarization import (
    ContextManagerCapability,
    SlidingWindowCapability,
    SlidingWindowProcessor,
    SummarizationCapability,
    SummarizationProcessor,
)

from ctxviz.trail.policy import Policy


def layers_of(ctx: RunContext[Any]) -> list[object]:
    """The run's capabilities, and the history processors inside them."""
    layers: list[object] = []

    def visit(capability: AbstractCapability[Any]) -> None:
        layers.append(capability)
        if isinstance(capability, ProcessHistory):
            layers.append(capability.processor)
        elif isinstance(capability, ContextManagerCapability):
            layers.append(capability._summarization_processor)
        elif isinstance(capability, SummarizationCapability | SlidingWindowCapability):
            layers.append(capability._processor)

    if ctx.root_capability:
        ctx.root_capability.apply(visit)
    return layers


def policy_of(layers: list[object], window: int | None) -> Policy:
    """`window` is the model's own, which a budget overrides."""
    policy = Policy(window=window, offload_at=None, summarise_at=None)
    for layer in layers:
        if isinstance(layer, SummarizationProcessor):
            policy = _with_summaries(policy, layer)
        elif isinstance(layer, SlidingWindowProcessor) and layer.keep[0] == "messages":
            policy = replace(policy, sliding_window=max(2, int(layer.keep[1])))
        elif isinstance(layer, ContextManagerCapability):
            lines = layer.tool_output_head_lines + layer.tool_output_tail_lines
            truncate_lines = lines if layer.max_tool_output_tokens else None
            policy = replace(policy, truncate_lines=truncate_lines, compact_tool=layer.include_compact_tool)
        elif type(layer).__name__ == "EvictionCapability":  # pydantic-deep need not be installed.
            policy = replace(policy, offload_at=getattr(layer, "token_limit", None))
    return policy


def summarisers(layers: list[object]) -> list[Agent[None, str]]:
    """The agents that write summaries. They are built out of the reach of the main agent's capabilities."""
    agents = []
    for layer in layers:
        if isinstance(layer, SummarizationProcessor):
            try:
                agents.append(layer._get_summarization_agent())
            except Exception:
                continue  # Its provider is not set up, so it will make no call to record.
    return agents


def _with_summaries(policy: Policy, processor: SummarizationProcessor) -> Policy:
    # A trigger that counts messages has no height on a chart of tokens.
    triggers = [amount for unit, amount in processor._trigger_conditions if unit != "messages"]
    unit, amount = processor.keep
    return replace(
        policy,
        window=processor.max_input_tokens or policy.window,
        summarise_at=triggers[0] if triggers else policy.summarise_at,
        # The request that is being answered always stays.
        keep=(unit, amount or 1),
    )
