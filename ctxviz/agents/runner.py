"""Carry out a run's jobs in this process, and store what came of each."""

import asyncio
import logging
import os
import warnings
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from langchain_core.language_models import BaseChatModel
from msgspec import structs

from ctxviz.agents import own_agent
from ctxviz.agents.catalog import SCENARIOS
from ctxviz.agents.conversation import Conversation
from ctxviz.agents.failures import explain
from ctxviz.agents.models import make_model
from ctxviz.agents.progress import Progress
from ctxviz.agents.providers import SCRIPTED
from ctxviz.agents.runs import Job, RunState, held_by
from ctxviz.agents.scripted.model import ScriptedModel
from ctxviz.agents.stage import Agent, Stage
from ctxviz.agents.storage import Storage
from ctxviz.agents.supervisor import Supervisor
from ctxviz.recording.journal import Journal
from ctxviz.trail.policy import Policy


class Runner:
    """A scenario is a module with `build(stage)`, `play(conversation)`, `SCRIPTS` and perhaps a
    runtime `CONTEXT`. One that is not built on deepagents has only `play_alone(folder, spec)`.
    """

    def __init__(self, folder: Path, state: RunState) -> None:
        self._folder, self._state, self._spec = folder, state, state.spec
        # deepagents' own tools raise this harmless warning, which would print the runtime context's secrets.
        warnings.filterwarnings("ignore", r"(?s)Pydantic serializer warnings.*field_name='context'")
        logging.getLogger("langchain_core.callbacks.manager").addFilter(_is_not_about_a_cap)
        self._progress = Progress(folder)
        self._open = ExitStack()
        # One loop for every turn, since an async client belongs to the loop that first used it.
        self._loop = asyncio.Runner()
        self._build = cache(self._build_agent)
        self.reply = ""
        """The agent's answer to the last message."""

    def do(self, job: Job) -> RunState:
        self._progress.store(status="running", error="", notice="", **held_by(os.getpid()))
        outcome: dict[str, Any] = {"status": "stopped", "error": "", "notice": ""}
        try:
            outcome |= self._carry_out(job) | {"status": "idle"}
        except Exception as error:
            outcome |= {"status": "failed", "error": explain(error, self._spec)}
        finally:
            self._progress.store(activity="", draft="", **outcome)
        self._state = structs.replace(self._state, **outcome)
        return self._state

    def close(self) -> None:
        self._loop.close()
        self._open.close()
        Journal.of(self._folder).close()

    def _carry_out(self, job: Job) -> dict[str, Any]:
        scenario = self._scenario
        if scenario and hasattr(scenario, "play_alone"):
            self._progress.show(activity="Playing the script")
            return {"checks": scenario.play_alone(self._folder, self._spec)}
        talk = Conversation(
            self._folder,
            self._state.thread,
            self._state.name,
            self._spec.policy if scenario else None,
            self._build,
            Supervisor(self._spec, self._progress),
            self._loop,
            getattr(scenario, "CONTEXT", None),
        )
        if job.kind == "say":
            self.reply = talk.say(job.text)
            return {}
        if job.kind == "compact":
            return {"notice": talk.compact()}
        if scenario:
            return {"checks": list(scenario.play(talk))}
        self._build(None, False)
        return {"notice": "Your agent is loaded. Send it a message."}

    def _build_agent(self, policy: Policy | None, always_compacts: bool) -> Agent:
        if self._scenario and policy:
            stage = replace(self._stage, policy=policy, always_compacts=always_compacts)
            agent: Agent = self._scenario.build(stage)
            return agent
        if always_compacts:
            return own_agent.compacting(self._build(None, False))
        return own_agent.load_agent(self._spec.scenario, self._folder, self._storage.checkpointer, self._loop)

    @cached_property
    def _scenario(self) -> ModuleType | None:
        return None if self._spec.own_agent else import_module(SCENARIOS[self._spec.scenario].module)

    @cached_property
    def _stage(self) -> Stage:
        policy = self._spec.policy
        summariser = self._model(policy.summariser) if policy.summariser else None
        return Stage(self._folder, policy, self._model(self._spec.model), summariser, self._storage)

    @cached_property
    def _storage(self) -> Storage:
        return self._open.enter_context(closing(Storage(self._folder)))

    def _model(self, name: str) -> BaseChatModel:
        if name == SCRIPTED:
            return ScriptedModel(scripts=getattr(self._scenario, "SCRIPTS", {}), pace=self._spec.pace)
        return make_model(name, self._spec.models[name], self._spec.policy.window)


def _is_not_about_a_cap(record: logging.LogRecord) -> bool:
    """LangChain logs the supervisor's refusal as a callback's fault. The run reports it properly."""
    return not record.getMessage().startswith(f"Error in {Supervisor.__name__}.on_chat_model_start")
