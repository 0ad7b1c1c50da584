"""One name and one colour for each kind of content and each state. Built on Okabe and Ito's palette."""

from ctxviz.analysis.find import State
from ctxviz.analysis.links import Status
from ctxviz.trail.messages import Kind

KINDS: dict[Kind, tuple[str, str]] = {
    "system": ("system", "#6b7588"),
    "memory": ("memory", "#6f5fa8"),
    "skills": ("skills", "#b3a6de"),
    "schema": ("tool schemas", "#aab3c2"),
    "summary": ("summary", "#cc79a7"),
    "preview": ("previews", "#e69f00"),
    "user": ("user", "#0072b2"),
    "assistant": ("assistant", "#56b4e9"),
    "result": ("results", "#009e73"),
}
"""From the bottom of a bar up. What stays the same from call to call lies low, where it forms a band."""

GOOD, BAD, DOUBTFUL, QUIET, ACCENT = "#009e73", "#d55e00", "#e69f00", "#8a93a3", "#5465e0"

STATES: dict[State, str] = {
    "absent": "#8a93a355",
    "context": ACCENT,
    "reachable": "#6cc9c9",
    "stranded": "#e6d230",
    "gone": BAD,
}
"""From best to worst."""

STATUSES: dict[Status, str] = {
    "verified": GOOD,
    "elsewhere": QUIET,
    "unchecked": DOUBTFUL,
    "missing": BAD,
    "mismatch": BAD,
}
