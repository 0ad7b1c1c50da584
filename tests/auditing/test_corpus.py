"""Every case gives its known answer, as it was written and as it may arrive."""

import codecs
import re
import shutil
import unicodedata
import zipfile

import pytest

from ctxviz.analysis.export import zipped
from ctxviz.sources import load
from tests.auditing.commands import contents, ctxviz, printed_json
from tests.auditing.corpus import ANSWERS, assert_answer

pytestmark = pytest.mark.parametrize("name", sorted(ANSWERS))

CONVERSIONS = {
    "blind CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "careful CRLF": lambda data: re.sub(rb"(?<!\r)\n", b"\r\n", data),
    "BOM": lambda data: codecs.BOM_UTF8 + data,
    "BOM and CRLF": lambda data: codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n"),
}


def test_the_answer_is_right_and_the_input_is_unchanged(case, name):
    path = case(name)
    before = contents(path)
    assert_answer(name, path)
    assert ("PROBLEM" in ctxviz("audit", path).stdout) == bool(ANSWERS[name]["problems"])
    assert contents(path) == before


@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_converted_text_gives_the_same_answer(case, name, conversion):
    path = case(name)
    for file, data in contents(path).items():
        if not re.search(r"/media/|/blobs/|\.sqlite$", file):
            (path / file).write_bytes(CONVERSIONS[conversion](data))
    assert_answer(name, path)


def test_a_history_saved_with_cr_alone_gives_the_same_answer(case, name):
    path = case(name)
    for history in path.glob("**/conversation_history/*.md"):
        history.write_bytes(re.sub(rb"\r?\n", b"\r", history.read_bytes()))
    assert_answer(name, path)


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_an_archive_gives_the_same_answer(case, name, form, tmp_path):
    assert_answer(name, shutil.make_archive(tmp_path / "sent", form, case(name)))


class _FinderMember(zipfile.ZipInfo):
    def _encodeFilenameFlags(self):
        """Decomposed UTF-8, without the flag that says so."""
        return unicodedata.normalize("NFD", self.filename).encode(), self.flag_bits


def test_a_zip_from_finder_gives_the_same_answer(case, name, tmp_path):
    with zipfile.ZipFile(tmp_path / "Archive.zip", "w") as archive:
        for file, data in contents(case(name)).items():
            directory, _, base = f"My run/{file}".rpartition("/")
            archive.writestr(_FinderMember(f"{directory}/{base}"), data)
            archive.writestr(_FinderMember(f"__MACOSX/{directory}/._{base}"), b"\0\5\x16\7\xff")
            if f"{directory}/.DS_Store" not in archive.namelist():
                archive.writestr(f"{directory}/.DS_Store", b"\0\0\0\1Bud1\xff")
    assert_answer(name, tmp_path / "Archive.zip")


def test_our_own_zip_gives_the_same_answer(case, name, tmp_path):
    [folder] = load([case(name)])
    (tmp_path / "export.zip").write_bytes(zipped(folder))
    assert_answer(name, tmp_path / "export.zip")


def test_there_is_a_trail_to_chart(case, name):
    calls = printed_json("calls", case(name))["calls"]
    assert calls and all(sum(call["parts"].values()) == call["input_tokens"] > 0 for call in calls)
