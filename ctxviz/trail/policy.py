"""The settings that decide what leaves the context, and when."""

from typing import Literal

from msgspec import Struct

from ctxviz.trail.errors import Unusable

KeepUnit = Literal["messages", "tokens", "fraction"]

# What deepagents does for a model whose window it does not know.
_TRIGGER_WITHOUT_WINDOW = 170_000
_KEEP_WITHOUT_WINDOW: tuple[KeepUnit, float] = ("messages", 6)

SMALLEST_WINDOW = 4_000
"""The built-in tools' schemas alone take about 2,700 tokens."""


class Policy(Struct, frozen=True, kw_only=True):
    """The defaults are deepagents' own. `None` switches a layer off."""

    window: int | None = None
    """Tokens that the model accepts. `None` leaves it to the model."""
    offload_at: int | None = 20_000
    """A tool result of more tokens than this is stored, and the model gets a preview."""
    summarise_at: float | None = 0.85
    """When old turns give way to a summary: a fraction of the window or, above 1, tokens."""
    keep: tuple[KeepUnit, float] = ("fraction", 0.1)
    """How much of the newest conversation a summary leaves in place."""
    summariser: str | None = None
    """Another model to write summaries, as `provider:name`."""
    compact_tool: bool = False
    """Whether the agent may call `compact_conversation` itself."""
    truncate_lines: int | None = None
    """A tool result of more lines than this is cut to its head and tail."""
    clear_at: int | None = None
    """Above this many tokens, all but the three newest tool results are cleared."""
    truncate_args_at: int | None = None
    """Above this many tokens, large arguments of old file writes are cut."""
    sliding_window: int | None = None
    """The model sees only this many of the newest messages."""

    @property
    def trigger_tokens(self) -> int | None:
        if self.summarise_at is None:
            return None
        if self.summarise_at > 1:
            return int(self.summarise_at)
        return int(self.window * self.summarise_at) if self.window else _TRIGGER_WITHOUT_WINDOW

    @property
    def effective_keep(self) -> tuple[KeepUnit, float]:
        unit, amount = self.keep
        if unit == "fraction":
            return self.keep if self.window else _KEEP_WITHOUT_WINDOW
        return unit, int(amount)

    def check(self) -> None:
        """Refuse settings that cannot work together, and say why."""
        for name in "offload_at", "summarise_at", "truncate_lines", "clear_at", "truncate_args_at":
            if (value := getattr(self, name)) is not None and not 0 < value < 1e10:
                raise Unusable(f"{name.replace('_', '-')} must be a number above 0, or none.")
        if self.window is not None and self.window < SMALLEST_WINDOW:
            raise Unusable(
                f"A window of {self.window:,} tokens is too small: the built-in tools' schemas alone take"
                f" about 2,700. Use at least {SMALLEST_WINDOW:,}."
            )
        if self.sliding_window is not None and self.sliding_window < 2:
            raise Unusable("A sliding window needs at least 2 messages, to hold a tool call and its result.")
        if self.summarise_at is None and (self.summariser or self.compact_tool):
            raise Unusable("A summariser and the compaction tool need summaries, which are switched off.")
        unit, amount = self.keep
        if not (0 < amount < 1 if unit == "fraction" else 1 <= amount < 1e10):
            raise Unusable("Keep a fraction between 0 and 1, or at least 1 message or token.")
        trigger = self.trigger_tokens
        if trigger is None:
            return
        if self.window and trigger > self.window:
            raise Unusable(
                f"Summaries would start at {trigger:,} tokens, past the window of {self.window:,}."
                " Lower the trigger or widen the window."
            )
        kept = {"messages": 0, "tokens": amount, "fraction": amount * (self.window or 0)}[unit]
        if kept >= trigger:
            raise Unusable(
                f"Keeping {kept:,.0f} tokens is no less than the trigger of {trigger:,}, so a summary"
                " could never make room. Keep less or raise the trigger."
            )
