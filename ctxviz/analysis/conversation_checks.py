"""Warnings that need only the messages, and so work on a bare history as well as on a trail."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ctxviz.analysis.findings import Finding
from ctxviz.analysis.gists import Gist, HistoryGist
from ctxviz.trail import wording
from ctxviz.trail.keys import mask_keys
from ctxviz.trail.policy import Policy
from ctxviz.trail.text import count

QUICK_SUCCESSION = 2
"""Summaries at most this many calls apart."""
_REPEATED_READS = 3
_DEFAULT_OFFLOAD = Policy().offload_at or 0


class Said(NamedTuple):
    gist: Gist
    call: int = 0


def message_warnings(
    said: Sequence[Said],
    where: str,
    thread: str = "",
    record: str | None = None,
    offload_at: int | None = None,
) -> Iterator[Finding]:
    """`said` is one agent's messages in order, each once."""
    limit = offload_at or _DEFAULT_OFFLOAD
    large, idle, reads, read_tokens = [], [], Counter[str](), Counter[str]()
    asks: Sequence[tuple[str, str, str]] = ()
    for each in said:
        gist = each.gist
        if gist.role == "assistant":
            asks = gist.asks
            reads.update(ask.reads for ask in gist.asks if ask.reads)
        elif gist.role == "tool":
            tools = {tool for _, tool, _ in asks}
            if gist.tokens > limit and not gist.preview and not (tools and tools <= wording.FILE_TOOLS):
                large.append(each)
            if gist.idle_compaction and (not tools or wording.COMPACT_TOOL in tools):
                idle.append(each)
            for *_, read in asks:
                read_tokens[read] += gist.tokens // len(asks)

    def warn(code: str, message: str, cases: list[Said], evidence: list[str]) -> Finding:
        tokens = sum(case.gist.tokens for case in cases)
        return Finding(code, record, message, evidence[:10], tokens=tokens, thread=thread, call=cases[0].call)

    if large:
        message = f"{count(len(large), 'result')} of more than {limit:,} tokens stayed whole in {where}."
        yield warn(
            "large-inline-result", message, large, [f"{c.gist.tokens:,} tokens{_at(c)}" for c in large]
        )
    if idle:
        message = f"{count(len(idle), 'compaction')} in {where} removed nothing."
        yield warn(
            "idle-compaction", message, idle, [mask_keys(c.gist.idle_compaction) + _at(c) for c in idle]
        )
    for read, times in reads.items():
        if times >= _REPEATED_READS:
            name = read.rpartition("\n")[0]
            message, evidence = f"The same part of {name} was read {times} times.", [f"In {where}."]
            yield Finding("repeated-reads", name, message, evidence, tokens=read_tokens[read], thread=thread)


def history_warnings(record: str, history: HistoryGist, has_trail: bool) -> Iterator[Finding]:
    """Where a trail tells the same conversation, it gives the warnings instead, with their calls."""
    prints = [[gist.fingerprint for gist in section] for section in history.sections]
    # A retry may summarise a few more messages than the attempt before it.
    repeats = [n for n, (one, later) in enumerate(pairwise(prints), 1) if one and later[: len(one)] == one]
    if repeats:
        tokens = sum(gist.tokens for number in repeats for gist in history.sections[number - 1])
        evidence = [f"Section {number + 1} repeats section {number}." for number in repeats[:10]]
        yield Finding(
            "repeated-section", record, f"{record} holds some messages twice.", evidence, (), tokens
        )
    if has_trail:
        return
    messages = history.messages
    yield from message_warnings([Said(gist) for gist in messages], record, record=record)
    orphans = [later for one, later in pairwise(messages) if later.role == "tool" and one.role == "user"]
    if orphans:
        message = f"{count(len(orphans), 'tool result')} in {record} came straight after a user's message."
        tokens = sum(gist.tokens for gist in orphans)
        yield Finding("orphan-result", record, message, ["No reply asked for them."], tokens=tokens)
    replies = [sum(gist.role == "assistant" for gist in section) for section in history.sections]
    if brief := [n for n, calls in enumerate(replies, 1) if n > 1 and calls <= QUICK_SUCCESSION]:
        evidence = [f"Section {n} holds {count(replies[n - 1], 'reply', 'replies')}." for n in brief[:10]]
        tokens = sum(gist.tokens for number in brief for gist in history.sections[number - 1])
        message = f"{count(len(brief), 'summary', 'summaries')} in {record} followed another almost at once."
        yield Finding("frequent-summaries", record, message, evidence, tokens=tokens)


def _at(case: Said) -> str:
    return f" (call {case.call})" if case.call else ""
