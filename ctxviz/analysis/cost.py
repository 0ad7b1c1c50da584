"""What a trail cost: every call, the summariser's and subagents' too."""

from dataclasses import dataclass

from ctxviz.analysis.caching import cacheable_tokens
from ctxviz.analysis.prices import Price, Pricing, listed_price
from ctxviz.trail.calls import Call
from ctxviz.trail.trail import Trail

__all__ = ["Cost", "Price", "Pricing", "call_cost", "cost", "dollars_text"]


@dataclass(frozen=True, slots=True)
class Cost:
    """Each figure is None if any call's price is unknown."""

    dollars: float | None = None
    """With the cache reads and writes that the provider reported."""
    without_cache: float | None = None
    with_cache: float | None = None
    """Had each call read from the cache all that it repeats, and written the rest."""
    estimated: bool = False
    """Whether some call's tokens are an estimate."""
    basis: str = ""
    """Whose prices were borrowed, if any: "at gpt-5 prices"."""
    unpriced: str = ""
    """The first model that has no price."""

    @property
    def amount(self) -> str:
        return ("~" if self.estimated and self.dollars is not None else "") + dollars_text(self.dollars)

    @property
    def label(self) -> str:
        """Such as "$0.41", "~$0.41 at gpt-5 prices" or "unknown"."""
        return f"{self.amount} {self.basis}".strip()


def cost(trail: Trail, pricing: Pricing | None = None) -> Cost:
    dollars = without_cache = with_cache = 0.0
    estimated, basis = False, ""
    for call in filter(_billed, trail.calls):
        price = listed_price(call)
        if not price and pricing:
            price, basis = pricing.of(call), pricing.basis
        if not price:
            return Cost(unpriced=call.model or "an unnamed model")
        sent, received, repeated = call.input_tokens, call.output_tokens, cacheable_tokens(trail, call)
        dollars += _charge(price, call)
        without_cache += price.charge(sent, received)
        # Nothing carries on from a summariser's prompt, so there is no reason to cache it.
        with_cache += price.charge(sent, received, repeated, sent - repeated if call.kind == "agent" else 0)
        estimated |= call.estimated
    return Cost(dollars, without_cache, with_cache, estimated, basis)


def call_cost(call: Call, pricing: Pricing | None = None) -> float | None:
    """Dollars, or None if the price is unknown."""
    price = listed_price(call) or (pricing.of(call) if pricing else None)
    if not price:
        return None
    return _charge(price, call) if _billed(call) else 0.0


def dollars_text(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    if 0 < dollars < 0.0001:
        return "<$0.0001"
    return f"${dollars:,.{2 if dollars >= 0.1 or not dollars else 3 if dollars >= 0.01 else 4}f}"


def _billed(call: Call) -> bool:
    """Providers do not charge for a request that they refuse."""
    return bool(call.usage or not call.error)


def _charge(price: Price, call: Call) -> float:
    cached = (call.usage.cache_read, call.usage.cache_write) if call.usage else (0, 0)
    return price.charge(call.input_tokens, call.output_tokens, *cached)
