"""The checks that need only a record's own bytes."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from ctxviz.analysis.findings import MOST_EVIDENCE, Finding
from ctxviz.analysis.gists import HistoryGist
from ctxviz.analysis.scan import Scan, digest_of
from ctxviz.trail import wording
from ctxviz.trail.folder import Folder
from ctxviz.trail.text import count, estimate_tokens

_BLANK = digest_of([])


def record_findings(
    folder: Folder,
    scans: Mapping[str, Scan],
    histories: Mapping[str, HistoryGist],
    previewed: Collection[str],
) -> Iterator[Finding]:
    for unread in folder.unread:
        name = unread.path.removeprefix(f"{folder.path}/")
        yield Finding("unreadable-file", name, f"{name}: {unread.reason}")
    for name, found in scans.items():
        if (history := histories.get(name)) and history.damage:
            yield Finding("history-damaged", name, f"{name}: {history.damage}", line=history.damaged_line)
        elif found.error:
            yield Finding("unreadable-file", name, f"{name} cannot be read: {found.error}.")
        elif not wording.is_text_record(name):
            yield from _named_by_hash(name, found)
        elif not history and name not in previewed:
            yield from _uncited_findings(name, found)
        if found.keys:
            evidence = [f"line {line:,}: {key}" for line, key in found.keys[:MOST_EVIDENCE]]
            message = f"{name} holds what looks like {count(len(found.keys), 'key')}."
            tokens = 10 * len(found.keys)
            yield Finding("key-like-string", name, message, evidence, tokens=tokens, line=found.keys[0][0])
        if found.long_line and not found.error:
            size = folder.records[name].size
            message = f"Line {found.long_line:,} of {name} is too long for read_file to return whole."
            evidence = [f"{count(size, 'byte')} in {count(found.lines, 'line')}."]
            yield Finding(
                "long-lines", name, message, evidence, tokens=estimate_tokens(size), line=found.long_line
            )
    yield from _identical(folder, scans)


def _named_by_hash(name: str, found: Scan) -> Iterator[Finding]:
    stem = name.rpartition("/")[2].partition(".")[0]
    if len(stem) in (16, 64) and wording.BLOB_NAME.fullmatch(stem.ljust(64, "0")):
        if not found.sha256.hex().startswith(stem):
            evidence = [f"Its SHA-256 is now {found.sha256.hex()}."]
            yield Finding("record-changed", name, f"{name} no longer has the hash in its name.", evidence)
    else:
        yield Finding("not-understood", name, f"{name} is not named by its hash, as deepagents names media.")


def _uncited_findings(name: str, found: Scan) -> Iterator[Finding]:
    in_history, is_empty = name.startswith(wording.HISTORY), found.edges == _BLANK
    if is_empty and in_history:
        yield Finding("history-damaged", name, f"{name} is empty.")
    elif is_empty:
        yield Finding("empty-record", name, f"{name} is empty.", ("No preview cites it.",))
    elif in_history and not wording.USER_MESSAGE_NAME.fullmatch(name.rpartition("/")[2]):
        message = f"{name} does not open with a section's heading, and no preview cites it."
        yield Finding("not-understood", name, message, line=1)


def _identical(folder: Folder, scans: Mapping[str, Scan]) -> Iterator[Finding]:
    by_hash = defaultdict(list)
    for name, found in scans.items():
        if found.lines and not found.error:
            by_hash[found.sha256].append(name)
    for first, *copies in by_hash.values():
        if copies:
            message = f"{first} has {count(len(copies), 'exact copy', 'exact copies')}."
            tokens = estimate_tokens(folder.records[first].size) * len(copies)
            yield Finding("identical-records", first, message, copies[:MOST_EVIDENCE], tokens=tokens)
