"""Whatever happens to the process, the disk or the file, the agent carries on and the reader says why."""

import random
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import ctxviz
from ctxviz.recording.reader import Reader
from ctxviz.recording.trails import UNREADABLE_BODY
from ctxviz.sources import Source, load
from tests.recording import processes
from tests.recording.witness import LARGE, SMALL, Witness, ask, fetch, recorded, trails_in, witnessed_agent


@pytest.fixture
def finished(tmp_path):
    """A closed recording of many pages, and what its model was sent."""
    witness, recorder = Witness(log=[]), ctxviz.Recorder(tmp_path)
    for number in range(150):
        witness.invoke(fetch(number), {"callbacks": [recorder], "metadata": {"thread_id": "t"}})
    recorder.journal.close()
    [path] = (tmp_path / "trails").iterdir()
    return path, witness.log


def change(path, statement):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(statement)


def test_a_thread_continues_across_processes(tmp_path):
    sent = []
    for text in SMALL, LARGE:
        process = processes.start(processes.converse, tmp_path / "run", "t", [text], tmp_path / "state.db")
        sent += processes.finish(*process)

    [trail] = trails_in(tmp_path / "run").values()
    assert len(list(tmp_path.glob("run/trails/*.sqlite"))) == 2
    assert recorded(trail) == sent
    assert [(call.previous, call.removed) for call in trail.calls] == [(n, []) for n in range(4)]


def test_a_killed_agent_leaves_every_finished_call(tmp_path):
    for seed in range(8):
        processes.kill_at_random(tmp_path / str(seed), seed)


def test_a_commit_that_was_cut_short_is_undone_without_touching_the_folder(tmp_path, finished):
    path, sent = finished
    with closing(sqlite3.connect(path)) as database:
        # With so small a cache, the pages reach the file before the commit.
        database.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE events SET data = zeroblob(900);")
        shutil.copytree(path.parent, tmp_path / "killed/trails")
    before = {file: file.read_bytes() for file in tmp_path.glob("killed/trails/*")}

    assert recorded(trails_in(tmp_path / "killed")["t"]) == sent
    assert len(before) == 2 and before == {file: file.read_bytes() for file in before}


def test_eight_processes_share_a_folder_while_a_page_reads(tmp_path):
    assert processes.crowd(tmp_path, processes=8, turns=1) >= 8 * 5


def test_a_commit_in_progress_is_never_taken_for_damage(tmp_path):
    process, reports = processes.start(processes.commit_until_killed, tmp_path)
    reports.recv()
    reader, damage = Reader(next(tmp_path.glob("trails/*.sqlite"))), set()
    for _ in range(1500):
        reader.new_events()
        damage.add(reader.damage)
    process.kill()
    process.join()
    assert damage == {""}


def test_a_full_disk_leaves_a_gap_and_the_rest_exact(tmp_path):
    calls, written = processes.finish(*processes.start(processes.converse_on_a_disk_that_fills, tmp_path))
    trail = trails_in(tmp_path)["t"]
    assert calls == 8 and recorded(trail) == written
    assert len(trail.gaps) == 2 and all("could not be written" in gap for gap in trail.gaps)
    assert len(list(tmp_path.glob("trails/*.sqlite"))) == 1


def test_a_read_only_folder_does_not_stop_the_agent(tmp_path):
    folder = tmp_path / "run"
    folder.mkdir(0o555)
    replies = processes.finish(*processes.start(processes.converse_without_permission, folder))
    assert replies == [f"I got {len(fetch(90))} characters."] * 2
    assert list(folder.iterdir()) == []


def test_a_folder_deleted_in_mid_run_is_recorded_afresh_and_logged_once(tmp_path, caplog):
    agent, sent = witnessed_agent(tmp_path / "run")
    page = Source([tmp_path / "run"])
    for _ in range(2):
        ask(agent, "Fetch 11 lines.")
        assert page.read()[0].trails
        shutil.rmtree(tmp_path / "run")
        assert page.read() == []
    ask(agent, "Fetch 12 lines.")

    [trail] = page.read()[0].trails
    assert recorded(trail) == sent[-2:]
    assert len(trail.gaps) == 1 and "deleted" in trail.gaps[0]
    assert caplog.text.count("ctxviz") and len(caplog.records) == 1


def test_a_copy_taken_in_mid_run_holds_the_start_of_the_trail(tmp_path):
    agent, sent = witnessed_agent(tmp_path / "run")
    ask(agent, SMALL)
    copies = []
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(lambda: [ask(agent, text) for text in [LARGE, SMALL] * 3])
        while not copies or (len(copies) < 20 and not running.done()):
            copies.append(shutil.copytree(tmp_path / "run/trails", tmp_path / f"{len(copies)}/trails"))
    assert recorded(trails_in(tmp_path / "run")["t"]) == sent

    for copy in copies:
        [folder] = load([copy.parent])
        calls = [call for trail in folder.trails for call in recorded(trail)]
        assert folder.unread or (len(calls) >= 2 and calls[:-1] == sent[: len(calls) - 1])


def test_a_recording_that_is_cut_short_gives_the_calls_before_the_cut(tmp_path, finished):
    path, sent = finished
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    [folder] = load([tmp_path])
    assert "damaged after event" in folder.unread[0].reason
    calls = [call.usage.input for call in folder.trails[0].calls if call.usage]
    assert len(calls) > 20 and calls == [each.usage[0] for each in sent[: len(calls)]]


def test_a_damaged_text_is_marked_and_the_others_still_read(tmp_path, finished):
    path, sent = finished
    change(path, "UPDATE bodies SET data = substr(data, 1, length(data) - 3) WHERE rowid = 9")
    calls = recorded(trails_in(tmp_path)["t"])
    wrong = [call.messages[0][1] for call, real in zip(calls, sent, strict=True) if call != real]
    assert wrong == [UNREADABLE_BODY]


def test_random_damage_never_raises(tmp_path, finished):
    path, _ = finished
    whole, chance, noticed = path.read_bytes(), random.Random(0), 0
    for _ in range(40):
        data = bytearray(whole)
        for _ in range(chance.choice([1, 10, 100])):
            data[chance.randrange(len(data))] = chance.randrange(256)
        path.write_bytes(data)
        [folder] = load([tmp_path])
        texts = [message.text for trail in folder.trails for message in trail.read(trail.pieces())]
        noticed += bool(folder.unread or UNREADABLE_BODY in texts)
    assert noticed > 20


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("PRAGMA user_version = 2", "Upgrade ctxviz"),
        ("DROP TABLE events; CREATE VIEW events AS SELECT 1 id, 2 data", "does not have the tables"),
    ],
)
def test_a_newer_or_foreign_format_is_refused_with_the_reason(tmp_path, finished, statement, reason):
    change(finished[0], statement)
    agent, sent = witnessed_agent(tmp_path)
    ask(agent, SMALL)

    [folder] = load([tmp_path])
    assert [reason in unread.reason for unread in folder.unread] == [True]
    assert recorded(folder.trails[0]) == sent


@pytest.mark.parametrize("damage", [lambda _: b"garbage" * 9000, lambda whole: whole[:-1024]])
def test_a_recording_corrupted_in_mid_run_gives_way_to_a_new_one(tmp_path, damage):
    agent, sent = witnessed_agent(tmp_path)
    ask(agent, "Fetch 11 lines.")
    [path] = tmp_path.glob("trails/*.sqlite")
    path.write_bytes(damage(path.read_bytes()))
    ask(agent, "Fetch 12 lines.")

    [folder] = load([tmp_path])
    [trail] = folder.trails
    assert len(list(tmp_path.glob("trails/*.sqlite"))) == 2
    assert folder.unread and trail.gaps and recorded(trail)[-2:] == sent[-2:]
