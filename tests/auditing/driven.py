"""A real deep agent on the stock backend, whose scripted model says what a test tells it to."""

import base64
from itertools import count
from typing import Any

from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from deepagents.backends.protocol import EditResult, WriteResult
from deepagents.middleware import FilesystemMiddleware
from deepagents.middleware.summarization import SummarizationMiddleware, SummarizationToolMiddleware
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver

import ctxviz
from ctxviz.agents.scripted.model import ScriptedModel
from ctxviz.trail import wording

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
IMAGE = {"type": "image", "base64": base64.b64encode(PNG).decode(), "mime_type": "image/png"}


def report(middle="nothing new", title="Report"):
    """Large enough to be offloaded. No preview shows its middle, which is line 26."""
    lines = [f"{title}, row {number}: all is well" for number in range(1, 52)]
    lines[25] = middle
    return "\n".join(lines)


def window(messages):
    return wrap_model_call(
        lambda request, call: call(request.override(messages=request.messages[-messages:]))
    )


class Refusing(FilesystemBackend):
    """The stock backend, on a disk that can be made full."""

    full = False

    def write(self, *arguments):
        return WriteResult(error="No space left") if self.full else super().write(*arguments)

    def edit(self, *arguments):
        return EditResult(error="No space left") if self.full else super().edit(*arguments)


class Playback(ScriptedModel):
    driver: Any

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        reply = self.driver.reply_to(messages)
        sent = int(count_tokens_approximately(messages, tools=kwargs.get("tools")) * self.driver.usage_scale)
        reply.usage_metadata = {"input_tokens": sent, "output_tokens": 5, "total_tokens": sent + 5}
        return ChatResult(generations=[ChatGeneration(message=reply)])


class DrivenAgent:
    """Offloads results of over 800 characters. At `trigger` messages, summarises all but `keep`."""

    def __init__(
        self, folder, *, trigger=8, keep=2, backend=None, record=True, policy=None, offload_at=200,
        summaries=None, middleware=(), **options,
    ):  # fmt: skip
        self.folder, self.usage_scale, self.summary = folder, 1, None
        self._replies, self._results, self._numbers = [], {}, count(1)
        self.model = Playback(driver=self)
        self.tool = StructuredTool.from_function(self._fetch, name="fetch", description="Fetch a result.")
        self.callbacks = [ctxviz.Recorder(folder, policy=policy)] * record
        backend = backend or FilesystemBackend(folder, virtual_mode=True)
        settings = {"trigger": ("messages", trigger), "keep": ("messages", keep), **(summaries or {})}
        summarising = SummarizationMiddleware(self.model, backend=backend, **settings)
        always = SummarizationMiddleware(
            self.model, backend=backend, trigger=("messages", 1), keep=("messages", 2)
        )
        offloading = FilesystemMiddleware(
            backend=backend,
            tool_token_limit_before_evict=offload_at,
            human_message_token_limit_before_evict=1_000,
        )
        layers = [offloading, summarising, SummarizationToolMiddleware(always), *middleware]
        options = {"checkpointer": InMemorySaver(), **options}
        self.graph = create_deep_agent(self.model, [self.tool], backend=backend, middleware=layers, **options)

    def _fetch(self, key: int):
        return self._results[key]

    def reply_to(self, messages):
        number = next(self._numbers)
        if wording.SUMMARY_REQUEST in messages[-1].text:
            return AIMessage(f"Summary {number}." if self.summary is None else self.summary)
        reply = self._replies.pop(0) if self._replies else AIMessage(f"Reply {number}.")
        if isinstance(reply, Exception):
            raise reply
        return reply

    def calling(self, tool, call_id=None, **arguments):
        call = {"name": tool, "args": arguments, "id": call_id or f"call_{next(self._numbers)}"}
        return AIMessage("", tool_calls=[call])

    def fetching(self, result, call_id=None):
        self._results[key := next(self._numbers)] = result
        return self.calling("fetch", call_id, key=key)

    def say(self, content=None, *replies, thread="t", **where):
        """One turn. The model gives `replies`, or raises them, and then a plain reply if asked again."""
        self._replies += replies
        content = f"Turn {next(self._numbers)}." if content is None else content
        config = {"configurable": {"thread_id": thread, **where}, "callbacks": self.callbacks}
        earlier = [] if self.graph.checkpointer else self.messages
        self.messages = self.graph.invoke({"messages": [*earlier, HumanMessage(content)]}, config)["messages"]

    messages = ()

    def chat(self, turns=4, **where):
        """By default, enough turns for one more summary."""
        for _ in range(turns):
            self.say(**where)

    def fetch(self, result, call_id=None, **where):
        self.say(None, self.fetching(result, call_id), **where)

    def use(self, tool, **arguments):
        self.say(None, self.calling(tool, **arguments))

    def checkpoint(self):
        """Give it to `say`, to carry on from here however the thread has gone on since."""
        state = self.graph.get_state({"configurable": {"thread_id": "t"}})
        return state.config["configurable"]["checkpoint_id"]

    def record(self, call_id):
        return self.folder / wording.RESULTS / call_id

    @property
    def history(self):
        [path] = (self.folder / wording.HISTORY).glob("session_*.md")
        return path

    @property
    def history_path(self):
        """As the agent names it."""
        return f"/{wording.HISTORY}/{self.history.name}"
