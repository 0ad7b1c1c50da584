"""A real language model behind a real OpenAI-compatible server. Run these with `make test-live`.

The model is tiny and calls no tools, so they check ctxviz's figures and records, and never its answers.
"""

import os
import socket
import subprocess
import time
from contextlib import closing
from functools import partial

import pytest

from ctxviz import Policy
from ctxviz.agents import models
from ctxviz.agents.evidence import Evidence
from ctxviz.agents.processes import kill_children
from ctxviz.agents.runner import Runner
from ctxviz.agents.runs import Job, RunSpec, create_run, own_run
from ctxviz.analysis.audit import audit

pytestmark = pytest.mark.live

MODEL, HOST = "HuggingFaceTB/SmolLM2-135M-Instruct", "127.0.0.1"
START_SECONDS = 600


@pytest.fixture(scope="module")
def base_url(tmp_path_factory):
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    log = tmp_path_factory.mktemp("server") / "log"
    options = ["--host", HOST, "--port", str(port), "--dtype", "float32"]
    command = [os.environ["TRANSFORMERS"], "serve", MODEL, *options]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not listens(port):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.5)
            yield f"http://{HOST}:{port}/v1"
        finally:
            kill_children(server.pid)  # The model runs in a process of its own.
            server.kill()


def listens(port):
    with socket.socket() as client:
        return client.connect_ex((HOST, port)) == 0


@pytest.fixture
def carry_out(base_url, tmp_path, monkeypatch):
    """Runs jobs, prints what came of them, and gives the last state and the trail's evidence."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    # Left alone, the model rambles for minutes.
    monkeypatch.setattr(
        models, "init_chat_model", partial(models.init_chat_model, extra_body={"max_tokens": 60})
    )

    def carry_out(jobs, scenario="large-report", **settings):
        folder = create_run(tmp_path, RunSpec(scenario, f"openai-compatible:{MODEL}", base_url, **settings))
        with closing(Runner(folder, own_run(folder))) as runner:
            for job in jobs:
                state = runner.do(job)
                assert state.error == ""
        run = Evidence(folder, state.thread)
        print(f"\n{state.notice}", *state.checks, sep="\n")
        for call in run.trail.calls:
            figures = f"{call.input_tokens} in (estimated {call.estimate}), {call.output_tokens} out"
            reply = run.trail.message(call.reply).text
            print(f"{call.number} {call.kind}: {figures}, {call.ended - call.started:.0f} s: {reply[:100]!r}")
            assert call.usage and call.usage.output and reply
        assert not audit(run.folder).problems
        return state, run

    return carry_out


def test_a_scenario_says_what_the_model_did_not_do(carry_out):
    state, run = carry_out([Job("play")], "hotel-reviews")
    offloaded = state.checks[0]
    assert offloaded.held == bool(run.pieces("preview"))
    assert offloaded.held or offloaded.detail == "fetch_reviews was never called."


def test_a_chat_is_compacted_and_its_history_is_stored(carry_out):
    turns = ["The spare key is under the blue heron. Reply with one word.", "Name one colour."]
    state, run = carry_out([*(Job("say", text) for text in turns), Job("compact")])

    assert state.notice.startswith("Compacted: ")
    assert run.calls[1].input_tokens > run.calls[0].input_tokens
    assert all(text in run.stored("conversation_history") for text in turns)
    [written] = [call.reply for call in run.trail.calls if call.kind == "summary"]
    assert run.trail.message(written).text.strip() in run.trail.message(run.calls[-1].summary).text


def test_a_summary_fires_by_itself(carry_out):
    turns = [f"Say only OK. Note {n}: " + "the depot opened on time, " * 25 for n in range(3)]
    policy = Policy(window=8_000, summarise_at=3_000, keep=("messages", 1))
    _, run = carry_out([Job("say", text) for text in turns], policy=policy)

    assert run.summaries(on_demand=False)
    assert turns[0].strip() in run.stored("conversation_history")
