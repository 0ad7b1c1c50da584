import json
import re
import subprocess
from urllib.parse import quote

from playwright.sync_api import expect

from benchmarks.feed import feed
from tests.dashboard.served import CTXVIZ, button, enter, go_back, pane, plot, traces


def test_a_setting_is_replayed_swept_compared_and_opened(serve, visit, sample):
    page = visit(f"{serve(sample).url}/tune")
    command = [*CTXVIZ, "replay", sample, "--window", "9000", "--json"]
    replayed = json.loads(subprocess.check_output(command))["replayed"]
    expect(page.get_by_role("columnheader", name="Replayed")).to_be_visible()

    enter(page.get_by_label("Window, tokens", exact=True), "100")
    expect(page.get_by_role("alert")).to_contain_text("too small")
    enter(page.get_by_label("Window, tokens", exact=True), "9000")
    expect(plot(page, "curves")).to_contain_text("window 9,000")
    assert max(traces(page, "curves")["replayed"]["y"]) == replayed["peak_tokens"]
    expect(page.get_by_role("row", name="Input tokens")).to_contain_text(f"{replayed['input_tokens']:,}")
    expect(page.get_by_text("A replay assumes")).to_be_visible()

    page.get_by_role("tab", name="Compare").click()
    expect(plot(page, "Right")).to_contain_text("window 9,000")
    expect(plot(page, "Left")).to_contain_text("window 12,000")

    page.get_by_role("tab", name="Sweep").click()
    button(page, "Sweep").click()
    expect(page.get_by_text("Recommended:")).to_be_visible()
    expect(page.locator(".st-key-ranking tbody tr")).to_have_count(12)
    expect(page.get_by_test_id("stCode")).to_contain_text("create_deep_agent(")

    page.get_by_role("tab", name="Replay").click()
    button(page, "Open the replay as a trail").click()
    expect(page.get_by_text("replay", exact=True)).to_be_visible()
    expect(plot(page)).to_contain_text("window 9,000")
    expect(pane(page, "Record")).to_contain_text("replaced")


def test_settings_follow_a_reload_the_back_button_and_a_link(serve, visit, sample):
    tune = f"{serve(sample).url}/tune"
    page = visit(tune)
    # A form that is replaced lingers a moment.
    window = page.get_by_label("Window, tokens", exact=True).first
    for tokens in "9000", "8000":
        enter(window, tokens)
        expect(page).to_have_url(re.compile(tokens))
    page.reload()
    expect(window).to_have_value("8000")
    go_back(page)
    expect(window).to_have_value("9000")
    button(page, "Back to the recorded settings").click()
    expect(window).to_have_value("12000")
    expect(page).not_to_have_url(re.compile("window"))
    go_back(page)
    expect(window).to_have_value("9000")

    page.get_by_role("tab", name="Sweep").click()  # Where no finished replay runs the page again.
    expect(button(page, "Sweep")).to_be_visible()
    enter(window, "6000")
    expect(page).to_have_url(re.compile("6000"))
    page.get_by_role("link", name="Trail", exact=True).click()
    plot(page)
    page.get_by_role("link", name="Tune", exact=True).click()
    expect(window).to_have_value("6000")

    page.goto(tune)
    enter(window, "7000")
    expect(page).to_have_url(re.compile("7000"))
    go_back(page)
    expect(window).to_have_value("12000")

    for nonsense in "[", '{"window":"wide"}', '{"keep":["fraction",1e308]}':
        page.goto(f"{tune}?policy={quote(nonsense)}")
        expect(window).to_have_value("12000")


def test_a_long_replay_shows_its_progress_and_a_sweep_can_be_stopped(serve, visit, tmp_path):
    feed(tmp_path / "offload", 3_000, large=1_000)
    page = visit(f"{serve().url}/tune")
    expect(page.get_by_label("Replaying 3,000 calls")).to_have_attribute("value", re.compile("[1-9]"))
    page.get_by_role("tab", name="Sweep").click()
    button(page, "Sweep").click()
    button(page, "Stop").click()
    expect(page.get_by_text("A sweep replays this run")).to_be_visible()
    expect(button(page, "Stop")).to_be_hidden()


def test_a_run_of_one_call_is_drawn(serve, visit, tmp_path):
    feed(tmp_path / "offload", 1)
    page = visit(f"{serve().url}/tune")
    expect(plot(page, "curves").locator(".scatterlayer .point")).to_have_count(2)
