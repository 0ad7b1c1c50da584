"""Read a JSON or JSON Lines dump of messages, or of a whole state."""

import json
import re
from contextlib import suppress
from typing import Any

from ctxviz.sources import limits
from ctxviz.sources.states import State, read_state
from ctxviz.trail.folder import File

_MESSAGE = re.compile(
    r'"(?:type|role)"\s*:\s*"(?:human|ai|tool|user|assistant|system)"|"langchain",\s*"schema"'
)
_STATE = re.compile(r'"messages"\s*:\s*\[|"files"\s*:\s*\{\s*"/')
_VALUE_START = re.compile(r"\S")
_GLANCE = 256 << 10
_OVERLAP = 256


def _glance(file: File) -> tuple[str, bool]:
    """Its encoding, if it is worth parsing, and whether it is so like a transcript that damage matters."""
    with suppress(OSError), file.open() as stream:
        block = stream.read(_GLANCE)
        encoding = json.detect_encoding(block)
        # In a state, other keys of any size may come before the messages.
        is_object, has_state = block.decode(encoding, errors="ignore").lstrip().startswith("{"), False
        while block:
            text = block.replace(b"\0", b"").decode("latin-1")  # ASCII markers, whatever the encoding.
            if '"content"' in text and _MESSAGE.search(text):
                return encoding, True
            has_state = has_state or bool(_STATE.search(text))
            more = stream.read(_GLANCE) if is_object and stream.tell() < limits.MAX_PARSED_BYTES else b""
            block = more and block[-_OVERLAP:] + more
        return encoding * has_state, False
    return "", False


def looks_like_transcript(file: File) -> bool:
    return _glance(file)[1]


def read_transcript(file: File) -> tuple[list[State], str]:
    """The states in a file, and what is wrong with it. Unrelated JSON gives neither."""
    encoding, is_ours = _glance(file)
    if not encoding:
        return [], ""
    values: list[Any] = []
    damage = ""
    try:
        limits.check_parsed(file.size)
        text, end, decoder = file.read().decode(encoding, errors="surrogatepass"), 0, json.JSONDecoder()
        limits.check_parts(text, "[{", limits.MAX_JSON_CONTAINERS, "lists and objects")
        while start := _VALUE_START.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(limits.within_nesting(value))
    except UnicodeDecodeError as error:
        damage = f"The transcript is not {encoding.upper()} text: {error.reason} at byte {error.start:,}."
    except RecursionError:
        damage = f"The transcript is nested more than {limits.MAX_NESTING} levels deep."
    except OSError as error:
        damage = f"The transcript cannot be read: {error}."
    except ValueError as error:
        damage = f"The transcript is cut short or is not JSON: {error}."
    return _states(values, file.name), damage if is_ours else ""


def _states(values: list[Any], name: str) -> list[State]:
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    whole = [state for value in values if (state := _as_state(value))] or [{"messages": values}]
    names = [name] if len(whole) == 1 else [f"{name} #{number}" for number in range(1, len(whole) + 1)]
    states = (read_state(state, thread, "transcript") for state, thread in zip(whole, names, strict=True))
    return [state for state in states if state]


def _as_state(value: Any) -> dict[str, Any] | None:
    if isinstance(value, list):
        return {"messages": value}
    if isinstance(value, dict) and isinstance(value.get("values"), dict):
        value = value["values"]  # A snapshot from a LangGraph server.
    return value if isinstance(value, dict) and ("messages" in value or "files" in value) else None
