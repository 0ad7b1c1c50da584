"""Make a chat model from its name."""

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel

from ctxviz.agents.providers import SCRIPTED, check_key, check_model, init_arguments, provider_of
from ctxviz.agents.scripted.model import ScriptedModel
from ctxviz.trail.errors import Unusable
from ctxviz.trail.keys import describe_error


def make_model(name: str, base_url: str = "", window: int | None = None) -> BaseChatModel:
    check_model(name, base_url)
    check_key(name, base_url)
    if name == SCRIPTED:
        return ScriptedModel()
    known_as, options = init_arguments(name, base_url, window)
    provider = provider_of(name)
    if provider and provider.id != "ollama":  # Ollama's client reads the variable itself.
        options["api_key"] = provider.key
    try:
        model: BaseChatModel = init_chat_model(known_as, **options)
    except (ImportError, ValueError) as error:
        raise Unusable(f"Cannot set up {name}. {describe_error(error)}") from None
    return model
