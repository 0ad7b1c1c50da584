"""For each problem and warning, a run in which it fires and a like one in which it must not.

Those that the library causes by itself are in test_losses.py as well.
"""

import codecs
import json
import re
import shutil
from pathlib import Path

import pytest
from langchain.agents.middleware import ClearToolUsesEdit, ContextEditingMiddleware, wrap_model_call

from ctxviz import Policy
from ctxviz.analysis.findings import PROBLEMS, WARNINGS
from tests.auditing.commands import audited
from tests.auditing.driven import DrivenAgent, Refusing, report, window

pytestmark = pytest.mark.filterwarnings("ignore:Offloading conversation history")

CASES = {}
NEED_NO_RECORDING = set()


def case(code, plain=False):
    """Each case takes a folder and whether to be faulty. `plain` ones must show in the folder alone."""

    def register(run):
        CASES[run.__name__] = code, run
        NEED_NO_RECORDING.update([run.__name__] * plain)
        return run

    return register


def stored(folder, text=None, **settings):
    """An agent with one record, whose preview is in its history."""
    agent = DrivenAgent(folder, **settings)
    agent.fetch(text or report(), "call_0")
    agent.chat()
    return agent


def rewrite(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


@case("missing-record", plain=True)
def a_deleted_record(folder, faulty):
    agent = stored(folder)
    agent.record("call_0").rename(agent.record("call_9" if faulty else "call_0"))


@case("preview-mismatch", plain=True)
def an_edited_record_with_no_recording(folder, faulty):
    rewrite(stored(folder, record=False).record("call_0"), b"row 51:" if faulty else b"row 30:", b"x")


@case("record-changed")
def an_edited_middle(folder, faulty):
    rewrite(stored(folder).record("call_0"), b"nothing new", b"nothing old" if faulty else b"nothing new")


@case("history-damaged", plain=True)
def a_cut_history(folder, faulty):
    history = stored(folder).history
    history.write_bytes(history.read_bytes()[: -5 if faulty else None])


@case("history-not-saved")
def a_full_disk(folder, faulty):
    backend = Refusing(folder, virtual_mode=True)
    backend.full = faulty
    stored(folder, backend=backend)


@case("history-incomplete")
def a_message_taken_out(folder, faulty):
    history = stored(folder).history
    history.write_text(
        re.sub(r'<message type="human">.*\n', "", history.read_text(), count=1)
        if faulty
        else history.read_text() + "\n"
    )


@case("unreadable-file", plain=True)
def another_encoding(folder, faulty):
    stored(folder).record("other").write_text("café", "latin-1" if faulty else "utf-8")


@case("not-understood", plain=True)
def a_preview_in_a_future_wording(folder, faulty):
    rewrite(stored(folder, record=False).history, b"Here is a" if faulty else b"You can read", b"Behold")


@case("must-keep")
def a_window_loses_the_text(folder, faulty):
    agent = DrivenAgent(folder, trigger=99, middleware=[window(3 if faulty else 99)])
    agent.say("The deadline is Friday.")
    agent.chat()
    return "--must-keep", "Friday"


@case("key-like-string", plain=True)
def a_key_in_a_record(folder, faulty):
    stored(folder, report(("token: sk-" if faulty else "task-") + "madeUp0123456789" * 2))


@case("bad-summary")
def an_empty_summary(folder, faulty):
    agent = DrivenAgent(folder)
    agent.summary = " " if faulty else "Nothing happened."
    agent.chat(5)


@case("bad-summary")
def error_text_as_the_summary(folder, faulty):
    agent = DrivenAgent(folder)
    agent.summary = "Error generating summary: 429" if faulty else "Errors in the log were counted."
    agent.chat(5)


@case("dropped-by-design")
def clearing(folder, faulty):
    edit = ClearToolUsesEdit(trigger=1 if faulty else 99_999, keep=1)
    agent = DrivenAgent(folder, trigger=12, middleware=[ContextEditingMiddleware(edits=[edit])])
    for number in range(5):
        agent.fetch(report(title=f"Report {number}") if number % 2 else f"Result {number}. " * 20)


@case("dropped-by-design")
def windowing(folder, faulty):
    DrivenAgent(folder, middleware=[window(3 if faulty else 99)]).chat(12)


@case("dropped-by-design")
def truncated_arguments(folder, faulty):
    cutting = {"trigger": ("messages", 3), "keep": ("messages", 2)}
    agent = DrivenAgent(folder, summaries={"truncate_args_settings": cutting})
    agent.use("write_file", file_path="/notes.md", content="x" * (3_000 if faulty else 300))
    agent.chat()


@case("frequent-summaries", plain=True)
def keeping_nearly_as_much_as_the_trigger(folder, faulty):
    DrivenAgent(folder, trigger=10, keep=8 if faulty else 2).chat(14)


@case("window-nearly-full")
def a_trigger_that_never_comes(folder, faulty):
    agent = DrivenAgent(folder, trigger=99 if faulty else 12, policy=Policy(window=7_500))
    for _ in range(7):
        agent.say("word " * 600)


@case("idle-compaction", plain=True)
def compacting_too_soon(folder, faulty):
    agent = DrivenAgent(folder)
    agent.chat(0 if faulty else 2)
    agent.use("compact_conversation")
    agent.chat(5)


@case("orphan-result")
def a_window_that_cuts_off_a_call(folder, faulty):
    DrivenAgent(folder, middleware=[window(1 if faulty else 2)]).fetch("Sunny.")


@case("large-inline-result", plain=True)
def offloading_switched_off(folder, faulty):
    stored(folder, report() * 60, offload_at=None if faulty else 200)


@case("long-lines", plain=True)
def one_line_of_json(folder, faulty):
    stored(folder, json.dumps(list(range(20_000)), indent=None if faulty else 0))


@case("repeated-reads", plain=True)
def reading_a_record_three_times(folder, faulty):
    agent = stored(folder)
    for page in range(3):
        agent.use("read_file", file_path="/large_tool_results/call_0", offset=0 if faulty else page, limit=5)
    agent.chat()


@case("identical-records", plain=True)
def fetching_the_same_twice(folder, faulty):
    stored(folder).fetch(report() if faulty else report("something new"))


@case("estimate-off")
def a_provider_that_counts_double(folder, faulty):
    agent = DrivenAgent(folder)
    agent.usage_scale = 2 if faulty else 1.1
    agent.chat(2)


@case("unused-tools")
def tools_that_are_never_called(folder, faulty):
    only_fetch = wrap_model_call(
        lambda request, call: call(request.override(tools=[t for t in request.tools if t.name == "fetch"]))
    )
    stored(folder, middleware=[] if faulty else [only_fetch])


@case("empty-record", plain=True)
def an_unencodable_result(folder, faulty):
    DrivenAgent(folder, checkpointer=None).fetch(report("\ud83d" if faulty else "🙂"))


@case("repeated-section", plain=True)
def a_retry_after_a_summary(folder, faulty):
    agent = DrivenAgent(folder)
    agent.chat(7 if faulty else 6)
    with pytest.raises(ConnectionError):
        agent.say(None, ConnectionError("The model is down."))
    agent.say()


@case("line-ends")
def a_record_converted_by_git(folder, faulty):
    rewrite(stored(folder).record("call_0"), b"\n", b"\r\n" if faulty else b"\n")


@case("line-ends")
def a_history_saved_by_notepad(folder, faulty):
    history = stored(folder).history
    history.write_bytes(
        codecs.BOM_UTF8 * faulty + history.read_bytes().replace(b"\n", b"\r" * faulty + b"\n")
    )


@case("recording-gap")
def a_recording_deleted_in_mid_run(folder, faulty):
    agent = DrivenAgent(folder)
    agent.say()
    if faulty:
        shutil.rmtree(folder / "trails")
    agent.say()


def found(code, *arguments):
    folder = audited(*arguments)
    return [each for each in folder["problems"] + folder["warnings"] if each["code"] == code], folder


@pytest.mark.parametrize("name", CASES)
def test_it_fires(name, folder):
    code, run = CASES[name]
    findings, whole = found(code, folder, *run(folder, True) or ())
    assert findings and all(each["message"] and each["cause"] and each["remedy"] for each in findings)
    if code in WARNINGS:
        assert not whole["problems"]
        assert all(each["evidence"] for each in findings)
        assert code in ("line-ends", "empty-record", "recording-gap") or findings[0]["tokens"] > 0
    if name in NEED_NO_RECORDING:
        shutil.rmtree(folder / "trails", ignore_errors=True)
        assert found(code, folder)[0]


@pytest.mark.parametrize("name", CASES)
def test_it_does_not_fire(name, folder):
    code, run = CASES[name]
    findings, whole = found(code, folder, *run(folder, False) or ())
    assert not findings and not whole["problems"]
    if name in NEED_NO_RECORDING:
        shutil.rmtree(folder / "trails", ignore_errors=True)
        assert not found(code, folder)[0]


def test_every_code_has_a_case_and_one_row_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/auditing.md").read_text("utf-8")
    rows = re.findall(r"^\| `([a-z-]+)` \|", manual, re.M)
    assert {code for code, _ in CASES.values()} == {*PROBLEMS, *WARNINGS}
    assert [code for code in [*PROBLEMS, *WARNINGS] if rows.count(code) != 1] == []
