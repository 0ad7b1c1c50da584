"""Survey a large folder's records in a second process, while this one reads histories and trails.

That process starts from the last record and this one from the first, so if it is slow or fails, this
one simply does more. multiprocessing would run the caller's script again, and threads share one core.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import msgspec

from ctxviz.analysis.scan import SURVEY, Scan, survey
from ctxviz.trail.folder import File

WORTH_A_PROCESS = 64 << 20
"""Bytes. Fewer are read in the time that it takes to start one."""


@contextmanager
def second_core(records: Mapping[str, File]) -> Iterator[Callable[[], None]]:
    """Gives a function that hands each file the survey of it that has arrived, if any."""
    files = [file for file in reversed(list(records.values())) if file.local and not file.knows(SURVEY)]
    if sum(file.size for file in files) < WORTH_A_PROCESS:
        yield lambda: None
        return
    with tempfile.TemporaryDirectory(prefix="ctxviz-") as scratch:
        paths, surveys = Path(scratch, "paths"), Path(scratch, "surveys")
        paths.write_bytes(b"\0".join(os.fsencode(file.local or "") for file in files))
        surveys.touch()
        # -P: the working directory may be the very folder under audit, and nothing is imported from it.
        command = [sys.executable, "-P", "-m", __name__, str(paths), str(surveys)]
        with surveys.open("rb") as arriving, subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            waiting, unfinished = iter(files), b""
            decode = msgspec.json.Decoder(Scan).decode

            def collect() -> None:
                nonlocal unfinished
                *lines, unfinished = (unfinished + arriving.read()).split(b"\n")
                for line, file in zip(lines, waiting, strict=False):
                    file.remember(SURVEY, partial(decode, line))

            try:
                yield collect
            finally:
                process.kill()


def _survey_all(paths: Path, surveys: Path) -> None:
    with surveys.open("ab", buffering=0) as results:
        for path in map(os.fsdecode, paths.read_bytes().split(b"\0")):
            results.write(msgspec.json.encode(survey(File(path, 0, partial(_open, path)))) + b"\n")


def _open(path: str) -> IO[bytes]:
    return open(path, "rb")


if __name__ == "__main__":
    _survey_all(*map(Path, sys.argv[1:]))
