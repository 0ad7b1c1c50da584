"""`ctxviz record` takes over its process, so these start real ones."""

import os
import subprocess
import sys

from ctxviz.sources import load
from ctxviz.views.chart import Chart
from ctxviz.views.thinning import axis_of

MANY_WAYS = """
import asyncio, atexit, multiprocessing, sys, threading
from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from ctxviz.agents.scenarios import large_report
from ctxviz.agents.scripted.model import ScriptedModel

model, backend = ScriptedModel(scripts=large_report.SCRIPTS), FilesystemBackend("files", virtual_mode=True)
agent = create_deep_agent(model, [large_report.fetch_report], backend=backend)

def ask(thread, invoke=agent.invoke):
    return invoke({"messages": large_report.OPENING}, {"configurable": {"thread_id": thread}})

def after_the_last_line():
    threading.main_thread().join()
    model.invoke("Hello", {"metadata": {"thread_id": "thread"}})

if __name__ == "__main__":
    atexit.register(model.invoke, "Goodbye", {"metadata": {"thread_id": "at exit"}})
    print(sys.argv[1:], ask("main")["messages"][-1].text, flush=True)
    for method in "fork", "forkserver":
        child = multiprocessing.get_context(method).Process(target=ask, args=[method])
        child.start()
        child.join()
    asyncio.run(ask("async", agent.ainvoke))
    threading.Thread(target=after_the_last_line).start()
    sys.exit(7)
"""


def record(directory, source, *options, arguments=()):
    (directory / "script.py").write_text(source)
    command = [sys.executable, "-m", "ctxviz", "record", *options, "script.py", *arguments]
    return subprocess.run(command, cwd=directory, input="typed", capture_output=True, text=True)


def test_every_agent_is_recorded_and_the_wrong_folder_is_pointed_out(tmp_path):
    result = record(tmp_path, MANY_WAYS, "--window", "50000", arguments=["--dir", "its own"])

    assert (result.returncode, result.stdout) == (7, "['--dir', 'its own'] The report has 5,000 records.\n")
    [folder] = load([tmp_path / "offload"])
    calls = {trail.id: len(trail.calls) for trail in folder.trails}
    assert calls == {"main": 2, "fork": 2, "forkserver": 2, "async": 2, "thread": 1, "at exit": 1}
    assert {(trail.name, trail.policy.window) for trail in folder.trails} == {("script", 50_000)}
    assert "recorded 10 calls of 6 trails" in result.stderr
    assert f"ctxviz ui {tmp_path / 'offload'}" in result.stderr
    assert "never appeared in that folder" in result.stderr and "pass --dir" in result.stderr


def test_a_second_run_of_a_thread_is_told_apart(tmp_path):
    script = """
from langchain_core.language_models import FakeListChatModel
from uuid import uuid4

hello = {"role": "user", "content": "Hello", "id": uuid4().hex}
FakeListChatModel(responses=["Hi"]).invoke([hello], {"metadata": {"thread_id": "t"}})
"""
    first = record(tmp_path, script).stderr
    os.utime(next(tmp_path.glob("offload/trails/*.sqlite")), (1, 1))
    second = record(tmp_path, script).stderr
    assert "pass --window" in first and "earlier call" not in first
    assert "They follow earlier calls" in second
    [trail] = load([tmp_path / "offload"])[0].trails
    marks = Chart(trail, trail.calls, axis_of(trail.calls)).figure()["data"]
    assert [trace["x"] for trace in marks if trace.get("name") == "new conversation"] == [[2]]


def test_a_script_that_raises_ends_as_it_would_under_python(tmp_path):
    (tmp_path / "neighbour.py").write_text("NAME = 'missing.txt'")
    result = record(tmp_path, "import neighbour\nprint(input())\nopen(neighbour.NAME)")
    plain = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, input="typed", capture_output=True, text=True
    )

    assert (result.returncode, result.stdout) == (plain.returncode, plain.stdout) == (1, "typed\n")
    assert result.stderr.removeprefix(plain.stderr).startswith("ctxviz: no call was recorded")
    assert not (tmp_path / "offload").exists()


def test_a_window_that_cannot_be_is_refused_before_the_script_runs(tmp_path):
    result = record(tmp_path, "print('ran')", "--window", "5")
    assert (result.returncode, result.stdout) == (2, "") and "too small" in result.stderr
