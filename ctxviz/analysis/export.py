"""A folder's files under the names that a copy gives them, written to a directory or a zip."""

import io
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from ctxviz.trail import wording
from ctxviz.trail.errors import Unusable
from ctxviz.trail.folder import File, Folder
from ctxviz.trail.progress import Progress, silently
from ctxviz.trail.text import encodable


def files_of(folder: Folder) -> dict[str, File]:
    """The records, and the recordings, transcripts and databases that go with them."""
    # A record that lives in a state comes along inside its transcript or database.
    files = {name: file for name, file in folder.records.items() if not (file.in_state and folder.companions)}
    for file in folder.companions:
        directory = f"{wording.TRAILS}/" * file.path.endswith(f"/{wording.TRAILS}/{file.name}")
        name = encodable(file.name)
        files[f"{directory}{len(files)}-{name}" if directory + name in files else directory + name] = file
    return files


def zipped(folder: Folder, files: Mapping[str, File] | None = None) -> bytes:
    """A zip that audits as the folder does. A file that cannot be read is left out."""
    files, data = files_of(folder) if files is None else files, io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for directory in () if any(file.in_state for file in folder.records.values()) else folder.covers:
            archive.mkdir(f"offload/{directory}", 0o755)
        # Otherwise a directory that the input never showed would count as lost.
        for directory in {wording.RESULTS, wording.HISTORY} - folder.covers:
            archive.writestr(f"offload/{directory}{wording.NOT_INCLUDED}", "")
        for name, file in files.items():
            try:
                with file.open() as source, archive.open(f"offload/{name}", "w", force_zip64=True) as member:
                    shutil.copyfileobj(source, member)
            except OSError:
                continue
    return data.getvalue()


def check_destination(to: Path, folders: list[Folder]) -> None:
    if to.exists() and (not to.is_dir() or any(to.iterdir())):
        raise Unusable(f"{to} is not empty. Give a new folder.")
    for path in (Path(folder.path) for folder in folders):
        if path.is_absolute() and to.resolve().is_relative_to(path.resolve()):
            raise Unusable(f"{to} is inside {path}, which must not change. Give a folder beside it.")


def write_files(files: Mapping[str, File], to: Path, progress: Progress = silently) -> dict[str, str]:
    """Gives the files that could not be written, each with the reason."""
    failures = {}
    for done, (name, file) in enumerate(files.items()):
        progress("Writing", done, len(files))
        try:
            # The name comes from a message, so it may be anything.
            if not (to / name).resolve().is_relative_to(to.resolve()) or PureWindowsPath(name).name == "..":
                raise ValueError("its name leads out of the folder")
            (to / name).parent.mkdir(parents=True, exist_ok=True)
            with file.open() as source, (to / name).open("xb") as copy:
                shutil.copyfileobj(source, copy)
        except (OSError, ValueError) as error:
            failures[name] = getattr(error, "strerror", None) or str(error)
    return failures
