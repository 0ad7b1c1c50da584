"""Mutate real inputs, and take each through every analysis: no traceback, and no hang.

Each parser gets ten minutes of CPU, or CTXVIZ_FUZZ_SECONDS.
`python -m benchmarks.fuzz PARSER...` runs only those parsers.
"""

import copy
import io
import json
import os
import random
import shutil
import signal
import sqlite3
import sys
import tarfile
import tempfile
import time
import traceback
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import msgspec

from benchmarks.measure import ROOT, heading, row
from ctxviz.analysis.audit import audit
from ctxviz.analysis.dropped import items_replaced
from ctxviz.analysis.export import zipped
from ctxviz.analysis.find import find
from ctxviz.analysis.restore import mend
from ctxviz.analysis.summaries import replacements
from ctxviz.analysis.tables import calls_csv
from ctxviz.sources import load
from ctxviz.trail.errors import Unusable

CPU_SECONDS, HANG_SECONDS = float(os.environ.get("CTXVIZ_FUZZ_SECONDS", 600)), 20
TOKENS = [
    b"\n", b"\r", b"\n\n", b"\0", b"\xff", b"\xed\xa0\xbd", b"\xef\xbb\xbf", b"\xe2\x80\xa8", b"<", b">",
    b"&#x110000;", b"\\ud83d", b"[", b"{", b"9", b"-", b"../", b"sk-", b"eyJ", b"://", b" ", b"a", b"\nAI: ",
    b"\nTool: ", b'<message type="tool">', b"</message>", b"<tool_call ", b"[{'name': ", b"}]", b'"',
    b"\n\n## Summarized at 9999-99-99T99:99:99Z\n\n", b"\n\n## Summarized at 0001-01-01T00:00:00+23:59\n\n",
]  # fmt: skip
VALUES = [
    None,
    True,
    0,
    -1,
    2**62,
    1e300,
    float("nan"),
    "",
    "tool",
    "text",
    "/..",
    "\0",
    [],
    {},
    [[]],
    [{}],
    [1],
]


def mutate_bytes(rng: random.Random, data: bytes) -> bytes:
    for _ in range(rng.choice([1, 1, 2, 8])):
        at, other = (rng.randrange(len(data) + 1) for _ in range(2))
        token, span = rng.choice(TOKENS), rng.choice([1, 4, 50, 2_000])
        insert, removed = rng.choice(
            [
                (token, 0),
                (token, len(token)),
                (token * rng.choice([300, 20_000]), 0),
                (rng.randbytes(1), 1),
                (data[other : other + span], rng.choice([0, span])),
                (b"", rng.choice([span, span, len(data)])),
            ]
        )
        data = data[:at] + insert + data[at + removed :]
    return data


def mutate_value(rng: random.Random, value: object, more: list[object], whole: bool = True) -> object:
    """Replace one part of a nested value, so that the change gets past the outer syntax."""
    if isinstance(value, list | dict) and value and (rng.random() < 0.9 or not whole):
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = mutate_value(rng, value[key], more)
        return value
    if isinstance(value, str) and rng.random() < 0.5:
        return mutate_bytes(rng, value.encode(errors="replace")).decode(errors="replace")
    return copy.deepcopy(rng.choice(VALUES + more))


def _text(rng: random.Random, path: Path) -> None:
    path.write_bytes(mutate_bytes(rng, path.read_bytes()))


def _transcript(rng: random.Random, path: Path) -> None:
    text = path.read_text("utf-8")
    if rng.random() < 0.3:
        return _text(rng, path)
    try:
        value = json.loads(text)
    except ValueError:
        value = [json.loads(line) for line in text.split("\n") if line]
    for _ in range(rng.choice([1, 5, 30])):
        value = mutate_value(rng, value, ["\ud83d"], whole=False)
    path.write_text(json.dumps(value))
    return None


def _archive(rng: random.Random, path: Path) -> None:
    packed = Path(shutil.make_archive(str(path.parent / "sent"), rng.choice(["zip", "tar", "gztar"]), path))
    data = bytearray(packed.read_bytes())
    for _ in range(rng.choice([1, 3, 10])):  # A zip's directory is at its end.
        data[rng.choice([rng.randrange(len(data)), -rng.randrange(min(600, len(data)))])] = rng.randrange(256)
    shutil.rmtree(path)
    packed.write_bytes(mutate_bytes(rng, bytes(data)) if rng.random() < 0.3 else data)


def _database(*columns: str) -> Callable[[random.Random, Path], None]:
    def mutate(rng: random.Random, path: Path) -> None:
        if rng.random() < 0.3:
            return _text(rng, path)
        table, column = rng.choice(columns).split(".")
        with closing(sqlite3.connect(path)) as database, database:
            rows = database.execute(f"SELECT rowid, {column} FROM {table}").fetchall()
            for rowid, data in rng.sample(rows, rng.choice([1, 3])):
                changed = mutate_bytes(rng, data)
                with suppress(msgspec.DecodeError):
                    if rng.random() < 0.7:
                        changed = msgspec.msgpack.encode(
                            mutate_value(rng, msgspec.msgpack.decode(data), [b""])
                        )
                database.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (changed, rowid))
        return None

    return mutate


PARSERS = {
    "history": ("*/**/conversation_history/*.md", _text),
    "transcript": ("*/messages.json", _transcript),
    "archive": ("*/offload", _archive),
    "checkpoint": ("*/checkpoints.sqlite", _database("checkpoints.checkpoint", "writes.value")),
    "recording": ("*/**/trails/*.sqlite", _database("events.data", "events.data", "bodies.data")),
}


def analyse(path: Path) -> list[str]:
    """The verdicts, which are none if the input is refused."""
    verdicts = []
    with suppress(Unusable):
        for folder in load([path, *path.glob("sent.*")]):
            found = audit(folder)
            verdicts.append(" ".join([found.verdict, found.contents, *found.not_checked]))
            mend(found)
            zipfile.ZipFile(io.BytesIO(zipped(folder)))
            for trail in folder.trails:
                calls_csv(trail).encode()
                find(folder, trail, "the")
                for each in replacements(trail)[:1]:
                    items_replaced(trail, each.call, trail.read(each.pieces))
    return verdicts


def trials(parser: str, scratch: Path) -> Iterator[Path]:
    """Mutated inputs without end. The nth is the same on every run, but for an archive's times."""
    seeds, (pattern, mutate) = scratch / "seeds", PARSERS[parser]
    if not seeds.exists():
        with tarfile.open(ROOT / "tests/auditing/corpus.tar.xz") as corpus:
            corpus.extractall(seeds, filter="data")
        shutil.unpack_archive(ROOT / "tests/recording/format-1.zip", seeds / "recorded")
    targets = sorted(path.relative_to(seeds) for path in seeds.glob(pattern))
    for number in count():
        rng = random.Random(f"{parser} {number}")
        target, trial = rng.choice(targets), scratch / "trial"
        shutil.rmtree(trial, ignore_errors=True)
        shutil.copytree(seeds / target.parts[0], trial)
        mutate(rng, trial.joinpath(*target.parts[1:]))
        yield trial


class Hung(BaseException):
    """Nothing that is under test catches it."""


def _hung(*_: object) -> None:
    raise Hung


def fuzz(parser: str, scratch: Path) -> int:
    """Gives the number of failures. The CPU that makes the inputs does not count towards the budget."""
    # CPU time decides, so that a busy machine makes no hang. The clock is for one that only waits.
    for alarm in signal.SIGPROF, signal.SIGALRM:
        signal.signal(alarm, _hung)
    started, used, slowest, failures = time.monotonic(), 0.0, 0.0, 0
    for number, trial in enumerate(trials(parser, scratch)):
        before = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        signal.alarm(HANG_SECONDS * 15)
        try:
            analyse(trial)
        except Exception, Hung:
            failures += 1
            print(f"{parser} {number}: {traceback.format_exc(-3)}", file=sys.stderr, flush=True)
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.alarm(0)
        spent = time.process_time() - before
        used, slowest = used + spent, max(slowest, spent)
        if used >= CPU_SECONDS:
            break
    elapsed = f"{time.monotonic() - started:.0f} s"
    row(parser, f"{used:.0f} s", elapsed, f"{number + 1:,}", failures, f"{slowest:.1f} s CPU")
    return failures


def measure(scratch: Path, repeats: int, parsers=tuple(PARSERS)) -> None:
    heading("Fuzzing", "Parser", "CPU", "Elapsed", "Inputs", "Tracebacks and hangs", "Slowest input")
    if failures := sum(fuzz(parser, scratch) for parser in parsers):
        sys.exit(f"{failures} inputs raised or hung.")


if __name__ == "__main__":
    if not sys.argv[1:] or set(sys.argv[1:]) - PARSERS.keys():
        sys.exit(f"Name one or more of: {', '.join(PARSERS)}")
    with tempfile.TemporaryDirectory(prefix="ctxviz-fuzz-") as directory:
        measure(Path(directory), 1, sys.argv[1:])
