"""The pydantic-budget scenario, with its scripted model and through a provider's real client."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from ctxviz.agents.runs import RunSpec, create_run, read_run
from ctxviz.agents.scenarios.pydantic_budget import TURNS, play_alone
from ctxviz.cli import main
from ctxviz.sources import load
from ctxviz.trail.errors import Unusable


def test_all_three_layers_act(tmp_path):
    spec = RunSpec("pydantic-budget")
    run = create_run(tmp_path, spec)
    checks = play_alone(run, spec)
    assert [check for check in checks if not check.held] == [] and len(checks) == 4
    [folder] = load([run])
    [trail] = folder.trails
    assert trail.scripted and trail.id == read_run(run).thread
    assert (trail.policy.window, trail.policy.sliding_window, trail.policy.truncate_lines) == (12_000, 24, 10)
    assert not folder.records


def test_what_the_library_drops_is_gone(tmp_path):
    play_alone(tmp_path, RunSpec("pydantic-budget"))

    def ask(command, *more):
        return CliRunner().invoke(main, [command, str(tmp_path), *more])

    def states(text):
        return [call["state"] for call in json.loads(ask("find", text, "--json").stdout)["calls"]]

    assert states("billing is healthy")[-1] == "gone"
    cut = states("gateway request 1500 took")
    assert cut[-1] == "gone" and len(set(cut)) == 2
    [audited] = json.loads(ask("audit", "--json").stdout)["folders"]
    assert not audited["problems"] and {each["code"] for each in audited["warnings"]} == {"dropped-by-design"}
    assert "pydantic-ai run" in ask("replay").stderr


def test_stops_at_the_cap(tmp_path):
    with pytest.raises(Unusable, match="cap of 3 calls"):
        play_alone(tmp_path, RunSpec("pydantic-budget", max_calls=3))
    assert sum(bool(call.reply) for call in load([tmp_path])[0].trails[0].calls) == 3


def test_an_openai_compatible_server_never_gets_the_openai_key(tmp_path, monkeypatch):
    keys = set()

    class Chat(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            keys.add(self.headers["Authorization"])
            choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Ok."}}
            usage = {"prompt_tokens": 321, "completion_tokens": 2, "total_tokens": 323}
            reply = {"id": "1", "object": "chat.completion", "created": 1, "model": "tiny"}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply | {"choices": [choice], "usage": usage}).encode())

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-openai")
    monkeypatch.setenv("OPENAI_COMPATIBLE_API_KEY", "meant-for-this-server")
    with ThreadingHTTPServer(("127.0.0.1", 0), Chat) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        checks = play_alone(tmp_path, RunSpec("pydantic-budget", "openai-compatible:tiny", url))
        server.shutdown()
    [trail] = load([tmp_path])[0].trails
    assert [(call.model, call.input_tokens) for call in trail.calls] == [("tiny", 321)] * len(TURNS)
    assert keys == {"Bearer meant-for-this-server"}
    assert not checks[1].held  # This model called no tool, and the checks say so.
