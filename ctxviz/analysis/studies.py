"""All that an audit learns from one record alone, which any process can work out."""

from msgspec import Struct

from ctxviz.analysis.gists import HistoryGist, history_gist
from ctxviz.analysis.scan import Scan, survey
from ctxviz.trail import wording
from ctxviz.trail.folder import File, Folder

_STUDY = "study"


class Study(Struct, array_like=True, gc=False):
    scan: Scan
    history: HistoryGist | None


def study(folder: Folder, record: str) -> Study:
    file = folder.records[record]

    def work_out() -> Study:
        history = folder.history(record, keep=False)
        return Study(survey(file, wording.is_text_record(record)), history_gist(history) if history else None)

    return file.remember(_STUDY, work_out)


def is_studied(file: File) -> bool:
    return file.knows(_STUDY)


def adopt(folder: Folder, record: str, found: Study) -> None:
    """Take a study that was made without the folder's trails, unless they have a say in it."""
    if not (found.history and found.history.has_plain_form and folder.own_trails):
        folder.records[record].remember(_STUDY, lambda: found)
