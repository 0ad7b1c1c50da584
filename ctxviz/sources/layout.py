"""Work out, from names, which files make up which folders."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

from ctxviz.recording import events
from ctxviz.sources import archives
from ctxviz.sources.histories import opens_like_history
from ctxviz.sources.listing import DATABASE_SIDECARS, DATABASE_SUFFIXES, TRANSCRIPT_SUFFIXES, Listing
from ctxviz.sources.transcripts import looks_like_transcript
from ctxviz.trail.folder import File, Unread
from ctxviz.trail.text import encodable
from ctxviz.trail.wording import (
    BLOB_NAME,
    BLOBS,
    CLI_ARTIFACTS,
    HISTORY,
    MEDIA,
    MEDIA_NAME,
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
    has_folder = bool(listing.directories)
    companions: list[File] = []
    blobs: list[File] = []
    strays: defaultdict[str, list[File]] = defaultdict(list)
    for file in listing.files:
        directory, _, name = file.path.rpartition("/")
        root, _, parent = directory.rpartition("/")
        if place := enter(directory):
            place[0].add(place[1], file)
            has_folder = True
        elif parent == TRAILS:
            if name.endswith(events.SUFFIX):
                layouts[root].recordings.append(file)
                layouts[root].covers |= {RESULTS, HISTORY} if _shows_whole(listing.top, root) else set()
        elif parent == BLOBS and BLOB_NAME.fullmatch(name):
            blobs.append(file)
        elif name.lower().endswith(TRANSCRIPT_SUFFIXES + DATABASE_SUFFIXES):
            companions.append(file)
        elif not name.endswith(DATABASE_SIDECARS):
            strays[directory].append(file)
    for file in blobs:  # Many programs keep a blobs/ of hashes, so alone it makes no folder.
        if (root := file.path.rsplit("/", 2)[0]) in layouts:
            layouts[root].add(BLOBS, file)
    flat = not listing.top or not (listing.nested or strays.keys() - {listing.top})
    for directory, files in strays.items() if not (listing.top and has_folder) else ():
        _place_loose(files, directory, layouts, companions if flat else None)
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
    files: list[File], directory: str, layouts: defaultdict[str, Layout], companions: list[File] | None
) -> None:
    """Files that have lost their directories. A history shows by its content, wherever it is.

    In a heap, which `companions` marks, the files beside a history or a transcript are records too.
    """
    histories = [file for file in files if opens_like_history(file)]
    for file in histories:
        layouts[directory].add(HISTORY, file)
    if companions is None or not (histories or any(map(_may_cite_records, companions))):
        return
    for file in set(files) - set(histories):
        if USER_MESSAGE_NAME.fullmatch(file.name):
            layouts[directory].add(HISTORY, file)
        elif MEDIA_NAME.fullmatch(file.name):
            layouts[directory].add(MEDIA[:-1], file)
        elif "." not in file.name:  # deepagents takes the dots out of an id.
            layouts[directory].add(BLOBS if BLOB_NAME.fullmatch(file.name) else RESULTS, file)


def _may_cite_records(companion: File) -> bool:
    return companion.name.lower().endswith(DATABASE_SUFFIXES) or looks_like_transcript(companion)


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
