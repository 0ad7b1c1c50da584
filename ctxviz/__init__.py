"""See what an agent had in context on every call, and prove that nothing was lost."""

from importlib.util import find_spec

# deepagents takes seconds to load, and an audit needs none of it.
lazy from ctxviz.agents.safe_backend import safe_backend
lazy from ctxviz.recording.pydantic_ai import PydanticRecorder
lazy from ctxviz.recording.recorder import Recorder
lazy from ctxviz.trail.policy import Policy

__all__ = ["Policy", "PydanticRecorder", "Recorder", "safe_backend"]


def __dir__() -> list[str]:
    """`help` loads every name that is listed here, so one whose extra is missing must not be."""
    missing = () if find_spec("pydantic_ai_summarization") else ("PydanticRecorder",)
    return [name for name in globals() if name not in missing]
