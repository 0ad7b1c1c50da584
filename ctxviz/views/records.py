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

    @property
    def kind(self) -> str:
        return self.link.kind if self.link else ""

    @property
    def outcome(self) -> str:
        return self.link.outcome if self.link else _UNCITED

    @property
    def words(self) -> str:
        status = f"{self.link.status} {'broken' * self.link.broken}" if self.link else ""
        return f"{self.record} {self.kind} {self.outcome} {status}"


_COLUMNS: list[Column[Listed]] = [
    Column("Record", lambda row: row.record),
    Column("Link", lambda row: row.kind),
    Column("Check", lambda row: row.outcome),
    Column("Tokens", lambda row: row.tokens, numeric=True),
    Column("Cited by"),
]


def listed(audit: Audit) -> list[Listed]:
    """Broken links first, and records that nothing cites last."""
    links = sorted(audit.links, key=lambda link: not link.broken)
    sizes = ((name, audit.folder.records[name].size) for name in audit.unreferenced)
    return [Listed(link.record, link, link.tokens) for link in links] + [
        Listed(name, None, estimate_tokens(size)) for name, size in sizes
    ]


def records_table(rows: list[Listed], selection: Selection, size: int = 15) -> Table[Listed]:
    return table(rows, _COLUMNS, lambda row: row.words, selection, size)
