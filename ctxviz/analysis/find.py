"""Where some text was at each call: in the input, within the agent's reach, or neither."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from html import escape
from itertools import starmap
from math import inf
from typing import Literal, NamedTuple

from ctxviz.analysis.paging import first_line_with
from ctxviz.analysis.summaries import replacements
from ctxviz.trail import wording
from ctxviz.trail.calls import Agent
from ctxviz.trail.collector import collector_paused
from ctxviz.trail.errors import Unusable
from ctxviz.trail.folder import Folder
from ctxviz.trail.messages import Piece
from ctxviz.trail.text import encodable, to_bytes, with_lf_ends
from ctxviz.trail.trail import Trail

State = Literal["absent", "context", "reachable", "stranded", "gone"]
MEANINGS: dict[State, str] = {
    "absent": "it has not appeared yet",
    "context": "it is in the input",
    "reachable": "references lead from the input to a record that holds it",
    "stranded": "it is stored, but nothing in the input leads to it",
    "gone": "it is in no input and no record",
}


class Place(NamedTuple):
    record: str
    line: int = 0
    section: int = 0
    """Counts from 1, in a history."""
    copy: Piece | None = None
    """The recorder's copy, where the record is not in the folder."""

    def __str__(self) -> str:
        part = f"section {self.section}" if self.section else f"line {self.line:,}"
        return f"{self.record}, {'recorder’s copy' if self.copy else part}"


class Sighting(NamedTuple):
    state: State
    place: Place | None = None
    piece: Piece | None = None
    """The message that holds it: in this call's input or, once it is gone, in the recording."""


class _Route(NamedTuple):
    since: float = inf
    place: Place | None = None


@dataclass(slots=True)
class _Part:
    """A record, or one section of a history, from the time at which it was written."""

    at: float
    place: Place | None
    leads: set[str]


class _Section(NamedTuple):
    """One section of a history, ready for any search."""

    at: float
    messages: list[bytes]
    leads: set[str]


@collector_paused()
def find(folder: Folder, trail: Trail, text: str) -> list[Sighting]:
    """One sighting for each of the trail's calls. The text must match exactly, but for its line ends."""
    if not text.strip():
        raise Unusable("Give some text to find.")
    return list(_Search(folder, trail, with_lf_ends(encodable(text))).sightings())


class _Search:
    def __init__(self, folder: Folder, trail: Trail, text: str) -> None:
        self._folder, self._trail, self._text = folder, trail, text
        self._calls, self._results = list(trail.calls), list(trail.results)
        self._holding: set[Piece] = set()
        self._leads: dict[Piece, set[str]] = {}
        self._searched: dict[str, list[_Part]] = {}
        self._search_messages()
        self._routes = self._find_routes()

    def _search_messages(self) -> None:
        pieces = {piece: None for call in self._calls for piece in (*call.added, call.reply) if piece}
        # A reply, or a tool's result, is usually sent on as another piece with the same text.
        alike: dict[bytes, list[Piece]] = defaultdict(list)
        for piece in [*pieces, *(result.piece for result in self._results)]:
            alike[piece.key].append(piece)
        prompts = {piece.key for call in self._calls if call.kind == "summary" for piece in call.added}
        plain, as_xml = self._text.encode(), escape(self._text, quote=False).encode()
        for first, message in self._trail.messages([each[0] for each in alike.values()]):
            text = with_lf_ends(message.searchable)
            data, mentions = to_bytes(text), wording.mentioned_records(text)
            # A summariser is sent the conversation as XML.
            if plain in data or (first.key in prompts and as_xml in data):
                self._holding.update(alike[first.key])
            for piece in alike[first.key]:
                if mentions or piece.cites:
                    self._leads[piece] = mentions | _records([piece.cites])

    def sightings(self) -> Iterator[Sighting]:
        main = next(iter(self._trail.agents), None)
        appeared: dict[Agent | None, Piece | None] = {}
        waiting = [result for result in reversed(self._results) if result.piece in self._holding]
        views: dict[int, tuple[Piece | None, _Route]] = {0: (None, _Route())}
        latest: dict[Agent, Sighting] = {}

        def appear(agent: Agent, piece: Piece | None) -> None:
            # The main agent answers for its subagents, but they know nothing of its window.
            for each in agent, main:
                appeared[each] = piece or appeared.get(each)

        for call in self._calls:
            while waiting and waiting[-1].at <= call.started:
                appear(waiting[-1].agent, waiting.pop().piece)
            start = views[0 if call.removed else call.previous]
            views[call.number] = holder, route = self._view(start, call.input if call.removed else call.added)
            if holder:
                seen = Sighting("context", piece=holder)
            elif call.kind == "summary":  # It has no tools, so only the agent's own reach counts.
                seen = latest.get(call.agent, Sighting("absent"))
                seen = Sighting("absent") if seen.state == "context" else seen
            elif route.since <= call.started:
                seen = Sighting("reachable", route.place)
            elif call.agent not in appeared:
                seen = Sighting("absent")
            elif self._stored.since <= call.started:
                seen = Sighting("stranded", self._stored.place)
            else:
                seen = Sighting("gone", piece=appeared[call.agent])
            if call.kind == "agent":
                latest[call.agent] = seen
                if seen.state != "absent" or call.reply in self._holding:
                    appear(call.agent, call.reply if call.reply in self._holding else holder)
            yield seen

    def _view(
        self, start: tuple[Piece | None, _Route], pieces: Iterable[Piece]
    ) -> tuple[Piece | None, _Route]:
        holder, route = start
        for piece in pieces:
            holder = holder or (piece if piece in self._holding else None)
            if piece in self._leads:
                route = _soonest([route, *(self._routes.get(name, _Route()) for name in self._leads[piece])])
        return holder, route

    def _find_routes(self) -> dict[str, _Route]:
        """For each record that the trail leads to, from when it leads on to the text."""
        parts: dict[str, list[_Part]] = {}
        waiting = {*leads for leads in self._leads.values()}
        while waiting:
            name = waiting.pop()
            parts[name] = self._parts(name)
            waiting.update(lead for part in parts[name] for lead in part.leads if lead not in parts)
        routes = {
            name: _soonest(_Route(p.at, p.place) for p in own if p.place) for name, own in parts.items()
        }
        onward = [(name, part.at, lead) for name, own in parts.items() for part in own for lead in part.leads]
        changed = True
        while changed:
            changed = False
            for name, at, lead in onward:
                if (since := max(at, routes[lead].since)) < routes[name].since:
                    routes[name], changed = _Route(since, routes[lead].place), True
        return routes

    @cached_property
    def _stored(self) -> _Route:
        """The first stored copy in any record, whether or not anything leads to it."""
        parts = (part for name in {**self._folder.records, **self._copies} for part in self._parts(name))
        return _soonest(_Route(part.at, part.place) for part in parts if part.place)

    def _parts(self, record: str) -> list[_Part]:
        if record not in self._searched:
            self._searched[record] = self._search_record(record)
        return self._searched[record]

    def _search_record(self, record: str) -> list[_Part]:
        file = self._folder.records.get(record)
        if record in self._copies or file is None or not wording.is_text_record(record):
            return self._copies.get(record, [])
        if (sections := file.remember("searchable", lambda: _searchable(self._folder, record))) is not None:
            return list(self._sections(record, sections))
        line = first_line_with(file, self._text)
        return [_Part(self._returned_at.get(record, 0.0), Place(record, line), set())] if line else []

    def _sections(self, record: str, sections: list[_Section]) -> Iterator[_Part]:
        timed, wanted, place = self._trail.origin in ("recording", "history"), self._text.encode(), None
        for number, section in enumerate(sections, 1):
            if not place and any(wanted in message for message in section.messages):
                # A tool call's arguments are escaped further, and then only the section is known.
                line = first_line_with(self._folder.records[record], escape(self._text, quote=False))
                place = Place(record, line, number)
            yield _Part(section.at if timed else 0.0, place, section.leads)

    @cached_property
    def _returned_at(self) -> dict[str, float]:
        """A record that was overwritten holds the text only since the tool call that returned it."""
        originals = reversed(list(self._trail.originals.items()))
        return {
            wording.record_name(p.cites): r.at for p, r in originals if p.cites and r.piece in self._holding
        }

    @cached_property
    def _copies(self) -> dict[str, list[_Part]]:
        """The records of a backend that we cannot see, as the recorder saw them written."""
        trail, copies = self._trail, dict[str, list[_Part]]()

        def is_elsewhere(citing: Piece) -> bool:
            unseen = bool(citing.cites) and citing not in trail.cited_files
            return unseen and wording.record_name(citing.cites) not in self._folder.records

        def add(citing: Piece, at: float, pieces: list[Piece]) -> None:
            name = wording.record_name(citing.cites)
            holder = next((piece for piece in pieces if piece in self._holding), None)
            leads = {lead for piece in pieces for lead in self._leads.get(piece, ())}
            copies.setdefault(name, []).append(_Part(at, Place(name, copy=holder) if holder else None, leads))

        if trail.origin == "recording":
            for piece, result in list(trail.originals.items()):
                if is_elsewhere(piece):
                    add(piece, result.at, [result.piece])
            if any(call.summary and is_elsewhere(call.summary) for call in self._calls):
                for each in replacements(trail):
                    if is_elsewhere(each.summary):
                        add(each.summary, each.call.started, each.pieces)
        return copies


def _searchable(folder: Folder, record: str) -> list[_Section] | None:
    """None if the record is not a history."""
    if (history := folder.history(record, keep=False)) is None:
        return None
    sections = []
    for section in history.sections:
        texts = [with_lf_ends(message.searchable) for message in section.messages]
        previews = starmap(wording.read_preview, wording.with_call_ids(section.messages))
        leads = _records(preview.path for preview in previews if preview)
        leads.update(*map(wording.mentioned_records, texts))
        sections.append(_Section(section.at, list(map(to_bytes, texts)), leads))
    return sections


def _records(paths: Iterable[str]) -> set[str]:
    return {wording.record_name(path) for path in paths if path}


def _soonest(routes: Iterable[_Route]) -> _Route:
    return min(routes, key=lambda route: route.since, default=_Route())
