"""The checks that need a trail's calls."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import median

from ctxviz.analysis.changes import UNSTORED, Cause, changes, on_demand
from ctxviz.analysis.conversation_checks import QUICK_SUCCESSION, message_warnings
from ctxviz.analysis.findings import MOST_EVIDENCE, Finding
from ctxviz.analysis.gists import Gist, gist_of
from ctxviz.trail import wording
from ctxviz.trail.calls import Agent, Call
from ctxviz.trail.keys import mask_keys
from ctxviz.trail.messages import FIXED_KINDS, Message, Piece
from ctxviz.trail.text import count, encodable, headline
from ctxviz.trail.trail import Trail

_NEARLY_FULL = 0.9
_FAIR_ESTIMATE = (0.7, 1.4)
_ENOUGH_CALLS = 5
"""Fewer say nothing about which tools an agent needs."""
_READING_TOOLS = (wording.READ_TOOL, "grep")
"""Worth their schemas even if unused: without them no record can be read."""


def trail_findings(trail: Trail) -> Iterator[Finding]:
    by_agent: dict[Agent, list[Call]] = defaultdict(list)
    for call in list(trail.calls):
        if call.kind == "agent":
            by_agent[call.agent].append(call)
    for index, (agent, calls) in enumerate(by_agent.items()):
        yield from _Window(trail, calls, f"{trail.name} ({agent.name})" if index else trail.name).findings()
    if main := next(iter(by_agent.values()), None):
        yield from _Window(trail, main, trail.name).standing_costs()
    if trail.gaps:
        message = f"The recording of {trail.name} is not whole."
        yield Finding("recording-gap", None, message, trail.gaps[:MOST_EVIDENCE], thread=trail.id)


def promises_history(trail: Trail, summary: Piece) -> bool:
    """Whether a summary is deepagents'. LangChain's own is worded alike, and never saves anything."""
    tools = {piece.name for piece in trail.first_seen[summary].input if piece.kind == "schema"}
    is_deep_agent = trail.origin != "recording" or not tools.isdisjoint(wording.FILE_TOOLS)
    return is_deep_agent and wording.read_summary(trail.message(summary)) is not None


def _summary_opening(message: Message) -> str:
    text = summary.text if (summary := wording.read_summary(message)) else message.text
    return headline(mask_keys(encodable(text.strip())))


class _Window:
    """The checks on one agent's calls."""

    def __init__(self, trail: Trail, calls: list[Call], name: str) -> None:
        self._trail, self._calls, self._name = trail, calls, name
        first: dict[object, tuple[Piece, int]] = {}
        for call in calls:
            for piece in call.added:
                if piece.kind not in FIXED_KINDS:
                    first.setdefault(piece.slot or piece, (piece, call.number))
        self._said = list(first.values())
        talk = (piece for call in calls for piece in call.added if piece.kind not in FIXED_KINDS)
        self._gists: Mapping[Piece, Gist] = trail.digest(talk, gist_of)

    def findings(self) -> Iterator[Finding]:
        said, policy = [(self._gists[piece], call) for piece, call in self._said], self._trail.policy
        offload_at = policy.offload_at if policy else None
        yield from message_warnings(said, self._name, self._trail.id, offload_at=offload_at)
        yield from self._bad_summaries()
        yield from self._frequent_summaries()
        yield from self._nearly_full()
        yield from self._orphans()
        yield from self._dropped()

    def standing_costs(self) -> Iterator[Finding]:
        # Other sources lack the prompt and the schemas, so their estimates are bound to fall short.
        if self._trail.origin == "recording":
            yield from self._estimate_off()
            yield from self._unused_tools()

    def _warn(self, code: str, message: str, evidence: Sequence[str], tokens: int, call: Call) -> Finding:
        return Finding(
            code,
            None,
            message,
            evidence[:MOST_EVIDENCE],
            tokens=tokens,
            thread=self._trail.id,
            call=call.number,
        )

    def _bad_summaries(self) -> Iterator[Finding]:
        summaries = {call: call.summary for call in self._calls if call.summary}
        openings = self._trail.digest(summaries.values(), _summary_opening)
        for call, summary in summaries.items():
            text = openings[summary]
            if not text or text.startswith((*wording.STAND_IN_SUMMARIES, "Error:", "Error code:")):
                what = "is error text" if text else "is empty"
                yield self._warn(
                    "bad-summary",
                    f"The summary at call {call.number} of {self._name} {what}.",
                    [f"It reads: {text or '(nothing)'}"],
                    sum(piece.tokens for piece in call.removed),
                    call,
                )

    def _frequent_summaries(self) -> Iterator[Finding]:
        automatic = [(i, call) for i, call in enumerate(self._calls) if call.summary and not on_demand(call)]
        quick = [
            (a, b) for (i, a), (j, b) in pairwise(automatic) if j - i <= QUICK_SUCCESSION and not a.error
        ]
        if quick:
            yield self._warn(
                "frequent-summaries",
                f"{count(len(quick), 'summary', 'summaries')} in {self._name} came right after another.",
                [f"Calls {one.number} and {later.number}." for one, later in quick],
                sum(piece.tokens for _, later in quick for piece in later.removed),
                quick[0][1],
            )

    def _nearly_full(self) -> Iterator[Finding]:
        window = self._trail.policy.window if self._trail.policy else None
        peak = max(self._calls, key=lambda call: call.input_tokens)
        summarised = any(call.summary for call in self._calls if call.number > peak.number)
        if window and peak.input_tokens >= _NEARLY_FULL * window and not summarised:
            message = (
                f"{self._name} filled {peak.input_tokens / window:.0%} of its window, and no summary came."
            )
            evidence = [f"Call {peak.number} sent {peak.input_tokens:,} of {window:,} tokens."]
            yield self._warn("window-nearly-full", message, evidence, peak.input_tokens, peak)

    def _orphans(self) -> Iterator[Finding]:
        orphans: dict[Piece, Call] = {}
        for call in self._calls:
            # A result nearly always arrives with its call, so the whole input seldom needs a look.
            if call.removed or self._unasked(call.added):
                for piece in self._unasked(list(call.input)):
                    orphans.setdefault(piece, call)
        if orphans:
            yield self._warn(
                "orphan-result",
                f"{self._name} was sent {count(len(orphans), 'tool result')} without the call for it.",
                [f"Call {call.number}: the result of {piece.call_id}." for piece, call in orphans.items()],
                sum(piece.tokens for piece in orphans),
                next(iter(orphans.values())),
            )

    def _unasked(self, pieces: list[Piece]) -> list[Piece]:
        asked = {ask.id for piece in pieces if piece.kind == "assistant" for ask in self._gists[piece].asks}
        return [piece for piece in pieces if piece.call_id and piece.call_id not in asked]

    def _dropped(self) -> Iterator[Finding]:
        tokens, messages, first = Counter[Cause](), Counter[Cause](), dict[Cause, Call]()
        for call in self._calls:
            unsaved = (
                call.summary and not call.summary.cites and not promises_history(self._trail, call.summary)
            )
            for change in changes(self._trail, call):
                unstored = change.cause in UNSTORED or (unsaved and change.cause == "summarised")
                # With no checkpointer, a summary gives way to the very messages that it replaced.
                if unstored and change.was.kind != "summary":
                    tokens[change.cause] += change.tokens
                    messages[change.cause] += 1
                    first.setdefault(change.cause, call)
        for cause, call in first.items():
            what = UNSTORED.get(cause, "summarised")
            message = f"In {self._name}, messages were {what} with no record kept."
            evidence = [f"{count(messages[cause], 'message')}, from call {call.number} on."]
            yield self._warn("dropped-by-design", message, evidence, tokens[cause], call)

    def _estimate_off(self) -> Iterator[Finding]:
        reported = [call for call in self._calls if call.usage]
        ratio = median(call.scale for call in reported) if reported else 1.0
        if not _FAIR_ESTIMATE[0] <= ratio <= _FAIR_ESTIMATE[1]:
            worst = max(reported, key=lambda call: abs(call.input_tokens - call.estimate))
            yield self._warn(
                "estimate-off",
                f"The provider counts {ratio:.2g} times the tokens that are estimated for {self._name}.",
                [f"Call {worst.number}: {worst.input_tokens:,} reported, {worst.estimate:,} estimated."],
                abs(worst.input_tokens - worst.estimate),
                worst,
            )

    def _unused_tools(self) -> Iterator[Finding]:
        last = self._calls[-1]
        used = {ask.tool for piece, _ in self._said for ask in self._gists[piece].asks}
        used |= {*_READING_TOOLS, *(result.piece.name for result in list(self._trail.results))}
        unused = [piece for piece in last.input if piece.kind == "schema" and piece.name not in used]
        if unused and len(self._calls) >= _ENOUGH_CALLS:
            each = sum(piece.tokens for piece in unused)
            yield self._warn(
                "unused-tools",
                f"{self._name} pays {each:,} tokens a call for {count(len(unused), 'tool')} it never used.",
                [", ".join(f"{piece.name} ({piece.tokens:,})" for piece in unused)],
                each * len(self._calls),
                last,
            )
