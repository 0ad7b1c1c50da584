import json
import subprocess
import sys

import pytest

import ctxviz
from ctxviz.agents.catalog import SCENARIOS
from ctxviz.agents.runs import STATE, RunSpec, create_run, delete_run, read_run, rename_run, update_run
from ctxviz.agents.workers import Workers
from ctxviz.trail.errors import Unusable
from ctxviz.trail.policy import Policy


def test_what_pages_import_is_light():
    code = (
        "import sys, ctxviz.agents.workers, ctxviz.agents.catalog, ctxviz.agents.providers;"
        "assert not [name for name in sys.modules if name.startswith(('lang', 'deepagents', 'pydantic'))]"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_help_lists_a_recorder_only_if_its_extra_is_installed(monkeypatch):
    assert "PydanticRecorder" in dir(ctxviz)
    monkeypatch.setitem(sys.modules, "pydantic_ai_summarization", None)
    assert set(ctxviz.__all__) - set(dir(ctxviz)) == {"PydanticRecorder"}


def test_each_run_gets_a_folder_and_can_be_renamed_and_deleted(tmp_path):
    first, second = (create_run(tmp_path, RunSpec("large-report")) for _ in range(2))
    assert first != second and read_run(first).spec.policy == SCENARIOS["large-report"].policy

    rename_run(first, " Monday's\n demo ")
    assert read_run(first).name == "Monday's demo"
    with pytest.raises(Unusable, match="Stop it first"):
        delete_run(first)
    Workers().stop(first)
    delete_run(first)
    update_run(first, status="idle")
    assert not first.exists() and second.exists()
    with pytest.raises(Unusable, match="not a run"):
        delete_run(tmp_path)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"scenario": "large"}, "Choose one of large-report"),
        ({"scenario": "missing.py:agent"}, "no file"),
        ({"model": "gpt-5"}, "provider:name"),
        ({"model": "openai-compatible:x"}, "needs a base URL"),
        ({"model": "openai:x", "base_url": "localhost:8000"}, "looks like"),
        ({"model": "openai:x", "base_url": "http://me:secret@localhost"}, "cannot hold a password"),
        ({"policy": Policy(window=100)}, "too small"),
        ({"policy": Policy(summariser="nonsense")}, "names no model"),
        ({"max_calls": 0}, "at least 1"),
        ({"pace": float("nan")}, "pace"),
    ],
)
def test_impossible_settings_are_refused_before_anything_is_made(tmp_path, settings, reason):
    with pytest.raises(Unusable, match=reason):
        create_run(tmp_path / "home", RunSpec(**{"scenario": "large-report", **settings}))
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize("holder", [{"pid_started": 1.0}, {"pid": -1}, {"pid": 2**62}])
def test_a_busy_run_whose_process_has_gone_is_interrupted(tmp_path, holder):
    folder = create_run(tmp_path, RunSpec("large-report"))
    assert read_run(folder).status == "starting"
    update_run(folder, **holder)
    assert read_run(folder).status == "interrupted"


@pytest.mark.parametrize("content", [b"", b"[]", b'{"spec": 1}', b"\xff" * 9])
def test_a_damaged_state_is_no_run(tmp_path, content):
    folder = create_run(tmp_path, RunSpec("large-report"))
    (folder / STATE).write_bytes(content)
    assert read_run(folder) is None


@pytest.mark.parametrize(
    "change", [{"scenario": "other.py:agent"}, {"base_url": "http://127.0.0.1/v1"}, None]
)
def test_a_run_from_elsewhere_can_only_be_read(tmp_path, monkeypatch, change):
    folder = create_run(tmp_path, RunSpec("large-report"))
    update_run(folder, status="idle")
    assert read_run(folder).ours
    if change:
        stored = json.loads((folder / STATE).read_text())
        stored["spec"] |= change
        (folder / STATE).write_text(json.dumps(stored))
    else:
        monkeypatch.setattr("click.get_app_dir", lambda name: tmp_path / "another-user")

    assert read_run(folder).status == "idle"
    for action in Workers().play, Workers().compact, delete_run:
        with pytest.raises(Unusable, match="can only be read"):
            action(folder)
