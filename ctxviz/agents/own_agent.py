"""Load the user's own agent."""

import asyncio
import gc
import inspect
import re
import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any
from weakref import WeakSet

from langchain_core.language_models import BaseChatModel
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph.state import CompiledStateGraph

from ctxviz.agents.stage import Agent
from ctxviz.trail import wording
from ctxviz.trail.errors import Unusable
from ctxviz.trail.keys import describe_error

_SYNC_REFUSAL = re.compile(
    "No synchronous function|Synchronous implementation of|not support sync invocation"
)
_refused_sync: WeakSet[Agent] = WeakSet()


def load_agent(
    target: str, folder: Path, checkpointer: BaseCheckpointSaver[Any], loop: asyncio.Runner
) -> Agent:
    """`target` is `path.py:name` or `module:name`. The name is an agent, or a function that returns one."""
    source, _, name = target.rpartition(":")
    # As when Python runs a script or a module, its neighbours can be imported.
    sys.path.insert(0, str(Path(source).parent if source.endswith(".py") else Path.cwd()))
    try:
        found = getattr(_import(source), name, None)
        if callable(found) and not isinstance(found, CompiledStateGraph):
            found = found(folder=folder) if "folder" in inspect.signature(found).parameters else found()
        if inspect.iscoroutine(found):
            found = loop.run(found)
    except (Exception, SystemExit) as error:
        raise Unusable(f"Loading {target} failed. {describe_error(error)}") from None
    if found is None:
        raise Unusable(f"{source} has no agent called {name!r}.")
    if not isinstance(found, CompiledStateGraph):
        raise Unusable(
            f"{target} is a {type(found).__name__}. It must be a compiled agent, such as create_deep_agent"
            " returns, or a function that returns one."
        )
    _keep_usage()
    # The run's own checkpoints let it resume, and keep trial chats out of the agent's real database.
    return found.copy({"checkpointer": checkpointer})


def _keep_usage() -> None:
    """Stream no model that would then report no usage, as OpenAI's client does at a custom URL.

    A compiled agent hides its models, so they are looked for among the process's objects.
    """
    for model in (each for each in gc.get_objects() if BaseChatModel in type(each).__mro__):
        if not getattr(model, "stream_usage", True) and not getattr(model, "streaming", False):
            model.disable_streaming = True


def _tools_of(agent: Agent) -> dict[str, Any]:
    node = agent.nodes.get("tools")
    return dict(getattr(node and node.bound, "tools_by_name", {}))


def needs_async(agent: Agent) -> bool:
    """Whether it has a tool that only runs async, as MCP tools do, or has refused to run otherwise."""
    tools = _tools_of(agent).values()
    return agent in _refused_sync or any(getattr(tool, "func", True) is None for tool in tools)


def shows_need_for_async(agent: Agent, error: Exception) -> bool:
    """A compiled agent hides its middleware and subagents, so only a refusal shows that one is async."""
    if _SYNC_REFUSAL.search(str(error)):
        _refused_sync.add(agent)
    return agent in _refused_sync


def compacting(agent: Agent) -> Agent:
    if wording.COMPACT_TOOL not in _tools_of(agent):
        raise Unusable(
            f"Your agent has no {wording.COMPACT_TOOL} tool, and only it knows where its history belongs."
            " Add deepagents' SummarizationToolMiddleware to compact on demand."
        )
    return agent


def _import(source: str) -> ModuleType:
    if not source.endswith(".py"):
        return import_module(source)
    name = "ctxviz_own_agent"  # The file's own name may be that of a module already loaded.
    spec = spec_from_file_location(name, source)
    assert spec and spec.loader
    sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]
