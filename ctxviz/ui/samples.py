"""A folder to try the audit on, as it was recorded and as it might be found.

sample.zip is the Trail page's zip of `ctxviz run large-report`, with the scripted model.
"""

import zipfile
from functools import cache
from pathlib import Path

from ctxviz.trail import wording
from ctxviz.trail.folder import File
from ctxviz.ui.library import Library

SAMPLES = SOUND, DAMAGED = "sound-sample", "damaged-sample"


@cache
def library(name: str) -> Library:
    with zipfile.ZipFile(Path(__file__).with_name("sample.zip")) as archive:
        files = {
            member.filename: archive.read(member) for member in archive.infolist() if not member.is_dir()
        }
    damage = _damaged if name == DAMAGED else lambda path, data: data
    paths = {path: f"samples/{name}/{path.partition('/')[2]}" for path in files}
    return Library(uploads=[File.holding(paths[path], damage(path, data)) for path, data in files.items()])


def _damaged(path: str, data: bytes) -> bytes:
    """An edit to a line that no preview shows, and a history that has lost its last section."""
    if f"/{wording.RESULTS}/" in path:
        return data.replace(b"Record 4242: Lisbon", b"Record 4242: Leeds")
    if f"/{wording.HISTORY}/" in path:
        return data[: data.rindex(b"\n## ") + 1]
    return data
