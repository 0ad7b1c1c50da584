"""`ctxviz replay`, the workers behind a sweep, and the sweep's advice."""

import json
import time
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from benchmarks.feed import feed
from ctxviz.agents.replay import ASSUMPTION
from ctxviz.agents.replay.pool import Replays
from ctxviz.agents.replay.sweep import GIVEN, RECORDED, grid, rank
from ctxviz.analysis.audit import audit
from ctxviz.analysis.cost import Pricing
from ctxviz.analysis.totals import totals
from ctxviz.cli import main
from ctxviz.sources import load
from ctxviz.trail.folder import pick_trail
from tests.tuning.steady import BASE, replayed, run_printed


@pytest.fixture
def replay(live):
    return lambda *options: CliRunner().invoke(main, ["replay", live()[0].path, *map(str, options)])


def test_json_has_both_runs(replay, live):
    result = json.loads(replay("--offload-at", "1k", "--json").stdout)
    real = totals(live(offload_at=1_000)[1])
    assert result["recorded"]["input_tokens"] == totals(live()[1]).input_tokens
    assert result["replayed"]["peak_tokens"] == pytest.approx(real.peak_tokens, rel=0.03)
    assert result["replayed"]["offloads"] == real.offloads > result["recorded"]["offloads"]
    assert (result["policy"]["window"], result["policy"]["offload_at"]) == (BASE.window, 1_000)


def test_text_states_the_assumption_the_prices_and_the_overflow(replay):
    result = replay("--summarise-at", "none", "--prices-of", "openai:gpt-5", "--code")
    assert result.exit_code == 0
    for words in ASSUMPTION, "scripted model", "at gpt-5 prices", "overflow its window at call", "import":
        assert words in result.stdout


def test_a_kept_replay_is_a_trail(replay, tmp_path):
    result = json.loads(replay("--window", "10,000", "--to", tmp_path / "kept", "--json").stdout)
    [folder] = load([tmp_path / "kept"])
    assert totals(folder.trails[0]).input_tokens == result["replayed"]["input_tokens"]
    assert folder.trails[0].policy.window == 10_000
    assert audit(folder).verdict.startswith("Nothing was lost") and folder.histories


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--window many", "not an amount"),
        ("--window 100", "too small"),
        ("--offload-at 0", "above 0"),
        ("--summarise-at 50", "neither a share"),
        ("--summarise-at 20k", "past the window"),
        ("--keep 90%", "could never make room"),
        ("--price 3", "INPUT,OUTPUT"),
        ("--prices-of nobody:nothing", "No price is listed"),
        ("--thread other", "no thread 'other'"),
        ("--sweep --to kept", "keeps one replay"),
        ("--to FOLDER", "not empty"),
        ("--to FOLDER/kept", "must not change"),
    ],
)
def test_bad_options(replay, live, options, says):
    result = replay(*(word.replace("FOLDER", live()[0].path) for word in options.split()))
    assert (result.exit_code, result.stdout) == (2, "") and says in result.stderr


def test_a_sweep_recommends_what_is_cheaper_and_hides_nothing(replay, tmp_path, monkeypatch):
    result = replay("--sweep", "--prices-of", "anthropic:claude-opus-4-5", "--json")
    advice = json.loads(result.stdout)
    policies = {each["name"]: each for each in advice["policies"]}
    assert len(policies) == 12 and "12/12" in result.stderr
    assert advice["recommended"] == "Summaries by claude-haiku-4-5" and "claude-haiku-4-5" in advice["code"]
    cheapest = advice["policies"][0]
    assert cheapest["objection"] and cheapest["objection"] in advice["reason"]
    assert policies[RECORDED]["hidden"] == {"share": 0, "never_shown": 0}
    assert "cannot tell how good" in advice["reason"]

    real = totals(run_printed(advice["code"], tmp_path, monkeypatch))
    promised = policies[advice["recommended"]]["replayed"]
    assert (real.input_tokens, real.offloads) == (
        pytest.approx(promised["input_tokens"], rel=0.03),
        promised["offloads"],
    )


def test_advice_names_each_objection(live, tmp_path):
    changes = {
        RECORDED: {},
        "overflows": {"summarise_at": None},
        "never shows": {"offload_at": 500},
        "hides": {"window": 8_000},
        "leaves": {"truncate_lines": 130},
    }
    outcomes = {name: replayed(*live(), replace(BASE, **c), tmp_path / name) for name, c in changes.items()}
    ranking = rank(outcomes, None, cached=False, may_hide=0.2)
    assert (ranking.best.name, ranking.in_dollars) == (RECORDED, False)
    for entry in ranking.entries:
        assert entry is ranking.best or entry.objection.startswith(entry.name)
    assert rank({RECORDED: outcomes["overflows"]}, Pricing("openai:gpt-5"), cached=True).best is None
    assert rank({GIVEN: outcomes["hides"]}, None, cached=False).best.name == GIVEN


def test_a_grid_starts_from_the_given_policy(live):
    narrow = replace(BASE, window=8_000)
    policies = grid(live()[1], narrow, changed=True)
    assert next(iter(policies.items())) == (GIVEN, narrow)
    assert {policy.window for policy in policies.values()} == {8_000} and len(set(policies.values())) == 12


def test_a_worker_remembers_replays_and_leaves_no_files(live):
    with closing(Replays()) as replays:
        future = replays.submit(*live(), BASE)
        assert replays.submit(*live(), BASE) is future
        kept = Path(future.result(timeout=120).folder.path)
        assert kept.exists()
    assert not kept.exists()


def test_a_replay_that_is_cancelled_halfway_frees_its_worker(live, tmp_path):
    feed(tmp_path, 3_000, large=1_000)
    with closing(Replays()) as replays:
        long = replays.submit(*pick_trail(load([tmp_path])), BASE)
        while not (long.share_done or long.done()):
            time.sleep(0.01)
        assert long.cancel()
        kept = Path(replays.submit(*live(), BASE).result(timeout=120).folder.path)
        assert long.share_done < 0.8
        assert list(kept.parent.iterdir()) == [kept]
