"""Forms that the corpus lacks, written here after older releases, the other ports and published folders."""

import pytest

from ctxviz.sources.histories import parse_history
from tests.auditing.commands import audited, outcomes, problems

FIRST, LATER = "2026-03-01T10:00:00.000001+00:00", "2026-03-01T11:00:00+00:00"
CALL = "AI: [{'name': 'fetch', 'args': {}, 'id': 'c1', 'type': 'tool_call'}]"
LINES = [f"行 {number}" for number in range(1, 13)]
FIRST_TEN = "Here are the first 10 lines of the result:"
WRAPPED = (
    "Here is a preview showing the head and tail of the result (lines of the form\n"
    "... [N lines truncated] ...\nindicate omitted lines in the middle of the content):\n"
)


def stub(rows, introduction=WRAPPED, path="/large_tool_results/c1", call_id="c1"):
    opening = f"Tool result too large, the result of this tool call {call_id} was saved in the filesystem"
    return "\n".join([f"{opening} at this path: {path}", "You can read it.", "", introduction, *rows, ""])


def tabbed(numbers):
    return [f"{number:6}\t{LINES[number - 1]}" for number in numbers]


HEAD_AND_TAIL = [*tabbed(range(1, 6)), "... [2 lines truncated] ...", *tabbed(range(8, 13))]


def section(*messages, heading=f"Summarized at {FIRST}"):
    return f"## {heading}\n\n" + "\n".join(messages) + "\n\n"


@pytest.fixture
def write(folder):
    def write(history, record=LINES, name="c1"):
        files = {"conversation_history/t.md": history, f"large_tool_results/{name}": "\n".join(record)}
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(text.encode())
        return folder

    return write


@pytest.mark.parametrize(
    ("preview", "record"),
    [
        (stub(HEAD_AND_TAIL), LINES),
        (stub(tabbed(range(1, 11)), FIRST_TEN), LINES),
        (stub(tabbed([1, 2]), FIRST_TEN), LINES[:2]),
        (stub([f"     1\t{'a' * 10_000}", "   1.1\taaa", "     2\tb"], FIRST_TEN), ["a" * 10_003, "b"]),
        (
            stub([f"1  {'a' * 1_000}", "2  ", "3  b"], "Here is a preview of the result:\n"),
            ["a" * 83_000, "", "b"],
        ),
        (stub(["     1\ta", "     2", "     3\tb"]), ["a", "", "b"]),
    ],
    ids=["wrapped", "first ten", "first two", "continued rows", "clipped", "trimmed by an editor"],
)
def test_each_generation_of_preview(write, preview, record):
    history = section("Human: Go.", CALL, f"Tool: {preview}")
    assert outcomes(audited(write(history, record))) == {("preview", "verified", "lines")}
    assert problems(write(history, ["changed", *record[1:]])) == {"preview-mismatch"}
    assert problems(write(history, record[:1])) == {"preview-mismatch"}


@pytest.mark.parametrize(
    "path",
    [
        "/home/ada/my project/.agent/large_tool_results/c1",
        "C:\\Users\\Ada\\large_tool_results\\c1",
        "C:\\work/large_tool_results/c1",
        "/dcode-artifacts-fallback/large_tool_results/c1",
        "/var/folders/T/deepagents_large_results_k2/c1",
        "large_tool_results/c1",
    ],
)
def test_a_path_from_another_machine(write, path):
    found = audited(write(section(CALL, f"Tool: {stub(HEAD_AND_TAIL, path=path)}")))
    assert outcomes(found) == {("preview", "verified", "lines")}


@pytest.mark.parametrize(
    "before",
    [[], ["Human: Go.", "AI: "], ["Human: Go.", CALL, "Tool: A log:", "Human: quoted", "AI: quoted"]],
    ids=["opens the section", "calls are not shown", "after a result that quotes markers"],
)
def test_a_preview_counts_without_a_call_straight_before_it(write, before):
    earlier = section(CALL.replace("c1", "other"), "Tool: Done.")
    history = section(*before, f"Tool: {stub(HEAD_AND_TAIL)}", heading=f"Summarized at {LATER}")
    assert outcomes(audited(write(earlier + history))) == {("preview", "verified", "lines")}


def test_a_call_with_no_id(write):
    preview = stub(HEAD_AND_TAIL, path="/large_tool_results/unknown", call_id="")
    found = audited(write(section(CALL.replace("c1", ""), f"Tool: {preview}"), name="unknown"))
    assert outcomes(found) == {("preview", "verified", "lines")}


@pytest.mark.parametrize(
    "messages",
    [
        ["Human: Why did I get this?", "Tool: {}", "AI: It was large."],
        [CALL, "Tool: Done.", "AI: Yesterday's log had", "Tool: {}"],
        [CALL, "Tool: grep found {}"],
        ["AI: {}"],
    ],
)
def test_a_quoted_preview_is_no_link(write, messages):
    quoted = stub(HEAD_AND_TAIL, path="/large_tool_results/q", call_id="q")
    found = audited(
        write(section(*messages).replace("Tool: {}", f"Tool: {quoted}").replace(" {}\n", f" {quoted}\n"))
    )
    assert (found["links"], found["problems"]) == ([], [])


@pytest.mark.parametrize(
    "preview",
    [
        stub(HEAD_AND_TAIL, "A sample follows:"),
        stub(["L1| 行 1"]),
        stub(HEAD_AND_TAIL[:8]),
        stub(tabbed([1, 3])),
    ],
    ids=["introduction", "gutter", "short tail", "gap"],
)
def test_an_unknown_preview_is_never_sound(write, preview):
    assert problems(write(section(CALL, f"Tool: {preview}"))) == {"not-understood"}


@pytest.mark.parametrize("body", ['{"role": "user"}', "User: Hello", '<turn role="user">Hello</turn>'])
def test_an_unknown_form_of_history_is_never_sound(write, body):
    assert problems(write(section(body))) == {"history-damaged"}


def shape(text):
    history = parse_history(text)
    assert not history.damage
    return [[(m.role, m.text) for m in each.messages] for each in history.sections]


def test_one_file_mixes_headings_and_forms():
    text = section("Human: a", "AI: ", "Human:", heading=f"Compacted at {FIRST}")
    text += section('<message type="ai">b &lt; c</message>', heading=f"Offloaded at {LATER}")
    text += section(heading="Summarized at 2026-03-02T00:00:00+00:00")
    text += section("System: d", heading="Summarized at 2026-03-03T00:00:00+00:00")
    assert shape(text) == [
        [("user", "a"), ("assistant", ""), ("user", "")], [("assistant", "b < c")], [], [("system", "d")],
    ]  # fmt: skip


def test_a_history_that_the_agent_read_back_adds_no_section():
    earlier = section("Human: a")
    numbered = "\n".join(f"{number:6}\t{line}" for number, line in enumerate(earlier.splitlines(), 1))
    read = section(f"Tool: {numbered}", f"Tool: cat:\n\n{earlier.strip()}", heading=f"Summarized at {LATER}")
    assert len(shape(earlier + read)) == 2


def test_the_javascript_port():
    call = 'AI: model, 查一下[{"name":"fetch","args":{"a":null},"id":"c1","type":"tool_call"}]'
    messages = "Human: Hi, there", call, f"Tool: fetch, {stub(HEAD_AND_TAIL)}", "AI: 好undefined"
    text = section(*messages, heading="Summarized at 2026-07-02T09:14:03.120Z")
    assert [said for _, said in shape(text)[0]] == ["Hi, there", "查一下", stub(HEAD_AND_TAIL), "好"]
    assert parse_history(text).messages[1].tool_calls[0].args == {"a": None}


def test_a_function_call_and_media_by_id():
    call = '<message type="ai">\n  <content>Look.</content>\n  <function_call name="f">{}</function_call>'
    call += "\n</message>"
    assert shape(section(call, '<message type="human">See <image file_id="f1" /></message>')) == [
        [("assistant", "Look."), ("user", "See")]
    ]
