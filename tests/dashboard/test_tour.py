import json
import subprocess

from playwright.sync_api import expect

from ctxviz.agents.runs import RunSpec, create_run, update_run
from tests.dashboard.served import CTXVIZ, button, pane, plot


def test_the_tour_is_the_first_page_and_tells_a_real_run(serve, visit, tmp_path):
    page = visit(serve().url)
    button(page, "Start").click()
    sentence, stats = page.locator(".sentence"), page.locator(".stats")

    def next_step(words):
        page.get_by_role("button", name="Next").last.click()
        expect(sentence).to_contain_text(words)

    expect(sentence).to_contain_text("A tool returns")
    plot(page, "tour-chart")
    next_step("only a preview")
    expect(pane(page, "Record")).to_contain_text("The model saw 10 of 5,000 lines")
    next_step("the window fills up")
    next_step("a summary takes the place")
    expect(pane(page, "Record")).to_contain_text("Fetch the shipping report")
    told = stats.inner_text()
    next_step("compacted on demand")
    page.get_by_role("button", name="Back").click()
    expect(sentence).to_contain_text("a summary takes the place")
    next_step("compacted on demand")
    next_step("follows the summary's path")
    expect(page.locator(".card").last).to_contain_text("under the blue heron statue")
    expect(page.locator(".stretches")).to_contain_text("reachable")
    next_step("The audit follows")
    expect(page.locator(".verdict")).to_contain_text("Nothing was lost")
    next_step("silently overwrites")
    expect(page.locator(".differences")).to_contain_text("the March refund")
    expect(page.get_by_text("byte for byte")).to_be_visible()
    next_step("five layers")

    [run] = tmp_path.glob("offload/*large-report")
    calls = json.loads(subprocess.check_output([*CTXVIZ, "calls", run, "--json"]))["calls"]
    summariser = next(index for index, call in enumerate(calls) if call["kind"] == "summary")
    for call in calls[summariser - 1], calls[summariser + 1]:
        assert f"{call['input_tokens']:,}" in told

    page.get_by_role("button", name="Hotel reviews").click()
    expect(page.get_by_role("combobox", name="Scenario")).to_have_value("Hotel reviews")


def test_a_tour_whose_run_has_failed_says_why_and_starts_again(serve, visit, tmp_path):
    failed = create_run(tmp_path / "offload", RunSpec("large-report"))
    update_run(failed, status="failed", error="The disk is full. Free some space.")
    page = visit(f"{serve().url}/tour?run={failed.name}&step=3")
    expect(page.get_by_text("The run ended before this step.")).to_be_visible()
    expect(page.get_by_text("The disk is full", exact=True)).to_be_visible()
    button(page, "Start again").click()
    expect(plot(page, "tour-chart")).to_contain_text("call to the model")
