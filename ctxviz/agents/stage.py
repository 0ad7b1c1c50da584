"""What a run gives a scenario to build its agent from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deepagents import SubAgent
from deepagents.backends.protocol import BackendProtocol
from deepagents.middleware.summarization import SummarizationToolMiddleware
from langchain_core.language_models import BaseChatModel
from langgraph.graph.state import CompiledStateGraph

from ctxviz.agents import layers
from ctxviz.agents.safe_backend import safe_backend
from ctxviz.agents.storage import Storage
from ctxviz.trail.policy import Policy

Agent = CompiledStateGraph[Any, Any, Any, Any]


@dataclass(frozen=True)
class Stage:
    folder: Path
    policy: Policy
    model: BaseChatModel
    summariser: BaseChatModel | None
    storage: Storage
    always_compacts: bool = False
    """For the twin of an agent that serves "Compact now"."""

    def settings(
        self,
        backend: BackendProtocol | None = None,
        subagents: Sequence[SubAgent] = (),
        skills: list[str] | None = None,
        compaction_guidance: str | None = None,
    ) -> dict[str, Any]:
        """Arguments for `create_deep_agent`. By default the agent's files are safe in the run's folder."""
        backend = backend or safe_backend(self.folder)
        model = layers.with_window(self.model, self.policy)
        middleware = layers.middleware(self.policy, model, backend, self.summariser, compaction_guidance)
        if self.always_compacts:
            others = [layer for layer in middleware if not isinstance(layer, SummarizationToolMiddleware)]
            middleware = [*others, layers.forced_compaction(self.summariser or model, backend)]
        return {
            "model": model,
            "backend": backend,
            "middleware": middleware,
            "subagents": layers.subagents(self.policy, model, backend, subagents, self.summariser, skills),
            "skills": skills,
            "checkpointer": self.storage.checkpointer,
        }
