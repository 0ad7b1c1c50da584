"""Study a large folder's records in a second process as well as in this one.

That process starts from the last record and this one from the first, so if it is slow or fails, this
one simply does more. multiprocessing would run the caller's script again, and threads share one core.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from ctxviz.analysis.studies import Study, adopt, is_studied, study
from ctxviz.sources.assembly import new_folder
from ctxviz.trail.collector import collector_paused
from ctxviz.trail.folder import File, Folder

WORTH_A_PROCESS = 32 << 20
"""Bytes. Fewer are read in the time that it takes to start one."""
_COST_OF_OPENING = 4 << 10


class _Order(NamedTuple):
    record: str
    path: bytes
    size: int


@contextmanager
def second_core(folder: Folder) -> Iterator[Callable[[], None]]:
    """Gives a function that takes in the studies that have arrived."""
    new = [(name, file) for name, file in folder.records.items() if file.local and not is_studied(file)]
    files = dict(reversed(new[1:]))  # The first is this process's, so a lone record is not studied twice.
    if sum(file.size + _COST_OF_OPENING for file in files.values()) < WORTH_A_PROCESS:
        yield lambda: None
        return
    _keep_buffers()
    with tempfile.TemporaryDirectory(prefix="ctxviz-") as scratch:
        orders, studies = Path(scratch, "orders"), Path(scratch, "studies")
        listed = [_Order(name, os.fsencode(file.local or ""), file.size) for name, file in files.items()]
        orders.write_bytes(msgspec.msgpack.encode(listed))
        studies.touch()
        # -P: the working directory may be the very folder under audit, and nothing is imported from it.
        command = [sys.executable, "-P", "-m", __name__, str(orders), str(studies)]
        with studies.open("rb") as arriving, subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            waiting, unfinished = iter(files), b""
            decode = msgspec.json.Decoder(Study).decode

            def collect() -> None:
                nonlocal unfinished
                *lines, unfinished = (unfinished + arriving.read()).split(b"\n")
                for line, record in zip(lines, waiting, strict=False):
                    adopt(folder, record, decode(line))

            try:
                yield collect
            finally:
                process.kill()


def _keep_buffers() -> None:
    """glibc gives large buffers back after each file, and faulting them in again takes a fifth of the time.

    It keeps twice the size of the largest block that it has seen freed, so it is shown one.
    """
    bytes(8 << 20)


@collector_paused()
def _study_all(orders: Path, studies: Path) -> None:
    _keep_buffers()
    folder = new_folder("")
    with studies.open("ab", buffering=0) as results:
        for record, path, size in msgspec.msgpack.decode(orders.read_bytes(), type=list[_Order]):
            folder.records = {record: File.on_disk(os.fsdecode(path), size)}
            results.write(msgspec.json.encode(study(folder, record)) + b"\n")


if __name__ == "__main__":
    _study_all(*map(Path, sys.argv[1:]))
