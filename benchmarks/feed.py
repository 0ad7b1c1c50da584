"""Feed calls straight to the recorder, and write the records that deepagents would.

deepagents slows down as a thread grows, so this makes the sizes that it could not reach in a short time.
"""

import random
import time
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage, get_buffer_string
from langchain_core.outputs import ChatGeneration, LLMResult

from benchmarks.text import LARGE, LARGE_EVERY, SMALL, WINDOW, line
from ctxviz import Policy, Recorder
from ctxviz.trail import wording

_PREVIEW = """Tool result too large, the result of this tool call {id} was saved in the filesystem at this \
path: /large_tool_results/{id}

Here is a preview showing the head and tail of the result:

{rows}
"""
_SUMMARY = """You are in the middle of a conversation that has been summarized.

The full conversation history has been saved to /{path} should you need to refer back to it for details.

<summary>
{text}
</summary>"""


class Fed(NamedTuple):
    cpu: float
    """Seconds inside the recorder."""
    content: int


@cache
def _lines() -> list[str]:
    rng = random.Random(7)
    return [line(rng) for _ in range(100_000)]


def feed(
    folder: Path, calls: int, thread: str = "t", large: int = LARGE, every: int = LARGE_EVERY, window=WINDOW
) -> Fed:
    """One thread like the `reports` workload, in which each `every`th result has `large` bytes."""
    rng, recorder, cpu, content = (
        random.Random(thread),
        Recorder(folder, policy=Policy(window=window)),
        0.0,
        0,
    )
    for directory in wording.RESULTS, wording.HISTORY:
        (folder / directory).mkdir(parents=True, exist_ok=True)
    metadata = {"thread_id": thread, "ls_provider": "scripted", "ls_model_name": "scripted"}
    run, system = uuid4(), SystemMessage("You review operations reports.")
    recorder.on_chain_start(None, {}, run_id=run, metadata=metadata)
    messages = [HumanMessage("Review every report and list the open risks.", id=uuid4().hex)]
    for step in range(1, calls + 1):
        if sum(len(message.content) for message in messages) / 4 > window * 0.85:
            messages = [_summarise(folder, thread, messages[:-12], rng), *messages[-12:]]
        call = {"name": "fetch_report", "args": {"number": step}, "id": f"call_{thread}_{step:05}"}
        lines = rng.choices(_lines(), k=(SMALL if step % every else large) // 77)
        result = ToolMessage("\n".join(lines), tool_call_id=call["id"], name=call["name"], id=uuid4().hex)
        sent = sum(len(message.content) for message in messages) // 4
        usage = {"input_tokens": sent, "output_tokens": 20, "total_tokens": sent + 20}
        reply = AIMessage(f"Fetching report {step}.", tool_calls=[call], id=uuid4().hex, usage_metadata=usage)
        answer, ids = LLMResult(generations=[[ChatGeneration(message=reply)]]), (uuid4(), uuid4())

        started = time.process_time()
        within = {"parent_run_id": run, "metadata": metadata}
        recorder.on_chat_model_start({}, [[system, *messages]], run_id=ids[0], **within)
        recorder.on_llm_end(answer, run_id=ids[0])
        recorder.on_tool_start(call, "", run_id=ids[1], tool_call_id=call["id"], **within)
        recorder.on_tool_end(result, run_id=ids[1])
        cpu += time.process_time() - started

        content += len(result.content.encode()) + len(reply.content)
        messages += [reply, result if step % every else _offload(folder, result, lines)]
    recorder.journal.close()
    return Fed(cpu, content)


def _offload(folder: Path, result: ToolMessage, lines: list[str]) -> ToolMessage:
    (folder / wording.RESULTS / result.tool_call_id).write_bytes(result.content.encode())
    rows = [f"{number}  {lines[number - 1]}" for number in (*range(1, 6), *range(1, len(lines) + 1)[-5:])]
    rows.insert(5, f"... [{len(lines) - 10} lines truncated] ...")
    return result.model_copy(
        update={"content": _PREVIEW.format(id=result.tool_call_id, rows="\n".join(rows))}
    )


def _summarise(folder: Path, thread: str, replaced: list, rng: random.Random) -> HumanMessage:
    path, heading = f"{wording.HISTORY}/{thread}.md", wording.section_heading(datetime.now(UTC).isoformat())
    said = [message for message in replaced if not message.additional_kwargs]
    with (folder / path).open("a", encoding="utf-8") as history:
        history.write(f"{heading}\n\n{get_buffer_string(said, format='xml')}\n\n")
    text = _SUMMARY.format(path=path, text="\n".join(rng.choices(_lines(), k=15)))
    return HumanMessage(text, id=uuid4().hex, additional_kwargs={"lc_source": wording.SUMMARY_SOURCE})
