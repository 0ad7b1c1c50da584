"""See what an agent had in context on every call, and prove that nothing was lost."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctxviz.agents.safe_backend import safe_backend
    from ctxviz.recording.pydantic_ai import PydanticRecorder
    from ctxviz.recording.recorder import Recorder
    from ctxviz.trail.policy import Policy

__all__ = ["Policy", "PydanticRecorder", "Recorder", "safe_backend"]

# Imported on first use: deepagents takes seconds to load, and an audit needs none of it.
_MODULES = {
    "Policy": "ctxviz.trail.policy",
    "PydanticRecorder": "ctxviz.recording.pydantic_ai",
    "Recorder": "ctxviz.recording.recorder",
    "safe_backend": "ctxviz.agents.safe_backend",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'ctxviz' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
