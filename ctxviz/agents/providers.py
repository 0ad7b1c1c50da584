"""The model providers that ctxviz knows how to set up, described without loading them."""

import os
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from ctxviz.trail.errors import Unusable
from ctxviz.trail.trail import SCRIPTED_PROVIDER

SCRIPTED = SCRIPTED_PROVIDER
COMPATIBLE = "openai-compatible"
ANY_MODEL = "provider:name"
"""Stands in printed code where no real model is known."""
_NO_KEY = "none"


@dataclass(frozen=True)
class Provider:
    id: str
    """What comes before the colon in `provider:name`."""
    label: str
    key_variable: str
    package: str
    example: str
    """A model's name, without the provider."""
    extra: str = ""
    """The extra of ctxviz that installs the package. Empty if it always comes with ctxviz."""
    needs_key: bool = True

    @property
    def has_key(self) -> bool:
        return bool(os.environ.get(self.key_variable))

    @property
    def key(self) -> str:
        """A local server wants no key, but its client will not start without one."""
        return os.environ.get(self.key_variable) or _NO_KEY

    @property
    def installed(self) -> bool:
        return find_spec(self.package.replace("-", "_")) is not None


PROVIDERS = {
    provider.id: provider
    for provider in (
        Provider("openai", "OpenAI", "OPENAI_API_KEY", "langchain-openai", "gpt-5-mini"),
        Provider("anthropic", "Anthropic", "ANTHROPIC_API_KEY", "langchain-anthropic", "claude-haiku-4-5"),
        Provider("google_genai", "Google", "GOOGLE_API_KEY", "langchain-google-genai", "gemini-2.5-flash"),
        Provider("groq", "Groq", "GROQ_API_KEY", "langchain-groq", "openai/gpt-oss-120b", "groq"),
        Provider(
            "openrouter",
            "OpenRouter",
            "OPENROUTER_API_KEY",
            "langchain-openrouter",
            "openai/gpt-5-mini",
            "openrouter",
        ),
        Provider("ollama", "Ollama", "OLLAMA_API_KEY", "langchain-ollama", "qwen3", "ollama", False),
        # A variable of its own, so that an OpenAI key is never sent to someone else's server.
        Provider(
            COMPATIBLE,
            "OpenAI-compatible URL",
            "OPENAI_COMPATIBLE_API_KEY",
            "langchain-openai",
            "my-model",
            needs_key=False,
        ),
    )
}


def provider_of(model: str | None) -> Provider | None:
    """None for the scripted model, and for providers that only LangChain knows."""
    return PROVIDERS.get((model or "").partition(":")[0])


def base_urls(model: str, summariser: str | None, base_url: str) -> dict[str, str]:
    """A run has one base URL. It is that of the first real model, and of another from the same provider."""
    first = provider_of(summariser if model == SCRIPTED else model)
    return {name: base_url if provider_of(name) == first else "" for name in (model, summariser) if name}


def init_arguments(model: str, base_url: str = "", window: int | None = None) -> tuple[str, dict[str, Any]]:
    """The name and the options for LangChain's `init_chat_model`."""
    provider_id, _, name = model.partition(":")
    options: dict[str, Any] = {"base_url": base_url} if base_url else {}
    if provider_id == "ollama" and window:
        options["num_ctx"] = window  # Ollama's own default is small, and it drops what does not fit.
    if provider_id in ("openai", COMPATIBLE):
        options["stream_usage"] = True  # Otherwise a custom URL streams no usage.
    if provider_id == COMPATIBLE:
        return f"openai:{name}", options | {"use_responses_api": False, "api_key": _NO_KEY}
    return model, options


def check_model(model: str, base_url: str = "") -> None:
    """Refuse a name or an address that cannot work, and a provider that is not installed."""
    provider_id, _, name = model.partition(":")
    if model != SCRIPTED and not (provider_id and name.strip()):
        raise Unusable(
            f"{model!r} names no model. Use {SCRIPTED}, or provider:name with one of: {', '.join(PROVIDERS)}."
        )
    if provider_id == COMPATIBLE and not base_url:
        raise Unusable("An OpenAI-compatible model needs a base URL, such as http://localhost:8000/v1.")
    if base_url:
        _check_url(base_url)
    if (provider := provider_of(model)) and not provider.installed:
        raise Unusable(f"{provider.label} needs a package. Install it with: pip install {provider.package}")


def check_key(model: str, base_url: str = "") -> None:
    provider = provider_of(model)
    if provider and provider.needs_key and not provider.has_key and not base_url:
        raise Unusable(
            f"{provider.label} needs an API key. Set {provider.key_variable}, or type the key on the Run"
            " page. The scripted model needs none."
        )


def _check_url(base_url: str) -> None:
    try:
        url = urlsplit(base_url)
    except ValueError:
        url = urlsplit("")
    if url.scheme not in ("http", "https") or not url.hostname:
        raise Unusable("A base URL looks like http://localhost:8000/v1.")
    if "@" in url.netloc or url.query:
        raise Unusable("The base URL is stored with the run, so it cannot hold a password or a query.")
