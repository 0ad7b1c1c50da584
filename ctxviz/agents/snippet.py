"""The code that runs an agent under a policy. Imports no agent library, so pages can call it."""

import json
from collections import defaultdict

from ctxviz.agents.layers_recipe import Make, Name, is_inherited, recipe, reply_limit
from ctxviz.agents.providers import ANY_MODEL, SCRIPTED, base_urls, init_arguments
from ctxviz.trail.policy import Policy

_WIDTH = 80
_REPLY_THAT_ANY_MODEL_ALLOWS = 8_192

Imports = defaultdict[str, set[str]]


def snippet(policy: Policy, model: str = ANY_MODEL, base_url: str = "") -> str:
    """A script that leaves the agent in `agent`. The scripted model becomes a name to fill in."""
    imports: Imports = defaultdict(set)
    imports["ctxviz"].add("safe_backend")
    imports["deepagents"].add("create_deep_agent")

    body = _models(policy, model, base_url, imports)
    body += ['backend = safe_backend("offload")', ""]
    layers = recipe(policy)
    body += [_statement(f"{name} = ", layer, imports) for name, layer in layers.items()]
    body += [f"layers = [{', '.join(layers)}]", "", "agent = create_deep_agent(", "    model,"]
    body += ["    tools=[],  # Your tools go here.", "    backend=backend,", "    middleware=layers,"]
    if is_inherited(policy):
        body.append('    # Give each subagent that you declare "middleware": layers.')
    else:
        imports["deepagents.middleware.subagents"].add("GENERAL_PURPOSE_SUBAGENT")
        body.append("    # A subagent has only the layers that it is given.")
        body.append('    subagents=[{**GENERAL_PURPOSE_SUBAGENT, "middleware": layers}],')
    head = [f"from {module} import {', '.join(sorted(names))}" for module, names in sorted(imports.items())]
    return "\n".join([*head, "", *body, ")", ""])


def _models(policy: Policy, model: str, base_url: str, imports: Imports) -> list[str]:
    urls = base_urls(model, policy.summariser, base_url)

    def made(variable: str, name: str, **more: object) -> str:
        known_as, options = init_arguments(ANY_MODEL if name == SCRIPTED else name, urls[name], policy.window)
        call = Make("langchain.chat_models", "init_chat_model", {"model": known_as, **options, **more})
        return _statement(f"{variable} = ", call, imports)

    if policy.window:
        limit = min(reply_limit(policy.window), _REPLY_THAT_ANY_MODEL_ALLOWS)
        profile = f'model.profile = {{**(model.profile or {{}}), "max_input_tokens": {policy.window:_}}}'
        lines = [made("model", model, max_tokens=limit), profile]
    else:
        lines = [made("model", model)]
    return [*lines, made("summariser", policy.summariser)] if policy.summariser else lines


def _statement(opening: str, layer: Make, imports: Imports) -> str:
    line = opening + _code(layer, imports)
    if len(line) <= _WIDTH:
        return line
    arguments = [f"    {name}={_code(value, imports)}," for name, value in layer.arguments.items()]
    return "\n".join([f"{opening}{layer.function}(", *arguments, ")"])


def _code(value: object, imports: Imports) -> str:
    match value:
        case Name(name):
            return name
        case Make(module, function, arguments):
            imports[module].add(function)
            return f"{function}({', '.join(f'{k}={_code(v, imports)}' for k, v in arguments.items())})"
        case list() | tuple():
            items = ", ".join(_code(each, imports) for each in value)
            return f"[{items}]" if isinstance(value, list) else f"({items})"
        case dict():
            return "{" + ", ".join(f'"{key}": {_code(each, imports)}' for key, each in value.items()) + "}"
        case str():
            # A model's name may come from a recording, so it must not be able to leave its quotes.
            return json.dumps(value)
        case int() if not isinstance(value, bool):
            return f"{value:_}"
    return repr(value)
