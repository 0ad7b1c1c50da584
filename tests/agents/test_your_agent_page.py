"""The examples in docs/your-agent.md, with OpenAI's real client and a local server in OpenAI's place."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from ctxviz.agents.catalog import SCENARIOS
from ctxviz.agents.providers import PROVIDERS
from ctxviz.analysis.audit import audit
from ctxviz.sources import load

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "your-agent.md").read_text(encoding="utf-8")
RECORD, CHAT, SAFE_CHAT = (shlex.split(line)[1:] for line in re.findall(r"```sh\n(.*)\n```", PAGE))
ANSWER = "It has 5,000 records."


@pytest.fixture
def examples(tmp_path, server, monkeypatch):
    for source in re.findall(r"```python\n(.*?)```", PAGE, re.S):
        (tmp_path / source.split()[1]).write_text(source)
    server.replies = [("fetch_report", {}), ANSWER]
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("OPENAI_API_BASE", server.url("openai"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("my_agent", None)


def only_trail(path, link):
    [folder] = load([path])
    [trail], found = folder.trails, audit(folder)
    assert [call.estimated for call in trail.calls] == [False, False]
    assert not found.problems and [each.status for each in found.links] == [link]
    return trail


def test_record_a_script(examples):
    result = subprocess.run([sys.executable, "-m", "ctxviz", *RECORD], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, f"{ANSWER}\n") and "--dir" not in result.stderr
    trail = only_trail("files", "verified")
    assert trail.policy_assumed and trail.policy.window > 1_000_000


def test_add_a_recorder(examples):
    runpy.run_path("recorded.py")
    assert only_trail("files", "verified").id == "monday"


@pytest.mark.parametrize(("command", "link"), [(CHAT, "elsewhere"), (SAFE_CHAT, "verified")])
def test_chat(examples, run, command, link):
    result = run(*command[1:])
    assert (result.exit_code, result.stdout) == (0, f"{ANSWER}\n")
    only_trail("offload", link)


def test_the_manual_names_every_provider_and_scenario():
    assert all(f"`{provider.id}:{provider.example}`" in PAGE for provider in PROVIDERS.values())
    assert all(f"| `{name}` |" in (DOCS / "scenarios.md").read_text(encoding="utf-8") for name in SCENARIOS)
