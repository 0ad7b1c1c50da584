"""An audit of 1 GB beside a plain pass over the same files, and the commands that must feel instant."""

import json
import random
import shutil
import sys
import tarfile
from pathlib import Path

from benchmarks.measure import CTXVIZ, ROOT, heading, middle, row, size_of, timed
from benchmarks.text import tickets

FLOOR = """
import pathlib, sys
print(sum(len(path.read_text("utf-8").splitlines()) for path in pathlib.Path(sys.argv[1]).glob("[cl]*/*")))
"""
PHRASES = {"early": "Fetching report 3.", "common": "OPS-44", "absent": "nowhere at all"}


def _reports(folder: Path, threads: int = 200) -> None:
    """20,000 files, in which a preview cites every result."""
    from benchmarks.feed import feed

    for thread in range(threads):
        feed(folder, 99, f"t{thread}", 50_000, 1, window=10_000)


def _chinese(folder: Path) -> None:
    rng = random.Random(7)
    pool = [json.dumps(tickets(rng, 270), ensure_ascii=False) for _ in range(100)]
    (results := folder / "large_tool_results").mkdir(parents=True)
    for number in range(20_000):
        (results / f"call_{number}").write_text(f"[{number}, {rng.choice(pool)}]", "utf-8")


def _thread(folder: Path, calls: int) -> None:
    from benchmarks.feed import feed

    feed(folder, calls)


def _histories(folder: Path) -> None:
    """Nothing but messages, each of which has to be parsed."""
    _thread(folder, 1_000)
    shutil.rmtree(folder / "trails")
    [history] = (folder / "conversation_history").iterdir()
    for number in range(100):
        history.with_name(f"{number}.md").write_bytes(history.read_bytes() + b"\n" * (number + 1))


BUILDS = {
    "reports": _reports,
    "a tenth of the reports": lambda folder: _reports(folder, 20),
    "Chinese one-line JSON": _chinese,
    "histories": _histories,
    "1,000 calls": lambda folder: _thread(folder, 1_000),
    "10,000 calls": lambda folder: _thread(folder, 10_000),
}


def _build(name: str, folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    # In a process of its own: a child's peak memory starts at its parent's.
    timed(sys.executable, "-m", __name__, name, folder)
    return folder


def _against_floor(name: str, folder: Path, repeats: int) -> None:
    commands = [sys.executable, "-c", FLOOR, folder], [*CTXVIZ, "audit", folder, "--json"]
    pairs = [[timed(*command) for command in commands] for _ in range(repeats)]
    floor, audit = map(middle, zip(*pairs, strict=True))
    [found] = json.loads(audit.output)["folders"]
    size = (size_of(folder) - size_of(folder / "trails")) / 1e9
    what = f"{name}: {size:.2f} GB, {found['records']:,} files, {len(found['links']):,} links"
    row(what, floor, audit, f"{audit.wall / floor.wall:.1f}")


def measure(scratch: Path, repeats: int) -> None:
    def time(what: str, *arguments: object) -> None:
        row(what, middle(timed(*CTXVIZ, *arguments) for _ in range(repeats)))

    heading("Audit", "Input", "Plain pass", "Audit", "Ratio")
    for name in list(BUILDS)[:4]:
        folder = _build(name, scratch / "folder")
        if (folder / "trails").exists():
            _against_floor(f"{name}, recorded", folder, repeats)
            shutil.rmtree(folder / "trails")
        _against_floor(name, folder, repeats)

    heading("Audit and Find, from the command line", "Command", "Cost")
    with tarfile.open(ROOT / "tests/auditing/corpus.tar.xz") as corpus:
        corpus.extractall(scratch / "corpus", filter="data")
    time("Audit a small folder", "audit", scratch / "corpus/tutorial")
    time("Audit a small folder and its checkpoints", "audit", scratch / "corpus/checkpoint-disk")
    for name in "1,000 calls", "10,000 calls":
        time(f"Audit {name}", "audit", _build(name, folder))
        for kind, phrase in PHRASES.items():
            time(f"Find {kind} text in {name}", "find", folder, phrase)


if __name__ == "__main__":
    BUILDS[sys.argv[1]](Path(sys.argv[2]))
