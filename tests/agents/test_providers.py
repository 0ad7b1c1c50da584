"""The real OpenAI and Anthropic clients, against a local server."""

import pytest
from msgspec.structs import replace

from ctxviz.agents.catalog import SCENARIOS
from ctxviz.agents.evidence import Evidence
from ctxviz.agents.models import make_model
from ctxviz.agents.providers import PROVIDERS
from ctxviz.agents.runs import Job, read_run
from tests.agents.model_server import CACHE_READ, CACHE_WRITE, INPUT, OUTPUT, Refusal

OPENAI, ANTHROPIC, COMPATIBLE = "openai:gpt-4.1-mini", "anthropic:claude-haiku-4-5", "openai-compatible:local"
KEY = "plain-words-that-look-like-no-key"


@pytest.fixture
def served(start, server, monkeypatch):
    def served(model, scenario="hotel-reviews", **settings):
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        return start(scenario, model=model, base_url=server.url(model), **settings)

    return served


@pytest.mark.parametrize("model", [OPENAI, ANTHROPIC, COMPATIBLE])
def test_a_scenario_runs_through_the_real_client(served, server, model):
    search = {"pattern": "noise", "path": "/large_tool_results", "output_mode": "content"}
    server.replies = [("fetch_reviews", {}), ("grep", search), "There are 20."]
    folder, runner = served(model)

    state = runner.do(Job("play"))

    assert state.error == ""
    assert [check.claim for check in state.checks if not check.held] == []
    assert all(request.body["stream"] for request in server.requests)
    assert "Review 40, room" in str(server.requests[-1].body["messages"])
    assert {request.key for request in server.requests} == {"none" if model == COMPATIBLE else KEY}
    trail = Evidence(folder, state.thread).trail
    assert len(trail.calls) == 3 and not trail.scripted
    for usage in (call.usage for call in trail.calls):
        assert (usage.input, usage.output, usage.cache_read) == (INPUT, OUTPUT, CACHE_READ)
        assert usage.cache_write == (CACHE_WRITE if model == ANTHROPIC else 0)


@pytest.mark.parametrize("name", [name for name, info in SCENARIOS.items() if info.chats])
def test_a_model_that_ignores_the_script_is_told_what_did_not_happen(served, name, monkeypatch):
    from ctxviz.agents.scenarios import large_report

    monkeypatch.setattr(large_report, "FOLLOW_UPS", large_report.FOLLOW_UPS[:2])
    state = served(COMPATIBLE, name)[1].do(Job("play"))

    assert (state.status, state.error) == ("idle", "")
    failed = [check for check in state.checks if not check.held]
    assert failed and all(check.detail for check in failed)


@pytest.mark.parametrize("model", [OPENAI, ANTHROPIC])
def test_a_refused_key_is_explained_and_never_stored(served, server, model, caplog):
    server.replies = ["Hello there.", Refusal(401, "Incorrect API key provided: {key}")]
    folder, runner = served(model)
    runner.do(Job("say", "Hello"))

    for job in Job("say", "Again"), Job("compact"):
        state = runner.do(job)
        assert state.status == "failed"
        assert "refused the API key" in state.error and "_API_KEY" in state.error

    run = Evidence(folder, state.thread)
    assert run.calls[0].reply and run.calls[-1].error
    assert not run.saw(KEY) and KEY not in caplog.text
    assert not [path for path in folder.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("model", "refusal", "advice"),
    [
        (OPENAI, Refusal(429, "Slow down"), "rate limit"),
        (ANTHROPIC, Refusal(429, "Slow down"), "rate limit"),
        (
            OPENAI,
            Refusal(400, "This model's maximum context length is 9", "context_length_exceeded"),
            "window",
        ),
        (ANTHROPIC, Refusal(400, "prompt is too long: 10 tokens > 9 maximum"), "window"),
        (OPENAI, Refusal(404, "No such model"), "Check its name"),
    ],
)
def test_a_refusal_says_what_to_do(served, server, model, refusal, advice):
    server.replies = [refusal]
    folder, runner = served(model)
    runner.do(Job("say", "Hello"))
    assert advice in read_run(folder).error


def test_a_missing_key_says_which_variable_to_set(start):
    assert "Set ANTHROPIC_API_KEY" in start("hotel-reviews", model=ANTHROPIC)[1].do(Job("play")).error


@pytest.mark.parametrize(("cap", "calls"), [({"max_calls": 4}, 4), ({"max_tokens": 2 * INPUT + 500}, 2)])
def test_a_loop_in_a_subagent_stops_at_the_cap(served, server, cap, calls):
    server.replies = [
        ("task", {"description": "Go", "subagent_type": "general-purpose"}),
        ("ls", {"path": "/"}),
    ]
    folder, runner = served(OPENAI, **cap)

    state = runner.do(Job("say", "Loop"))

    assert "Stopped at the cap" in state.error
    assert len(server.requests) == len(Evidence(folder, state.thread).trail.calls) == calls
    server.replies = ["A new job has a new allowance."]
    assert runner.do(Job("say", "Go on")).status == "idle"


def test_a_separate_summariser_writes_the_summaries(start, server):
    policy = replace(SCENARIOS["hotel-reviews"].policy, summariser=COMPATIBLE)
    folder, runner = start("hotel-reviews", policy=policy, base_url=server.url(COMPATIBLE))
    runner.do(Job("play"))
    state = runner.do(Job("compact"))

    assert len(server.requests) == 1
    assert Evidence(folder, state.thread).saw("Hello from the server.")


@pytest.mark.parametrize(
    "provider", [p for p in PROVIDERS.values() if p.id in ("groq", "openrouter", "ollama")]
)
def test_the_optional_providers_can_be_set_up(provider, monkeypatch):
    monkeypatch.setenv(provider.key_variable, KEY)
    name = f"{provider.id}:{provider.example}"
    if provider.installed:
        assert type(make_model(name)).__module__.startswith(provider.package.replace("-", "_"))
    else:
        with pytest.raises(ValueError, match=f"pip install {provider.package}"):
            make_model(name)
