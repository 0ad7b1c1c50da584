import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from deepagents import create_deep_agent
from deepagents.backends import CompositeBackend
from langgraph.checkpoint.memory import InMemorySaver

import ctxviz
from ctxviz.agents import layers
from ctxviz.agents.safe_backend import SafeBackend
from ctxviz.agents.scenarios import lost_record
from ctxviz.agents.scripted.model import ScriptedModel
from ctxviz.agents.scripted.script import use
from ctxviz.analysis.audit import audit
from ctxviz.sources import load
from ctxviz.trail.wording import section_heading

RECORD, HISTORY = "/large_tool_results/call_1", "/conversation_history/session_1.md"
MESSAGE = "/conversation_history/0b0f7f0e-6a3c-4d0e-9f51-3c1c7d2b8a10.md"


def section(text):
    return f"{section_heading('2025-01-01T00:00:00+00:00')}\n\n{text}\n\n"


def files(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.suffix != ".lock"}


@pytest.fixture
def backend(tmp_path):
    backend = ctxviz.safe_backend(tmp_path / "run")
    for path, text in (
        (RECORD, "needle"),
        (HISTORY, section("needle")),
        (MESSAGE, "long"),
        ("/a/b.txt", "hay"),
    ):
        assert backend.write(path, text).path == path
    (tmp_path / "run/trails/run.json").write_text("needle secret")
    (tmp_path / ".env").write_text("needle secret")
    (tmp_path / "run/to-trails").symlink_to("trails")
    (tmp_path / "run/to-records").symlink_to("large_tool_results")
    (tmp_path / "run/a/to-env").symlink_to(tmp_path / ".env")
    (tmp_path / "run/a/to-state").symlink_to(tmp_path / "run/trails/run.json")
    return backend


def agent_on(backend, folder, scripts=None, tools=(), **policy):
    model, policy = ScriptedModel(scripts=scripts or {}), ctxviz.Policy(window=12_000, **policy)
    middleware = layers.middleware(policy, model, backend)
    agent = create_deep_agent(
        model, tools, backend=backend, middleware=middleware, checkpointer=InMemorySaver()
    )
    return agent.with_config(callbacks=[ctxviz.Recorder(folder)], configurable={"thread_id": "t"})


@pytest.mark.parametrize("form", ["sync", "async", "composite"])
def test_the_loss_that_lost_record_shows_does_not_happen(tmp_path, form):
    backend = ctxviz.safe_backend(tmp_path)
    backend = CompositeBackend(backend, {}) if form == "composite" else backend
    agent = agent_on(backend, tmp_path, lost_record.SCRIPTS, [lost_record.export_ledger], offload_at=500)
    for text in [*lost_record.REQUESTS, lost_record.QUESTION]:
        request = {"messages": text}
        result = asyncio.run(agent.ainvoke(request)) if form == "async" else agent.invoke(request)

    assert "March refund" in result["messages"][-1].text
    found = audit(load([tmp_path])[0])
    assert len(found.links) == 2 and not found.problems


def test_the_library_loses_no_history_to_a_lone_surrogate(tmp_path):
    agent = agent_on(ctxviz.safe_backend(tmp_path), tmp_path, summarise_at=3_000, keep=("messages", 1))
    turns = [f"Turn {number} \ud800 " + "padding " * 400 for number in range(4)]
    for text in turns:
        agent.invoke({"messages": text})

    [folder] = load([tmp_path])
    [history] = folder.histories.values()
    assert len(history.sections) > 1 and "Turn 0 " in history.messages[0].text
    assert not audit(folder).problems


def test_overlapping_invocations_of_one_thread_lose_no_history(tmp_path):
    both_have_read = threading.Barrier(2)

    class Overlapping(SafeBackend):
        racing = False

        def edit(self, *arguments, **options):
            if self.racing:
                both_have_read.wait(60)
            return super().edit(*arguments, **options)

    backend = Overlapping(tmp_path)
    turns = [f"Turn {number} " + "padding " * 400 for number in range(5)]
    agent = agent_on(
        backend, tmp_path, dict.fromkeys(turns, "Noted."), summarise_at=3_000, keep=("messages", 1)
    )
    for text in turns[:3]:
        agent.invoke({"messages": text})
    [history] = load([tmp_path])[0].histories.values()

    backend.racing, start = True, agent.get_state({"configurable": {"thread_id": "t"}}).config
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda text: agent.invoke({"messages": text}, start), turns[3:]))

    [folder] = load([tmp_path])
    assert [len(each.sections) for each in folder.histories.values()] == [len(history.sections) + 2]
    assert not audit(folder).problems


def test_the_same_record_keeps_its_path(backend):
    other = backend.write(RECORD, "different").path
    assert other != RECORD
    assert (backend.write(RECORD, "needle").path, backend.write(RECORD, "different").path) == (RECORD, other)


def test_a_lone_surrogate_empties_nothing(tmp_path):
    backend = ctxviz.safe_backend(tmp_path)
    backend.write(RECORD, "a\ud800b\r\n")
    backend.write(HISTORY, section("first"))
    assert not backend.edit(HISTORY, section("first"), section("first") + section("\udfff")).error
    assert (tmp_path / RECORD[1:]).read_bytes() == b"a\\ud800b\r\n"
    assert (tmp_path / HISTORY[1:]).read_text() == section("first") + section("\\udfff")


def test_overlapping_writers_keep_every_section(tmp_path):
    def append(number):
        # As deepagents does it, but each from the same stale reading.
        backend, new = ctxviz.safe_backend(tmp_path), section(f"writer {number}.")
        return (
            backend.edit(HISTORY, section("0"), section("0") + new)
            if number % 2
            else backend.write(HISTORY, new)
        )

    ctxviz.safe_backend(tmp_path).write(HISTORY, section("0"))
    with ThreadPoolExecutor(8) as pool:
        assert not any(result.error for result in pool.map(append, range(16)))
    stored = (tmp_path / HISTORY[1:]).read_text()
    assert stored.startswith(section("0")) and all(stored.count(f"writer {n}.") == 1 for n in range(16))


def test_a_write_that_fails_leaves_the_old_file_whole(backend, tmp_path, monkeypatch):
    def half(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    before = files(tmp_path)
    monkeypatch.setattr("pathlib.Path.write_bytes", half)
    assert "No space" in backend.write(HISTORY, section("more")).error
    assert "No space" in backend.edit("/a/b.txt", "hay", "straw").error
    assert files(tmp_path) == before


def test_the_agents_own_tools_change_no_record_and_no_recording(backend, tmp_path):
    attempts = [
        *(use("delete", file_path=path) for path in (RECORD, HISTORY, "/large_tool_results", "/", "/trails")),
        use("delete", file_path="/to-records/call_1"),
        use("edit_file", file_path=RECORD, old_string="needle", new_string="needles"),
        use("edit_file", file_path=HISTORY, old_string="needle", new_string=""),
        use("edit_file", file_path="/a/to-state", old_string="needle", new_string=""),
        *(
            use("write_file", file_path=path, content="x")
            for path in (
                HISTORY,
                MESSAGE,
                "/conversation_history/notes.md",
                "/blobs",
                f"{RECORD}x/y",
                "/TRAILS/x",
            )
        ),
    ]
    answers = []

    def meddle(seen):
        answers.clear()
        for attempt in attempts:
            answers.append((yield attempt))  # noqa: PERF401
        return "done"

    before = files(tmp_path / "run")
    agent_on(backend, tmp_path / "elsewhere", {"go": meddle}).invoke({"messages": "go"})
    assert len(answers) == len(attempts) and all(answer.startswith("Error") for answer in answers)
    assert files(tmp_path / "run") == before


def test_records_below_an_artifacts_root_are_kept_too(backend):
    backend.write(f"/artifacts{RECORD}", "text")
    assert backend.delete("/artifacts").error and not backend.read(f"/artifacts{RECORD}").error


def test_media_can_be_stored_again_but_not_replaced(backend):
    image = "/conversation_history/media/0123456789abcdef.png"
    uploads = [(image, b"\x89"), (image, b"\x89"), (image, b"x"), (RECORD, b"x"), ("/trails/x", b"x")]
    assert [bool(each.error) for each in backend.upload_files(uploads)] == [False, False, True, True, True]


@pytest.mark.parametrize(
    "path",
    ["/trails/run.json", "trails/./run.json", "/to-trails/run.json", "/a/to-state", "/../.env", "/a/to-env"],
)
def test_nothing_hidden_can_be_read(backend, path):
    assert backend.read(path).error and asyncio.run(backend.aread(path)).error
    assert backend.download_files([path])[0].content is None
    assert backend.grep("secret", path).matches == []


def test_nothing_hidden_is_listed_or_found(backend):
    listed = [*backend.ls("/").entries, *backend.ls("/a").entries, *backend.glob("**/*").matches]
    assert "/a/b.txt" in str(listed) and not any(
        word in str(listed) for word in ("trails", "to-env", "to-state")
    )
    assert backend.ls("/trails").error
    for found in backend.grep("secret", max_count=0), asyncio.run(backend.agrep("secret", "/")):
        assert (found.matches, found.truncated, found.error) == ([], False, None)
    assert [match["path"] for match in backend.grep("needle", glob="*.md").matches] == [HISTORY]
    assert backend.grep("needle", max_count=1).truncated


def test_the_agents_other_files_behave_as_usual(backend):
    assert not backend.write("/a/b.txt", "one one").error
    assert backend.edit("/a/b.txt", "one", "two").error
    assert backend.edit("/a/b.txt", "one", "two", replace_all=True).occurrences == 2
    assert backend.read("/a/b.txt").file_data["content"] == "two two"
    assert not backend.delete("/a/b.txt").error and backend.read("/a/b.txt").error
