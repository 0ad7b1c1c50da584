"""What a reader has chosen. It lives in the URL, so a page can be reloaded or sent on."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress

import msgspec
from msgspec import Struct

from ctxviz.trail.folder import Folder
from ctxviz.trail.trail import Trail

REPLY = -1

_WITHIN_TEXT = ("view", "section", "line", "part", "search", "match")
_WITHIN_CALL = ("message", "record", *_WITHIN_TEXT)
_WITHIN_TRAIL = ("call", "earlier", "first", "last", "policy", *_WITHIN_CALL)
_WITHIN_FOLDER = ("thread", "rows", "filter", *_WITHIN_TRAIL)
_OUTDATES = {
    "source": ("folder", *_WITHIN_FOLDER),
    "folder": _WITHIN_FOLDER,
    "thread": _WITHIN_TRAIL,
    "call": ("earlier", *_WITHIN_CALL),
    "message": _WITHIN_CALL,
    "record": _WITHIN_CALL,
    "view": ("line", "part", "match"),
    "section": ("part",),
    "search": ("line", "part", "match"),
    "match": ("line", "part"),
    "line": ("part", "match"),
    "part": ("line", "match"),
    "step": _WITHIN_TRAIL,
    "run": ("source", "folder", *_WITHIN_FOLDER),
    "sort": ("rows",),
    "filter": ("rows",),
}


class Selection(Struct, frozen=True, omit_defaults=True):
    """Numbers count from 1, and 0 means that nothing was chosen."""

    source: str = ""
    """Which input: by default, the PATH that the dashboard was started with."""
    folder: str = ""
    thread: str = ""
    call: int = 0
    first: int = 0
    last: int = 0
    """The calls that the chart is zoomed to."""
    earlier: int = 0
    """The page of a long list of messages."""
    message: int = 0
    record: str = ""
    view: str = ""
    section: int = 0
    line: int = 0
    part: int = 0
    """The page of a record."""
    search: str = ""
    match: int = 0
    policy: str = ""
    """The settings on Tune that differ from the recorded ones, as JSON."""
    sort: str = ""
    filter: str = ""
    rows: int = 0
    """The page of a table."""
    after: str = ""
    """The thread after which a database's list goes on."""
    run: str = ""
    """The name of a run's folder."""
    scenario: str = ""
    manage: str = ""
    """The folder of the run that is being renamed or deleted."""
    step: int = 0
    lost: str = ""
    """The tour's second run."""

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> Selection:
        """A URL can hold anything, so a value that makes no sense is left out."""
        usable = {}
        for name, value in values.items():
            with suppress(msgspec.ValidationError):
                msgspec.convert({name: value}, cls, strict=False)
                usable[name] = value
        return msgspec.convert(usable, cls, strict=False)

    @property
    def chosen(self) -> dict[str, object]:
        return dict(msgspec.to_builtins(self))

    def changed(self, changes: Mapping[str, object]) -> Selection:
        """With the changes, and without whatever was chosen inside the things that changed."""
        outdated = {name for changed in changes for name in _OUTDATES.get(changed, ())}
        return self.parse({k: v for k, v in self.chosen.items() if k not in outdated} | dict(changes))


def folder_id(path: str) -> str:
    """A URL need not say where the host keeps its files."""
    return hashlib.sha256(ascii(path).encode()).hexdigest()[:10]


def address(folder: Folder, trail: Trail | None) -> dict[str, object]:
    return {"folder": folder_id(folder.path), "thread": trail.id if trail else ""}
