"""How much input is accepted. docs/limits.md states these."""

from ctxviz.trail.errors import Unusable

MAX_FILES = 500_000
MAX_MEMBERS = 100_000
"""Of an archive, each of which is unpacked to a file."""
MAX_DEPTH = 64
MAX_UNPACKED_BYTES = 4 << 30
MAX_PARSED_BYTES = 256 << 20
"""For one history or transcript, which is held in memory."""
MAX_MESSAGES = 1_000_000
"""In one history. With the next, this keeps a file of tiny parts from filling memory."""
MAX_JSON_CONTAINERS = 10_000_000
MAX_NESTING = 200
"""Of JSON, in a transcript or in a tool call's arguments."""


def check_count(entries: int, where: str) -> None:
    if entries > MAX_FILES:
        raise Unusable(f"{where} holds more than {MAX_FILES:,} files. Point at a smaller part of it.")


def check_depth(depth: int, where: str) -> None:
    if depth > MAX_DEPTH:
        raise Unusable(f"{where} is nested more than {MAX_DEPTH} directories deep. Point further down.")


def check_unpacked(members: int, size: int, where: str) -> None:
    if members > MAX_MEMBERS or size > MAX_UNPACKED_BYTES:
        most = f"{MAX_MEMBERS:,} files" if members > MAX_MEMBERS else f"{MAX_UNPACKED_BYTES >> 30} GB"
        raise Unusable(f"{where} unpacks to more than {most}. Unpack it and give its path.")


def within_nesting(value: object) -> object:
    """Raises RecursionError now, where it can be reported, if walking the value later might."""
    level = [value]
    for _ in range(MAX_NESTING):
        parents = [v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)]
        if not (level := [*parent for parent in parents]):
            return value
    raise RecursionError


def check_containers(json: str) -> None:
    if json.count("[") + json.count("{") > MAX_JSON_CONTAINERS:
        raise OSError(f"it has more than the limit of {MAX_JSON_CONTAINERS:,} lists and objects")


def check_messages(messages: int) -> None:
    if messages > MAX_MESSAGES:
        raise OSError(f"it has more than the limit of {MAX_MESSAGES:,} messages")


def check_parsed(size: int) -> None:
    if size > MAX_PARSED_BYTES:
        raise OSError(f"it is larger than the limit of {MAX_PARSED_BYTES >> 20} MB")
