"""Restore writes a mended copy, and says what it could not recover."""

import random
import re
import shutil

import pytest
from deepagents.backends import StateBackend
from langchain_core.messages import AIMessage

from tests.auditing.commands import audited, contents, ctxviz, printed_json, problems, refusal, restore
from tests.auditing.driven import IMAGE, DrivenAgent, report, window
from tests.auditing.random_runs import PDF, converse

SPOILERS = [
    lambda data, at: None,
    lambda data, at: b"",
    lambda data, at: data[:at],
    lambda data, at: data[at:],
    lambda data, at: data[:at] + b"\xff" + data[at:],
    lambda data, at: data[:at] + b"an edit" + data[at + 300 :],
]


def timeless(data):
    return re.sub(rb"## Summarized at \S+", b"", data)


@pytest.mark.parametrize("seed", range(8))
def test_any_damage_to_any_content_is_mended(agent, folder, seed):
    converse(agent, seed, turns=8)
    rng, originals, sound = random.Random(seed), contents(folder), audited(folder)
    # The recorder sees only the preview of an oversized user message.
    names = [name for name in sorted(originals) if re.search("^large|/session_|/media/", name)]
    for name in rng.sample(names, len(names) // 2):
        spoilt = rng.choice(SPOILERS)(originals[name], rng.randrange(1, len(originals[name])))
        (folder / name).unlink() if spoilt is None else (folder / name).write_bytes(spoilt)
    damaged = contents(folder)
    assert problems(folder)

    copy, outcome = restore(folder)
    mended = audited(copy)
    assert (outcome["unrecovered"], mended["problems"], mended["links"]) == ([], [], sound["links"])
    assert all((copy / name).read_bytes() == originals[name] for name in names if "/session_" not in name)
    assert contents(folder) == damaged


def test_a_history_comes_back_as_the_library_wrote_it(agent, folder):
    agent.say([{"type": "text", "text": "a < b"}, IMAGE, PDF], agent.fetching(report()))
    agent.chat(9)
    originals = contents(history := folder / "conversation_history")
    shutil.rmtree(history)
    mended = contents(restore(folder)[0] / "conversation_history")
    assert {name: timeless(data) for name, data in mended.items()} == {
        name: timeless(data) for name, data in originals.items()
    }


def test_of_identical_messages_the_one_that_was_lost_is_put_back(agent, folder):
    for _ in range(12):
        agent.say("Go on.", AIMessage("Done."))
    original = agent.history.read_bytes()
    agent.history.write_bytes(original.replace(b'<message type="ai">Done.</message>\n', b"", 1))
    assert (restore(folder)[0] / agent.history_path[1:]).read_bytes() == original


def test_a_mended_section_keeps_the_messages_that_a_window_hid(folder):
    agent = DrivenAgent(folder, trigger=12, middleware=[window(4)])
    agent.chat(7)
    original = agent.history.read_bytes()
    agent.history.write_bytes(re.sub(rb"Reply 10\.", b"Edited.", original))
    assert problems(folder) == {"history-incomplete"}
    assert (restore(folder)[0] / agent.history_path[1:]).read_bytes() == original


def test_a_stored_file_that_a_recorded_message_held_must_be_there(agent, folder):
    agent.say([PDF])
    agent.chat()
    [media] = (folder / "conversation_history/media").iterdir()
    media.unlink()
    assert problems(folder) == {"missing-record"}
    assert (restore(folder)[0] / media.relative_to(folder)).read_bytes() == b"%PDF-1.7"


def test_the_records_of_a_state_backend_are_written_out(folder):
    agent = DrivenAgent(folder, backend=StateBackend())
    agent.fetch(report(), "call_0")
    agent.chat()
    copy, _ = restore(folder)
    assert (copy / "large_tool_results/call_0").read_text() == report()
    assert audited(copy)["verdict"].startswith("Nothing was lost")


def test_a_history_that_cannot_be_read_is_written_again(agent, folder, tmp_path):
    agent.chat(6)
    history = agent.history
    history.symlink_to(history.rename(tmp_path / "outside.md"))
    copy, outcome = restore(folder)
    assert (outcome["unrecovered"], problems(copy)) == ([], set())


def test_a_sound_folder_is_copied_as_it_is(agent, folder):
    agent.fetch(report())
    agent.chat()
    copy, outcome = restore(folder)
    assert (outcome["mended"], outcome["unrecovered"]) == ({}, [])
    assert contents(copy).items() <= contents(folder).items() and audited(copy)["records"] == 2


def test_an_oversized_user_message_cannot_be_recovered(agent, folder, tmp_path):
    agent.say(report() * 4)
    [record] = (folder / "conversation_history").iterdir()
    record.unlink()
    result = ctxviz("restore", folder, "--to", tmp_path / "mended")
    assert (
        result.exit_code == 1
        and f"Not recovered: A preview cites conversation_history/{record.name}" in result.stdout
    )


def test_with_no_recording_the_losses_are_listed(case):
    copy, outcome = restore(case("record-deleted"))
    assert len(outcome["unrecovered"]) == 1 and problems(copy) == {"missing-record"}


def test_from_a_zip_of_several_folders(tmp_path):
    for name in "one", "two":
        agent = DrivenAgent(tmp_path / "runs" / name)
        agent.fetch(report(name), "call_0")
        agent.record("call_0").unlink()
    printed_json(
        "restore", shutil.make_archive(tmp_path / "runs", "zip", tmp_path / "runs"), "--to", tmp_path / "to"
    )
    assert (tmp_path / "to/2-two/large_tool_results/call_0").read_text() == report("two")


def test_the_original_is_never_written_to(agent, folder, tmp_path):
    agent.fetch(report())
    (tmp_path / "link").symlink_to(folder)
    before = contents(folder)
    assert "not empty" in refusal("restore", folder, "--to", folder)
    for to in folder / "mended", tmp_path / "link/mended":
        assert "must not change" in refusal("restore", folder, "--to", to)
    assert contents(folder) == before
