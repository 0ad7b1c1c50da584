"""Real deepagents agents, driven by a scripted model that takes no time. Imports nothing of ctxviz."""

import itertools
import json
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool

from benchmarks.text import LARGE, LARGE_EVERY, SMALL, WINDOW, text, tickets

CALLS_PER_SUPPORT_THREAD = 10


class ScriptedModel(BaseChatModel):
    """Counts 4 characters a token, and keeps every distinct text that passes through it."""

    script: Callable[[list[BaseMessage]], AIMessage]
    pace: float = 0.0
    contents: set[str]
    replies: list[str]

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def _get_ls_params(self, stop=None, **kwargs):
        return {"ls_provider": "scripted", "ls_model_name": "scripted", "ls_model_type": "chat"}

    def bind_tools(self, tools, **kwargs):
        return self.bind(tools=[convert_to_openai_tool(each) for each in tools])

    def _generate(self, messages, stop=None, run_manager=None, **kwargs) -> ChatResult:
        time.sleep(self.pace)
        texts = [str(message.text) for message in messages]
        if "Context Extraction Assistant" in texts[-1]:
            reply = AIMessage(text(random.Random(len(self.replies)), "Summary", 1_200))
        else:
            self.contents.update(texts)
            reply = self.script(messages)
        self.contents.add(reply.content)
        self.replies.append(reply.content)
        sent, made = sum(map(len, texts)) // 4, len(reply.content) // 4 + 10 * len(reply.tool_calls)
        reply.usage_metadata = {"input_tokens": sent, "output_tokens": made, "total_tokens": sent + made}
        return ChatResult(generations=[ChatGeneration(message=reply)])


@dataclass
class Workload:
    agent: Any
    model: ScriptedModel
    questions: list[str]
    """Each starts a thread."""

    def run(self, callbacks=(), thread: str = "") -> None:
        for question in self.questions:
            config = {"configurable": {"thread_id": thread or str(uuid4())}, "callbacks": list(callbacks)}
            self.agent.invoke({"messages": [("user", question)]}, config | {"recursion_limit": 10**6})

    @property
    def content_bytes(self) -> int:
        return sum(len(each.encode()) for each in self.model.contents)


def report(number: int, seed: object = 7, large_every: int = LARGE_EVERY) -> str:
    size = SMALL if number % large_every else LARGE
    return text(random.Random(f"{seed}-{number}"), f"Report {number} of {seed}", size)


def reports(
    folder: Path, calls: int, *, seed: object = 7, window=WINDOW, large_every=LARGE_EVERY, **settings
) -> Workload:
    """One thread. Each call asks for a report of about 2 KB, or every 25th of 200 KB, which is offloaded."""
    prepared = {number: report(number, seed, large_every) for number in range(1, min(calls, 1000))}
    steps = itertools.count(1)

    @tool
    def fetch_report(number: int) -> str:
        """Fetch one operations report by its number."""
        return prepared.get(number) or report(number, seed, large_every)

    def script(messages):
        if (step := next(steps)) >= calls:
            return AIMessage(f"Done: reviewed {calls - 1} reports.")
        call = {"name": "fetch_report", "args": {"number": step}, "id": f"call_{seed}_{step:04}"}
        return AIMessage(f"Step {step}: fetching report {step}.", tool_calls=[call])

    agent, model = _build(folder, script, fetch_report, set(prepared.values()), window, settings)
    return Workload(agent, model, ["Review every report and list the open risks."])


def support(folder: Path, calls: int) -> Workload:
    """Many threads, each with four parallel subagents that read Chinese tickets as one line of JSON."""
    threads, rng = calls // CALLS_PER_SUPPORT_THREAD, random.Random(11)
    queues = [tickets(rng, 25 if number % 10 else 1_200) for number in range(1, threads * 4 + 1)]

    @tool
    def read_queue(number: int) -> dict:
        """读取一个队列里的全部工单。"""
        return queues[number]

    def script(messages):
        question = next(message.text for message in messages if message.type == "human")
        number = int(question.rpartition(" ")[2])
        if messages[-1].type == "tool":
            return AIMessage(f"{question}：已处理完毕，主要问题是物流延迟和退款。")
        if question.startswith("队列"):
            call = {"name": "read_queue", "args": {"number": number}, "id": f"read_{number}"}
            return AIMessage("", tool_calls=[call])
        tasks = [
            {
                "name": "task",
                "args": {"subagent_type": "general-purpose", "description": f"队列 {queue}"},
                "id": f"task_{queue}",
            }
            for queue in range(number * 4, number * 4 + 4)
        ]
        return AIMessage("我把四个队列分给子代理。", tool_calls=tasks)

    results = {json.dumps(queue, ensure_ascii=False) for queue in queues}
    agent, model = _build(folder, script, read_queue, results, WINDOW, {})
    return Workload(agent, model, [f"请汇总今天的工单，批次 {number}" for number in range(threads)])


def _build(folder, script, only_tool, results, window, settings):
    model = ScriptedModel(script=script, contents=results, replies=[], profile={"max_input_tokens": window})
    if "backend" not in settings:
        settings["backend"] = FilesystemBackend(root_dir=folder, virtual_mode=True)
    prompt = "You review operations reports."
    return create_deep_agent(model=model, tools=[only_tool], system_prompt=prompt, **settings), model


WORKLOADS = {"reports": reports, "support": support}
