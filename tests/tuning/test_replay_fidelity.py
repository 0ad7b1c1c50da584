"""A replay against really running the same agent under that policy."""

import json
from pathlib import Path

import pytest
from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from deepagents.middleware import FilesystemMiddleware, SummarizationMiddleware
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import messages_to_dict
from langgraph.checkpoint.memory import InMemorySaver
from msgspec.structs import replace

from ctxviz import Recorder
from ctxviz.agents.replay.baseline import baseline, caveats
from ctxviz.analysis.totals import totals
from ctxviz.sources import load
from ctxviz.trail.folder import pick_trail
from tests.tuning import steady
from tests.tuning.steady import BASE, replayed

HYBRID = {"sliding_window": 12, "truncate_lines": 40, "summarise_at": 9_000}
POLICIES = [
    {"window": 10_000},
    {"window": 64_000},
    {"offload_at": 1_000},
    {"offload_at": None, "window": 32_000},
    {"offload_at": None, "window": 8_000},
    {"summarise_at": 8_000, "keep": ("messages", 4)},
    {"keep": ("tokens", 4_000)},
    {"keep": ("fraction", 0.4)},
    {"summariser": "openai:gpt-5-mini"},
    {"truncate_lines": 20},
    {"clear_at": 4_000},
    {"truncate_args_at": 6_000},
    {"sliding_window": 8, "summarise_at": None},
    HYBRID,
]


def assert_agree(real, replay):
    assert [agent.name for agent in replay.agents] == [agent.name for agent in real.agents]
    for agents in zip(real.agents, replay.agents, strict=True):
        truth, guess = map(totals, (real, replay), agents, strict=True)
        assert guess.input_tokens == pytest.approx(truth.input_tokens, rel=0.03)
        assert (guess.calls, guess.offloads) == (truth.calls, truth.offloads)
        assert abs(guess.summaries - truth.summaries) <= 1


@pytest.mark.parametrize("changes", POLICIES, ids=str)
def test_agrees_with_a_real_run(live, changes, tmp_path):
    _, real = live(**changes)
    outcome = replayed(*live(), replace(BASE, **changes), tmp_path)
    assert len(real.agents) == 2 and not outcome.overflow
    assert_agree(real, outcome.trail)


@pytest.mark.parametrize("changes", [{"clear_at": 4_000}, {"truncate_args_at": 6_000}, HYBRID], ids=str)
def test_what_the_recorded_policy_cut_comes_back(live, changes, tmp_path):
    assert_agree(live()[1], replayed(*live(**changes), BASE, tmp_path).trail)


def test_a_run_that_kept_everything_predicts_a_small_window(live, tmp_path):
    small = {"truncate_lines": 30, "sliding_window": 10}
    outcome = replayed(*live(offload_at=None, summarise_at=None), replace(BASE, **small), tmp_path)
    assert_agree(live(**small)[1], outcome.trail)


def test_the_recorded_policy_gives_the_recorded_run(live, tmp_path):
    folder, trail = live()
    outcome = replayed(folder, trail, baseline(trail), tmp_path)
    assert [call.kind for call in outcome.trail.calls] == [call.kind for call in trail.calls]
    tokens = [[call.input_tokens for call in each.calls] for each in (outcome.trail, trail)]
    assert tokens[0] == pytest.approx(tokens[1], rel=0.005)
    assert (outcome.hidden.share, caveats(trail, folder)) == (0, [])


def test_no_tool_runs_and_the_folder_stays_as_it_was(live, tmp_path):
    folder, trail = live()

    def files():
        return {
            p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in Path(folder.path).rglob("*")
        }

    before, tool_runs = files(), len(steady.tool_runs)
    outcome = replayed(folder, trail, replace(BASE, offload_at=1_000), tmp_path)
    assert files() == before and len(steady.tool_runs) == tool_runs
    assert not (tmp_path / "notes.md").exists()
    assert outcome.folder.records["large_tool_results/c6_0"].read().decode() == steady.report(5)


def test_overflow_says_at_which_call(live, tmp_path):
    _, real = live(summarise_at=None)
    first = next(call for call in real.calls if call.input_tokens > BASE.window)
    recorded = [call for call in live()[1].calls if call.kind == "agent"][first.number - 1]
    outcome = replayed(*live(), replace(BASE, summarise_at=None), tmp_path)
    assert f"at call {recorded.number}." in outcome.overflow and not outcome.cut_short


def test_offloads_that_only_make_room_are_explained(live, tmp_path):
    tight = replayed(*live(), replace(BASE, offload_at=None, window=8_000), tmp_path / "tight")
    assert totals(tight.trail).offloads and f"At call {tight.squeezed_at} " in tight.squeeze
    assert replayed(*live(), BASE, tmp_path / "usual").squeeze == ""


def test_a_replay_stops_where_deepagents_refuses(tmp_path):
    def talk(name, policy):
        agent = steady.build(tmp_path / name, policy, iter([[], [], []]))
        for text in "Hello.", "word " * 5_000, "Thanks.":
            steady.say(agent, text)
        return steady.read(tmp_path / name)

    narrow = replace(BASE, window=6_000)
    with pytest.raises(ContextOverflowError):
        talk("narrow", narrow)
    outcome = replayed(*talk("wide", BASE), narrow, tmp_path / "replay")
    assert (outcome.overflow_at, outcome.cut_short, outcome.numbers) == (2, True, [1, 2])


def test_compaction_by_the_agent(tmp_path):
    policy = replace(BASE, window=24_000, compact_tool=True)
    recorded = steady.run(tmp_path / "wide", replace(policy, window=100_000), compacts=True)
    _, real = steady.run(tmp_path / "real", policy, compacts=True)
    replay = replayed(*recorded, policy, tmp_path / "replay").trail
    assert (totals(recorded[1]).summaries, totals(replay).summaries) == (0, totals(real).summaries)
    assert_agree(real, replay)


def test_a_lower_threshold_also_caps_read_file(tmp_path):
    def run(name, policy):
        read = ("read_file", {"file_path": "/large_tool_results/c1_0", "limit": 200})
        steps = iter([[("fetch", {"number": 9})], [read], [("fetch", {"number": 1})], []])
        steady.say(steady.build(tmp_path / name, policy, steps), "Go.")
        return steady.read(tmp_path / name)

    low = replace(BASE, offload_at=800)
    assert_agree(run("real", low)[1], replayed(*run("recorded", BASE), low, tmp_path / "replay").trail)


def test_an_oversized_user_message_is_offloaded_again(tmp_path):
    agent = steady.build(tmp_path / "real", BASE, iter([[], []]))
    for text in "a pasted line\n" * 20_000, "Thanks.":
        steady.say(agent, text)
    folder, real = steady.read(tmp_path / "real")
    assert totals(real).offloads == 1
    assert_agree(real, replayed(folder, real, BASE, tmp_path / "replay").trail)


def users_agent(folder, window, offload_at=20_000, **more):
    """Built with none of our layers, and recorded with no policy."""
    model = steady.SteadyModel(steps=steady.plan(), profile={"max_input_tokens": window})
    backend = FilesystemBackend(root_dir=folder, virtual_mode=True)
    backend.write("/AGENTS.md", "Prefer short answers.")
    offloading = FilesystemMiddleware(backend=backend, tool_token_limit_before_evict=offload_at)
    agent = create_deep_agent(model, [steady.fetch], backend=backend, middleware=[offloading], **more)
    return agent.with_config(callbacks=[Recorder(folder)])


@pytest.mark.parametrize("saver", [InMemorySaver, lambda: None], ids=["checkpointer", "none"])
def test_a_users_agent_whose_policy_is_not_stored(tmp_path, saver):
    def run(name, *settings):
        agent = users_agent(tmp_path / name, *settings, checkpointer=saver(), memory=["/AGENTS.md"])
        return steady.converse(agent, tmp_path / name)

    folder, trail = run("recorded", 16_000, 5_000)
    assumed = baseline(trail)
    assert (assumed.window, assumed.offload_at) == (16_000, 6_000)
    assert "Assumed: window 16,000" in caveats(trail, folder)[0]
    outcome = replayed(folder, trail, replace(assumed, window=11_000, offload_at=1_000), tmp_path / "replay")
    assert_agree(run("real", 11_000, 1_000)[1], outcome.trail)


def test_results_stored_for_want_of_room_are_not_taken_for_a_threshold(tmp_path):
    _, trail = steady.converse(users_agent(tmp_path, 10_000, checkpointer=InMemorySaver()), tmp_path)
    assert totals(trail).offloads > 0
    assert (baseline(trail).window, baseline(trail).offload_at) == (10_000, 20_000)


def test_a_trigger_below_any_window_is_taken_as_tokens(tmp_path):
    model = steady.SteadyModel(steps=iter([[]] * 9))
    backend = FilesystemBackend(root_dir=tmp_path / "run", virtual_mode=True)
    summaries = SummarizationMiddleware(
        model, backend=backend, trigger=("tokens", 3_200), keep=("messages", 1)
    )
    agent = create_deep_agent(model, backend=backend, middleware=[summaries], checkpointer=InMemorySaver())
    for number in range(9):
        steady.say(agent, f"Note {number}. " + "Parcels. " * 60)
    folder, trail = pick_trail(load([tmp_path / "run"]))
    assumed = baseline(trail, folder)
    assert assumed.window is None and assumed.trigger_tokens < 1_000
    assert totals(replayed(folder, trail, assumed, tmp_path / "replay").trail).summaries >= 1


def test_an_image_beside_an_offloaded_text_is_replayed(tmp_path):
    image = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}

    def screenshot() -> list:
        """Capture the page."""
        return [{"type": "text", "text": steady.report(9) * 5}, image]

    model = steady.SteadyModel(steps=iter([[("screenshot", {})], []]))
    agent = create_deep_agent(
        model, [screenshot], backend=FilesystemBackend(tmp_path / "run", virtual_mode=True)
    )
    messages = steady.say(agent, "Look.")["messages"]
    (tmp_path / "run/messages.json").write_text(json.dumps(messages_to_dict(messages)))
    folder, trail = pick_trail(load([tmp_path / "run"]))
    replay = replayed(folder, trail, baseline(trail, folder), tmp_path / "replay").trail
    [preview] = [piece for piece in replay.pieces() if piece.kind == "preview"]
    assert replay.message(preview).other_blocks == [image]


def test_a_transcript_gets_its_originals_from_the_folder(tmp_path):
    agent = users_agent(tmp_path / "run", 200_000, 3_000).with_config(callbacks=[])
    messages = steady.say(agent, "Review the first reports.")["messages"]
    (tmp_path / "messages.json").write_text(json.dumps(messages_to_dict(messages)))
    folder, trail = pick_trail(load([tmp_path / "messages.json", tmp_path / "run/large_tool_results"]))
    assumed = baseline(trail, folder)
    assert totals(replayed(folder, trail, assumed, tmp_path / "same").trail).offloads == 1
    inline = replayed(folder, trail, replace(assumed, offload_at=None), tmp_path / "inline").trail
    assert steady.report(9) in [message.text for message in inline.read(inline.pieces())]
    assert "no system prompt" in caveats(trail, folder)[1]
    alone = pick_trail(load([tmp_path / "messages.json"]))
    assert "No original was found for 1 preview" in caveats(alone[1], alone[0])[-1]
