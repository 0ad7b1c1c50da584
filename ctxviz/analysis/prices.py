"""What a model's tokens cost: from genai-prices' offline list, or from the user."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

lazy from genai_prices import Usage, calc_price  # Its list takes a third of a second to load.
lazy from genai_prices.data_snapshot import get_snapshot
lazy from genai_prices.types import TieredPrices

from ctxviz.trail.calls import Call
from ctxviz.trail.errors import Unusable
from ctxviz.trail.trail import SCRIPTED_PROVIDER

_PRICE_PERIOD = 1_800
"""Seconds. Some providers charge by the time of day, and change price on the half hour."""
_LATEST_TIME = 1e11


@dataclass(frozen=True, slots=True)
class Price:
    """Dollars per million tokens. Without a price of their own, cached tokens cost as much as others."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    request: float = 0.0
    """Dollars for each call."""

    def __post_init__(self) -> None:
        rates = self.input, self.output, self.cache_read, self.cache_write
        if not all(0 <= (rate or 0) < 1e9 for rate in rates):
            raise Unusable("A price is dollars per million tokens, and cannot be negative.")

    def charge(self, sent: int, received: int, read: int = 0, written: int = 0) -> float:
        """`sent` includes the tokens that were read from the cache and written to it."""
        read = min(read, sent)
        written = min(written, sent - read)
        millionths = (sent - read - written) * self.input + received * self.output
        millionths += read * (self.input if self.cache_read is None else self.cache_read)
        millionths += written * (self.input if self.cache_write is None else self.cache_write)
        return millionths / 1e6 + self.request


Tiers = list[tuple[int, Price]]
"""Each price applies to a call of more input tokens than its number. Highest first."""


@dataclass(frozen=True, slots=True)
class Pricing:
    """What to charge for a scripted model, or one with no listed price. Listed models keep their own."""

    model: str = ""
    """Use this model's prices, as `provider:name`."""
    price: Price | None = None

    def check(self) -> None:
        if self.model and not _listed(*split_model(self.model), 0):
            raise Unusable(
                f"No price is listed for {self.model!r}. Name a model as provider:name, or give its price."
            )

    @property
    def basis(self) -> str:
        return "at your price" if self.price else f"at {split_model(self.model)[1]} prices"

    def of(self, call: Call) -> Price | None:
        return self.price or (_tier(_listed(*split_model(self.model), 0), call) if self.model else None)


def split_model(name: str) -> tuple[str, str]:
    provider, colon, model = name.partition(":")
    return (provider, model) if colon else ("", name)


def listed_price(call: Call) -> Price | None:
    """The price of the call's own model, when the call was made."""
    if call.provider == SCRIPTED_PROVIDER or not call.model:
        return None
    period = int(call.started // _PRICE_PERIOD) if 0 < call.started < _LATEST_TIME else 0
    return _tier(_listed(call.provider, call.model, period), call)


def listed_models(*providers: str) -> list[str]:
    """The chat models of these providers that price cached input, as `provider:name`."""
    now = datetime.now(UTC)
    return [
        f"{provider.id}:{model.id}"
        for provider in get_snapshot().providers
        if provider.id in providers
        for model in provider.models
        if not model.deprecated and model.is_match(model.id)
        if (prices := model.get_prices(now)).cache_read_mtok and prices.output_mtok
    ]


def _tier(tiers: Tiers, call: Call) -> Price | None:
    for above, price in tiers:
        if call.input_tokens > above:
            return price
    return None


@lru_cache(maxsize=4096)
def _listed(provider: str, model: str, period: int) -> Tiers:
    """The rates as floats. genai-prices' own arithmetic would take seconds on a long trail."""
    at = datetime.fromtimestamp(period * _PRICE_PERIOD, UTC) if period else None
    try:
        usage = Usage(input_tokens=0, output_tokens=0)
        found = calc_price(usage, model, provider_id=provider or None, genai_request_timestamp=at)
    except LookupError:
        return []
    listed = found.model_price
    rates = [listed.input_mtok, listed.output_mtok, listed.cache_read_mtok, listed.cache_write_mtok]
    starts = {tier.start for rate in rates if isinstance(rate, TieredPrices) for tier in rate.tiers}
    tiers = []
    for start in sorted({-1, *starts}, reverse=True):
        floats = []
        for rate in rates:
            if isinstance(rate, TieredPrices):
                rate = [rate.base, *(tier.price for tier in rate.tiers if tier.start <= start)][-1]
            floats.append(None if rate is None else float(rate))
        sent, received, read, written = floats
        tiers.append((start, Price(sent or 0.0, received or 0.0, read, written, float(found.total_price))))
    return tiers
