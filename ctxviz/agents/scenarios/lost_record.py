"""Lose a record on deepagents' stock backend, catch the loss with the audit, and restore it.

A record is named after its tool call's id. Some servers number their ids afresh in each reply, and
the second large result then overwrites the first. The loss is left in this run's folder to be seen.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from deepagents import create_deep_agent

from ctxviz.agents.conversation import Conversation
from ctxviz.agents.evidence import check
from ctxviz.agents.fenced_backend import FencedBackend
from ctxviz.agents.runs import Check
from ctxviz.agents.scripted.script import Script, Seen, Steps, Use, cited_record, lines_with
from ctxviz.agents.stage import Agent, Stage
from ctxviz.analysis.audit import audit
from ctxviz.analysis.restore import restore
from ctxviz.trail import wording

MONTHS = ("March", "April")
REQUESTS = [f"Export the ledger for {month} with export_ledger." for month in MONTHS]
QUESTION = "Go back to the first export. What does its entry 150 say?"


def export_ledger(month: str) -> str:
    """Export one month of the ledger."""
    entries = [f"Entry {n}: standing order, {n * 31 % 400 + 20} euros, cleared" for n in range(1, 301)]
    # The months differ only in a line that no preview shows, so the folder alone looks sound.
    entries[149] = f"Entry 150: the {month} refund, {sum(map(ord, month))} euros, disputed"
    return "\n".join(entries)


def build(stage: Stage) -> Agent:
    stock = FencedBackend(stage.folder)  # The library's own writes, with only trails/ hidden.
    return create_deep_agent(
        **stage.settings(stock), tools=[export_ledger], system_prompt="You keep the books."
    )


def play(talk: Conversation) -> Iterator[Check]:
    for request in REQUESTS:
        talk.say(request)
    answer = talk.say(QUESTION)

    run = talk.evidence()
    lost = run.pieces("preview") and export_ledger(MONTHS[0]) not in run.stored(wording.RESULTS)
    missed = "Nothing was overwritten: that takes two offloaded results with one call id."
    yield check("The second export overwrote the first", lost, missed, f"The agent now says: {answer}")
    caught = [problem for problem in audit(run.folder).problems if problem.code == "record-changed"]
    detail = ", ".join(f"{problem.code}: {problem.record}" for problem in caught)
    yield check("The audit catches it", caught, "It reports no changed record.", detail)
    with TemporaryDirectory() as scratch:
        restore(run.folder, Path(scratch, "mended"))
        mended = {path.read_bytes() for path in Path(scratch).rglob(f"{wording.RESULTS}/*") if path.is_file()}
    missing = [month for month in MONTHS if export_ledger(month).encode() not in mended]
    yield check("Restore recovers both, byte for byte", not missing, f"It lacks {' and '.join(missing)}.")


# What the scripted model does with each request. A real model decides for itself.


def _export(seen: Seen) -> Steps:
    month = next(month for month in MONTHS if month in seen.request)
    result = yield Use("export_ledger", {"month": month}, call_id="call_0")
    return f"The {month} ledger is in {cited_record(result) or 'my context'}."


def _look_back(seen: Seen) -> Steps:
    lines = yield from lines_with("Entry 150:", seen.earlier)
    return lines[0] if lines else "I cannot find that entry."


SCRIPTS: dict[str, Script] = {**dict.fromkeys(REQUESTS, _export), QUESTION: _look_back}
