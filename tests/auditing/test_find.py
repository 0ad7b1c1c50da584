"""Find, --must-keep, and what each summary dropped."""

import json
import shutil
from itertools import groupby

import pytest
from deepagents.backends import StateBackend
from langchain.agents.middleware import ClearToolUsesEdit, ContextEditingMiddleware
from langchain_core.messages import AIMessage, messages_to_dict

from ctxviz.analysis.dropped import items_replaced
from ctxviz.analysis.find import find
from ctxviz.analysis.summaries import replacements
from ctxviz.sources import load
from ctxviz.trail.folder import pick_trail
from tests.auditing.commands import audited, ctxviz, finding, printed_json, problems, refusal
from tests.auditing.driven import DrivenAgent, report

ODD = ["OPS-4471", "托盘编号", 'a < b && "c"', "C:\\new\\table", "two\nlines"]


def story(path, text, *options):
    """The states that the main agent's calls go through."""
    calls = printed_json("find", path, text, *options)["calls"]
    assert [call["number"] for call in calls] == list(range(1, len(calls) + 1))
    return [
        state
        for state, _ in groupby(c["state"] for c in calls if (c["agent"], c["kind"]) == ("main", "agent"))
    ]


@pytest.fixture(scope="module", params=["disk", "state"])
def long_run(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    agent = DrivenAgent(folder, backend=StateBackend() if request.param == "state" else None)
    agent.say()
    agent.say(" ".join(f"said {text}" for text in ODD))
    agent.use("write_file", file_path="/notes", content=" ".join(f"written {text}" for text in ODD))
    agent.fetch(report(" ".join(f"fetched {text}" for text in ODD)), "call_0")
    agent.chat(9)
    return folder


@pytest.mark.parametrize("text", ODD)
def test_text_moves_from_the_context_to_the_end_of_a_chain(long_run, text):
    assert story(long_run, f"said {text}") == ["absent", "context", "reachable"]
    assert story(long_run, f"written {text}") == ["absent", "context", "reachable"]
    assert story(long_run, f"fetched {text}") == ["absent", "reachable"]
    assert problems(long_run, "--must-keep", f"said {text}", "--must-keep", f"fetched {text}") == set()


def test_text_that_never_appears_fails_must_keep(long_run):
    assert story(long_run, "ops-4471") == ["absent"]
    assert "never appears" in finding("must-keep", long_run, "--must-keep", "ops-4471")["message"]
    assert "some text" in refusal("find", long_run, " ")


def test_context_is_exactly_the_calls_whose_input_holds_the_text(long_run):
    for call in printed_json("find", long_run, "said OPS")["calls"]:
        messages = printed_json("calls", long_run, "--call", call["number"])["messages"]
        assert (call["state"] == "context") == any("said OPS" in message["text"] for message in messages)


def test_a_sighting_leads_to_the_line(agent, folder):
    agent.say("The deadline is Friday.")
    agent.fetch(report("OPS-4471"), "call_0")
    agent.chat()
    assert "large_tool_results/call_0, line 26" in ctxviz("find", folder, "OPS-4471").stdout
    place = find(*pick_trail(load([folder])), "is Friday")[-1].place
    assert (place.record, place.section) == (agent.history_path[1:], 1)
    assert "is Friday" in agent.history.read_text().splitlines()[place.line - 1]


def test_a_secret_reaches_the_model_only_when_it_is_read_back(agent, folder):
    agent.fetch(report("hunter2"), "call_0")
    assert "context" not in story(folder, "hunter2")
    agent.use("read_file", file_path="/large_tool_results/call_0", offset=25, limit=1)
    assert story(folder, "hunter2") == ["absent", "reachable", "context"]


def test_clearing_strands_a_record_and_loses_a_small_result(folder):
    clearing = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=1)])
    agent = DrivenAgent(folder, trigger=99, middleware=[clearing])
    for result in report("OPS-4471"), "It is sunny.", "It is warm.":
        agent.fetch(result)
    assert story(folder, "OPS-4471") == ["absent", "reachable", "stranded"]
    assert story(folder, "sunny") == ["absent", "context", "gone"]
    found = audited(folder, *(f"--must-keep={text}" for text in ("OPS-4471", "sunny", "warm")))["problems"]
    assert [(each["call"], each["line"]) for each in found] == [(4, 26), (6, None)]


def test_an_overwritten_record_takes_its_text_with_it(agent, folder):
    agent.fetch(report("March"), "call_0")
    agent.fetch(report("April"), "call_0")
    assert story(folder, "March") == ["absent", "gone"]
    assert [call["state"] for call in printed_json("find", folder, "April")["calls"]] == ["absent"] * 3 + [
        "reachable"
    ]


def test_a_deleted_history_breaks_the_chain(agent, folder):
    agent.say("The deadline is Friday.")
    agent.fetch(report("OPS-4471"))
    agent.chat()
    agent.history.unlink()
    assert story(folder, "Friday") == ["context", "gone"]
    assert story(folder, "OPS-4471") == ["absent", "reachable", "stranded"]


def test_what_a_subagent_stored_is_stranded_for_the_main_agent(agent, folder):
    task = agent.calling("task", description="Look.", subagent_type="general-purpose")
    agent.say(None, task, agent.fetching(report("OPS-4471")), AIMessage("All is well."))
    states = [(call["agent"], call["state"]) for call in printed_json("find", folder, "OPS-4471")["calls"]]
    assert states[-2:] == [("general-purpose", "reachable"), ("main", "stranded")]


def test_must_keep_holds_for_every_thread_that_had_the_text(agent, folder):
    agent.say("The deadline is Friday.", thread="old")
    agent.chat(thread="old")
    agent.say(thread="new")
    assert problems(folder, "--must-keep", "Friday") == set()
    assert (story(folder, "Friday"), story(folder, "Friday", "--thread", "old")[0]) == (["absent"], "context")
    assert problems(folder, "--must-keep", "Friday", "--thread", "new") == {"must-keep"}
    assert "no thread 'other'" in refusal("audit", folder, "--must-keep", "Friday", "--thread", "other")


def test_text_in_the_last_reply_has_appeared(agent, folder):
    agent.say(None, AIMessage("The deadline is Friday."))
    assert problems(folder, "--must-keep", "Friday") == set()


def test_a_key_that_must_be_kept_is_not_printed(agent, folder):
    agent.say()
    assert "madeUp" not in ctxviz("audit", folder, "--must-keep", "sk-" + "madeUp0123456789" * 2).stdout


def test_find_works_with_no_recording(agent, folder, tmp_path):
    agent.say("The deadline is Friday.")
    agent.fetch(report("OPS-4471"))
    agent.chat()
    shutil.rmtree(folder / "trails")
    assert story(folder, "Friday") == ["context", "reachable"]
    assert story(folder, "OPS-4471") == ["absent", "reachable"]
    (tmp_path / "messages.json").write_text(json.dumps(messages_to_dict(agent.messages)))
    assert story(tmp_path, "OPS-4471") == ["absent", "reachable"]


def first_items(folder):
    _, trail = pick_trail(load([folder]))
    first = replacements(trail)[0]
    return {item.text: item for item in items_replaced(trail, first.call, trail.read(first.pieces))}


@pytest.mark.parametrize(
    ("said", "instruction", "result", "summary"),
    [
        (
            "Good morning to you. Never refund more than $1,500 on ticket OPS-4471.",
            "Never refund more than $1,500 on ticket OPS-4471.",
            "See https://example.com/a?b=1, /srv/app/config.yaml and INV-2209. It rose 12.5% to 150.",
            "Working on OPS-4471 with /srv/app/config.yaml. The total is 1500.",
        ),
        (
            "早上好，今天天气不错。工单OPS-4471的退款不得超过$1,500。",
            "工单OPS-4471的退款不得超过$1,500。",
            "详见https://example.com/a?b=1，配置在/srv/app/config.yaml里，发票INV-2209增长12.5%达到150。",
            "正在处理OPS-4471，用到/srv/app/config.yaml，总计1500。",
        ),
    ],
    ids=["English", "Chinese"],
)
def test_what_a_summary_dropped(agent, folder, said, instruction, result, summary):
    agent.summary = summary
    agent.say(said, agent.fetching(result))
    agent.chat(3)
    items = first_items(folder)
    assert next(iter(items)) == instruction
    assert [item.from_user for item in items.values()] == sorted(
        (i.from_user for i in items.values()), reverse=True
    )
    assert {
        text: (item.kind, item.present) for text, item in items.items() if item.kind != "the user's words"
    } == {
        "$1,500": ("figure", False),
        "OPS-4471": ("identifier", True),
        "https://example.com/a?b=1": ("URL", False),
        "/srv/app/config.yaml": ("path", True),
        "INV-2209": ("identifier", False),
        "12.5%": ("figure", False),
        "150": ("figure", False),
    }
    assert not any(item.fetched_at for item in items.values())

    agent.use("grep", pattern="INV-2209", path=agent.history_path, output_mode="content")
    items = first_items(folder)
    assert items["INV-2209"].fetched_at == len(printed_json("calls", folder)["calls"])
    assert not items[instruction].fetched_at and not items["/srv/app/config.yaml"].fetched_at
