"""Real worker processes. Each takes seconds to start, so a test follows one through several jobs."""

import os
import subprocess
import sys
import time
from contextlib import closing

import msgspec
import psutil
import pytest

from ctxviz.agents.evidence import Evidence
from ctxviz.agents.runs import Job, RunSpec, create_run, read_run, update_run
from ctxviz.agents.worker import Order
from ctxviz.agents.workers import Workers
from ctxviz.trail.errors import Unusable

MODEL = "openai-compatible:local"
WAITING_AGENT = """
import subprocess, sys
from langchain.agents import create_agent
from ctxviz.agents.scripted.model import ScriptedModel
from ctxviz.agents.scripted.script import use

def wait():
    "Wait for another program."
    subprocess.run([sys.executable, "-c", "import time; time.sleep(600)"])

agent = create_agent(ScriptedModel(scripts={"Wait.": lambda seen: (yield use("wait"))}), [wait])
"""


@pytest.fixture
def workers():
    with closing(Workers()) as workers:
        yield workers


def until(folder, condition=lambda state: not state.busy):
    for _ in range(6000):
        if condition(state := read_run(folder)):
            return state
        time.sleep(0.02)
    raise AssertionError(state)


def started_by(pid):
    return psutil.Process(pid).children()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_conversation_streams_stops_and_resumes_and_keys_stay_apart(tmp_path, workers, server):
    folder = create_run(tmp_path, RunSpec("hotel-reviews", MODEL, server.url(MODEL)))
    workers.say(folder, "My name is Ines.", key="first-visitors-key")
    first = until(folder)
    assert (first.status, first.error) == ("idle", "")
    assert "first-visitors-key" not in str(psutil.Process(first.pid).cmdline())

    server.may_finish.clear()
    workers.say(folder, "Go on.", key="second-visitors-key")
    streaming = until(folder, lambda state: state.draft)
    assert (streaming.draft, streaming.activity) == ("Hello", "Calling the model")
    assert not psutil.pid_exists(first.pid)
    assert [request.key for request in server.requests] == ["first-visitors-key", "second-visitors-key"]
    assert "My name is Ines." in str(server.requests[1].body)
    with pytest.raises(Unusable, match="still working"):
        workers.compact(folder)
    with pytest.raises(Unusable, match="Another process"):
        Workers().say(folder, "Me too")

    workers.stop(folder)
    assert (read_run(folder).status, read_run(folder).draft) == ("stopped", "")
    assert not psutil.pid_exists(streaming.pid)
    assert Evidence(folder, first.thread).calls[0].reply
    assert not [p for p in folder.rglob("*") if p.is_file() and b"visitors-key" in p.read_bytes()]


def test_a_worker_plays_and_compacts_and_gives_way_to_a_new_run(tmp_path, workers):
    folder = create_run(tmp_path, RunSpec("hotel-reviews"))
    workers.play(folder)
    played = until(folder)
    assert played.checks and all(check.held for check in played.checks)
    workers.compact(folder)
    compacted = until(folder)
    assert compacted.notice.startswith("Compacted") and compacted.pid == played.pid

    other = create_run(tmp_path, RunSpec("hotel-reviews"))
    workers.play(other)
    assert not psutil.pid_exists(played.pid) and read_run(folder).status == "idle"

    psutil.Process(read_run(other).pid).kill()
    assert "The agent's process" in until(other, lambda state: state.status == "failed").error


def test_nothing_outlives_a_dashboard_that_is_killed(tmp_path):
    (tmp_path / "mine.py").write_text(WAITING_AGENT)
    folder = create_run(tmp_path, RunSpec(f"{tmp_path}/mine.py:agent"))
    update_run(folder, status="idle")
    code = "import sys, ctxviz.agents.workers as w; all = w.Workers(); all.say(sys.argv[1], 'Wait.'); input()"
    with subprocess.Popen([sys.executable, "-c", code, folder], stdin=subprocess.PIPE) as dashboard:
        state = until(folder, lambda state: state.activity == "Running wait" and started_by(state.pid))
        [tools_child] = started_by(state.pid)
        dashboard.kill()

    assert until(folder).status == "interrupted"
    until(folder, lambda _: has_ended(tools_child))
    assert Evidence(folder, state.thread).calls[0].reply


def test_an_idle_worker_leaves(tmp_path):
    folder = create_run(tmp_path, RunSpec("hotel-reviews"))
    code = "import ctxviz.agents.worker as w; w.serve(idle_seconds=0)"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, bufsize=0) as worker:
        worker.stdin.write(msgspec.json.encode(Order(str(folder), Job("play"))) + b"\n")
        assert worker.wait(120) == 0
    assert read_run(folder).status == "idle"


def test_one_spare_worker_waits_for_the_next_run(tmp_path, workers):
    others = set(started_by(os.getpid()))
    workers.warm(0)
    folder = create_run(tmp_path, RunSpec("hotel-reviews"))
    until(folder, lambda _: set(started_by(os.getpid())) <= others)

    workers.warm()
    workers.warm()
    [spare] = set(started_by(os.getpid())) - others
    workers.play(folder)
    played = until(folder)
    assert (played.pid, played.status) == (spare.pid, "idle")

    workers.warm()
    workers.close()
    assert set(started_by(os.getpid())) <= others
