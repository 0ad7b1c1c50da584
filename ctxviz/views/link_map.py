"""A folder's links as one picture: summaries → sections of history → previews → records."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ctxviz.analysis.audit import Audit
from ctxviz.analysis.links import Link, Status, status_text
from ctxviz.trail.keys import mask_keys
from ctxviz.trail.text import count, elided, short
from ctxviz.views import palette
from ctxviz.views.figures import Figure, figure
from ctxviz.views.markup import plotly_text

_COLUMNS = ("summaries", "sections of history", "previews", "records")
_MOST_IN_A_COLUMN = 10
_THINNEST = 0.03
"""Of the whole, so that a small broken link cannot vanish beside a large sound one."""


class _Node(NamedTuple):
    column: int
    label: str
    status: Status
    record: str = ""
    section: int = 0


def link_map(audit: Audit) -> Figure | None:
    flows: Counter[tuple[_Node, _Node]] = Counter()
    sections = _add_histories(audit, flows)
    _add_previews([link for link in audit.links if link.kind == "preview"], sections, flows)
    if not flows:
        return None
    nodes = sorted(dict.fromkeys(*pair for pair in flows), key=lambda node: node.column)
    index, used = {node: i for i, node in enumerate(nodes)}, sorted({node.column for node in nodes})
    least = max(1, _THINNEST * max(flows.values()))
    widths = {pair: max(tokens, least) for pair, tokens in flows.items()}
    sizes = [max(sum(w for pair, w in widths.items() if pair[end] == n) for end in (0, 1)) for n in nodes]
    x = {column: 0.001 + 0.998 * place / max(1, len(used) - 1) for place, column in enumerate(used)}
    trace = {
        "type": "sankey",
        "arrangement": "snap",
        "node": {
            "label": [plotly_text(node.label, 60) for node in nodes],
            "color": [palette.STATUSES[node.status] for node in nodes],
            "customdata": [{"record": node.record, "section": node.section} for node in nodes],
            "x": [x[node.column] for node in nodes],
            "y": _heights(nodes, sizes),
            "pad": 14,
            "thickness": 16,
            "line": {"width": 0},
            "hoverinfo": "none",
        },
        "link": {
            "source": [index[source] for source, _ in flows],
            "target": [index[target] for _, target in flows],
            "value": list(widths.values()),
            "color": [palette.STATUSES[target.status] + "44" for _, target in flows],
            "label": [
                f"~{short(tokens)} tokens, {status_text(target.status)}"
                for (_, target), tokens in flows.items()
            ],
            "hovertemplate": "%{label}<extra></extra>",
        },
        "textfont": {"shadow": "none"},
    }
    titles = [
        {
            "text": f"<b>{_COLUMNS[c]}</b>",
            "x": x[c],
            "y": 1,
            "yanchor": "bottom",
            "yshift": 10,
            "showarrow": False,
        }
        for c in used
    ]
    rows = max(Counter(node.column for node in nodes).values())
    margin = {"l": 10, "r": 10, "t": 36, "b": 20}
    return figure([trace], min(90 + 70 * rows, 200 + 30 * rows), margin=margin, annotations=titles)


def _add_histories(audit: Audit, flows: Counter[tuple[_Node, _Node]]) -> dict[tuple[str, int], _Node]:
    damaged = {problem.record for problem in audit.problems}

    def status(record: str) -> Status:
        link = audit.link_to.get(record)
        return link.status if link and link.broken else "mismatch" if record in damaged else "verified"

    parts = [
        (record, number, sum(gist.tokens for gist in section), status(record))
        for record, history in audit.histories.items()
        for number, section in enumerate(history.sections, 1)
    ]
    absent = [k for k in audit.links if k.kind == "summary" and k.record not in audit.histories]
    parts += [(link.record, 0, link.tokens, link.status) for link in absent]
    named, nodes = _foremost(parts, lambda part: (part[3] != "verified", part[2])), {}
    rest = Counter(part[3] for part in parts if part not in named)
    for part in parts:
        record, number, tokens, state = part
        name = record.rpartition("/")[2].removesuffix(".md")
        if part in named:
            place = f"{_brief(name)}, section {number}" if number else f"{_brief(name)}: {status_text(state)}"
            summary = _Node(0, f"summary {number or ''}", state, record, number)
            section = _Node(1, place, state, record, number)
        else:
            summary = _Node(0, count(rest[state], "more summary", "more summaries"), state)
            section = _Node(1, count(rest[state], "more section"), state)
        flows[summary, section] += tokens
        nodes[record, number - 1] = section
    return nodes


def _add_previews(
    links: list[Link], sections: dict[tuple[str, int], _Node], flows: Counter[tuple[_Node, _Node]]
) -> None:
    named = _foremost(links, lambda link: (link.broken, link.tokens))
    rest = Counter(link.status for link in links if link not in named)
    for link in links:
        if link in named:
            name = link.record.rpartition("/")[2]
            preview = _Node(2, "preview", link.status, link.record)
            record = _Node(3, f"{_brief(name)}: {link.outcome}", link.status, link.record)
        else:
            preview = _Node(2, count(rest[link.status], "more preview"), link.status)
            record = _Node(
                3, f"{count(rest[link.status], 'more record')}: {status_text(link.status)}", link.status
            )
        flows[preview, record] += link.tokens
        for citation in link.citations:
            if section := sections.get((citation.history, citation.section)):
                flows[section, preview] += citation.gist.tokens if citation.gist else 0


def _brief(name: str) -> str:
    return elided(mask_keys(name), 24)


def _foremost[T](items: Sequence[T], rank: Callable[[T], tuple[bool, int]]) -> set[T]:
    return set(sorted(items, key=rank, reverse=True)[:_MOST_IN_A_COLUMN])


def _heights(nodes: list[_Node], sizes: list[float]) -> list[float]:
    """Each node's middle. Plotly takes a node's column only together with this."""
    totals, above, middles = Counter[int](), Counter[int](), []
    gap = round(max(sizes) * 0.3)
    for node, size in zip(nodes, sizes, strict=True):
        totals[node.column] += round(size) + gap
    for node, size in zip(nodes, sizes, strict=True):
        middles.append((above[node.column] + (size + gap) / 2) / totals[node.column])
        above[node.column] += round(size) + gap
    return middles
