"""A record of any size, with lines of any length, is paged, searched and scanned in small memory."""

import random
import tracemalloc

import pytest

from ctxviz.analysis import paging
from ctxviz.analysis.scan import scan
from ctxviz.sources.listing import local_file
from ctxviz.trail.folder import File
from tests.auditing import odd_text


@pytest.mark.parametrize("seed", range(20))
def test_pages_and_matches_agree_with_splitlines(monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(paging, "PAGE_BYTES", rng.choice([7, 64, 500]))
    text = "." + odd_text.text(rng, 40)
    file, lines, paged = File.holding("record", text.encode()), text.splitlines(), {}
    for index in range(len(paging.pages(file))):
        for number, part in paging.read_page(file, index):
            assert number in paged or paging.page_of(file, number) == index
            paged[number] = paged.get(number, "") + part
    assert list(paged.items()) == list(enumerate(lines, 1))
    assert scan(file).lines == len(lines)
    for needle in "LEDGER", "多少托盘", "&amp;":
        expected = {number for number, line in enumerate(lines, 1) if needle.lower() in line.lower()}
        found = paging.search(file, needle)
        assert {match.line for match in found} == expected or len(found) == paging.MOST_MATCHES


def test_an_empty_record_has_one_page():
    assert paging.read_page(File.holding("record", b""), 0) == [(1, "")]


def test_a_100_mb_record_with_a_10_mb_line(tmp_path):
    path, rows = tmp_path / "record", ("an ordinary row" + "." * 984 + "\n").encode() * 1_000
    with path.open("wb") as stream:
        stream.writelines([*[rows] * 90, "长".encode() * 3_333_333, b"the needle\nlast"])
    file = local_file(str(path), path.stat())

    tracemalloc.start()
    found, [match] = scan(file), paging.search(file, "The Needle")
    page, last = paging.read_page(file, match.page), paging.read_page(file, paging.page_of(file, 90_002))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    path.unlink()

    assert (found.lines, found.long_line, found.tail[-1]) == (90_002, 90_001, "last")
    assert match.line == page[0][0] == 90_001 and page[0][1].endswith("长the needle")
    assert last[-1] == (90_002, "last") and len(page[0][1]) <= 2 * paging.PAGE_BYTES
    assert peak < 40 << 20


@pytest.mark.parametrize("before_the_cut", [1, 10, 30, 35, 200])
def test_a_key_is_counted_once_wherever_a_long_line_is_cut(before_the_cut):
    padding = b"." * ((4 << 20) - before_the_cut)
    file = File.holding("record", b"first\n" + padding[6:] + b"sk-" + b"madeUp0123456789" * 2 + b" and on")
    assert scan(file).keys == ((2, "sk-••••••••"),)


@pytest.mark.parametrize("text", ["Größe: 12", "12\nnext", "next \ufffd line"])
def test_the_first_line_with_a_text_is_found_across_blocks(monkeypatch, text):
    file = File.holding("record", "one\r\nGröße: 12\r\nnext ".encode() + b"\xff line")
    for size in range(1, 12):
        monkeypatch.setattr(paging, "_SEARCH_BYTES", size)
        assert paging.first_line_with(file, text) == 2 + text.startswith("next")
        assert paging.first_line_with(file, text + "?") == 0
