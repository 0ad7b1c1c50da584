"""Edit a policy. The Run and Tune pages share this."""

from typing import get_args

import streamlit as st

from ctxviz.trail.policy import KeepUnit, Policy

_USUAL_KEEP: dict[KeepUnit, float] = {"fraction": 0.1, "tokens": 2_000, "messages": 6}
_MOST = 100_000_000


def policy_form(base: Policy, key: str, columns: int) -> Policy:
    """The form starts from `base` again whenever `key` changes."""
    grid = st.columns(columns)
    cells = (grid[index % columns] for index in range(12))

    def amount(
        label: str, value: float | None, step: int, explanation: str, unset: str = "off"
    ) -> int | None:
        shown = None if value is None else min(max(int(value), 0), _MOST)
        # Only a field that starts empty can be emptied, so the value is set apart from it.
        st.session_state.setdefault(name := f"{key}-{label}", shown)
        options = {"key": name, "help": explanation, "placeholder": unset, "persist_state": "session"}
        chosen = next(cells).number_input(label, 0, _MOST, None, step, **options)  # type: ignore[call-overload]
        return int(chosen) if chosen else None

    window = amount("Window, tokens", base.window, 2_000, "Tokens that the model accepts.", "the model's own")
    offload_at = amount(
        "Offload above, tokens", base.offload_at, 500, "A tool result of more tokens is stored and previewed."
    )
    usual = base.summarise_at and (
        base.summarise_at if base.summarise_at > 1 else round(base.summarise_at * 100)
    )
    trigger = amount(
        "Summarise at, %/tokens", usual, 5, "Up to 100, a percentage of the window. Above that, tokens."
    )
    summariser = next(cells).text_input(
        "Summariser",
        base.summariser or "",
        key=f"{key}-summariser",
        placeholder="the agent's model",
        help="Another model to write summaries, as provider:name.",
        persist_state="session",
    )
    units = get_args(KeepUnit)
    unit = next(cells).selectbox(
        "Keep, by", units, units.index(base.keep[0]), key=f"{key}-unit", persist_state="session"
    )
    kept, scale = (
        (base.keep[1] if unit == base.keep[0] else _USUAL_KEEP[unit]),
        100 if unit == "fraction" else 1,
    )
    label = {"fraction": "% to keep", "tokens": "Tokens to keep", "messages": "Messages to keep"}[unit]
    step = {"fraction": 5, "tokens": 500, "messages": 2}[unit]
    keep = amount(
        label, round(kept * scale), step, "How much of the newest conversation a summary leaves in place.", ""
    )
    return Policy(
        window=window,
        offload_at=offload_at,
        summarise_at=trigger and (trigger / 100 if trigger <= 100 else trigger),
        keep=(unit, (keep or 0) / scale),
        summariser=summariser.strip() or None,
        truncate_lines=amount(
            "Truncate results to, lines", base.truncate_lines, 10, "Cuts a tool result to its head and tail."
        ),
        clear_at=amount(
            "Clear results at, tokens",
            base.clear_at,
            1_000,
            "Above this many tokens, old tool results are cleared.",
        ),
        truncate_args_at=amount(
            "Cut arguments at, tokens",
            base.truncate_args_at,
            1_000,
            "Above this many tokens, old file writes are cut.",
        ),
        sliding_window=amount(
            "Sliding window, msgs", base.sliding_window, 2, "The model sees only this many messages."
        ),
        compact_tool=st.toggle(
            "Compaction tool",
            base.compact_tool,
            key=f"{key}-tool",
            help="Lets the agent call compact_conversation itself.",
            persist_state="session",
        ),
    )
