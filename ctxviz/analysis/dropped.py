"""The concrete items in the messages that a summary replaced, and which of them are still present."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ahocorasick_rs import AhoCorasick

from ctxviz.analysis.net_effect import read_backs
from ctxviz.trail import wording
from ctxviz.trail.calls import Call
from ctxviz.trail.messages import FIXED_KINDS, Message
from ctxviz.trail.text import encodable
from ctxviz.trail.trail import Trail

ItemKind = Literal["the user's words", "URL", "path", "identifier", "figure"]
USERS_WORDS: ItemKind = "the user's words"
MOST_ITEMS = 2_000
_LONGEST_SENTENCE = 300

# Chinese sets no spaces around words, so boundaries are drawn between ASCII and everything else.
_KINDS: dict[str, ItemKind] = {"url": "URL", "path": "path", "identifier": "identifier", "figure": "figure"}
_ITEM = re.compile(
    r"""(?<![\w./@-])(?:
        (?P<url>https?://[\w\-.~:/?#@!$&*+;=%]{1,500}[\w/])
      | (?P<path>(?:[A-Za-z]:\\|~?\.{0,2}/)[\w.-]{1,99}(?:[/\\][\w.-]{0,99}\w){0,20}(?<=\w)
            | [\w-]{1,99}(?:/[\w.-]{1,99}){0,20}\.(?:py|[jt]sx?|json|ya?ml|md|txt|csv|toml|sql|pdf|log)\b)
      | (?P<identifier>[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,5}
            | (?=[\w-]{0,64}\d)[A-Za-z][\w-]{2,63}\w | [a-z]{1,30}(?:_[a-z]{1,30}){1,8}
            | (?=\d{1,31}[a-f])[0-9a-f]{7,64}(?:-[0-9a-f]{4,12}){0,4})
      | (?P<figure>\d{4}-\d\d-\d\d | [$€£¥]\d(?:[\d,.]{0,20}\d)?
            | \d(?:[\d,.:]{0,20}\d)?\ ?(?:%|[万亿元年月日个件]|(?:[kMGT]B|ms|kg|km)\b) | \d[\d,.:]{1,20}\d)
    )""",
    re.ASCII | re.VERBOSE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？；])|\n")
_INSTRUCTION = re.compile(
    r"\b(?:must|never|always|don't|do not|only|remember|avoid|make sure)\b"
    r"|必须|不要|不得|务必|记住|禁止|只能",
    re.I,
)


@dataclass(slots=True)
class Item:
    text: str
    kind: ItemKind
    from_user: bool
    present: bool = False
    """Word for word, in the summary or in the messages that it left in place."""
    fetched_at: int = 0
    """The call by which the agent had read it back from a record, if it ever did."""


def items_replaced(trail: Trail, call: Call, replaced: Sequence[Message]) -> list[Item]:
    """`call` is the first to see the summary. The user's words come first."""
    items = _items(replaced)
    if not items:
        return []
    matcher = AhoCorasick([item.text for item in items])

    def items_in(message: Message) -> Iterator[Item]:
        text = " ".join(encodable(message.searchable).split())
        for index, start, stop in matcher.find_matches_as_indexes(text, overlapping=True):
            # 150 is not present just because 1500 is.
            if not any(_joined(text[edge - 1 : edge + 1]) for edge in (start, stop)):
                yield items[index]

    for message in trail.read([piece for piece in call.input if piece.kind not in FIXED_KINDS]):
        for item in items_in(message):
            item.present = True
    later = [(trail.first_seen[piece], piece) for piece in read_backs(trail)[0]]
    for reader, piece in sorted(later, key=lambda pair: pair[0].number):
        if reader.number > call.number and reader.agent == call.agent:
            for item in items_in(trail.message(piece)):
                item.fetched_at = item.fetched_at or (0 if item.present else reader.number)
    return items


def _joined(pair: str) -> bool:
    return len(pair) == 2 and pair.isascii() and pair.isalnum()


def _items(messages: Sequence[Message]) -> list[Item]:
    said = [encodable(m.record_text) for m in messages if m.role == "user" and not wording.read_preview(m)]
    items = {text: Item(text, USERS_WORDS, True) for text in _sentences(said)[: MOST_ITEMS // 2]}
    for message in sorted(messages, key=lambda message: (message.role != "user", message.role == "tool")):
        for match in _ITEM.finditer(encodable(message.searchable)):
            if len(items) >= MOST_ITEMS:
                break
            items.setdefault(match[0], Item(match[0], _KINDS[match.lastgroup or ""], message.role == "user"))
    return list(items.values())


def _sentences(texts: Iterable[str]) -> list[str]:
    """Instructions first, and then the sentences that are least like the others."""
    parts = (
        " ".join(part.split())[:_LONGEST_SENTENCE] for text in texts for part in _SENTENCE_END.split(text)
    )
    sentences = list(dict.fromkeys(part for part in parts if len(part.encode()) >= 12))
    shapes = {sentence: re.sub(r"\d+|\b[A-Z]\w+", "", sentence) for sentence in sentences}
    alike = Counter(shapes.values())
    return sorted(
        sentences, key=lambda sentence: (not _INSTRUCTION.search(sentence), alike[shapes[sentence]])
    )
