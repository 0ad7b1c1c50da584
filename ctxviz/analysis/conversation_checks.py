"""Warnings that need only the messages, and so work on a bare history as well as on a trail."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, repeat

from ctxviz.analysis.findings import MOST_EVIDENCE, Finding
from ctxviz.analysis.gists import Ask, Gist, HistoryGist
from ctxviz.trail import wording
from ctxviz.trail.keys import mask_keys
from ctxviz.trail.policy import Policy
from ctxviz.trail.text import count

QUICK_SUCCESSION = 2
"""Summaries at most this many calls apart."""
_REPEATED_READS = 3
_DEFAULT_OFFLOAD = Policy().offload_at or 0

Said = tuple[Gist, int]
"""A message, and the number of the first call to see it, or 0 where there are no calls."""


def message_warnings(
    said: Iterable[Said],
    where: str,
    thread: str = "",
    record: str | None = None,
    offload_at: int | None = None,
) -> Iterator[Finding]:
    """`said` is one agent's messages in order, each once."""
    limit = offload_at or _DEFAULT_OFFLOAD
    large, idle, reads, read_tokens = [], [], Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    asks: Sequence[Ask] = ()
    for gist, call in said:
        if gist.role == "assistant":
            asks = gist.asks
            for ask in asks:
                if ask.reads:
                    reads[ask.reads] += 1
        elif gist.role == "tool":
            if gist.tokens > limit and not gist.preview and not _only_file_tools(asks):
                large.append((gist, call))
            if gist.idle_compaction and (not asks or any(ask.tool == wording.COMPACT_TOOL for ask in asks)):
                idle.append((gist, call))
            for ask in asks:
                if ask.reads:
                    read_tokens[ask.reads] += gist.tokens // len(asks)

    def warn(code: str, message: str, cases: list[Said], evidence: list[str]) -> Finding:
        tokens = sum(gist.tokens for gist, _ in cases)
        return Finding(
            code, record, message, evidence[:MOST_EVIDENCE], tokens=tokens, thread=thread, call=cases[0][1]
        )

    if large:
        message = f"{count(len(large), 'result')} of more than {limit:,} tokens stayed whole in {where}."
        evidence = [f"{gist.tokens:,} tokens{_at(call)}" for gist, call in large]
        yield warn("large-inline-result", message, large, evidence)
    if idle:
        message = f"{count(len(idle), 'compaction')} in {where} removed nothing."
        evidence = [mask_keys(gist.idle_compaction) + _at(call) for gist, call in idle]
        yield warn("idle-compaction", message, idle, evidence)
    for (name, part), times in reads.items():
        if times >= _REPEATED_READS:
            message, tokens = f"The same part of {name} was read {times} times.", read_tokens[name, part]
            yield Finding("repeated-reads", name, message, [f"In {where}."], tokens=tokens, thread=thread)


def history_warnings(record: str, history: HistoryGist, has_trail: bool) -> Iterator[Finding]:
    """Where a trail tells the same conversation, it gives the warnings instead, with their calls."""
    prints = [[gist.fingerprint for gist in section] for section in history.sections]
    # A retry may summarise a few more messages than the attempt before it.
    repeats = [n for n, (one, later) in enumerate(pairwise(prints), 1) if one and later[: len(one)] == one]
    if repeats:
        tokens = sum(gist.tokens for number in repeats for gist in history.sections[number - 1])
        evidence = [f"Section {number + 1} repeats section {number}." for number in repeats[:MOST_EVIDENCE]]
        yield Finding(
            "repeated-section", record, f"{record} holds some messages twice.", evidence, tokens=tokens
        )
    if has_trail:
        return
    messages = history.messages
    yield from message_warnings(zip(messages, repeat(0)), record, record=record)
    orphans = [later for one, later in pairwise(messages) if later.role == "tool" and one.role == "user"]
    if orphans:
        message = f"{count(len(orphans), 'tool result')} in {record} came straight after a user's message."
        tokens = sum(gist.tokens for gist in orphans)
        yield Finding("orphan-result", record, message, ["No reply asked for them."], tokens=tokens)
    replies = [sum(gist.role == "assistant" for gist in section) for section in history.sections]
    if brief := [n for n, calls in enumerate(replies, 1) if n > 1 and calls <= QUICK_SUCCESSION]:
        evidence = [
            f"Section {n} holds {count(replies[n - 1], 'reply', 'replies')}." for n in brief[:MOST_EVIDENCE]
        ]
        tokens = sum(gist.tokens for number in brief for gist in history.sections[number - 1])
        message = f"{count(len(brief), 'summary', 'summaries')} in {record} followed another almost at once."
        yield Finding("frequent-summaries", record, message, evidence, tokens=tokens)


def _only_file_tools(asks: Sequence[Ask]) -> bool:
    return bool(asks) and all(ask.tool in wording.FILE_TOOLS for ask in asks)


def _at(call: int) -> str:
    return f" (call {call})" if call else ""
