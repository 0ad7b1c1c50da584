"""Prices, the cacheable prefix, and what context management saved or lost."""

from collections import Counter
from dataclasses import replace

import genai_prices
import pytest

from ctxviz.analysis.caching import cache_breaks, cacheable_tokens
from ctxviz.analysis.cost import Price, Pricing, call_cost, cost
from ctxviz.analysis.net_effect import net_effect
from ctxviz.analysis.prices import listed_models, split_model
from ctxviz.analysis.retention import retention
from ctxviz.trail.calls import Call, Input, Usage
from ctxviz.trail.errors import Unusable
from ctxviz.trail.messages import Piece
from ctxviz.trail.trail import Trail
from tests.tuning import steady

A_DOLLAR_A_TOKEN = Pricing(price=Price(1e6, 1e6))


def call_to(name, usage=None, pieces=(), **more):
    provider, model = split_model(name)
    return Call(Input(list(pieces)), model=model, provider=provider, usage=usage, **more)


def trail_of(*calls):
    trail = Trail("t", "t", "recording", lambda pieces: [])
    for call in calls:
        trail.add_call(call)
    return trail


@pytest.mark.parametrize("sent", [30_000, 200_000, 300_000])
def test_every_listed_model_costs_what_genai_prices_says(sent):
    names = listed_models("openai", "anthropic", "google")
    assert len(names) > 20
    for name in names:
        provider, model = split_model(name)
        usage = genai_prices.Usage(
            input_tokens=sent, output_tokens=500, cache_read_tokens=20_000, cache_write_tokens=4_000
        )
        expected = genai_prices.calc_price(usage, model, provider_id=provider).total_price
        assert call_cost(call_to(name, Usage(sent, 500, 20_000, 4_000))) == pytest.approx(float(expected)), (
            name
        )


@pytest.mark.parametrize(
    "name",
    [
        "google_genai:gemini-2.5-flash",
        "google_vertexai:gemini-2.5-flash",
        "azure:gpt-4o",
        "amazon_bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "anthropic:claude-sonnet-4-5-20250929",
        "groq:llama-3.3-70b-versatile",
        "openrouter:openai/gpt-4o",
        "gpt-4o",
    ],
)
def test_langchains_names_for_providers_have_prices(name):
    assert call_cost(call_to(name, Usage(1_000, 10))) > 0


@pytest.mark.parametrize("name", ["openai:my-own-model", "ollama:gpt-oss-20b", "scripted:gpt-5", ""])
def test_an_unknown_price_is_not_zero(name):
    trail = trail_of(call_to("openai:gpt-4o", Usage(1_000_000, 0)), call_to(name, Usage(1_000_000, 0)))
    assert (cost(trail).dollars, cost(trail).label, call_cost(trail.calls[1])) == (None, "unknown", None)
    assert cost(trail, Pricing(price=Price(1, 2))).label == "$3.50 at your price"
    assert cost(trail, Pricing("openai:gpt-4o")).label == "$5.00 at gpt-4o prices"


def test_bad_prices_are_refused():
    with pytest.raises(Unusable, match="negative"):
        Price(-1, 1)
    with pytest.raises(Unusable, match="No price is listed"):
        Pricing("openai:my-own-model").check()


def test_with_and_without_caching():
    first, second = (Piece(key, "user", "user", 100) for key in (b"1", b"2"))
    trail = trail_of(call_to("m", Usage(100, 10), [first]), call_to("m", Usage(200, 10, 50), [first, second]))
    priced = cost(trail, Pricing(price=Price(10e6, 20e6, cache_read=1e6, cache_write=12e6)))
    assert priced.without_cache == 300 * 10 + 20 * 20
    assert priced.dollars == 250 * 10 + 50 * 1 + 20 * 20
    assert priced.with_cache == 200 * 12 + 100 * 1 + 20 * 20


def test_a_refused_call_is_free_and_an_estimate_is_marked():
    sent = [Piece(b"1", "user", "user", 100)]
    trail = trail_of(call_to("m", pieces=sent, error="RateLimitError"), call_to("m", pieces=sent))
    assert cost(trail, A_DOLLAR_A_TOKEN).amount == "~$100.00"


def test_the_summariser_and_the_subagent_are_paid_for(live):
    _, trail = live()
    assert len(trail.agents) == 2 and any(call.kind == "summary" for call in trail.calls)
    assert cost(trail, A_DOLLAR_A_TOKEN).dollars == sum(c.usage.input + c.usage.output for c in trail.calls)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({}, "a summary replaced old turns"),
        ({"clear_at": 4_000}, "an old tool result was cleared"),
        ({"truncate_args_at": 6_000}, "an old reply or its arguments were cut"),
        ({"sliding_window": 8, "summarise_at": None}, "old messages slid out of the window"),
    ],
)
def test_each_break_has_its_cause_and_its_first_difference(live, changes, cause):
    _, trail = live(**changes)
    breaks = cache_breaks(trail)
    assert Counter(each.cause for each in breaks).keys() - {"a summary replaced old turns"} <= {cause}
    first = next(each for each in breaks if each.cause == cause)
    call = trail.call(first.call)
    pairs = zip(trail.before(call).input, call.input, strict=False)
    assert (first.was, first.piece) == next((was, now) for was, now in pairs if was != now)
    assert 0 < first.tokens == call.input_tokens - cacheable_tokens(trail, call)


def test_a_context_that_only_grows_never_breaks(live):
    assert cache_breaks(live(window=64_000)[1]) == []


def test_breaks_ahead_of_the_conversation():
    prompt, dated, asked = (Piece(key, "system", "system", 10) for key in (b"1", b"2", b"3"))
    schema, asked = Piece(b"4", "schema", "system", 50), Piece(b"3", "user", "user", 10)
    calls = [call_to("m", pieces=[each, schema, asked]) for each in (prompt, dated)]
    trail = trail_of(*calls, replace(calls[1], model="another"))
    found = [(each.call, each.cause, each.tokens) for each in cache_breaks(trail)]
    assert found == [(2, "the system prompt changed", 20), (3, "the model changed", 70)]


def test_net_effect_is_the_saving_on_a_run_that_removes_nothing(live):
    _, managed = live()
    _, unmanaged = live(window=1_000_000, offload_at=None)
    effect = net_effect(managed)
    sent = [sum(c.estimate for c in trail.calls if c.kind == "agent") for trail in (unmanaged, managed)]
    summariser = sum(c.usage.input + c.usage.output for c in managed.calls if c.kind == "summary")
    assert (effect.kept_out, effect.net) == (sent[0] - sent[1], sent[0] - sent[1] - summariser)
    assert summariser > 0 == net_effect(unmanaged).net


def test_reading_a_record_back_counts_against_the_saving(tmp_path):
    def reading(path):
        return [("read_file", {"file_path": path, "limit": 50})]

    steps = [[("fetch", {"number": 9})], reading("/large_tool_results/c1_0"), reading("/notes.md"), []]
    steady.say(steady.build(tmp_path, steady.BASE, iter(steps)), "Go.")
    _, trail = steady.read(tmp_path)
    errand, carrier = trail.call(2), trail.call(3)
    carried = 2 * carrier.added[-1].tokens * carrier.scale
    expected = errand.input_tokens + errand.output_tokens + carried
    assert net_effect(trail).read_back == pytest.approx(expected, rel=0.01)


def test_content_is_in_context_reachable_or_gone(live):
    stored, cut = retention(live()[1]), retention(live(truncate_lines=20)[1])
    assert stored.gone == cut.reachable == 0
    assert stored.in_context + stored.reachable == cut.in_context + cut.gone
    assert retention(live(window=1_000_000, offload_at=None)[1]).kept == 1 > stored.kept
