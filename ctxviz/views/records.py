"""Every record of a folder, with its link and whatever cites it."""

from typing import NamedTuple

from ctxviz.analysis.audit import Audit
from ctxviz.analysis.links import Link
from ctxviz.trail.text import estimate_tokens
from ctxviz.views.selection import Selection
from ctxviz.views.table import Column, Table, table

_UNCITED = "cited by nothing"


class Listed(NamedTuple):
    record: str
    link: Link | None
    tokens: int
    faulty: bool
    """Whether a problem names the record, as one can though its link holds."""

    @property
    def kind(self) -> str:
        return self.link.kind if self.link else ""

    @property
    def outcome(self) -> str:
        return self.link.outcome if self.link else _UNCITED

    @property
    def words(self) -> str:
        status = f"{self.link.status} {'broken' * self.link.broken}" if self.link else ""
        return f"{self.record} {self.kind} {self.outcome} {status} {'damaged' * self.faulty}"


_COLUMNS: list[Column[Listed]] = [
    Column("Record", lambda row: row.record),
    Column("Link", lambda row: row.kind),
    Column("Check", lambda row: row.outcome),
    Column("Tokens", lambda row: row.tokens, numeric=True),
    Column("Cited by"),
]


def listed(audit: Audit) -> list[Listed]:
    """Records with a problem first, and those that nothing cites last."""
    faulty, files = {problem.record for problem in audit.problems}, audit.folder.records
    rows = [Listed(link.record, link, link.tokens, link.record in faulty) for link in audit.links]
    rows += [
        Listed(name, None, estimate_tokens(files[name].size), name in faulty) for name in audit.unreferenced
    ]
    return sorted(rows, key=lambda row: not row.faulty)


def records_table(rows: list[Listed], selection: Selection, size: int = 15) -> Table[Listed]:
    return table(rows, _COLUMNS, lambda row: row.words, selection, size)
