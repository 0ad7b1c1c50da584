"""An offload folder, wherever its files really are."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from typing import IO, Any

from ctxviz.trail.errors import Unusable
from ctxviz.trail.messages import Message
from ctxviz.trail.trail import Trail

_MOST_TROUBLES = 3


@dataclass(slots=True, eq=False)
class File:
    """A file on disk, in an archive, in an upload, in object storage or in an agent's state.

    A source hands out the same object until the file changes, so identity is a cache key.
    """

    path: str
    size: int
    open: Callable[[], IO[bytes]]
    """Raises OSError if the file cannot be read."""
    modified: float = 0.0
    local: str | None = None
    """Where SQLite or another process can open it, if it is on this machine's disk."""
    remote: bool = False
    in_state: bool = False
    _memo: dict[object, Any] = field(default_factory=dict)

    @classmethod
    def holding(cls, path: str, data: bytes) -> File:
        return cls(path, len(data), lambda: BytesIO(data))

    @classmethod
    def on_disk(cls, path: str, size: int, modified: float = 0.0) -> File:
        return cls(path.replace(os.sep, "/"), size, lambda: open(path, "rb"), modified, local=path)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def read(self, limit: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(limit)

    def knows(self, key: object) -> bool:
        return key in self._memo

    def remember[T](self, key: object, work_out: Callable[[], T], keep: bool = True) -> T:
        """Work something out once for this version of the file."""
        result: T = self._memo[key] if key in self._memo else work_out()
        if keep:
            self._memo[key] = result
        return result


@dataclass(slots=True)
class Section:
    """The messages that one summary replaced."""

    heading: str
    at: float
    messages: list[Message]


@dataclass(slots=True)
class History:
    sections: list[Section]
    damage: str = ""
    """What is wrong with the file, if anything."""
    damaged_line: int = 0
    damaged_section: int = -1
    has_plain_form: bool = False
    """Whether any section is in the form that escapes nothing, where a trail settles what is quoted."""

    @property
    def messages(self) -> list[Message]:
        return [*section.messages for section in self.sections]


@dataclass(frozen=True, slots=True)
class Unread:
    """A file that belongs with the folder, but could not be read."""

    path: str
    reason: str


@dataclass(eq=False, repr=False)
class Folder:
    path: str
    read_history: Callable[[Folder, str, bool], History | None]
    rebuild_trails: Callable[[Folder], list[Trail]]
    records: dict[str, File] = field(default_factory=dict)
    """By name below the folder, such as `large_tool_results/call_1`."""
    covers: set[str] = field(default_factory=set)
    """The record directories that the input shows whole. Only from these can a record be missing."""
    own_trails: list[Trail] = field(default_factory=list)
    """From recordings, transcripts and checkpoints."""
    companions: list[File] = field(default_factory=list)
    """The files that those trails came from."""
    unread: list[Unread] = field(default_factory=list)
    source: object = None
    """Keeps alive whatever the files are read from, such as an unpacked archive."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2] or self.path

    @cached_property
    def modified(self) -> list[float]:
        """The times of its files, in order. Some may lie in the future."""
        return sorted(file.modified for file in [*self.records.values(), *self.companions])

    def history(self, record: str, keep: bool = True) -> History | None:
        """The record as a history, or None if it is not one. Without `keep` it does not stay in memory."""
        return self.read_history(self, record, keep)

    def troubles(self, trail: Trail | None = None) -> list[str]:
        """The first few reasons why a trail may be incomplete, or missing."""
        files = [f"{each.path.rpartition('/')[2]}: {each.reason}" for each in self.unread[:_MOST_TROUBLES]]
        gaps = trail.gaps[:_MOST_TROUBLES] if trail else []
        return files + [f"The recording has a gap. {gap}" for gap in gaps]

    @cached_property
    def histories(self) -> dict[str, History]:
        return {name: history for name in self.records if (history := self.history(name))}

    @cached_property
    def trails(self) -> list[Trail]:
        """Newest first. A bare folder's are rebuilt from its histories."""
        trails = [trail for trail in self.own_trails if trail.calls] or self.rebuild_trails(self)
        return sorted(trails, key=lambda trail: trail.updated, reverse=True)


def pick_trail(folders: list[Folder], thread: str | None = None) -> tuple[Folder, Trail]:
    """The newest trail, or the newest with the given id or name."""
    trails = [(folder, trail) for folder in folders for trail in folder.trails]
    if not trails:
        causes = (*folder.troubles() for folder in folders)
        cause = next(causes, "No recording, transcript, checkpoint or history has a call.")
        raise Unusable(f"There is no trail here. {cause}")
    chosen = [(folder, trail) for folder, trail in trails if thread in (None, trail.id, trail.name)]
    if not chosen:
        known = ", ".join(trail.id for _, trail in trails[:10]) + (", …" if len(trails) > 10 else "")
        raise Unusable(f"There is no thread {thread!r}. The threads are: {known}")
    return max(chosen, key=lambda pair: pair[1].updated)
