"""Offload a large result, summarise, compact on demand, and then ask for what left the context."""

import re
from collections.abc import Iterator

from deepagents import create_deep_agent

from ctxviz.agents.catalog import DISTINCTIVE_SENTENCE, RECALL_QUESTIONS
from ctxviz.agents.conversation import Conversation
from ctxviz.agents.evidence import answered, check
from ctxviz.agents.runs import Check
from ctxviz.agents.scripted.script import Script, Seen, Steps, lines_with, search, use
from ctxviz.agents.stage import Agent, Stage
from ctxviz.trail import wording

RECORDS = 5_000
BATCH = 40
DEPOTS = ("Lisbon", "Leeds", "Lyon", "Lund", "Linz", "Lodz", "Lucca")


def record(number: int) -> str:
    return f"Record {number}: {DEPOTS[number % 7]} depot shipped {number * 7919 % 900 + 100} parcels"


def fetch_report() -> str:
    """Fetch the full shipping report, one record a line."""
    return "\n".join(map(record, range(1, RECORDS + 1)))


def build(stage: Stage) -> Agent:
    prompt = (
        "You analyse shipping reports, and answer briefly. When a detail is no longer in your context,"
        " look it up in the stored files with grep and read_file. Never guess."
    )
    return create_deep_agent(**stage.settings(), tools=[fetch_report], system_prompt=prompt)


def follow_up(batch: int) -> str:
    first = batch * BATCH + 1
    notes = [
        f"The {depot} depot opened at {6 + (batch + day) % 3}:00 with {3 + batch * day % 5} vans on the road;"
        f" its manager reports {batch * day % 4} late collections and no damage to the loading bay."
        for day, depot in enumerate(DEPOTS)
    ]
    request = f"Read records {first} to {first + BATCH - 1} and name the busiest. My notes for that week:"
    return "\n".join([request, *notes[:3], *([DISTINCTIVE_SENTENCE] if batch == 1 else []), *notes[3:]])


OPENING = "Fetch the shipping report with fetch_report, and tell me how many records it has."
FOLLOW_UPS = [follow_up(batch) for batch in range(1, 31)]


def play(talk: Conversation) -> Iterator[Check]:
    talk.say(OPENING)
    follow_ups = iter(FOLLOW_UPS)
    for text in follow_ups:
        talk.say(text)
        if talk.evidence().summaries(on_demand=False):
            break
    for _, text in zip(range(3), follow_ups, strict=False):  # Something for compaction to remove.
        talk.say(text)
    talk.compact()
    returned, where, sentence = map(talk.say, RECALL_QUESTIONS)

    run = talk.evidence()
    previews = [piece for piece in run.pieces("preview") if piece.name == "fetch_report"]
    yield check(
        "The model got a preview, and the whole report was stored",
        previews and fetch_report() in run.stored(wording.RESULTS),
        "The report was not offloaded." if run.used("fetch_report") else "fetch_report was never called.",
        ", ".join(piece.cites for piece in previews),
    )
    automatic, on_demand = run.summaries(on_demand=False), run.summaries(on_demand=True)
    yield check("A summary fired by itself", automatic, "No call reached the trigger.", ", ".join(automatic))
    yield check("Compaction on demand worked", on_demand, "Nothing was compacted.", ", ".join(on_demand))
    yield check(
        "The distinctive sentence is in the stored history",
        DISTINCTIVE_SENTENCE in run.stored(wording.HISTORY),
        "No history file holds it.",
    )
    yield answered("The agent recalls the result", returned, str(RECORDS), record(4242).split()[-2])
    yield answered("It knows where the result is", where, previews[0].cites if previews else wording.RESULTS)
    yield answered("It recalls the distinctive sentence", sentence, "blue heron statue")
    yield run.nothing_lost()


# What the scripted model does with each request. A real model decides for itself.


def _fetch(seen: Seen) -> Steps:
    numbers = re.findall(r"Record (\d+):", (yield use("fetch_report")))
    return f"The report has {int(numbers[-1]):,} records." if numbers else "I got no report."


def _busiest(seen: Seen) -> Steps:
    first, last = map(int, re.findall(r"\d+", seen.request)[:2])
    text = seen.earlier
    if path := seen.record():
        text = yield use("read_file", file_path=path, offset=first - 1, limit=BATCH)
    rows = [
        row for row in re.finditer(r"Record (\d+): .* (\d+) parcels", text) if first <= int(row[1]) <= last
    ]
    if not rows:
        return "I cannot reach those records."
    return f"The busiest is {max(rows, key=lambda row: int(row[2]))[0]}."


def _what_was_returned(seen: Seen) -> Steps:
    quoted = yield from lines_with("Record 4242:", seen.earlier)
    if not quoted or not seen.record():
        return f"I can see this much: {quoted[0]}" if quoted else "I cannot find the report any more."
    total = re.search(r"lines 1-1 of (\d+)", (yield use("read_file", file_path=seen.record(), limit=1)))
    return f"It returned {f'{int(total[1]):,} records' if total else 'records'}, one a line. {quoted[0]}."


def _where(seen: Seen) -> Steps:
    path = seen.record()
    if path and "Record 1:" in (yield use("read_file", file_path=path, limit=1)):
        return f"The full report is saved at {path}."
    return "I cannot find a saved copy of the report."


def _sentence(seen: Seen) -> Steps:
    for line in seen.earlier.splitlines():
        if line.startswith("The spare key"):
            return f'You said: "{line}"'
    history = seen.record(wording.HISTORY)
    matches = (yield from search("The spare key", history)) if history else []
    if not matches:
        return "I cannot find what you said about a spare key."
    page = yield use("read_file", file_path=history, offset=matches[0][1] - 1, limit=1)
    return f'My summary left it out, but the stored history has it: "{page.rpartition(chr(10))[2]}"'


SCRIPTS: dict[str, Script] = {
    OPENING: _fetch,
    **dict.fromkeys(FOLLOW_UPS, _busiest),
    **dict(zip(RECALL_QUESTIONS, (_what_was_returned, _where, _sentence), strict=True)),
}
