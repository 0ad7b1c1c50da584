"""Watch over one job: hold it to its caps, and say what it is doing."""

import threading
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import LLMResult

from ctxviz.agents.progress import Progress
from ctxviz.agents.runs import RunSpec
from ctxviz.trail import wording
from ctxviz.trail.calls import Usage
from ctxviz.trail.errors import Unusable
from ctxviz.trail.keys import describe_error
from ctxviz.trail.text import count, estimate_tokens


class Supervisor(BaseCallbackHandler):
    """As a callback it sees subagents and summarisers too, which a middleware would not."""

    raise_error = True
    run_inline = True

    def __init__(self, spec: RunSpec, progress: Progress) -> None:
        self._spec, self.progress = spec, progress
        self._lock = threading.Lock()
        self._tokens: dict[UUID, int] = {}
        self._spent = 0

    def on_chat_model_start(
        self, serialized: dict[str, Any], messages: list[list[BaseMessage]], *, run_id: UUID, **kwargs: Any
    ) -> None:
        estimate = count_tokens_approximately(messages[0])
        estimate += estimate_tokens(len(str((kwargs.get("invocation_params") or {}).get("tools") or "")))
        with self._lock:
            if len(self._tokens) >= self._spec.max_calls:
                raise _cap(count(self._spec.max_calls, "call"), "--max-calls")
            if self._spent + estimate > self._spec.max_tokens:
                raise _cap(count(self._spec.max_tokens, "token"), "--max-tokens")
            self._tokens[run_id] = estimate
            self._spent += estimate
        summarising = (kwargs.get("metadata") or {}).get("lc_source") == wording.SUMMARY_SOURCE
        self.progress.show(activity="Writing a summary" if summarising else "Calling the model", draft="")

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        reply = next((getattr(each[0], "message", None) for each in response.generations if each), None)
        if reply is not None:
            usage = Usage.reported(getattr(reply, "usage_metadata", None))
            with self._lock:
                estimate = self._tokens.get(run_id, 0)
                more = usage.input + usage.output - estimate if usage else count_tokens_approximately([reply])
                self._spent += more
        # At once, or the reply would still be streaming under the next question.
        self.progress.store(draft="")

    def on_llm_error(self, error: BaseException, **kwargs: Any) -> None:
        # A provider can echo the key that it refuses, and the error's text goes on into the
        # checkpoints, the log and the result of a failed compaction.
        for each in filter(None, (error, error.__cause__, error.__context__)):
            if (safe := describe_error(each).partition(": ")[2]) != str(each):
                each.args = (safe,)
                vars(each)["message"] = safe  # Some clients print this in place of the arguments.

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **kwargs: Any) -> None:
        self.progress.show(activity=f"Running {(serialized or {}).get('name') or 'a tool'}")


def _cap(amount: str, option: str) -> Unusable:
    return Unusable(f"Stopped at the cap of {amount}. Send a message to go on, or raise the cap ({option}).")
