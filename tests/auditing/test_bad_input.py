"""A bad file is a finding or a clear refusal, the rest is still audited, and nothing leads outside."""

import gc
import io
import json
import os
import shutil
import tarfile
import tempfile
import zipfile
from itertools import islice

import pytest

from benchmarks import fuzz
from ctxviz.analysis import audit as auditing
from ctxviz.sources import limits, load
from tests.auditing.commands import audited, contents, ctxviz, finding, problems, refusal
from tests.auditing.corpus import assert_answer

RECORD = "large_tool_results/call_2yfmGNC06iZf3zd1NsxkvKX3"
HISTORY = "conversation_history/437b930a-e4ec-e16e-ae92-b394a43e37bd.md"


@pytest.fixture
def offload(case):
    return case("folder-only") / "offload"


@pytest.fixture
def outside(offload, tmp_path):
    """A record that has been moved out of the input. Were it read, its link would be verified."""
    return (offload / RECORD).rename(tmp_path / "outside")


def statuses(path):
    return {link["record"]: link["status"] for link in audited(path)["links"]}


@pytest.mark.parametrize(
    ("name", "spoil", "code"),
    [
        (RECORD, lambda data: data.replace(b"\n", b"\n\xff", 7).replace(b"\xff", b"", 6), "unreadable-file"),
        ("large_tool_results/other", lambda data: data.decode().encode("utf-16"), "unreadable-file"),
        ("large_tool_results/other", lambda data: "完".encode()[:2], "unreadable-file"),
        (RECORD, lambda data: b"", "preview-mismatch"),
        (RECORD, lambda data: data[: len(data) // 2], "preview-mismatch"),
        (RECORD, lambda data: bytes(len(data)), "preview-mismatch"),
        ("conversation_history/other.md", lambda data: bytes(range(256)), "unreadable-file"),
        ("conversation_history/other.md", lambda data: b"", "history-damaged"),
        ("conversation_history/other.md", lambda data: b"## Summarized at 2026-0", "not-understood"),
        ("conversation_history/other.json", lambda data: b'{"version": 2, "turns": []}', "not-understood"),
        ("conversation_history/media/0123456789abcdef.png", lambda data: b"", "record-changed"),
    ],
)
def test_one_bad_file_is_a_finding_and_the_rest_is_audited(offload, name, spoil, code):
    before = statuses(offload)
    (offload / name).parent.mkdir(exist_ok=True)
    (offload / name).write_bytes(spoil((offload / RECORD).read_bytes()))
    assert [(each["code"], each["record"]) for each in audited(offload)["problems"]] == [(code, name)]
    assert {**statuses(offload), name: None} == {**before, name: None}


@pytest.mark.parametrize("name", ["folder-only", "folder-only-plain"])
def test_a_history_cut_inside_any_line_is_damaged(case, name):
    [history] = (case(name) / "offload/conversation_history").iterdir()
    data = history.read_bytes()
    for cut in range(60, len(data), 97):
        if b"\n" not in data[cut - 1 : cut + 1]:
            history.write_bytes(data[:cut])
            assert "history-damaged" in problems(history.parent.parent), cut


def test_a_cut_inside_a_character_is_reported_as_any_cut_is(offload):
    for name in RECORD, HISTORY:
        (offload / name).write_bytes((offload / name).read_bytes()[:-200] + "完".encode()[:2])
    assert {"history-damaged", "preview-mismatch"} <= problems(offload)
    assert statuses(offload)[RECORD] == "mismatch"


def test_a_cut_transcript_is_a_finding_and_the_folder_is_audited(case):
    transcript = case("folder-only") / "messages.json"
    transcript.write_bytes((case("tutorial") / "messages.json").read_bytes()[:2_000])
    assert "cut short" in finding("unreadable-file", transcript.parent)["message"]
    assert set(statuses(transcript.parent).values()) == {"verified"}


@pytest.mark.parametrize("kept", [0.02, 0.5, 0.9])
def test_a_cut_database_is_a_finding_and_the_folder_is_audited(case, kept):
    database = case("checkpoint-disk") / "checkpoints.sqlite"
    os.truncate(database, int(database.stat().st_size * kept))
    assert problems(database.parent) == {"unreadable-file"} and audited(database.parent)["history"]


def test_a_database_whose_error_is_not_text(case):
    database = case("checkpoint-disk") / "checkpoints.sqlite"
    database.write_bytes(database.read_bytes().replace(b"CREATE TABLE writes", b"CREATE \xff\xfeBLE writes"))
    assert problems(database.parent) == {"unreadable-file"}


def test_a_pipe_is_never_opened(offload):
    os.mkfifo(offload / "large_tool_results/pipe")
    os.mkfifo(offload / "messages.json")
    assert finding("unreadable-file", offload)["record"] == "large_tool_results/pipe"


def test_a_file_that_goes_after_it_was_listed_is_a_finding(offload):
    [folder] = load([offload])
    (offload / RECORD).unlink()
    (offload / HISTORY).unlink()
    assert {problem.record for problem in auditing.audit(folder).problems} == {RECORD, HISTORY}


def test_a_name_that_is_not_text_or_holds_an_escape_is_printed_harmlessly(offload):
    for name in b"\xff\xfe", b"\x1b[2J":
        with open(os.fsencode(offload / "large_tool_results") + b"/" + name, "wb") as file:
            file.write(b"\xff")
    printed = ctxviz("audit", offload)
    assert printed.exit_code == 1 and "\\x1b[2J" in printed.stdout and "\x1b" not in printed.stdout
    assert len(audited(offload)["problems"]) == 2


@pytest.mark.parametrize("cited", ["/../../outside", "/large_tool_results/../../../outside", "{outside}"])
def test_a_cited_path_never_leads_outside(offload, outside, cited):
    history = offload / HISTORY
    text = history.read_text().replace(f"/{RECORD}", cited.format(outside=outside))
    history.write_text(text)
    assert statuses(offload)["large_tool_results/outside"] == "missing"


def test_a_symbolic_link_to_the_outside_is_not_followed(offload, outside):
    (offload / RECORD).symlink_to(outside)
    assert "leads outside" in finding("unreadable-file", offload)["message"]
    assert statuses(offload)[RECORD] == "unchecked"


def test_a_symbolic_link_within_the_input_is_followed_and_a_loop_is_not(offload):
    (offload / RECORD).symlink_to((offload / RECORD).rename(offload / "moved.txt"))
    (offload / "loop").symlink_to(offload)
    assert_answer("folder-only", offload)


def test_a_linked_directory_is_not_followed(offload, tmp_path):
    results = offload / "large_tool_results"
    results.symlink_to(results.rename(tmp_path / "elsewhere"))
    assert problems(offload) == {"unreadable-file"} and set(statuses(offload).values()) == {"unchecked"}


@pytest.mark.parametrize("form", ["zip", "tar"])
def test_an_archive_neither_writes_nor_reads_outside(offload, outside, tmp_path, form):
    path, names = tmp_path / f"sent.{form}", [f"{'../' * 9}{tmp_path}/written.json", f"{tmp_path}/written.md"]
    with zipfile.ZipFile(path, "w") if form == "zip" else tarfile.open(path, "w") as archive:
        if form == "zip":
            (link := zipfile.ZipInfo(RECORD)).external_attr = 0o120777 << 16
            for name, data in [*contents(offload).items(), (link, str(outside)), *((n, "x") for n in names)]:
                archive.writestr(name, data)
        else:
            (offload / RECORD).symlink_to(outside)
            archive.add(offload, "")
            for name in names:
                archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    assert statuses(path)[RECORD] == "unchecked" and problems(path) == {"unreadable-file"}
    assert not list(tmp_path.glob("written.*"))


def test_a_tar_may_store_identical_records_as_hard_links(offload, tmp_path):
    os.link(offload / RECORD, offload / "large_tool_results/a_copy")
    assert problems(shutil.make_archive(tmp_path / "sent", "gztar", offload)) == set()


@pytest.mark.parametrize("form", ["zip", "gztar", "tar"])
def test_a_cut_archive_is_never_sound(offload, tmp_path, form):
    archive = shutil.make_archive(tmp_path / "sent", form, offload)
    with open(archive, "rb") as file:
        size = len(file.read().rstrip(b"\0"))
    for cut in range(size - 30, 0, -(size // 40 // 512 * 512 or 150)):
        os.truncate(archive, cut // 512 * 512 if form == "tar" else cut)
        result = ctxviz("audit", archive, "--json")
        assert result.exit_code and "missing-record" not in result.stdout, cut


def test_a_damaged_member_is_a_finding_and_the_rest_is_audited(offload, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "sent.zip", "w") as archive:
        for name, data in contents(offload).items():
            archive.writestr(name, data)
    record = (offload / RECORD).read_bytes()
    path.write_bytes(path.read_bytes().replace(record, record[:-1] + b"?"))
    assert finding("unreadable-file", path)["record"] == RECORD


@pytest.mark.parametrize(
    ("name", "data", "reason"),
    [
        ("absent", None, "does not exist"),
        ("notes.txt", b"Hello", "Nothing to read"),
        ("empty.json", b"", "Nothing to read"),
        ("empty.zip", b"", "not a whole archive"),
        ("text.tar.gz", b"Hello", "not a whole archive"),
    ],
)
@pytest.mark.parametrize("command", [["audit"], ["calls"], ["find", "text"], ["restore", "--to", "mended"]])
def test_unusable_input_is_refused_with_the_reason(tmp_path, command, name, data, reason):
    if data is not None:
        (tmp_path / name).write_bytes(data)
    assert reason in refusal(command[0], tmp_path / name, *command[1:])


def test_what_an_archive_was_unpacked_to_is_private_and_goes(offload, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    folders = load([shutil.make_archive(tmp_path / "sent", "zip", offload)])
    assert [path.stat().st_mode & 0o777 for path in scratch.iterdir()] == [0o700]
    del folders
    gc.collect()
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("form", [None, "zip", "gztar"])
@pytest.mark.parametrize(("limit", "reason"), [("MAX_FILES", "more than 2 files"), ("MAX_DEPTH", "nested")])
def test_input_past_a_limit_is_refused(case, tmp_path, monkeypatch, form, limit, reason):
    case("folder-only", "top/a/b")
    path = shutil.make_archive(tmp_path / "sent", form, tmp_path / "top") if form else tmp_path / "top"
    monkeypatch.setattr(limits, limit.replace("FILES", "MEMBERS") if form else limit, 2)
    assert reason in refusal("audit", path)


def test_an_archive_that_says_it_is_too_large_is_refused_unread(tmp_path):
    (member := tarfile.TarInfo(RECORD)).size = limits.MAX_UNPACKED_BYTES + 1
    (tmp_path / "sent.tar").write_bytes(member.tobuf())
    assert "unpacks to more than 4 GB" in refusal("audit", tmp_path / "sent.tar")


@pytest.mark.parametrize(("limit", "files"), [("PARSED_BYTES", 2), ("MESSAGES", 1), ("JSON_CONTAINERS", 1)])
def test_a_history_or_transcript_past_a_limit_is_a_finding(case, monkeypatch, limit, files):
    monkeypatch.setattr(limits, f"MAX_{limit}", 3)
    assert ["the limit" in each["message"] for each in audited(case("tutorial"))["problems"]] == [
        True
    ] * files


def test_a_tar_header_that_claims_to_be_huge_is_not_read(tmp_path):
    (header := tarfile.TarInfo("name")).type, header.size = tarfile.GNUTYPE_LONGNAME, 1 << 30
    (tmp_path / "sent.tar").write_bytes(tarfile.TarInfo("dir/a").tobuf() + header.tobuf(tarfile.GNU_FORMAT))
    assert "a header claims an impossible size" in refusal("audit", tmp_path / "sent.tar")


@pytest.mark.parametrize("parser", fuzz.PARSERS)
def test_mutated_input_gives_a_report_or_a_refusal(parser, tmp_path):
    verdicts = [fuzz.analyse(trial) for trial in islice(fuzz.trials(parser, tmp_path), 40)]
    assert any(verdict.startswith("1 problem") for each in verdicts for verdict in each)


@pytest.mark.parametrize("depth", [300, 100_000])
def test_a_deeply_nested_transcript_is_a_finding(tmp_path, depth):
    opening = json.dumps([{"role": "user", "content": "?"}]).removesuffix('"?"}]')
    (tmp_path / "deep.json").write_text(opening + "[" * depth + "]" * depth + "}]")
    assert "nested more than" in finding("unreadable-file", tmp_path)["message"]
