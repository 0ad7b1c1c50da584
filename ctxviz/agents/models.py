"""Make a chat model from its name."""

import os
from typing import Any

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel

from ctxviz.agents.providers import COMPATIBLE, SCRIPTED, check_key, check_model, provider_of
from ctxviz.agents.scripted.model import ScriptedModel
from ctxviz.trail.errors import Unusable
from ctxviz.trail.keys import describe_error


def make_model(name: str, base_url: str = "") -> BaseChatModel:
    check_model(name, base_url)
    check_key(name, base_url)
    if name == SCRIPTED:
        return ScriptedModel()
    options: dict[str, Any] = {"base_url": base_url} if base_url else {}
    if provider := provider_of(name):
        if provider.id in ("openai", COMPATIBLE):
            name = "openai:" + name.partition(":")[2]
            options["stream_usage"] = True  # Otherwise a custom URL streams no usage.
        if provider.id == COMPATIBLE:
            options["use_responses_api"] = False
        if provider.id != "ollama":
            # A local server wants no key, but its client will not start without one.
            options["api_key"] = os.environ.get(provider.key_variable) or "none"
    try:
        model: BaseChatModel = init_chat_model(name, **options)
    except (ImportError, ValueError) as error:
        raise Unusable(f"Cannot set up {name}. {describe_error(error)}") from None
    return model
