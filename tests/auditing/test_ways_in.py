"""Every way of pointing at a folder."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from ctxviz.analysis.audit import audit
from ctxviz.cli import shared
from ctxviz.sources import Source
from ctxviz.trail.folder import File
from tests.auditing.commands import audited, audited_folders, contents, ctxviz, outcomes, problems, refusal
from tests.auditing.corpus import ANSWERS, assert_answer, facts

SEVERAL = ["tutorial", "record-deleted", "checkpoint-disk", "folder-only-plain", "history-write-failed"]


def uploaded(files):
    uploads = [File.holding(f"upload/{name}", data) for name, data in files.items()]
    return [audit(folder) for folder in Source(uploads=uploads).require()]


def test_a_folder_is_found_deep_in_a_source_tree_under_any_name(case, tmp_path):
    path = case("record-deleted", "repo/src/my app/数据/.cache")
    (path / "offload").rename(path / "workspace")
    (tmp_path / "repo/package.json").write_text('{"name": "app", "files": ["dist"], "type": "module"}')
    (tmp_path / "repo/README.md").write_text("# App")
    assert_answer("record-deleted", tmp_path / "repo")


@pytest.mark.parametrize("way", ["parent", "each", "zip", "twice"])
def test_several_folders_each_get_their_own_answer(case, tmp_path, way):
    paths = [case(name, f"runs/{name}") for name in SEVERAL]
    given = {
        "parent": [tmp_path / "runs"],
        "each": paths,
        "zip": [shutil.make_archive(tmp_path / "runs", "zip", tmp_path / "runs")],
        "twice": [tmp_path / "runs", *paths],
    }
    found = {each["path"].split("/")[-2]: facts(each) for each in audited_folders(*given[way])}
    assert found == {name: facts(ANSWERS[name]) for name in SEVERAL}


def test_a_folder_within_a_folder_is_audited_apart(case, tmp_path):
    case("folder-only", "outer")
    case("record-deleted", "outer/offload/sub")
    found = [facts(each) for each in audited_folders(tmp_path / "outer")]
    assert found == [facts(ANSWERS["folder-only"]), facts(ANSWERS["record-deleted"])]


@pytest.mark.parametrize("path", [".", "offload/", "./offload/../offload", "offload/conversation_history/.."])
def test_a_relative_path(case, monkeypatch, path):
    monkeypatch.chdir(case("folder-only"))
    assert_answer("folder-only", path)


def test_a_path_that_is_itself_a_symbolic_link(case, tmp_path):
    (tmp_path / "latest").symlink_to(case("folder-only") / "offload")
    assert_answer("folder-only", tmp_path / "latest")


def test_a_lone_results_directory(case):
    found = audited(case("folder-only") / "offload/large_tool_results")
    assert (found["records"], len(found["unreferenced"]), found["links"], found["problems"]) == (3, 3, [], [])


@pytest.mark.parametrize("way", ["directory", "file", "moved file", "renamed directory", "zip"])
def test_a_lone_history_leaves_its_previews_unchecked_and_not_missing(case, tmp_path, way):
    directory = case("folder-only") / "offload/conversation_history"
    [file] = directory.iterdir()
    path = {
        "directory": directory,
        "file": file,
        "moved file": shutil.copy(file, tmp_path / "from a colleague.txt"),
        "renamed directory": shutil.copytree(directory, tmp_path / "conversation_history (1)"),
        "zip": shutil.make_archive(tmp_path / "conversation_history", "zip", directory),
    }[way]
    found = audited(path)
    assert list(found["history"].values()) == list(ANSWERS["folder-only"]["history"].values())
    assert outcomes(found) == {("preview", "unchecked", None)} and not found["problems"]
    assert "could not be checked" in found["verdict"]


def test_a_folder_that_lost_its_whole_results_directory_is_not_sound(case):
    path = case("folder-only")
    shutil.rmtree(path / "offload/large_tool_results")
    assert problems(path) == {"missing-record"}


def test_a_lone_record(case):
    found = audited(next((case("folder-only") / "offload/large_tool_results").iterdir()))
    assert (found["records"], found["problems"]) == (1, [])


def test_a_lone_transcript_has_a_trail_and_unchecked_links(case):
    found = audited(case("tutorial") / "messages.json")
    assert {link["status"] for link in found["links"]} == {"unchecked"} and not found["problems"]


@pytest.mark.parametrize("name", ["records-swapped", "evicted-human", "image-blobs", "checkpoint-disk"])
@pytest.mark.parametrize("way", ["files", "directory", "zip"])
def test_loose_files_that_have_lost_their_directories(case, tmp_path, name, way):
    (flat := tmp_path / "flat").mkdir()
    for file, data in contents(case(name)).items():
        (flat / file.rpartition("/")[2]).write_bytes(data)
    zipped = shutil.make_archive(tmp_path / "sent", "zip", flat)
    assert_answer(name, *{"files": flat.iterdir(), "directory": [flat], "zip": [zipped]}[way])


def test_the_files_of_a_source_tree_are_not_taken_for_loose_records(case, tmp_path):
    (project := tmp_path / "project").mkdir()
    for name in "Makefile", "LICENSE", "package.json":
        (project / name).write_text("{}")
    assert "Nothing to read" in refusal("audit", project)
    assert "Nothing to read" in refusal("audit", shutil.make_archive(tmp_path / "sent", "zip", project))


@pytest.mark.parametrize("way", ["directory", "loose", "zip"])
def test_an_upload_gives_the_same_links(case, tmp_path, way):
    path = case("records-swapped")
    files = {
        "directory": {f"run/{name}": data for name, data in contents(path).items()},
        "loose": {name.rpartition("/")[2]: data for name, data in contents(path).items()},
    }.get(way) or {"run.zip": open(shutil.make_archive(tmp_path / "run", "zip", path), "rb").read()}  # noqa: SIM115
    [found] = uploaded(files)
    links = {(link.kind, link.record, link.status) for link in found.links}
    assert links == facts(ANSWERS["records-swapped"])["links"]


def test_litter_and_unrelated_files_are_passed_over(case):
    path = case("tutorial")
    for directory in path, path / "offload", *(path / "offload").iterdir():
        for name in ".DS_Store", "Thumbs.db", "._call_1", "desktop.ini", ".gitkeep":
            (directory / name).write_bytes(b"\0\xff\xfe")
    shutil.copytree(path / "offload", path / "__MACOSX/offload")
    unrelated = {
        "settings.json": {"messages": ["Hello", "Goodbye"], "files": {"/a": "b"}},
        "people.json": [{"role": "user", "name": "Ada"}, {"role": "admin", "content": "x"}],
        "offload/numbers.jsonl": 1,
    }
    for name, value in unrelated.items():
        (path / name).write_text(json.dumps(value))
    (path / "broken.json").write_text('{"a": [1, ')
    (path / "cache.db").write_bytes(b"not a database")
    assert_answer("tutorial", path)
    assert audited(path)["threads"] == ["messages.json"]


def test_a_zip_from_windows_has_backslashes_and_a_code_page(case, tmp_path):
    class Member(zipfile.ZipInfo):
        def _encodeFilenameFlags(self):
            return self.filename.encode("cp437"), 0

    with zipfile.ZipFile(tmp_path / "SENT.ZIP", "w") as archive:
        for name, data in contents(case("tutorial")).items():
            archive.writestr(Member(f"Données/{name}".replace("/", "\\")), data)
    assert_answer("tutorial", tmp_path / "SENT.ZIP")


@pytest.mark.parametrize(
    ("results", "history"),
    [
        ("tmp/deepagents_large_results_k2", "tmp/deepagents_conversation_history_x9"),
        ("tmp/deepagents_large_results_k2", "home/.deepagents/conversation_history"),
        ("tmp/dcode-artifacts-501/large_tool_results", "home/.deepagents/conversation_history"),
    ],
)
def test_the_command_line_agents_directories(case, tmp_path, results, history):
    offload, machine = case("cli-headings") / "offload", tmp_path / "machine"
    results = shutil.copytree(offload / "large_tool_results", machine / results)
    history = shutil.copytree(offload / "conversation_history", machine / history)
    assert_answer("cli-headings", results, history)
    assert_answer("cli-headings", machine)
    assert problems(history) == set()


def test_the_report_is_readable_and_the_exit_status_gates(case):
    sound, damaged = ctxviz("audit", case("tutorial")), ctxviz("audit", case("record-head-edited"))
    assert (sound.exit_code, damaged.exit_code) == (0, 1)
    assert "shown lines match" in sound.stdout and "Not checked:" in sound.stdout
    for part in "1 problem", "PROBLEM preview-mismatch", "expected:", "found:", "Likely cause:", "Remedy:":
        assert part in damaged.stdout


def test_long_work_shows_progress_on_a_terminal(case, capsys, monkeypatch):
    monkeypatch.setattr(shared, "_PATIENCE", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with shared.progress_bars() as progress:
        audit(*Source([case("tutorial")]).read(progress), progress)
    printed = capsys.readouterr()
    assert "Reading records" in printed.err and not printed.out


def test_auditing_a_plain_folder_loads_no_agent_library(case):
    command = [sys.executable, "-X", "importtime", "-m", "ctxviz", "audit", case("tutorial")]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "ctxviz.analysis.audit" in done.stderr
    assert not any(library in done.stderr for library in ("langchain", "deepagents", "streamlit", "plotly"))
