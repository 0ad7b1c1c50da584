"""Find and mask strings that look like credentials."""

import os
import re
from collections.abc import Iterator

from ahocorasick_rs import BytesAhoCorasick, MatchKind

# How a key opens, and what must follow. The openings are found together in one fast pass.
_SHAPES = {
    "sk-": r"(?=[\w-]{0,200}\d)(?=[\w-]{0,200}[A-Za-z0-9]{16})[\w-]{20,}",
    "sk_live_": r"\w{16,}",
    "gsk_": r"\w{30,}",
    "lsv2_": r"\w{30,}",
    "ghp_": r"\w{30,}",
    "gho_": r"\w{30,}",
    "ghs_": r"\w{30,}",
    "github_pat_": r"\w{30,}",
    "glpat-": r"[\w-]{20,}",
    "hf_": r"[A-Za-z0-9]{30,}",
    "xoxb-": r"[\w-]{20,}",
    "xoxp-": r"[\w-]{20,}",
    "AKIA": r"[A-Z0-9]{16}\b",
    "ASIA": r"[A-Z0-9]{16}\b",
    "AIza": r"[\w-]{35}",
    "eyJ": r"[\w-]{10,2000}+\.eyJ[\w-]{10,}+\.[\w-]{10,}",
    "-----BEGIN ": r"[A-Z ]{0,20}PRIVATE KEY-----(?:[\w+/=\s\\]*-----END [A-Z ]{0,20}PRIVATE KEY-----)?",
    "_API_KEY=": r"[\"']?(?=[\w-]{0,200}\d)[\w-]{16,}",
    "SECRET_ACCESS_KEY=": r"[\"']?[\w/+]{30,}",
    "://": r"[^\s/:@\"']{0,100}:[^\s/@\"'*<{$]{3,200}@",
}
_PATTERN = "|".join(
    # A key starts a word ("task-..." is none), unless what precedes it is an escaped line break.
    (r"(?:(?<![A-Za-z0-9])|(?<=\\[nt]))" if opening[0].isalpha() else "") + re.escape(opening) + rest
    for opening, rest in _SHAPES.items()
)
_KEY = re.compile(_PATTERN.encode())
# Only the leftmost kinds of match use the library's vectorised search.
_OPENINGS = BytesAhoCorasick([opening.encode() for opening in _SHAPES], MatchKind.LeftmostFirst)


def find_keys(data: bytes) -> Iterator[re.Match[bytes]]:
    end = 0
    for _, start, _ in _OPENINGS.find_matches_as_indexes(data):
        if start >= end and (key := _KEY.match(data, start)):
            end = key.end()
            yield key


def masked(key: bytes) -> str:
    """Enough of a key to tell what kind it is, and nothing that is secret."""
    opening = next(opening for opening in _SHAPES if key.startswith(opening.encode()))
    return opening + "•" * 8 + ("@" if opening == "://" else "")


def mask_keys(text: str) -> str:
    data, kept, end = text.encode(errors="surrogatepass"), [], 0
    for key in find_keys(data):
        kept += [data[end : key.start()], masked(key[0]).encode()]
        end = key.end()
    return b"".join([*kept, data[end:]]).decode(errors="surrogatepass")


def describe_error(error: BaseException) -> str:
    """An error in one line that is safe to store. Providers echo the key that they refuse."""
    text = f"{type(error).__name__}: {error}"
    for name, value in os.environ.items():
        if name.endswith(("_KEY", "_TOKEN", "_SECRET", "PASSWORD")) and len(value) >= 8:
            text = text.replace(value, "•" * 8)
    return mask_keys(text)[:2000]
