"""Small rules about text that every layer must agree on."""

import re

CHARS_PER_TOKEN = 4
"""LangChain's own estimate, and so the one that decides when deepagents offloads and summarises."""

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def estimate_tokens(characters: int) -> int:
    return -(-characters // CHARS_PER_TOKEN)


def to_bytes(text: str) -> bytes:
    """The text as a record holds it. UTF-8 has no lone surrogates, so those are spelled out."""
    return text.encode(errors="backslashreplace")


def encodable(text: str) -> str:
    return text if text.isascii() else to_bytes(text).decode()


def with_lf_ends(text: str) -> str:
    # Looking for one character is many times quicker than looking for two.
    return text.replace("\r\n", "\n") if "\r" in text else text


def printable(text: str) -> str:
    """The text with terminal escapes and direction overrides spelled out, so that they do nothing."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], encodable(text))


def headline(text: str, width: int = 160) -> str:
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width else line[: width - 1] + "…"


def elided(name: str, width: int) -> str:
    """Without its middle, since names that start alike differ at the end."""
    return name if len(name) <= width else f"{name[: width // 3]}…{name[width // 3 + 1 - width :]}"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def short(number: float) -> str:
    """A count in three digits or so: 412, 10.1k, 214k, 1.3M."""
    for size, unit in (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if abs(number) >= size * 0.9995:
            return f"{number / size:.3g}{unit}" if abs(number) >= size * 10 else f"{number / size:.2g}{unit}"
    return f"{number:.0f}"
