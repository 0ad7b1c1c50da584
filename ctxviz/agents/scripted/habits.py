"""What the scripted model does where no script applies: summaries, and free chat."""

import re
from collections.abc import Sequence
from itertools import filterfalse

from langchain_core.messages import BaseMessage, get_buffer_string

from ctxviz.agents.scripted.script import Seen, Steps, mentions, plain, search
from ctxviz.trail import wording
from ctxviz.trail.text import headline

_OPENING_WORDS = 8
_TURNS_KEPT = 12
_COMMON = re.compile(
    "about|again|all|and|any|are|can|could|did|does|earlier|find|for|from|give|had|has|have|how|its|look"
    "|mention|not|please|quote|recall|remember|said|say|show|tell|that|the|then|there|this|told|was|were"
    "|what|when|where|which|who|why|with|would|you|your"
)


def summarise(messages: Sequence[BaseMessage]) -> str:
    """The opening words of the user's turns, and the records that were cited. Details are dropped."""
    *above, request = messages
    talk = [message for message in above if message.type != "system"]
    # The turns are either the messages above the request, or quoted inside it.
    transcript = get_buffer_string(talk, format="xml") if talk else request.text.partition("\n<messages>")[2]
    turns: list[str] = []
    for text in map(plain, re.findall(r'<message type="human">(.*?)</message>', transcript, re.S)):
        if "<summary>" in text:
            turns += re.findall(r"^- .*", text, re.M)
        else:
            opening = " ".join(text.partition("\n")[0].split()[:_OPENING_WORDS])
            turns.append(f"- {headline(opening, 80)} …")
    # The summariser also sees the turns that stay, so the summary before may already name them.
    turns = list(dict.fromkeys(turns))
    records = sorted(path for path in wording.mentioned_records(transcript) if wording.RESULTS in path)
    records.sort(key=transcript.find)
    stored = [f"A result is stored at /{path}" for path in records[:_TURNS_KEPT]]
    return "\n".join(["The user's turns began:", *turns[-_TURNS_KEPT:], *stored])


def chat(seen: Seen) -> Steps:
    """Quote the line that best fits the request, from the context or else from the files."""
    words = list(filterfalse(_COMMON.fullmatch, re.findall(r"\w[\w-]*", seen.request[:2000].casefold())))
    # Numbers and long words are the rarest, so they are searched for first.
    words = [word for word in dict.fromkeys(words) if len(word) > 2 or not word.isalpha()]
    words.sort(key=lambda word: (word.isalpha(), -len(word)))

    def fit(candidate: tuple[str, str]) -> int:
        line = candidate[1].casefold()
        echo = "?" in line or seen.request.casefold() in line or line.endswith("…")
        return 0 if echo else sum(1 if word.isalpha() else 2 for word in words if mentions(line, word))

    candidates = [("my context", line) for line in seen.earlier.splitlines()]
    for word in words[:3] if "grep" in seen.tools else []:
        if any(
            fit(each) and all(mentions(each[1].casefold(), word) for word in words) for each in candidates
        ):
            break
        matches = yield from search(word, "/", ignore_case=True, max_count=8)
        candidates += [(file, line) for file, _, line in matches]
    place, line = best = max(candidates, key=fit, default=("", ""))
    if fit(best) < max(1, len(words) / 2):
        return "Noted. I am a scripted model: I can only quote my context and files, and nothing there fits."
    return f"The closest line, from {place}: {headline(line, 400)}"
