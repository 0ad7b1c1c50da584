"""The transcripts and databases that may come with a folder, and which folder each belongs to."""

import shutil
import sqlite3
import tempfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from ctxviz.sources.layout import Layout
from ctxviz.sources.listing import DATABASE_SIDECARS, TRANSCRIPT_SUFFIXES
from ctxviz.sources.states import State
from ctxviz.sources.transcripts import read_transcript
from ctxviz.trail.folder import File
from ctxviz.trail.progress import Progress
lazy from ctxviz.sources.checkpoints import read_checkpoints

_SQLITE = b"SQLite format 3\0"


def copy_database(file: File, files: Mapping[str, File], into: Path) -> Path:
    """Copy a SQLite database with the journal that may hold its newest changes."""
    copy = into / "copy.sqlite"
    for sidecar in "", *DATABASE_SIDECARS:
        target = Path(f"{copy}{sidecar}")
        target.unlink(missing_ok=True)
        if part := files.get(file.path + sidecar):
            with part.open() as source, target.open("wb") as stream:
                shutil.copyfileobj(source, stream)
    return copy


def header_of(file: File) -> bytes:
    try:
        return file.read(100)
    except OSError:
        return b""


def read_companion(file: File, files: Mapping[str, File], progress: Progress) -> tuple[list[State], str]:
    """The states in a file, and what is wrong with it. A file that is not an agent's gives neither."""
    if file.name.lower().endswith(TRANSCRIPT_SUFFIXES):
        return read_transcript(file)
    if not header_of(file).startswith(_SQLITE):
        return [], ""
    with tempfile.TemporaryDirectory(prefix="ctxviz-") as scratch:
        try:
            copy = copy_database(file, files, Path(scratch))
            with closing(sqlite3.connect(copy)) as database:
                kinds = dict(database.execute("SELECT name, type FROM sqlite_schema").fetchall())
            if kinds.get("checkpoints") != "table" or kinds.get("writes") != "table":
                return [], ""
            return read_checkpoints(copy, progress)
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:  # SQLite's errors quote damaged names.
            is_ours = b"checkpoint_ns" in file.read(1 << 16)
            return [], f"The checkpoint database is damaged: {error}." if is_ours else ""


def home_of(file: File, state: State | None, layouts: Mapping[str, Layout]) -> str | None:
    """The folder that a companion lies in or beside; failing that, the one that holds what it cites."""
    directory, cited = file.path.rpartition("/")[0], state.cited if state else set()

    def held(root: str) -> int:
        return sum(name in layouts[root].records for name in cited)

    if directory in layouts:
        return directory
    beside = [root for root in layouts if root.rpartition("/")[0] == directory]
    if len(beside) == 1:
        return beside[0]
    best = max(beside or layouts, key=held, default=None)
    if best is not None and (held(best) or (len(layouts) == 1 and cited)):
        return best
    return None
