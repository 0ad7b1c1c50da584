"""Turn a policy into the middleware that carries it out.

model = layers.with_window(model, policy)
agent = create_deep_agent(
    model,
    backend=backend,
    middleware=layers.middleware(policy, model, backend),
    subagents=layers.subagents(policy, model, backend, declared),
)
"""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from deepagents import SubAgent
from deepagents.backends.protocol import BackendProtocol
from deepagents.middleware.subagents import GENERAL_PURPOSE_SUBAGENT
from deepagents.middleware.summarization import SummarizationMiddleware, SummarizationToolMiddleware
from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from msgspec.structs import replace

from ctxviz.agents.layers_recipe import Make, Name, is_inherited, recipe, reply_limit
from ctxviz.trail.policy import Policy

_REPLY_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


def with_window[Model: BaseChatModel](model: Model, policy: Policy) -> Model:
    """A copy of the model with the policy's window, and a reply limit that fits it."""
    if policy.window is None:
        return model
    most = reply_limit(policy.window)
    changes: dict[str, object] = {
        name: most for name in _REPLY_LIMITS if (getattr(model, name, None) or 0) > most
    }
    if _window(model) != policy.window:
        changes["profile"] = {**(model.profile or {}), "max_input_tokens": policy.window}
    return model.model_copy(update=changes) if changes else model


def middleware(
    policy: Policy,
    model: BaseChatModel,
    backend: BackendProtocol,
    summariser: BaseChatModel | None = None,
    compaction_guidance: str | None = None,
) -> list[AgentMiddleware[Any, Any, Any]]:
    """For `middleware=` of `create_deep_agent`, or of a subagent.

    `summariser` is the model that `policy.summariser` names. Without it, LangChain makes one from the name.
    """
    model = with_window(model, policy)
    policy = replace(policy, window=_window(model))
    policy.check()
    made: dict[str, Any] = {"model": model, "backend": backend, "summariser": summariser or policy.summariser}
    layers = recipe(policy, compaction_guidance)
    for name, layer in layers.items():
        made[name] = _build(layer, made)
    return [made[name] for name in layers]


def subagents(
    policy: Policy,
    model: BaseChatModel,
    backend: BackendProtocol,
    declared: Sequence[SubAgent] = (),
    summariser: BaseChatModel | None = None,
    skills: list[str] | None = None,
) -> list[SubAgent]:
    """For `subagents=`: the declared ones and the general-purpose one, each under the whole policy.

    `skills` are the main agent's, which the general-purpose subagent shares.
    """
    specs = list(declared)
    if not is_inherited(policy) and all(spec["name"] != GENERAL_PURPOSE_SUBAGENT["name"] for spec in specs):
        specs.insert(0, {**GENERAL_PURPOSE_SUBAGENT, "skills": skills or []})
    layered: list[SubAgent] = []
    for spec in specs:
        own = spec.get("model")
        own = with_window(own, policy) if isinstance(own, BaseChatModel) else None
        layers = [*middleware(policy, own or model, backend, summariser), *spec.get("middleware", [])]
        layered.append({**spec, "middleware": layers})
        if own:
            layered[-1]["model"] = own
    return layered


def forced_compaction(summariser: BaseChatModel, backend: BackendProtocol) -> SummarizationToolMiddleware:
    """For "Compact now". An agent's own tool refuses until the window is half full, and this never does."""
    return SummarizationToolMiddleware(
        SummarizationMiddleware(
            summariser,
            backend=backend,
            trigger=("messages", 1),
            keep=("messages", 1),
            trim_tokens_to_summarize=None,
        )
    )


def _window(model: BaseChatModel) -> int | None:
    return (model.profile or {}).get("max_input_tokens")


def _build(value: object, made: dict[str, Any]) -> Any:
    match value:
        case Name(name):
            return made[name]
        case Make(module, function, arguments):
            built = {name: _build(argument, made) for name, argument in arguments.items()}
            return getattr(import_module(module), function)(**built)
        case list():
            return [_build(each, made) for each in value]
    return value
