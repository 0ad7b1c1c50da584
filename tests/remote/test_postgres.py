"""Threads that real deepagents runs left in a real PostgreSQL."""

import json
import re

import psycopg
import pytest
from click.testing import CliRunner
from deepagents.backends import CompositeBackend, StateBackend, StoreBackend
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.store.postgres import PostgresStore

from benchmarks.agents import reports
from ctxviz.analysis.audit import audit
from ctxviz.cli import threads
from ctxviz.sources import Source, load
from ctxviz.sources.postgres import NEWEST_THREADS, list_threads, read_postgres
from ctxviz.sources.source import shown
from ctxviz.trail.errors import Unusable
from tests.remote.servers import PASSWORD, Relay, copy_thread

CALLS = 14


def run(database, thread, folder=None, seed=7, **settings):
    """Two results are offloaded, and the history is summarised. With no folder, files are in state."""
    if not folder:
        settings.setdefault("backend", StateBackend())
    with PostgresSaver.from_conn_string(database) as saver, PostgresStore.from_conn_string(database) as store:
        saver.setup()
        store.setup()
        settings |= {"checkpointer": saver, "store": store, "window": 8_000, "large_every": 6, "seed": seed}
        reports(folder, CALLS, **settings).run(thread=thread)


def stored(*namespace):
    return StoreBackend(namespace=lambda runtime: namespace)


def sql(database, statement):
    with psycopg.connect(database) as connection:
        connection.execute(statement)


def statuses(folder):
    return sorted(link.status for link in audit(folder).links)


def codes(folder):
    return [finding.code for finding in audit(folder).problems]


BACKENDS = {
    "state": StateBackend,
    "store": lambda: stored("files", "t1"),
    "shared": lambda: stored("everyone"),
    "routes": lambda: CompositeBackend(
        StateBackend(),
        {"/large_tool_results/": stored("results"), "/conversation_history/": stored("histories")},
    ),
}


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_reader_with_no_right_to_write_audits_a_thread(database, backend):
    run(database, "t1", backend=BACKENDS[backend]())
    sql(database, f"CREATE ROLE {backend}_reader LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data")
    [folder] = load([database.replace("agent:", f"{backend}_reader:")])
    assert PASSWORD not in folder.path
    assert len(folder.trails[0].calls) >= CALLS
    assert statuses(folder) == ["verified"] * 3 and codes(folder) == []


def test_another_threads_file_does_not_stand_in_for_a_lost_one(database):
    for thread in "t1", "t2":
        run(database, thread, backend=stored(thread, "files"))
    sql(database, "DELETE FROM store WHERE prefix = 't1.files' AND key LIKE '%0006'")
    assert codes(*read_postgres(database, "t1")) == ["missing-record"]
    assert codes(*read_postgres(database, "t2")) == []


def test_threads_in_postgres_and_files_in_object_storage(database, s3, bucket, tmp_path):
    run(database, "t1", tmp_path)
    assert codes(*load([database])) == []  # The files are elsewhere, which is no loss.
    s3.put(f"{tmp_path}/", f"{bucket}/offload/", recursive=True)
    [folder] = load([database, bucket])
    assert statuses(folder) == ["verified"] * 3
    s3.rm(f"{bucket}/offload/large_tool_results/call_7_0012")
    assert codes(*load([database, bucket])) == ["missing-record"]


def test_many_threads_are_paged_and_the_newest_come_first(database, caplog):
    run(database, "old")
    copy_thread(database, "old", 24)
    run(database, "today")
    first = list_threads(database, limit=20)
    assert first + list_threads(database, after=first[-1]) == [
        *(f"copy-{number:05}" for number in range(1, 25)),
        "old",
        "today",
    ]
    folders = read_postgres(database, None)
    assert len(folders) == NEWEST_THREADS and folders[0].trails[0].id == "today"
    assert "--thread" in caplog.text
    assert read_postgres(database, "today")[0] is folders[0]
    with pytest.raises(Unusable, match="no thread 'tomorrow'"):
        read_postgres(database, "tomorrow")


def test_the_command_lists_threads_a_page_at_a_time(database):
    run(database, "old")
    copy_thread(database, "old", 2)
    first = CliRunner().invoke(threads.command, [database, "--limit", "2"])
    assert first.stdout == "copy-00001\ncopy-00002\n" and "--after copy-00002" in first.stderr
    last = CliRunner().invoke(threads.command, [database, "--after", "copy-00002", "--json"])
    assert json.loads(last.stdout) == {"threads": ["old"], "more": False}


def test_a_thread_that_moves_on_is_read_again(database):
    run(database, "t1")
    source = Source([database.replace("postgresql:", "postgresql+psycopg:")], thread="t1")
    [before] = source.read()
    assert source.read() == [before]
    run(database, "t1", seed=8)
    assert len(source.read()[0].trails[0].calls) >= len(before.trails[0].calls) + CALLS - 1


@pytest.mark.parametrize(
    "rest", ["me:open?sesame@host/db", "host?password=open@sesame", "h/d?password=sesame"]
)
def test_no_form_of_password_is_shown(rest):
    assert not re.search("open|sesame", shown(f"postgresql://{rest}"))


def test_a_damaged_thread_is_named(database):
    run(database, "t1")
    sql(database, "UPDATE checkpoint_writes SET blob = 'rubbish' WHERE channel = 'messages'")
    [folder] = read_postgres(database, "t1")
    assert "could not be read" in folder.unread[0].reason


@pytest.mark.parametrize(
    ("password", "says"),
    [
        ("wrong-sesame", "password authentication failed"),
        ("wrong@sesame", "percent-encode"),
        ("wrong%zzsesame", "percent-encode"),
        ("wrong/sesame", "percent-encode"),
        (PASSWORD, "no LangGraph checkpoints"),
    ],
)
def test_errors_are_clear_and_hold_no_password(database, password, says):
    with pytest.raises(Unusable, match=says) as refusal:
        load([database.replace(PASSWORD, password)])
    assert "sesame" not in str(refusal.value) and PASSWORD not in str(refusal.value)


@pytest.mark.parametrize("allowance", [0, 5_000, 300_000])
def test_a_dropped_connection_is_no_verdict(database, postgres_port, allowance):
    run(database, "t1", backend=stored("t1"))
    with Relay(postgres_port, allowance) as relay, pytest.raises(Unusable, match="cannot be read"):
        load([database.replace(f":{postgres_port}/", f":{relay.port}/")])
