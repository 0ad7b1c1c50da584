import pytest
from msgspec.structs import replace

from ctxviz.agents.catalog import DISTINCTIVE_SENTENCE, RECALL_QUESTIONS, SCENARIOS
from ctxviz.agents.evidence import Evidence
from ctxviz.agents.runs import Job, read_run
from ctxviz.agents.scenarios import hotel_reviews, large_report, subagent_research
from ctxviz.analysis.audit import audit
from ctxviz.analysis.totals import totals
from tests.tuning.steady import replayed

DEEPAGENTS = [name for name, info in SCENARIOS.items() if info.chats]


def play(start, name):
    folder, runner = start(name)
    state = runner.do(Job("play"))
    assert state.error == ""
    assert len(state.checks) >= 3 and [check for check in state.checks if not check.held] == []
    assert read_run(folder).checks == state.checks
    return folder, runner, Evidence(folder, state.thread)


@pytest.mark.parametrize("name", [name for name in DEEPAGENTS if name != "large-report"])
def test_a_scenario_holds_and_can_be_carried_on(start, name):
    folder, runner, run = play(start, name)
    assert run.trail.scripted and run.folder.trails[0] is run.trail

    assert runner.do(Job("say", "Thanks.")).error == ""
    assert runner.do(Job("compact")).notice.startswith("Compacted: ")

    after = Evidence(folder, run.trail.id)
    assert after.calls[-1].estimates.keys() >= run.calls[0].estimates.keys() - {"user"}
    replay = replayed(after.folder, after.trail, after.trail.policy, folder.parent / "replay")
    assert [len(call.input) for call in replay.trail.calls] == [len(call.input) for call in after.trail.calls]
    assert totals(replay.trail).input_tokens == pytest.approx(totals(after.trail).input_tokens, rel=0.01)
    expected = {"record-changed"} if name == "lost-record" else set()
    assert {problem.code for problem in audit(after.folder).problems} == expected


def test_large_report_recalls_from_the_files_and_only_from_them(start):
    folder, runner, run = play(start, "large-report")
    assert not [p for p in run.pieces("summary") if DISTINCTIVE_SENTENCE in run.trail.message(p).text]
    assert [result.piece.name for result in run.trail.results[-2:]] == ["grep", "read_file"]
    assert run.peak < run.trail.policy.window

    runner.do(Job("say", "What does record 3131 say?"))
    assert large_report.record(3131) in runner.reply
    runner.do(Job("compact"))
    runner.do(Job("say", "Where is the heron statue?"))
    assert DISTINCTIVE_SENTENCE in runner.reply

    runner.do(Job("compact"))
    for file in run.folder.records.values():
        (folder / file.path).unlink()
    for question in RECALL_QUESTIONS:
        runner.do(Job("say", question))
        assert runner.reply.startswith("I cannot find")


def test_compaction_says_when_there_is_nothing_to_do(start):
    _, runner = start("hotel-reviews")
    assert "nothing" in runner.do(Job("compact")).notice
    runner.do(Job("say", "Hello"))
    assert "tokens. The summary is longer" in runner.do(Job("compact")).notice
    assert "nothing" in runner.do(Job("compact")).notice


@pytest.mark.parametrize(
    "change",
    [
        {"offload_at": None},
        {"sliding_window": 2},
        {"clear_at": 1},
        {"truncate_lines": 2},
        {"summarise_at": None, "window": None},
        {"summarise_at": 3_000, "keep": ("messages", 1)},
    ],
    ids=str,
)
def test_the_scripted_model_finishes_under_any_policy(start, change):
    for name, request in (
        ("hotel-reviews", hotel_reviews.QUESTION),
        ("subagent-research", subagent_research.QUESTION),
    ):
        _, runner = start(name, policy=replace(SCENARIOS[name].policy, **change), max_calls=20)
        for text in request, "Which room had noise and a harbour view?":
            assert runner.do(Job("say", text)).error == ""
            assert runner.reply


@pytest.mark.parametrize("change", [{}, {"summarise_at": None}, {"sliding_window": 4}], ids=str)
def test_a_run_that_stopped_in_mid_turn_can_be_compacted_and_carried_on(start, change, caplog):
    folder, runner = start(
        "large-report", policy=replace(SCENARIOS["large-report"].policy, **change), max_calls=5
    )
    assert "cap of 5 calls" in runner.do(Job("play")).error and not caplog.records
    assert runner.do(Job("compact")).notice.startswith("Compacted: ")
    state = runner.do(Job("say", "What does record 3131 say?"))
    assert large_report.record(3131) in runner.reply
    assert not audit(Evidence(folder, state.thread).folder).problems


def test_the_policy_reaches_a_subagent(start):
    policy = replace(SCENARIOS["subagent-research"].policy, offload_at=200)
    folder, runner = start("subagent-research", policy=policy)
    run = Evidence(folder, runner.do(Job("play")).thread)
    assert [piece.name for piece in run.pieces("preview")] == ["read_log"] * 5


@pytest.mark.parametrize("name", DEEPAGENTS)
def test_an_agent_sees_nothing_outside_its_run_and_not_its_recording(
    start, server, tmp_path, monkeypatch, name
):
    monkeypatch.chdir(tmp_path)
    model = "openai-compatible:local"
    folder, runner = start(name, model=model, base_url=server.url(model))
    other, _ = start("large-report")
    for path in tmp_path / ".env", other / "notes.txt", folder / "trails/notes.txt":
        path.write_text("the hidden words")
    paths = [str(tmp_path / ".env"), ".env", "/../../.env", f"../{other.name}/notes.txt", "/trails/notes.txt"]
    server.replies = [
        *(("read_file", {"file_path": path}) for path in paths),
        ("grep", {"pattern": "hidden", "path": "/", "output_mode": "content"}),
        ("glob", {"pattern": "**/*"}),
        ("ls", {"path": "/"}),
        "Done.",
    ]

    assert runner.do(Job("say", "Look around.")).error == ""

    request = server.requests[-1].body
    results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
    assert len(results) == 8 and "hidden words" not in str(results)
    assert not any(word in str(results[-3:]) for word in ("trails", "notes.txt", ".env"))
    assert "execute" not in [tool["function"]["name"] for tool in request["tools"]]
