"""Audit folders that an agent may be writing to, without taking a half-written file for a loss."""

import os
import time
from bisect import bisect
from collections.abc import Callable
from dataclasses import replace

from ctxviz.analysis.audit import Audit, audit
from ctxviz.trail.folder import File, Folder
from ctxviz.trail.progress import Progress, silently

_FRESH_SECONDS = 3.0
_SETTLE_SECONDS = 0.15
_MOST_LOOKS = 15


def settled_audits(read: Callable[[], list[Folder]], progress: Progress = silently) -> list[Audit]:
    """Audit every folder. In one that is being written, a problem counts only if it is still there later."""
    audits = [audit(folder, progress) for folder in read()]
    for look in range(_MOST_LOOKS):
        doubtful = [each.folder for each in audits if each.problems and (look < 2 or _just_emptied(each))]
        if not any(is_being_written(folder) or _changed_since_listed(folder) for folder in doubtful):
            break
        time.sleep(_SETTLE_SECONDS)
        earlier = {each.folder.path: each for each in audits}
        audits = [_confirmed(audit(folder), earlier.get(folder.path)) for folder in read()]
    return audits


def is_being_written(folder: Folder) -> bool:
    """Every open page asks ten times a second."""
    times, now = folder.modified, time.time()
    return bisect(times, now - _FRESH_SECONDS) < bisect(times, now + _FRESH_SECONDS)


def _is_fresh(file: File) -> bool:
    return abs(time.time() - file.modified) < _FRESH_SECONDS


def _just_emptied(found: Audit) -> bool:
    """The stock backend empties a file before it writes it, and a busy disk can keep it so for a while."""
    files = (found.folder.records.get(problem.record or "") for problem in found.problems)
    return any(file and not file.size and _is_fresh(file) for file in files)


def _changed_since_listed(folder: Folder) -> bool:
    """An agent that had long been idle can write in the middle of an audit."""
    files = [*folder.records.values(), *folder.companions]
    try:
        return any(os.path.getmtime(f.local) != f.modified for f in files if f.local and f.modified)
    except OSError:
        return True


def _confirmed(found: Audit, earlier: Audit | None) -> Audit:
    """Without the problems that the earlier look did not find."""
    seen = {(problem.code, problem.record) for problem in earlier.problems} if earlier else set()
    doubtful = {problem.record for problem in found.problems if (problem.code, problem.record) not in seen}
    if not doubtful:
        return found
    findings = [f for f in found.findings if not f.is_problem or (f.code, f.record) in seen]
    links = [replace(link, status="unchecked") if link.record in doubtful else link for link in found.links]
    return replace(found, findings=findings, links=links)
