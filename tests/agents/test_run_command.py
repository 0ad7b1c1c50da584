import json

import pytest

from ctxviz import Policy
from ctxviz.agents.catalog import SCENARIOS
from ctxviz.agents.evidence import Evidence
from ctxviz.agents.runs import read_run


def test_checks_and_replies_are_the_output_and_the_rest_is_progress(run, tmp_path):
    result = run("hotel-reviews", "--say", "What does review 37 say?", "--say", "/compact")

    *checks, reply, compacted = result.stdout.splitlines()
    assert result.exit_code == 0 and len(checks) == 5 and all(line.startswith("ok ") for line in checks)
    assert "Review 37, room" in reply and compacted.startswith("Compacted: ")
    [folder] = (tmp_path / "offload").iterdir()
    assert "scripted model" in result.stderr and f"ctxviz ui {folder}" in result.stderr


def test_the_flags_become_the_policy_that_is_run_and_recorded(run, tmp_path):
    flags = (
        "--window 20k --offload-at 300 --summarise-at 70% --keep messages:4 --compact-tool --dir runs --json"
    )
    outcome = json.loads(run("hotel-reviews", *flags.split()).stdout)

    [folder] = (tmp_path / "runs").iterdir()
    assert (outcome["folder"], outcome["status"], outcome["error"]) == (str(folder), "idle", "")
    assert all(check["held"] for check in outcome["checks"])
    recorded = Evidence(folder, outcome["thread"])
    policy = Policy(window=20_000, offload_at=300, summarise_at=0.7, keep=("messages", 4), compact_tool=True)
    assert recorded.trail.policy == read_run(folder).spec.policy == policy
    assert "compact_conversation" in [piece.name for piece in recorded.pieces("schema")]


def test_a_claim_that_does_not_hold_is_named_and_exits_with_1(run):
    result = run("hotel-reviews", "--offload-at", "none")
    assert result.exit_code == 1
    assert "FAILED  The reviews were offloaded: They stayed in the context." in result.stdout


def test_a_run_that_fails_exits_with_2_and_keeps_its_trail(run):
    result = run("hotel-reviews", "--max-calls", "2", "--json")
    outcome = json.loads(result.stdout)
    assert (result.exit_code, outcome["status"]) == (2, "failed") and "cap of 2 calls" in result.stderr
    assert len(Evidence(outcome["folder"], outcome["thread"]).calls) == 2


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("hotel", "Choose one of"),
        ("hotel-reviews --window 1000", "too small"),
        ("hotel-reviews --window lots", "not an amount"),
        ("hotel-reviews --summarise-at 50k", "past the window"),
        ("hotel-reviews --keep 90%", "could never make room"),
        ("hotel-reviews --summarise-at none --compact-tool", "need summaries"),
        ("hotel-reviews --model openai:gpt-5-mini", "Set OPENAI_API_KEY"),
        ("hotel-reviews --summariser anthropic:claude-haiku-4-5", "Set ANTHROPIC_API_KEY"),
        ("hotel-reviews --model gpt-5", "provider:name"),
        ("hotel-reviews --base-url http://127.0.0.1:1/v1", "--model"),
        ("hotel-reviews --max-tokens 0", "at least 1"),
        ("pydantic-budget --say Hello", "only plays its script"),
        ("mine:agent --window 20k", "brings its model and its settings"),
        ("missing.py:agent", "no file"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_made(run, tmp_path, arguments, reason):
    result = run(*arguments.split())
    assert (result.exit_code, result.stdout) == (2, "") and reason in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_home_that_cannot_be_made_is_an_error(run, tmp_path):
    (tmp_path / "file").touch()
    result = run("hotel-reviews", "--dir", "file/runs")
    assert result.exit_code == 2 and "file/runs" in result.stderr


def test_the_help_lists_every_scenario(run):
    assert all(name in run("--help").stdout for name in SCENARIOS)
