"""Questions that scenarios ask of their own recorded trail."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ctxviz.agents.runs import Check
from ctxviz.agents.scripted.script import mentions
from ctxviz.analysis import changes
from ctxviz.sources import load
from ctxviz.trail.calls import Call
from ctxviz.trail.folder import pick_trail
from ctxviz.trail.messages import Kind, Piece
from ctxviz.trail.text import count, headline
lazy from ctxviz.analysis.audit import audit  # So that a run's first call comes sooner.


class Shift(NamedTuple):
    """Input tokens on either side of a summary."""

    before: int
    after: int

    def __str__(self) -> str:
        return f"{self.before:,} → {self.after:,} tokens"


class Evidence:
    def __init__(self, folder: Path, thread: str) -> None:
        self.folder, self.trail = pick_trail(load([folder]), thread)
        self.calls = self.trail.calls_of()
        """The main agent's own."""
        self.peak = max((call.input_tokens for call in self.calls), default=0)

    def pieces(self, kind: Kind) -> list[Piece]:
        return [piece for piece in self.trail.pieces() if piece.kind == kind]

    def saw(self, text: str, calls: Iterable[Call] | None = None) -> list[Call]:
        """The calls whose input held the text. By default any count, a subagent's or a summariser's too."""
        calls = list(self.trail.calls if calls is None else calls)
        pieces = list({*call.input for call in calls})
        messages = zip(pieces, self.trail.read(pieces), strict=True)
        holding = {piece for piece, message in messages if text in message.searchable}
        return [call for call in calls if not holding.isdisjoint(call.input)]

    def used(self, tool: str) -> bool:
        return any(result.piece.name == tool and not result.piece.failed for result in self.trail.results)

    def stored(self, directory: str) -> str:
        """All the text of the records in one directory."""
        files = [file for name, file in self.folder.records.items() if name.startswith(directory)]
        return "\n".join(file.read().decode(errors="replace") for file in files)

    def summaries(self, on_demand: bool) -> list[str]:
        return list(map(str, self.shifts(on_demand)))

    def shifts(self, on_demand: bool) -> list[Shift]:
        """One for each summary of that sort."""
        return [
            Shift(before.input_tokens, call.input_tokens)
            for call in self.calls
            if call.summary and (before := self.trail.before(call)) and on_demand == changes.on_demand(call)
        ]

    def nothing_lost(self) -> Check:
        found = audit(self.folder)
        detail = "; ".join(f"{problem.code}: {problem.record}" for problem in found.problems)
        return Check("The audit finds no problem", not detail, detail or count(len(found.links), "link"))


def check(claim: str, held: object, otherwise: str, detail: str = "") -> Check:
    """`otherwise` says which expected event did not happen."""
    return Check(claim, bool(held), detail if held else otherwise)


def answered(claim: str, answer: str, *expected: str) -> Check:
    plain = answer.casefold().replace(",", "")  # 5,000 is 5000.
    missing = [text for text in expected if not mentions(plain, text.casefold())]
    said = headline(answer) or "(no text)"
    return check(claim, not missing, f"The answer lacks {', '.join(map(repr, missing))}: {said}", said)
