from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.feed import feed
from ctxviz.analysis.totals import totals
from ctxviz.sources import load
from ctxviz.trail.calls import Call, Input, Usage
from ctxviz.trail.folder import pick_trail
from ctxviz.trail.policy import Policy
from ctxviz.views.chart import Chart
from ctxviz.views.limits import Limits, limits
from ctxviz.views.thinning import MOST_BARS, axis_of


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.lists(st.tuples(st.integers(1, 400), st.integers(1, 10**6)), min_size=1),
    st.integers(0, 3000),
    st.integers(0, 3000),
)
def test_thinning_loses_no_call_and_no_peak(steps, first, last):
    calls, number = [], 0
    for gap, tokens in steps:
        calls.append(Call(Input([]), usage=Usage(tokens, 0), number=(number := number + gap)))
    axis = axis_of(calls, first, last)
    bars, shown = list(axis.bars(calls)), [call for call in calls if axis.first <= call.number <= axis.last]
    assert 0 < len(bars) <= MOST_BARS
    assert [call for bar in bars for call in bar.calls] == shown
    assert max(bar.peak.input_tokens for bar in bars) == max(call.input_tokens for call in shown)


def test_a_thinned_chart_marks_every_event_and_an_assumed_limit_yields_to_the_trail(tmp_path):
    feed(tmp_path, 700, large=4000)
    _, trail = pick_trail(load([tmp_path]))
    calls, total = trail.calls_of(), totals(trail)
    drawn = {trace.get("name"): trace for trace in Chart(trail, calls, axis_of(calls)).figure()["data"]}
    assert len(drawn[None]["x"]) <= MOST_BARS
    assert max(drawn[None]["y"]) == total.peak_tokens
    assert (len(drawn["offload"]["x"]), len(drawn["automatic summary"]["x"])) == (
        total.offloads,
        total.summaries,
    )

    trail.policy_assumed = True
    assert limits(trail, calls) == Limits(64_000, 54_400, assumed=True)
    trail.policy = Policy(window=1_000_000)
    assert limits(trail, calls) == Limits(1_000_000, None, assumed=True)
    trail.policy = Policy(window=12_000)
    assert limits(trail, calls) == Limits(None, None, assumed=True)
