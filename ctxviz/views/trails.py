"""Every trail of an input, by the name that people know it by."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from ctxviz.agents.runs import RunState
from ctxviz.analysis.totals import totals
from ctxviz.trail.folder import Folder
from ctxviz.trail.text import headline
from ctxviz.trail.trail import Trail


@dataclass(frozen=True, eq=False)
class Entry:
    folder: Folder
    trail: Trail | None
    """None for a folder in which no trail can be made out."""
    run: RunState | None
    where: str

    @property
    def thread(self) -> str:
        return self.trail.id if self.trail else ""

    @property
    def name(self) -> str:
        if not self.trail:
            return self.where
        if not self.run:
            return headline(self.trail.name, 80)
        # A recording keeps the name that the run had then, with a label after it for a second thread.
        label = "" if self.trail.id == self.run.thread else self.trail.name.rpartition(": ")[2]
        return ": ".join(filter(None, [self.run.name, label]))

    @property
    def started(self) -> str:
        seconds = self.trail.started if self.trail else 0
        return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds)) if 1e5 < seconds < 1e10 else ""

    @property
    def label(self) -> str:
        return " · ".join(
            filter(None, [self.name, self.started[5:] or self.where * (self.where != self.name)])
        )

    @property
    def mishap(self) -> str:
        """How it ended, if not well."""
        if self.run and self.run.status in ("failed", "stopped", "interrupted"):
            return self.run.status
        return "failed" if self.trail and (self.trail.calls[-1].error or self.trail.failed_result) else ""

    @property
    def model(self) -> str:
        if not self.trail:
            return ""
        return "scripted model" if self.trail.scripted else self.trail.calls[0].model

    @property
    def calls(self) -> int:
        return len(self.trail.calls) if self.trail else 0

    @property
    def peak(self) -> int:
        return totals(self.trail).peak_tokens if self.trail else 0

    @property
    def estimated(self) -> bool:
        return bool(self.trail and totals(self.trail).estimated)


def places(folders: Sequence[Folder]) -> dict[Folder, str]:
    """As much of the end of each path as tells it from the others."""
    parts = {folder: folder.path.split("/") for folder in folders}
    levels = zip(*(each[:-1] for each in parts.values()), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return {folder: "/".join(each[shared:]) for folder, each in parts.items()}


def entries_of(folders: list[Folder], run_of: Callable[[Folder], RunState | None]) -> list[Entry]:
    """Newest first."""
    entries = [
        Entry(folder, trail, run, where)
        for folder, where in places(folders).items()
        for run in [run_of(folder)]
        for trail in folder.trails or (None,)
    ]
    return sorted(entries, key=lambda entry: entry.trail.updated if entry.trail else -1, reverse=True)
