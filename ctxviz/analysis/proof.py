"""Check each message that a recorded summary replaced against the history that claims to hold it."""

import hashlib
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from ctxviz.analysis.findings import Finding
from ctxviz.analysis.gists import Gist, HistoryGist, gist_of
from ctxviz.analysis.growth import growth
from ctxviz.analysis.summaries import Replacement, replacements
from ctxviz.trail import wording
from ctxviz.trail.folder import Folder
from ctxviz.trail.keys import mask_keys
from ctxviz.trail.messages import Message, Piece
from ctxviz.trail.progress import Progress
from ctxviz.trail.text import count, encodable, headline

_NAMED_MESSAGES = 20
_Places = dict[bytes, list[int]]
"""For each fingerprint, the indexes of the history's messages that have it, last first."""


@dataclass
class HistoryProof:
    record: str
    replacements: list[Replacement]
    missing: dict[Replacement, list[Piece]] = field(default_factory=dict)
    found: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    """Messages whose text is there but whose other blocks are not, by kind of block."""
    files: set[str] = field(default_factory=set)
    """The records that the history keeps in place of its messages' inline files."""
    converted: bool = False
    unseen_sections: frozenset[bytes] = frozenset()
    """The digests of sections that have changed or gone, and held messages that the agent never saw."""


def recorded_replacements(folder: Folder) -> dict[str, list[Replacement]]:
    """By the history that should hold their messages. Those that none claims get a name of ours."""
    by_record: dict[str, list[Replacement]] = {}
    for trail in folder.own_trails:
        for each in replacements(trail) if trail.origin == "recording" else ():
            spare = f"{wording.HISTORY}/unsaved_{hashlib.sha256(trail.id.encode()).hexdigest()[:16]}.md"
            by_record.setdefault(each.record or spare, []).append(each)
    return by_record


def prove(
    folder: Folder, record: str, history: HistoryGist | None, claims: list[Replacement]
) -> HistoryProof:
    proof, stored = HistoryProof(record, claims), _Stored(folder, record, history)
    unmatched: dict[Replacement, list[tuple[Piece, bool]]] = {}
    quoted: set[str] = set()
    for claim, pairs in _paired(claims, stored).items():
        last = max((index for index, (_, _, copy) in enumerate(pairs) if copy), default=-1)
        unmatched[claim] = [(piece, i > last) for i, (piece, _, copy) in enumerate(pairs) if not copy]
        for _, gist, copy in pairs:
            proof.found += bool(copy)
            if copy and gist.extras:
                proof.dropped.update(set(gist.extras) - set(copy.extras))
                proof.files.update(copy.files)
                quoted.update(gist.files)
    proof.files -= quoted

    saved = [claim for claim in claims if claim.summary.cites]
    sights = [claim.sight for claim in saved if claim.sight]
    only_grew, proof.converted, gone = growth(folder.records.get(record), sights)
    proof.unseen_sections = gone.intersection(_partly_unrecorded(saved) if gone else ())
    untouched = only_grew and history is not None and len(history.sections) >= len(saved)
    spare = stored.left_by_role()
    for claim, pieces in unmatched.items():
        for piece, is_trailing in pieces:
            # Where the file is as deepagents wrote it, a difference arose in the request instead: a
            # middleware rewrote the message for the model, or a window hid it before any summary did.
            if untouched and claim.summary.cites and (is_trailing or spare[piece.role] > 0):
                spare[piece.role] -= not is_trailing
            else:
                proof.missing.setdefault(claim, []).append(piece)
    return proof


def _partly_unrecorded(claims: list[Replacement]) -> Iterator[bytes]:
    """The digests of sections with messages that were summarised before the agent was ever sent them."""
    for claim in claims:
        if claim.sight and claim.sight.sections:
            *earlier, (own, messages) = claim.sight.sections
            if messages > len(claim.pieces):
                yield own
            if claim.opens_trail:
                yield from (digest for digest, _ in earlier)


def _paired(
    claims: list[Replacement], stored: _Stored
) -> dict[Replacement, list[tuple[Piece, Gist, Gist | None]]]:
    """Each replaced message, once, with its copy in the history."""
    taken: set[str] = set()
    exact = {}
    for claim in claims:
        replaced = [*claim.messages, [claim.reply]] if claim.reply else claim.messages
        # A message with no id was added to one request only, and was never in the conversation.
        messages = [forms for forms in replaced if forms[0].slot and forms[0].slot not in taken]
        taken.update(forms[0].slot for forms in messages)
        gists = claim.trail.digest((forms[0] for forms in messages), gist_of)
        own = stored.places_written_before(claim.call.started)
        exact[claim] = [(forms, gists[forms[0]], stored.take(gists[forms[0]], own)) for forms in messages]
    # Looser matches, and those in another section, come last: they could take another message's copy.
    return {
        claim: [(forms[0], gist, copy or stored.take_any(claim, forms)) for forms, gist, copy in each]
        for claim, each in exact.items()
    }


def proof_findings(proof: HistoryProof) -> Iterator[Finding]:
    record = proof.record
    if missing := [(claim, piece) for claim, pieces in proof.missing.items() for piece in pieces]:
        first, lack = missing[0][0], count(len(missing), "message")
        yield Finding(
            "history-incomplete",
            record,
            f"{record} lacks {lack} that left the context, though a summary says that it holds them all.",
            name_messages(missing),
            tokens=sum(piece.tokens for _, piece in missing),
            thread=first.trail.id,
            call=first.call.number,
        )
    elif proof.unseen_sections:
        first = proof.replacements[0]
        yield Finding(
            "record-changed",
            record,
            f"{record} is not what was stored.",
            ["The part that differs was summarised before the agent saw it, so only a hash shows it."],
            thread=first.trail.id,
            call=first.call.number,
        )
    elif proof.converted:
        evidence = [f"All that the recording has of it is there: {count(proof.found, 'message')}."]
        yield Finding("line-ends", record, f"{record} differs only in its line ends or a BOM.", evidence)
    if proof.dropped:
        evidence = [f"{kind}: in {count(number, 'message')}" for kind, number in proof.dropped.items()]
        yield Finding(
            "dropped-by-design", record, f"{record} leaves out {', '.join(proof.dropped)}.", evidence
        )


def name_messages(missing: list[tuple[Replacement, Piece]]) -> list[str]:
    named = [
        f"{piece.role}: {headline(mask_keys(encodable(claim.trail.message(piece).shown)))}"
        for claim, piece in missing[:_NAMED_MESSAGES]
    ]
    return named + [f"and {len(missing) - len(named):,} more"] * (len(missing) > len(named))


class _Stored:
    """A history's messages, each of which can account for one that left the context."""

    def __init__(self, folder: Folder, record: str, history: HistoryGist | None) -> None:
        self._folder, self._record = folder, record
        self._gists = history.messages if history else []
        self._left = set(range(len(self._gists)))
        self._times = history.times if history else []
        self._starts = list(accumulate(map(len, history.sections if history else ()), initial=0))
        self._messages: list[Message] = []

    def places_written_before(self, moment: float) -> _Places:
        """Those in the newest section at that time."""
        number = bisect_right(self._times, moment)
        return self._places(self._starts[max(0, number - 1)], self._starts[number])

    def _places(self, start: int, stop: int) -> _Places:
        places: _Places = {}
        for index in reversed(range(start, stop)):
            places.setdefault(self._gists[index].fingerprint, []).append(index)
        return places

    @cached_property
    def _anywhere(self) -> _Places:
        return self._places(0, len(self._gists))

    def take(self, gist: Gist, among: _Places) -> Gist | None:
        for fingerprint in gist.fingerprint, gist.cut_fingerprint:
            places = among.get(fingerprint, [])
            while places:
                if (index := places.pop()) in self._left:
                    return self._claim(index)
        return None

    def take_any(self, claim: Replacement, forms: list[Piece]) -> Gist | None:
        gists = claim.trail.digest(forms, gist_of)
        exact = next(filter(None, (self.take(gists[form], self._anywhere) for form in forms)), None)
        if exact or not (gists[forms[0]].extras and self._left):
            return exact
        # A history spells out some blocks between the message's own texts.
        if not self._messages and (history := self._folder.history(self._record, keep=False)):
            self._messages = history.messages
        message = claim.trail.message(forms[0])
        texts = [encodable(text).replace("\r\n", "\n").strip() for text in message.texts]
        for index in sorted(self._left):
            copy = self._messages[index] if index < len(self._messages) else None
            if copy and copy.role == message.role and all(text in copy.text for text in texts):
                return self._claim(index)
        return None

    def left_by_role(self) -> Counter[str]:
        return Counter(self._gists[index].role for index in self._left)

    def _claim(self, index: int) -> Gist:
        self._left.remove(index)
        return self._gists[index]


def proofs(
    folder: Folder, histories: Mapping[str, HistoryGist], progress: Progress
) -> dict[str, HistoryProof]:
    claimed, found = recorded_replacements(folder), dict[str, HistoryProof]()
    for record, claims in claimed.items():
        progress("Checking histories", len(found), len(claimed))
        found[record] = prove(folder, record, histories.get(record), claims)
    return found
