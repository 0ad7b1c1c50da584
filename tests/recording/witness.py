"""A real deep agent on the scripted model, which here also keeps what it was really sent."""

import copy
import json
from typing import Any, NamedTuple

from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from langgraph.checkpoint.memory import InMemorySaver

import ctxviz
from ctxviz.agents import layers
from ctxviz.agents.scripted.model import ScriptedModel
from ctxviz.agents.scripted.script import use
from ctxviz.sources import load

POLICY = ctxviz.Policy(window=6_000, offload_at=1_000)
LARGE, SMALL, FAIL, FAN_OUT = "Fetch a large one.", "Fetch a small one.", "Fail.", "Delegate to three."
BRIEFS = [f"Fetch {lines} lines." for lines in (11, 12, 300)]
ROLES = {
    "system": "system",
    "human": "user",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
    "tool": "tool",
}


def fetch(lines: int) -> str:
    """Fetch some lines."""
    if lines < 0:
        raise ValueError("There are no such lines.")
    return "\n".join(f"Line {number} of {lines}: 仓库 <b>&</b> shipped\r" for number in range(lines))


def fetching(lines):
    def script(seen):
        return f"I got {len((yield use('fetch', lines=lines)))} characters."

    return script


SCRIPTS = {
    LARGE: fetching(500),
    SMALL: fetching(90),
    "Fetch -1 lines.": fetching(-1),
    **{brief: fetching(int(brief.split()[1])) for brief in BRIEFS},
}


class Sent(NamedTuple):
    messages: list
    tools: list
    usage: tuple | None
    """Input, output, cache read and cache write. None if the call failed."""


class Witness(ScriptedModel):
    log: Any

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        sent = [(ROLES[m.type], m.content, _ids(m), _tool_calls(m)) for m in copy.deepcopy(messages)]
        tools = copy.deepcopy(kwargs.get("tools", []))
        if messages[-1].text == FAIL:
            self.log.append(Sent(sent, tools, None))
            raise ConnectionError("The model is down.")
        *chunks, last = super()._stream(messages, **kwargs)
        if messages[-1].text == FAN_OUT:
            chunks, last = [], last.model_copy(update={"message": _fanned_out(last.message)})
        usage = last.message.usage_metadata
        read, written = usage["input_tokens"] // 2, len(messages)
        usage["input_token_details"] = {"cache_read": read, "cache_creation": written}
        self.log.append(Sent(sent, tools, (usage["input_tokens"], usage["output_tokens"], read, written)))
        yield from [*chunks, last]


def _fanned_out(chunk):
    calls = [
        {
            "name": "task",
            "args": json.dumps({"description": brief, "subagent_type": "general-purpose"}),
            "id": f"task_{index}",
            "index": index,
        }
        for index, brief in enumerate(BRIEFS)
    ]
    return type(chunk)("", tool_call_chunks=calls, usage_metadata=chunk.usage_metadata, chunk_position="last")


def _ids(message):
    return getattr(message, "tool_call_id", "")


def _tool_calls(message):
    return [(call["id"], call["name"], call["args"]) for call in getattr(message, "tool_calls", [])]


def witnessed_agent(folder, backend=None, log=None, **options):
    """A recorded agent, and the list that its model adds each request to."""
    log = [] if log is None else log
    model = layers.with_window(Witness(scripts=SCRIPTS, log=log), POLICY)
    backend = backend or FilesystemBackend(folder, virtual_mode=True)
    options = {"checkpointer": InMemorySaver(), **options}
    middleware = layers.middleware(POLICY, model, backend)
    agent = create_deep_agent(model, [fetch], backend=backend, middleware=middleware, **options)
    return agent.with_config(callbacks=[ctxviz.Recorder(folder)]), log


def ask(agent, text, thread="t"):
    return agent.invoke({"messages": text}, {"configurable": {"thread_id": thread}})


def recorded(trail):
    """The trail's calls in the form of the model's own log."""
    pieces = list({piece for call in trail.calls for piece in call.input})
    texts, calls = dict(zip(pieces, trail.read(pieces), strict=True)), []
    for call in trail.calls:
        messages, tools = [], []
        for piece in call.input:
            message = texts[piece]
            if piece.kind == "schema":
                tools.append(json.loads(message.text))
            elif piece.continues:
                messages[-1][1].extend(message.content)
            else:
                tool_calls = [(each.id, each.name, each.args) for each in message.tool_calls]
                messages.append((message.role, copy.copy(message.content), message.call_id, tool_calls))
        usage = call.usage
        calls.append(
            Sent(messages, tools, usage and (usage.input, usage.output, usage.cache_read, usage.cache_write))
        )
    return calls


def trails_in(folder):
    [found] = load([folder])
    assert found.unread == []
    return {trail.id: trail for trail in found.trails}


def in_any_order(calls):
    return sorted(json.dumps(call, sort_keys=True) for call in calls)
