"""The policy that a trail was recorded under, which is where a replay's settings start."""

from msgspec.structs import replace

from ctxviz.agents.replay.figures import policy_text
from ctxviz.agents.replay.script import USUAL_SUMMARY_TOKENS, stored_text
from ctxviz.analysis.changes import on_demand
from ctxviz.trail import wording
from ctxviz.trail.calls import Call
from ctxviz.trail.folder import Folder
from ctxviz.trail.messages import FIXED_KINDS, Piece
from ctxviz.trail.policy import SMALLEST_WINDOW, Policy
from ctxviz.trail.text import count, estimate_tokens
from ctxviz.trail.trail import Trail

_PYDANTIC_REPLY = "response@"
"""How the ids that we give pydantic-ai's replies begin."""


def is_assumed(trail: Trail) -> bool:
    return trail.policy is None or trail.policy_assumed


def baseline(trail: Trail, folder: Folder | None = None) -> Policy:
    """The stored policy. Failing that, deepagents' defaults, changed where the trail contradicts them.

    A trail that is not a recording has no raw results, so only its folder shows how large they were.
    """
    policy = trail.policy or Policy()
    if not is_assumed(trail):
        return policy
    pieces = trail.pieces()
    compacts = any(piece.kind == "schema" and piece.name == wording.COMPACT_TOOL for piece in pieces)
    policy = replace(policy, offload_at=_offload_at(trail, folder, policy), compact_tool=compacts)
    return _with_trigger(trail, folder, policy)


def caveats(trail: Trail, folder: Folder) -> list[str]:
    """Why a replay of this trail may differ from it, even with no setting changed."""
    found = []
    if is_assumed(trail):
        found.append(f"The trail does not store its policy. Assumed: {policy_text(baseline(trail, folder))}.")
    if trail.origin != "recording":
        found.append(
            f"A {trail.origin} has no system prompt, tool schemas or subagents, so a real run would fill"
            " its window sooner. Record the agent for exact figures."
        )
    if trail.origin == "history":
        found.append(
            f"It holds no summaries either, so the replay takes each as {USUAL_SUMMARY_TOKENS} tokens."
        )
    if any(call.reply and call.reply.slot.startswith(_PYDANTIC_REPLY) for call in trail.calls):
        found.append(
            "This is a pydantic-ai run, and a replay uses deepagents' middleware, which trims by other"
            " rules. Compare replays with each other rather than with the run."
        )
    previews = [p for p in trail.pieces() if p.kind == "preview" and p not in trail.originals]
    if lacking := sum(wording.record_name(piece.cites) not in folder.records for piece in previews):
        found.append(f"No original was found for {count(lacking, 'preview')}, so the preview is replayed.")
    return found


def _with_trigger(trail: Trail, folder: Folder | None, policy: Policy) -> Policy:
    def on_arrival(piece: Piece) -> int:
        whole = _whole(trail, folder, piece) if piece.kind == "preview" else 0
        return whole if 0 < whole <= (policy.offload_at or whole) else piece.tokens

    calls = [call for call in trail.calls if call.kind == "agent"]
    triggered = [
        _counted(before) + sum(on_arrival(piece) for piece in call.added if piece.kind != "summary")
        for call in calls
        if (before := trail.before(call)) and _outgrew_trigger(call)
    ]
    if not (triggered and policy.summarise_at) or min(triggered) >= 0.9 * (policy.trigger_tokens or 0):
        return policy
    most = min(triggered)
    least = min(max(map(_counted, calls)), most * 0.98)
    if (window := _roundest(least / policy.summarise_at, most / policy.summarise_at)) >= SMALLEST_WINDOW:
        return replace(policy, window=window)
    # No window is so small, so the trigger was set in tokens or messages.
    kept = min(sum(p.kind not in (*FIXED_KINDS, "summary") for p in c.input) for c in calls if c.summary)
    return replace(policy, summarise_at=max(2, _roundest(least, most)), keep=("messages", max(1, kept)))


def _outgrew_trigger(call: Call) -> bool:
    """Whether a summary came because the last input, with this call's additions, was too large.

    Without a checkpointer a turn brings the whole history back, and its summary starts a new file.
    """
    if not (summary := call.summary) or on_demand(call):
        return False
    return all(piece.cites == summary.cites for piece in call.removed if piece.kind == "summary")


def _counted(call: Call) -> int:
    """About what deepagents counted. It adds memory and skills only after it has decided to summarise."""
    estimate = call.estimate - call.estimates.get("memory", 0) - call.estimates.get("skills", 0)
    return max(estimate, call.usage.input if call.usage else 0)


def _offload_at(trail: Trail, folder: Folder | None, policy: Policy) -> int | None:
    results = [p for p in trail.pieces() if p.role == "tool" and p.name not in wording.FILE_TOOLS]
    inline = max((piece.tokens for piece in results if piece.kind == "result"), default=0)
    # If a summary leaves too little room, the newest results are stored whatever their size.
    previews = [piece for piece in results if piece.kind == "preview" and not trail.first_seen[piece].summary]
    stored = min(filter(None, (_whole(trail, folder, piece) for piece in previews)), default=0)
    usual = policy.offload_at or 0
    if inline <= usual * 1.01 and (not stored or stored > usual):
        return policy.offload_at
    # A message's estimate includes a few tokens that the threshold does not count.
    return _roundest(min(inline, stored * 0.9), stored * 0.98) if stored else None


def _whole(trail: Trail, folder: Folder | None, preview: Piece) -> int:
    if original := trail.originals.get(preview):
        return original.piece.tokens
    return estimate_tokens(len(stored_text(folder, preview) or "")) if folder else 0


def _roundest(least: float, most: float) -> int:
    """The number in the range that a person would most likely have chosen."""
    step = 10 ** len(str(int(most)))
    while step > 1 and not max(least, 1) <= most // step * step:
        step //= 10
    return max(1, int(most // step * step))
