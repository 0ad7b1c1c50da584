"""Each way in which deepagents loses data, reproduced with the library itself: found, and then restored."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from deepagents import FilesystemPermission
from deepagents.backends import filesystem
from langchain_core.messages import AIMessage

from tests.auditing.commands import audited, contents, finding, printed_json, problems
from tests.auditing.driven import IMAGE, DrivenAgent, Refusing, report

pytestmark = pytest.mark.filterwarnings("ignore:Offloading conversation history")


def restored(folder):
    """All that the mended copy holds, once it has passed an audit."""
    before, copy = contents(folder), folder.with_name("mended")
    [outcome] = printed_json("restore", folder, "--to", copy)["folders"]
    assert outcome["unrecovered"] == [] and audited(copy)["problems"] == []
    assert contents(folder) == before
    return b"\n".join(data for name, data in contents(copy).items() if not name.startswith("trails"))


def test_an_edit_far_back_in_a_history_is_found_after_it_has_grown(agent, folder):
    agent.say("The key is under the heron." + " Mind the step." * 200)
    agent.say("Mind the gap. " * 200)
    agent.chat()
    text = agent.history.read_bytes()
    assert len(text.partition(b"heron")[2]) > 4096  # Before the ending that the recorder compares.
    agent.history.write_bytes(text.replace(b"heron", b"stone"))
    agent.chat(8)
    assert problems(folder) == {"history-incomplete"}


@pytest.mark.parametrize(
    ("ids", "threads"), [(("call_0", "call_0"), "tt"), (("call_0", "call_0"), "tu"), (("a.b", "a/b"), "tt")]
)
def test_a_reused_id_overwrites_a_record(agent, folder, ids, threads):
    for month, call_id, thread in zip(("March", "April"), ids, threads, strict=True):
        agent.fetch(report(month), call_id, thread=thread)
    [stored] = contents(folder / "large_tool_results").values()
    assert b"March" not in stored

    changed = finding("record-changed", folder)
    assert changed["differences"] == [{"line": 26, "expected": "March", "found": "April"}]
    assert "another tool call's result" in changed["message"]
    mended = restored(folder)
    assert report("March").encode() in mended and report("April").encode() in mended


@pytest.mark.parametrize(("title", "expected"), [("Other", {"preview-mismatch"}), ("Report", set())])
def test_with_no_recording_an_overwrite_shows_only_in_the_shown_lines(folder, title, expected):
    agent = DrivenAgent(folder, record=False)
    agent.fetch(report("March"), "call_0")
    agent.fetch(report("April", title), "call_0")
    agent.chat()
    assert problems(folder) == expected
    assert "Nothing was lost" not in audited(folder)["verdict"]


def test_a_lone_surrogate_empties_the_history(folder):
    agent = DrivenAgent(folder)
    agent.say("The deadline is Friday.")
    agent.chat()
    # Within one turn, because a checkpoint would replace the surrogate.
    agent.say(None, *(agent.fetching(text) for text in ("half of an emoji: \ud83d", "more", "and more")))
    assert agent.history.read_bytes() == b""
    assert {"history-damaged", "history-incomplete"} <= problems(folder)

    agent.chat(6)
    assert b"Summarized at" in agent.history.read_bytes() and b"Friday" not in agent.history.read_bytes()
    assert "user: The deadline is Friday." in finding("history-incomplete", folder)["evidence"]
    assert problems(folder / "conversation_history") == set()
    assert b"The deadline is Friday." in restored(folder)


def test_a_lone_surrogate_leaves_an_empty_record_and_the_result_inline(folder):
    agent = DrivenAgent(folder, offload_at=20_000, checkpointer=None)
    agent.fetch("\ud83d" + "a long line\n" * 8_000, "call_0")
    assert agent.record("call_0").read_bytes() == b""
    assert finding("empty-record", folder)["record"] == "large_tool_results/call_0"
    assert finding("large-inline-result", folder)["tokens"] > 20_000


def test_overlapping_invocations_overwrite_each_others_sections(folder, monkeypatch):
    agent = DrivenAgent(folder, trigger=4, keep=1)
    agent.chat(3)
    # Only the timing is arranged: the second reads the history before the first has written it.
    replace = filesystem.perform_string_replacement
    first_has_read, first_is_done = threading.Event(), threading.Event()

    def slowly(*arguments):
        if not first_has_read.is_set():
            first_has_read.set()
            assert first_is_done.wait(60)
        return replace(*arguments)

    monkeypatch.setattr(filesystem, "perform_string_replacement", slowly)
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(agent.say, "The slow one.")
        assert first_has_read.wait(60)
        agent.say("The deadline is Friday.")
        agent.say()
        assert b"Friday" in agent.history.read_bytes()
        first_is_done.set()
        slow.result()

    assert b"Friday" not in agent.history.read_bytes()
    assert "user: The deadline is Friday." in finding("history-incomplete", folder)["evidence"]
    assert b"Friday" in restored(folder)


@pytest.mark.parametrize("saved_before", [0, 5])
def test_after_a_failed_save_the_next_summary_claims_the_full_history(folder, saved_before):
    backend = Refusing(folder, virtual_mode=True)
    agent = DrivenAgent(folder, backend=backend)
    agent.chat(saved_before)
    backend.full = True
    agent.say("The deadline is Friday.")
    agent.chat()
    assert problems(folder) == {"history-not-saved"}

    backend.full = False
    agent.chat()
    assert problems(folder) == {"history-not-saved", "history-incomplete"}
    assert "user: The deadline is Friday." in finding("history-incomplete", folder)["evidence"]
    assert b"Friday" in restored(folder)


def test_a_history_that_was_never_saved_is_restored(folder):
    backend = Refusing(folder, virtual_mode=True)
    backend.full = True
    agent = DrivenAgent(folder, backend=backend)
    agent.say("The deadline is Friday.")
    agent.chat()
    assert "user: The deadline is Friday." in finding("history-not-saved", folder)["evidence"]
    assert b"Friday" in restored(folder)


TAMPERING = {
    "edit_file": {"old_string": "Friday", "new_string": "Monday"},
    "write_file": {"content": "My notes."},
    "delete": {},
}


@pytest.mark.parametrize("tool", TAMPERING)
def test_the_agents_own_tools_change_a_record(agent, folder, tool):
    agent.fetch(report("Due on Friday"), "call_0")
    agent.use(tool, file_path="/large_tool_results/call_0", **TAMPERING[tool])
    assert problems(folder) == {"missing-record" if tool == "delete" else "record-changed"}
    assert report("Due on Friday").encode() in restored(folder)


@pytest.mark.parametrize("later_turns", [0, 6])
@pytest.mark.parametrize("tool", TAMPERING)
def test_the_agents_own_tools_change_a_history(folder, tool, later_turns):
    agent = DrivenAgent(folder, trigger=12)
    agent.say("The deadline is Friday.")
    agent.chat(6)
    agent.use(tool, file_path=agent.history_path, **TAMPERING[tool])
    agent.chat(later_turns)
    gone = tool == "delete" and not later_turns
    assert ("missing-record" if gone else "history-incomplete") in problems(folder)
    assert b"The deadline is Friday." in restored(folder)


def test_a_reply_that_no_later_call_saw_must_be_in_the_history_too(folder):
    agent = DrivenAgent(folder, trigger=5, keep=1)
    agent.say()
    agent.say(None, AIMessage("The deadline is Friday."))
    agent.say()
    agent.history.write_bytes(agent.history.read_bytes().replace(b"Friday", b"Monday"))
    assert finding("history-incomplete", folder)["evidence"] == ["assistant: The deadline is Friday."]
    assert b"Friday" in restored(folder)


def test_a_write_deny_permission_keeps_the_records(folder):
    denied = FilesystemPermission(["write"], ["/large_tool_results/**"], "deny")
    agent = DrivenAgent(folder, permissions=[denied])
    agent.fetch(report("Due on Friday"), "call_0")
    agent.use("delete", file_path="/large_tool_results/call_0")
    assert audited(folder)["verdict"].startswith("Nothing was lost")


def test_compacting_drops_inline_images(agent, folder):
    agent.say([{"type": "text", "text": "Look at this."}, IMAGE])
    agent.use("compact_conversation")
    assert "<image" not in agent.history.read_text()
    assert finding("dropped-by-design", folder)["evidence"] == ["media: in 1 message"]
    assert problems(folder) == set() and not audited(folder)["verdict"].startswith("Nothing was lost")


@pytest.mark.parametrize(
    ("block", "kind"),
    [
        ({"type": "thinking", "thinking": "SECRET", "signature": "s"}, "thinking blocks"),
        ({"type": "file", "file_id": "SECRET"}, "files"),
        ({"type": "text-plain", "text": "." * 600 + "SECRET"}, "documents past 500 characters"),
    ],
)
def test_a_history_drops_some_blocks(agent, folder, block, kind):
    agent.say(None, AIMessage([{"type": "text", "text": "Before."}, block, "After."]))
    agent.chat()
    assert "Before." in agent.history.read_text() and "SECRET" not in agent.history.read_text()
    assert finding("dropped-by-design", folder)["evidence"] == [f"{kind}: in 1 message"]
    assert problems(folder) == set()


def test_a_retry_after_a_model_error_repeats_a_section(agent, folder):
    agent.chat(7)
    assert not finding("repeated-section", folder)
    with pytest.raises(ConnectionError):
        agent.say(None, ConnectionError("The model is down."))
    agent.say()
    for path in folder, folder / "conversation_history":
        assert finding("repeated-section", path)["evidence"] == ["Section 3 repeats section 2."]
        assert problems(path) == set()


def test_a_dict_result_makes_a_record_that_cannot_be_paged(agent, folder):
    rows = [f"row {number} of the table" for number in range(5_000)]
    agent.fetch("\n".join(rows), "lines")
    assert not finding("long-lines", folder)
    agent.fetch({"rows": rows}, "dict")
    assert finding("long-lines", folder)["record"] == "large_tool_results/dict"


def test_the_agent_reads_a_key_into_its_history(agent, folder):
    key = "sk-" + "madeUp0123456789" * 2
    agent.say("Our task-force-for-2026-planning-and-review meets at https://example.com:8080/a@b.")
    agent.chat()
    assert not finding("key-like-string", folder)
    (folder / ".env").write_text(f"OPENAI_API_KEY={key}\n")
    agent.use("read_file", file_path="/.env")
    agent.chat()
    line = finding("key-like-string", folder)["line"]
    assert key in agent.history.read_text().splitlines()[line - 1]
    assert "madeUp" not in str(audited(folder))
