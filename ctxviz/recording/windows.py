"""The window that deepagents would assume for a model that a callback knows only by name."""

import sys
from functools import cache


@cache
def model_window(provider: str, model: str) -> int | None:
    # Each provider's package ships its models' profiles, and has loaded them if it made this call.
    package = sys.modules.get(f"langchain_{provider}.data._profiles")
    window = getattr(package, "_PROFILES", {}).get(model, {}).get("max_input_tokens")
    return window if isinstance(window, int) else None
