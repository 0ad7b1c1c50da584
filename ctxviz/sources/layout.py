"""Work out, from names, which files make up which folders."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

from ctxviz.recording import events
from ctxviz.sources import archives
from ctxviz.sources.histories import opens_like_history
from ctxviz.sources.listing import DATABASE_SIDECARS, DATABASE_SUFFIXES, TRANSCRIPT_SUFFIXES, Listing
from ctxviz.trail.folder import File, Unread
from ctxviz.trail.text import encodable
from ctxviz.trail.wording import (
    BLOB_NAME,
    BLOBS,
    CLI_ARTIFACTS,
    HISTORY,
    MEDIA,
    NOT_INCLUDED,
    RESULTS,
    TRAILS,
    USER_MESSAGE_NAME,
    record_directory,
)


@dataclass
class Layout:
    records: dict[str, File] = field(default_factory=dict)
    recordings: list[File] = field(default_factory=list)
    covers: set[str] = field(default_factory=set)
    unread: list[Unread] = field(default_factory=list)

    def add(self, directory: str, file: File) -> None:
        # macOS stores accented names decomposed, and messages cite them composed.
        self.records[f"{directory}/{unicodedata.normalize('NFC', encodable(file.name))}"] = file


def lay_out(listings: list[Listing]) -> tuple[dict[str, Layout], list[File]]:
    """Folders by path, and the files that may be transcripts or checkpoints."""
    layouts: defaultdict[str, Layout] = defaultdict(Layout)
    companions: list[File] = []
    for listing in listings:
        companions += _place(listing, layouts)
    _join_parts(layouts)
    return dict(sorted(layouts.items())), companions


def _place(listing: Listing, layouts: defaultdict[str, Layout]) -> list[File]:
    @cache
    def enter(directory: str) -> tuple[Layout, str] | None:
        root, _, name = directory.rpartition("/")
        if name == "media" and (history := enter(root)) and history[1] == HISTORY:
            return history[0], MEDIA[:-1]
        # Finder names a zip after the directory that it holds.
        kind = record_directory(name.split(".")[0] if archives.is_archive(name) else name)
        if kind is None:
            return None
        if listing.top:
            layouts[root].covers.add(kind)
            if kind == name and _shows_whole(listing.top, root):
                layouts[root].covers |= {RESULTS, HISTORY}
        return layouts[root], kind

    for directory in listing.directories:
        enter(directory)
    companions: list[File] = []
    blobs: list[File] = []
    strays: defaultdict[str, list[File]] = defaultdict(list)
    for file in listing.files:
        directory, _, name = file.path.rpartition("/")
        root, _, parent = directory.rpartition("/")
        if place := enter(directory):
            place[0].add(place[1], file)
        elif parent == TRAILS:
            if name.endswith(events.SUFFIX):
                layouts[root].recordings.append(file)
                layouts[root].covers |= {RESULTS, HISTORY} if _shows_whole(listing.top, root) else set()
        elif parent == BLOBS and BLOB_NAME.fullmatch(name):
            blobs.append(file)
        elif name.lower().endswith(TRANSCRIPT_SUFFIXES + DATABASE_SUFFIXES):
            companions.append(file)
        elif (not listing.top or directory == listing.top) and not name.endswith(DATABASE_SIDECARS):
            strays[directory].append(file)
    for file in blobs:  # Many programs keep a blobs/ of hashes, so alone it makes no folder.
        if (root := file.path.rsplit("/", 2)[0]) in layouts:
            layouts[root].add(BLOBS, file)
    for directory, files in strays.items():
        _place_loose(
            files, directory, layouts, bool(companions), picked=not listing.top or not listing.directories
        )
    for file in listing.files:
        root, _, name = file.path.rpartition("/")
        if name.endswith(NOT_INCLUDED) and root in layouts:
            layouts[root].covers.discard(name.removesuffix(NOT_INCLUDED))
    for unread in listing.unread:
        # A cut archive may have lost files of any folder in it, and a directory all of its own.
        roots = [root for root in layouts if root.startswith(unread.path)] or [unread.path.rpartition("/")[0]]
        for root in roots:
            layouts[root].unread.append(unread)
            layouts[root].covers.clear()
    return companions


def _shows_whole(top: str, root: str) -> bool:
    """Whether the input includes the folder itself, and not only one of its directories."""
    if (
        not top
        or not f"{root}/".startswith(f"{top}/")
        or CLI_ARTIFACTS in root
        or root.endswith(".deepagents")
    ):
        return False
    name = top.rpartition("/")[2]
    return not (root == top and archives.is_archive(name) and record_directory(name.split(".")[0]))


def _place_loose(
    files: list[File], directory: str, layouts: defaultdict[str, Layout], has_transcript: bool, picked: bool
) -> None:
    """Files that have lost their directories. Beside a history or a transcript, the rest are records."""
    histories = [file for file in files if opens_like_history(file)]
    if not picked or not (histories or has_transcript):
        return
    for file in files:
        if file in histories or USER_MESSAGE_NAME.fullmatch(file.name):
            layouts[directory].add(HISTORY, file)
        elif "." not in file.name:  # deepagents takes the dots out of an id.
            layouts[directory].add(RESULTS, file)


def _join_parts(layouts: dict[str, Layout]) -> None:
    """The command-line agent keeps results and histories far apart. Given both, they are one folder."""
    halves = [
        [root for root, layout in layouts.items() if layout.covers == {kind}] for kind in (RESULTS, HISTORY)
    ]
    if [len(roots) for roots in halves] == [1, 1]:
        results, history = layouts.pop(halves[0][0]), layouts[halves[1][0]]
        history.records |= results.records
        history.covers |= results.covers
        history.unread += results.unread
