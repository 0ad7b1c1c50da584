"""Read a JSON or JSON Lines dump of messages, or of a whole state."""

import json
import re
from contextlib import suppress
from io import TextIOWrapper
from typing import Any, Literal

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


def _open_text(file: File, errors: str) -> TextIOWrapper:
    encoding = json.detect_encoding(file.read(4))
    return TextIOWrapper(file.open(), encoding, errors, newline="")


def _glance(file: File) -> Literal["messages", "state", None]:
    """What it seems to hold. Other programs' JSON can look like a state, but hardly like messages."""
    has_state = False
    with suppress(OSError, UnicodeError), _open_text(file, errors="ignore") as stream:
        text = stream.read(_GLANCE)
        # In a state, other keys of any size may come before the messages.
        further_looks = limits.MAX_PARSED_BYTES // _GLANCE if text.lstrip().startswith("{") else 0
        while text:
            if '"content"' in text and _MESSAGE.search(text):
                return "messages"
            has_state = has_state or bool(_STATE.search(text))
            more, further_looks = stream.read(_GLANCE) if further_looks else "", further_looks - 1
            text = more and text[-_OVERLAP:] + more
    return "state" if has_state else None


def looks_like_transcript(file: File) -> bool:
    return _glance(file) == "messages"


def read_transcript(file: File) -> tuple[list[State], str]:
    """The states in a file, and what is wrong with it. Unrelated JSON gives neither."""
    if not (seems_to_hold := _glance(file)):
        return [], ""
    values: list[Any] = []
    damage = ""
    try:
        limits.check_parsed(file.size)
        with _open_text(file, errors="surrogatepass") as stream:
            text, end, decoder = stream.read(), 0, json.JSONDecoder()
        limits.check_containers(text)
        while start := _VALUE_START.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(limits.within_nesting(value))
    except UnicodeDecodeError as error:
        damage = (
            f"The transcript is not {error.encoding.upper()} text: {error.reason} at byte {error.start:,}."
        )
    except RecursionError:
        damage = f"The transcript is nested more than {limits.MAX_NESTING} levels deep."
    except OSError as error:
        damage = f"The transcript cannot be read: {error}."
    except ValueError as error:
        damage = f"The transcript is cut short or is not JSON: {error}."
    return _states(values, file.name), damage if seems_to_hold == "messages" else ""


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
