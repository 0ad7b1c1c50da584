"""Agents in processes of their own, to be killed, crowded and starved."""

import multiprocessing
import os
import random
import resource
import sqlite3
import time
from itertools import count

from langgraph.checkpoint.sqlite import SqliteSaver

from ctxviz.recording.journal import Invocation, Journal
from ctxviz.sources import Source
from ctxviz.trail.calls import Agent
from ctxviz.trail.messages import Message
from tests.recording.witness import LARGE, SMALL, ask, recorded, trails_in, witnessed_agent

NOBODY = 65534

# Forked from a server that has the libraries loaded, a process starts in milliseconds.
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload([__name__])


def start(target, *arguments):
    """The process, and the end of a pipe on which it reports."""
    reports, sender = _context.Pipe(duplex=False)
    process = _context.Process(target=target, args=(sender, *arguments), daemon=True)
    process.start()
    sender.close()
    return process, reports


def finish(process, reports):
    outcome = reports.recv()
    process.join()
    return outcome


def converse(report, folder, thread, texts, checkpoints=":memory:"):
    saver = SqliteSaver(sqlite3.connect(checkpoints, check_same_thread=False))
    agent, sent = witnessed_agent(folder, checkpointer=saver)
    for text in texts:
        ask(agent, text, thread)
    report.send(sent)


def converse_on_a_disk_that_fills(report, folder):
    """A cap on file size fails writes as a full disk does. It bites before the file exists, and after."""
    agent, sent = witnessed_agent(folder)
    _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
    written = []
    for room in 0, most, 0, most:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, most))
        before = len(sent)
        ask(agent, "Fetch 11 lines.")
        written += sent[before:] if room else []
    report.send((len(sent), written))


def converse_without_permission(report, folder):
    ask(witnessed_agent(folder.parent / "loads-the-lazy-imports")[0], SMALL)
    agent, _ = witnessed_agent(folder)
    if os.geteuid() == 0:  # Root may write anywhere.
        os.setuid(NOBODY)
    report.send([ask(agent, SMALL)["messages"][-1].text for _ in range(2)])


class _Reporting(list):
    def __init__(self, report):
        self.append = report.send


def _converse_for_ever(report, folder):
    agent, _ = witnessed_agent(folder, log=_Reporting(report))
    for turn in count():
        ask(agent, LARGE if turn % 3 else SMALL)


def kill_at_random(folder, seed):
    """Kill a recorded agent with SIGKILL, and check its recording. Says whether that fell inside a commit."""
    chance, sent = random.Random(seed), []
    process, reports = start(_converse_for_ever, folder)
    sent += [reports.recv() for _ in range(chance.randint(1, 12))]
    if seed % 2:
        time.sleep(chance.uniform(0, 0.03))
    else:
        _wait_for_a_commit(folder)
    process.kill()
    process.join()
    try:
        while True:
            sent.append(reports.recv())
    except EOFError, OSError:
        pass

    inside_a_commit = _committing(folder)
    calls = recorded(trails_in(folder)["t"])
    # The model reports a call just before it answers, so only the last may lack its end.
    assert calls[: len(sent) - 1] == sent[:-1]
    assert calls[len(sent) - 1].messages == sent[-1].messages and len(calls) <= len(sent) + 1
    return inside_a_commit


def _committing(folder):
    return any(journal.read_bytes()[:1].strip(b"\0") for journal in folder.glob("trails/*-journal"))


def _wait_for_a_commit(folder):
    """Commits take a sliver of the time, so chance alone would seldom hit one."""
    [path] = folder.glob("trails/*-journal")
    with path.open("rb", buffering=0) as journal:
        for _ in range(300_000):
            if os.pread(journal.fileno(), 1, 0).strip(b"\0"):
                return


def crowd(folder, processes, turns):
    """Record from many processes at once, while reading as a page does. Gives the number of calls."""
    texts = {f"p{n}": [f"I am p{n}.", *[SMALL, LARGE] * turns] for n in range(processes)}
    running = {thread: start(converse, folder, thread, texts[thread]) for thread in texts}
    page = Source([folder])
    while not all(reports.poll() for _, reports in running.values()):
        assert [unread for found in page.read() for unread in found.unread] == []
        time.sleep(0.05)
    sent = {thread: finish(*each) for thread, each in running.items()}

    [watched] = page.read()
    for trails in {trail.id: trail for trail in watched.trails}, trails_in(folder):
        assert {thread: recorded(trail) for thread, trail in trails.items()} == sent
        assert not any(trail.gaps for trail in trails.values())
    return sum(map(len, sent.values()))


def commit_until_killed(report, folder):
    journal, invocation = Journal(folder), Invocation("t")
    for number in count():
        journal.returned(invocation, Agent(), Message("tool", str(number)))
        if not number:
            report.send("started")
        time.sleep(0.0001)
