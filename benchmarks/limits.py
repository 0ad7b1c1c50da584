"""Each limit in docs/limits.md, from both sides where that is costly, under a cap on memory and time."""

import gzip
import os
import re
import shutil
import sys
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import CTXVIZ, heading, row, timed
from ctxviz.sources import limits

CAP_GB, CAP_SECONDS = 2, 120
HEADING = b"## Summarized at 2026-01-01T00:00:00+00:00\n\n"
MESSAGE = b'{"role": "user", "content": "%b"}'
# The command ends in status 1 or 2 on purpose. A traceback, or a stop at either cap, shows in its output.
CAPPED = f'ulimit -v {CAP_GB << 20}; ulimit -t {CAP_SECONDS}; "$@" 2>&1; echo "status $?"'
OUTCOME = re.compile(r"^(ctxviz: |No problem|  \S).*", re.M)
"""A refusal, a clean verdict or the first finding."""


def _files(top: Path, number: int) -> Path:
    (results := top / "large_tool_results").mkdir()
    for name in range(number):
        os.mknod(results / str(name))
    return top


def _zip(top: Path, members: int, megabytes: int = 0) -> Path:
    with zipfile.ZipFile(top / "sent.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in range(members):
            archive.writestr(f"large_tool_results/{name}", bytes(megabytes << 20))
    return top / "sent.zip"


def _tar(top: Path, members: int, megabytes: int = 0, kind: bytes = tarfile.REGTYPE) -> Path:
    header = tarfile.TarInfo("large_tool_results/a")
    header.size, header.type = megabytes << 20, kind
    member = gzip.compress(header.tobuf(tarfile.GNU_FORMAT)) + gzip.compress(bytes(1 << 20)) * megabytes
    (top / "sent.tar.gz").write_bytes(member * members + gzip.compress(bytes(1024)))
    return top / "sent.tar.gz"


def _deep(top: Path) -> Path:
    top.joinpath(*"d" * limits.MAX_DEPTH, "large_tool_results").mkdir(parents=True)
    return top


def _file(name: str, opening: bytes, unit: bytes, times: int, ending: bytes = b"") -> Callable[[Path], Path]:
    def write(top: Path) -> Path:
        (top / name).parent.mkdir(exist_ok=True)
        with (top / name).open("wb") as file:
            file.writelines([opening, *[unit * 100] * (times // 100), ending])
        return top

    return write


HISTORY, ROW = "conversation_history/t.md", b"x" * 1_000
FITS = limits.MAX_PARSED_BYTES // 1_040
CASES = {
    "500,001 files in a directory": lambda top: _files(top, limits.MAX_FILES + 1),
    "499,000 files in a directory": lambda top: _files(top, limits.MAX_FILES - 1_000),
    "100,001 files in a zip": lambda top: _zip(top, limits.MAX_MEMBERS + 1),
    "100,001 files in a tar.gz": lambda top: _tar(top, limits.MAX_MEMBERS + 1),
    "65 directories deep": _deep,
    "A zip of 4.1 GB of zeros": lambda top: _zip(top, 42, 100),
    "A tar.gz of 40 GB of zeros": lambda top: _tar(top, 40, 1_024),
    "A tar.gz with a 3 GB name": lambda top: _tar(top, 1, 3_072, tarfile.GNUTYPE_LONGNAME),
    "A record of one 1 GB line": _file("large_tool_results/a", b"", ROW, 1_000_000),
    "A history just within 256 MB": _file(HISTORY, HEADING, b'<message type="ai">%b</message>\n' % ROW, FITS),
    "A history past 256 MB": _file(HISTORY, HEADING, b"AI: %b\n" % ROW, FITS + 20_000),
    "A history of 999,900 empty messages": _file(HISTORY, HEADING, b"AI:\n", limits.MAX_MESSAGES - 100),
    "A history of 50 million": _file(HISTORY, HEADING, b"AI:\n", 50_000_000),
    "A transcript just within 256 MB": _file("m.jsonl", b"", MESSAGE % ROW + b"\n", FITS),
    "A transcript past 256 MB": _file("m.jsonl", b"", MESSAGE % ROW + b"\n", FITS + 20_000),
    "A transcript of 50 million lists": _file("m.json", b"[%b" % (MESSAGE % b""), b",[]", 50_000_000, b"]"),
    "A transcript nested a million deep": _file("m.json", b"[%b," % (MESSAGE % b""), b"[", 1_000_000),
}


def measure(scratch: Path, repeats: int) -> None:
    heading(f"Limits, under {CAP_GB} GB and {CAP_SECONDS} s of CPU", "Input", "Cost", "Exit", "Outcome")
    for name in CASES:
        (top := scratch / "input").mkdir()
        # In a process of its own: a child's peak memory starts at its parent's.
        path = timed(sys.executable, "-m", __name__, name, top).output.strip()
        # Without --json, whose size would raise this process's peak, and so that of every later case.
        cost = timed("sh", "-c", CAPPED, "sh", *CTXVIZ, "audit", path)
        printed, _, status = cost.output.replace(str(top), "PATH").strip().rpartition("\n")
        outcome = OUTCOME.search(printed)
        row(name, cost, status, outcome[0].strip() if outcome else printed or "Stopped at the cap")
        shutil.rmtree(top)


if __name__ == "__main__":
    print(CASES[sys.argv[1]](Path(sys.argv[2])))
