"""Each layer of a policy in a real run, and the code that is printed for it."""

import asyncio

import pytest
from msgspec.structs import replace

from ctxviz import Policy
from ctxviz.agents.snippet import snippet
from ctxviz.analysis.totals import totals
from ctxviz.trail import wording
from ctxviz.trail.messages import FIXED_KINDS
from tests.tuning import steady
from tests.tuning.steady import BASE


def talk(trail, call):
    return trail.read([piece for piece in call.input if piece.kind not in FIXED_KINDS])


def test_the_offload_threshold_reaches_the_subagent(live):
    for threshold, trail in (1_000, live(offload_at=1_000)[1]), (3_000, live()[1]):
        stored = {raw.piece.tokens > threshold for p, raw in trail.originals.items() if p.kind == "preview"}
        inline = {raw.piece.tokens > threshold for p, raw in trail.originals.items() if p.kind == "result"}
        assert (stored, inline) == ({True}, {False})
    assert not any(piece.kind == "preview" for piece in live(offload_at=None, window=32_000)[1].pieces())


def test_trigger_and_keep(live):
    _, trail = live(summarise_at=8_000, keep=("messages", 4))
    calls = [call for call in trail.calls if call.kind == "agent"]
    kept = [len(talk(trail, call)) - 1 for call in calls if call.summary]
    assert min(kept) == 4 and len(kept) > totals(live()[1]).summaries


def test_truncation_keeps_head_and_tail(live):
    _, trail = live(truncate_lines=20)
    for number in 9, 45:  # The second is the subagent's.
        lines = steady.report(number).splitlines()
        cut = "\n".join([*lines[:10], "... (480 lines omitted) ...", *lines[-10:]])
        assert cut in [message.text for message in trail.read(trail.pieces())]


def test_truncation_spares_a_result_that_is_offloaded_anyway(tmp_path):
    steps = iter([[("fetch", {"number": 9})], []])
    steady.say(steady.build(tmp_path, replace(BASE, truncate_lines=400), steps), "Go.")
    assert (tmp_path / "large_tool_results/c1_0").read_text() == steady.report(9)


def test_clearing_spares_the_three_newest_results(live):
    _, trail = live(clear_at=4_000)
    results = [message.text for message in talk(trail, trail.call(12)) if message.role == "tool"]
    assert set(results[:-3]) == {wording.CLEARED} and wording.CLEARED not in results[-3:]


def test_old_arguments_are_cut(live):
    _, trail = live(truncate_args_at=6_000)
    early, late = (talk(trail, trail.call(number))[1].tool_calls[0].args["content"] for number in (2, 13))
    assert early == steady.report(5) and late.endswith(wording.ARGUMENT_CUT)


def test_a_sliding_window_never_parts_a_result_from_its_call(live):
    _, trail = live(sliding_window=8, summarise_at=None)
    for call in trail.calls:
        messages = talk(trail, call)
        asked = [each.id for message in messages for each in message.tool_calls]
        assert len(messages) <= 9 and messages[0].role == "user"
        assert [message.call_id for message in messages if message.role == "tool"] == asked
    assert {call.kind for call in trail.calls} == {"agent"}


def test_our_own_layers_work_in_an_async_run(tmp_path):
    steps = iter([*([("fetch", {"number": number})] for number in (1, 2, 9)), []])
    agent = steady.build(tmp_path, replace(BASE, sliding_window=2, truncate_lines=4), steps)
    asyncio.run(agent.ainvoke({"messages": [("user", "Go.")]}, {"configurable": {"thread_id": "t"}}))
    _, trail = steady.read(tmp_path)
    request, _, result = talk(trail, trail.calls[-1])
    assert request.text == "Go." and "(496 lines omitted)" in result.text


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"summariser": "openai:gpt-5-mini"},
        {"clear_at": 4_000},
        {"sliding_window": 8, "summarise_at": None},
        {"sliding_window": 12, "truncate_lines": 40, "summarise_at": 9_000},
    ],
    ids=str,
)
def test_the_printed_code_runs_the_policy(live, changes, tmp_path, monkeypatch):
    trails = steady.run_printed(snippet(replace(BASE, **changes)), tmp_path, monkeypatch), live(**changes)[1]
    printed, ours = (
        sum(call.input_tokens for call in trail.calls if call.kind == "agent") for trail in trails
    )
    assert printed == pytest.approx(ours, rel=0.03)


@pytest.mark.parametrize("window", [None, 50_000])
def test_the_printed_code_builds_a_real_providers_agent(window, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "never-sent")
    monkeypatch.chdir(tmp_path)
    policy = Policy(window=window, summariser="openai:gpt-5-mini", compact_tool=True, truncate_args_at=9_000)
    exec(snippet(policy, "openai:gpt-5"), names := {})
    assert wording.COMPACT_TOOL in names["agent"].nodes["tools"].bound.tools_by_name
    assert not window or names["model"].profile["max_input_tokens"] == window


def test_a_recorded_model_name_stays_a_string():
    name = 'x"); raise SystemExit("\n'
    [line] = [line for line in snippet(Policy(), name).splitlines() if line.startswith("model = ")]
    exec(line, names := {"init_chat_model": lambda model: model})
    assert names["model"] == name
