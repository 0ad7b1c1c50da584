"""Each provider's real client, against a local server."""

import sys

import pytest
from msgspec.structs import replace

from ctxviz.agents.catalog import SCENARIOS
from ctxviz.agents.evidence import Evidence
from ctxviz.agents.providers import PROVIDERS
from ctxviz.agents.runs import Job, read_run
from ctxviz.agents.snippet import snippet
from ctxviz.trail.errors import Unusable
from tests.agents.model_server import CACHE_READ, CACHE_WRITE, INPUT, OUTPUT, Refusal

OPENAI, ANTHROPIC, COMPATIBLE = "openai:gpt-4.1-mini", "anthropic:claude-haiku-4-5", "openai-compatible:local"
GOOGLE, GROQ, OPENROUTER, OLLAMA = (
    f"{name}:{PROVIDERS[name].example}" for name in ("google_genai", "groq", "openrouter", "ollama")
)
KEYED = [OPENAI, ANTHROPIC, GOOGLE, GROQ, OPENROUTER]
KEY = "plain-words-that-look-like-no-key"


@pytest.fixture
def served(start, server, monkeypatch):
    def served(model, scenario="hotel-reviews", **settings):
        for provider in PROVIDERS.values():
            if provider.needs_key:
                monkeypatch.setenv(provider.key_variable, KEY)
        return start(scenario, model=model, base_url=server.url(model), **settings)

    return served


@pytest.mark.parametrize("model", [*KEYED, COMPATIBLE, OLLAMA])
def test_a_scenario_runs_through_the_real_client(served, server, model):
    search = {"pattern": "noise", "path": "/large_tool_results", "output_mode": "content"}
    server.replies = [("fetch_reviews", {}), ("grep", search), "There are 20."]
    folder, runner = served(model)

    state = runner.do(Job("play"))

    assert state.error == ""
    assert [check.claim for check in state.checks if not check.held] == []
    assert model == GOOGLE or all(request.body["stream"] for request in server.requests)
    assert "Review 40, room" in str(server.requests[-1].body)
    assert {request.key for request in server.requests} == {{COMPATIBLE: "none", OLLAMA: ""}.get(model, KEY)}
    trail = Evidence(folder, state.thread).trail
    assert len(trail.calls) == 3 and not trail.scripted
    for usage in (call.usage for call in trail.calls):
        assert (usage.input, usage.output) == (INPUT, OUTPUT)
        assert usage.cache_read == (0 if model == OLLAMA else CACHE_READ)
        assert usage.cache_write == (CACHE_WRITE if model == ANTHROPIC else 0)


@pytest.mark.parametrize("name", [name for name, info in SCENARIOS.items() if info.chats])
def test_a_model_that_ignores_the_script_is_told_what_did_not_happen(served, name, monkeypatch):
    from ctxviz.agents.scenarios import large_report

    monkeypatch.setattr(large_report, "FOLLOW_UPS", large_report.FOLLOW_UPS[:2])
    state = served(COMPATIBLE, name)[1].do(Job("play"))

    assert (state.status, state.error) == ("idle", "")
    failed = [check for check in state.checks if not check.held]
    assert failed and all(check.detail for check in failed)


@pytest.mark.parametrize("model", [OPENAI, ANTHROPIC, GOOGLE, OPENROUTER])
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
        *((model, Refusal(404, "No such model"), "Check its name") for model in [*KEYED, OLLAMA]),
        (GOOGLE, Refusal(400, "API key not valid. Please pass a valid API key."), "refused the API key"),
        (
            GOOGLE,
            Refusal(400, "The input token count (10) exceeds the maximum number of tokens allowed (9)"),
            "window",
        ),
        (GROQ, Refusal(401, "Invalid API Key"), "refused the API key"),
        (GROQ, Refusal(429, "Slow down"), "rate limit"),
        (OPENROUTER, Refusal(429, "Slow down"), "rate limit"),
        (
            GROQ,
            Refusal(
                400, "Please reduce the length of the messages or completion.", "context_length_exceeded"
            ),
            "window",
        ),
        (OPENROUTER, Refusal(400, "This endpoint's maximum context length is 9 tokens."), "window"),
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


def test_a_missing_package_says_what_to_install(start, monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_groq", None)
    with pytest.raises(Unusable, match="pip install langchain-groq"):
        start("hotel-reviews", model=GROQ)


@pytest.mark.parametrize("model", [*KEYED, COMPATIBLE, OLLAMA])
def test_the_printed_code_runs_with_each_provider(served, server, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = read_run(served(model)[0]).spec
    exec(snippet(spec.policy, spec.model, spec.base_url), names := {})
    chunks = names["agent"].stream({"messages": "Hello"}, stream_mode="messages")
    assert "".join(chunk.text for chunk, _ in chunks) == "Hello from the server."
    assert names["model"].profile["max_input_tokens"] == spec.policy.window


def test_a_number_inside_another_is_no_answer(served, server):
    server.replies = ["Check that the status is 200."]
    checks = served(COMPATIBLE)[1].do(Job("play")).checks
    assert [check.held for check in checks if "20 complaints" in check.claim] == [False]


def test_ollama_is_told_the_window(served, server):
    served(OLLAMA)[1].do(Job("say", "Hello"))
    assert server.requests[0].body["options"]["num_ctx"] == SCENARIOS["hotel-reviews"].policy.window
