import csv
import json
import re
import shutil
import signal
import subprocess

import pytest
from playwright.sync_api import expect

from benchmarks.feed import feed
from tests.dashboard import served
from tests.dashboard.served import (
    CTXVIZ,
    button,
    choose,
    click_bar,
    download,
    enter,
    go_back,
    pane,
    plot,
    point,
    traces,
)


@pytest.fixture(scope="module")
def report(sample):
    with served.dashboard(sample, cwd=sample.parent) as server:
        yield f"{server.url}/trail"


def calls_of(path):
    return json.loads(subprocess.check_output([*CTXVIZ, "calls", path, "--json"]))["calls"]


def test_the_chart_draws_each_call_as_the_command_counts_it(report, visit, sample):
    page = visit(report)
    drawn, calls = traces(page), calls_of(sample)
    own = [call for call in calls if call["kind"] == "agent"]
    stacks = [trace for name, trace in drawn.items() if name and trace.get("type") == "bar"]
    assert stacks[0]["x"] == [call["number"] for call in own]
    assert [sum(parts) for parts in zip(*(s["y"] for s in stacks), strict=True)] == [
        c["input_tokens"] for c in own
    ]
    expect(plot(page)).to_contain_text("window 12,000")
    expect(plot(page)).to_contain_text("summarises at 10,200")
    expect(page.get_by_text("nothing lost")).to_be_visible()

    page.get_by_text("With nothing removed").click()
    expect(plot(page)).to_contain_text("with nothing removed")
    choose(page, "Window", "summariser")
    expect(pane(page, "What the model saw")).to_contain_text("what the summariser saw")
    expect(plot(page)).not_to_contain_text("window 12,000")
    assert traces(page)[None]["x"] == [call["number"] for call in calls if call["kind"] == "summary"]


def test_a_summary_leads_to_its_section_on_to_a_record_and_back_to_a_call(report, visit, sample):
    page = visit(report)
    call, record = pane(page, "What the model saw"), pane(page, "Record")
    first, second = (c["number"] + 1 for c in calls_of(sample) if c["kind"] == "summary")
    click_bar(page, second)
    expect(record).to_contain_text("section 2 of 2")
    click_bar(page, first)
    expect(call).to_contain_text("summarised")
    expect(call).to_contain_text("because a summary replaced old turns")
    expect(record).to_contain_text("section 1 of 2")

    button(page, "What it dropped").click()
    expect(record.locator(".from-user", has_text="blue heron")).to_contain_text("read back at call")
    button(page, "Replaced messages").click()
    button(page, "open record").click()
    expect(record).to_contain_text("hash matches")
    page.reload()
    record.get_by_role("button", name="call 2", exact=True).click()
    expect(call.get_by_role("heading")).to_have_text("Call 2")
    expect(call).to_contain_text("1 offloaded")


def test_back_and_forward_follow_the_selection(report, visit):
    page = visit(f"{report}?call=5")
    heading = pane(page, "What the model saw").get_by_role("heading")
    for number in 6, 7, 8:
        button(page, "Next call").click()
        expect(heading).to_have_text(f"Call {number}")
        expect(page).to_have_url(re.compile(f"call={number}"))
    go_back(page)
    expect(heading).to_have_text("Call 7")
    for move, number in (page.go_back, 6), (page.go_forward, 7):
        move()
        expect(heading).to_have_text(f"Call {number}")


def test_a_record_is_paged_searched_and_downloaded(report, visit, sample):
    page = visit(f"{report}?call=2")
    record, [file] = pane(page, "Record"), sample.glob("large_tool_results/*")
    enter(page.get_by_label("Search this text"), "record 424")
    expect(record).to_contain_text("match 1 of 11")
    button(page, "Next match").click()
    expect(record.locator(".line[data-target]")).to_contain_text("Record 4240:")
    expect(record.locator(".line[data-target]")).to_be_in_viewport()
    assert "424" not in page.url.partition("search")[2]
    enter(page.get_by_label("Go to line"), "3000")
    expect(record.locator(".line[data-target]")).to_contain_text("Record 3000:")
    button(page, "Next page").click()
    expect(record).not_to_contain_text("Record 3000:")
    assert download(page, "Download (").read_bytes() == file.read_bytes()


def test_find_draws_a_strip_that_leads_to_the_line(report, visit):
    page = visit(report)
    enter(page.get_by_label("Find text in this trail"), "Record 2500:")
    expect(page.locator(".stretches .kind")).to_have_text(["absent", "reachable"])
    expect(plot(page).locator(".trace.bars")).to_have_count(9)
    strip = traces(page)["found"]
    click_bar(page, 25, height=strip["base"] / 1.4)
    expect(page.locator(".line[data-target] mark")).to_have_text("Record 2500:")
    assert "Record" not in page.url


def test_prices_and_exports(report, visit, sample, tmp_path):
    page = visit(report)
    expect(page.locator(".stats").first).to_contain_text("unknown")
    page.get_by_role("button", name="Prices").click()
    page.get_by_role("combobox", name="Prices of").fill("claude-haiku-4-5")
    page.get_by_role("option").first.click()
    expect(page.locator(".stats").first).to_contain_text("at claude-haiku-4-5 prices")
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Share").click()
    with download(page, "Calls, as CSV").open(encoding="utf-8-sig") as table:
        assert [int(row["input_tokens"]) for row in csv.DictReader(table)] == [
            call["input_tokens"] for call in calls_of(sample)
        ]
    assert calls_of(shutil.copy(download(page, "Whole folder"), tmp_path / "a.zip")) == calls_of(sample)
    assert "Nothing was lost" in download(page, "Report, as one").read_text()


def test_a_nonsensical_url_still_opens_a_page(report, visit):
    page = visit(
        f"{report}?call=x&message=999&part=-4&section=77&first=9&last=2&rows=1e9&view=%3Cb%3E&line=-1"
    )
    expect(pane(page, "What the model saw")).to_contain_text("Call 39")
    page = visit(f"{report}?record=../../etc/passwd")
    expect(pane(page, "Record")).to_contain_text("This record is not in the folder.")
    page = visit(f"{report}?source=unknown")
    page.get_by_role("button", name="Back to the watched folder").click()
    plot(page)


def test_reading_a_trail_loads_no_heavy_library(serve, visit, folder):
    server = serve(PYTHONPROFILEIMPORTTIME=1)
    page = visit(f"{server.url}/trail")
    expect(page.locator(".st-key-records table")).to_be_visible()
    imported = {line.rpartition("|")[2].strip() for line in server.output.splitlines()}
    assert "streamlit" in imported
    assert not imported & {"pandas", "numpy", "deepagents", "langchain_core"}


def test_quick_steps_end_with_the_page_and_its_url_on_one_call(serve, visit, tmp_path):
    feed(tmp_path / "offload", 9)
    page = visit(f"{serve().url}/trail?call=5")
    heading = pane(page, "What the model saw").get_by_role("heading")
    expect(heading).to_have_text("Call 5")
    press = """labels => labels.map((label) => {
        document.querySelector(`[aria-label="${label} call"]`).click();
        return document.querySelector(".pane h3").textContent;
    })"""
    assert page.evaluate(press, ["Next", "Previous", "Previous"]) == ["Call 6", "Call 5", "Call 4"]
    expect(page).to_have_url(re.compile(r"call=4\b"))
    expect(heading).to_have_text("Call 4")
    page.reload()
    expect(heading).to_have_text("Call 4")
    expect(page.get_by_label("Search this text")).to_be_visible()

    # A click in the other pane, which is still at call 4, wins over the step before it.
    page.evaluate("""() => {
        document.querySelector('[aria-label="Next call"]').click();
        const field = document.querySelector('[aria-label="Search this text"]');
        field.value = "a";
        field.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
    }""")
    expect(pane(page, "Record")).to_contain_text("match")
    expect(heading).to_have_text("Call 4")


def test_a_burst_of_steps_leaves_the_chart_drawn_and_the_page_connected(serve, visit, tmp_path):
    feed(tmp_path / "offload", 40)
    page = visit(f"{serve().url}/trail?call=1")
    plot(page)
    sockets = []
    page.on("websocket", lambda socket: "_stcore" in socket.url and sockets.append(socket))
    page.context.new_cdp_session(page).send("Emulation.setCPUThrottlingRate", {"rate": 2})
    for _ in range(30):
        page.evaluate("""document.querySelector('[aria-label="Next call"]').click()""")
        page.wait_for_timeout(40)

    click_bar(page, 38)
    expect(pane(page, "What the model saw").get_by_role("heading")).to_have_text("Call 38")
    assert not sockets


def test_an_open_page_follows_on_after_a_restart(serve, visit, tmp_path):
    feed(tmp_path / "offload", 3)
    first = serve()
    heading = pane(visit(f"{first.url}/trail"), "What the model saw").get_by_role("heading")
    expect(heading).to_have_text("Call 3")
    first.process.send_signal(signal.SIGINT)
    assert first.process.wait() == 0
    assert str(first.port) in first.output

    serve(port=first.port)
    for calls in 4, 5:
        feed(tmp_path / "offload", 1)
        expect(heading).to_have_text(f"Call {calls}")


def test_a_folder_is_followed_from_before_it_exists_without_disturbing_the_reader(serve, visit, tmp_path):
    folder = tmp_path / "not/yet/there"
    page = visit(f"{serve(folder).url}/trail")
    expect(page.get_by_text("There is no trail in")).to_be_visible()
    feed(folder, 30)
    call, calls = pane(page, "What the model saw"), page.locator(".stats dd").first
    expect(calls).to_have_text("30")

    page.mouse.move(*point(plot(page), 9.6, 5000))
    page.mouse.down()
    page.mouse.move(*point(plot(page), 27.4, 5000), steps=4)
    page.mouse.up()
    expect(button(page, "Show all calls")).to_be_visible()
    click_bar(page, 26)
    expect(call.get_by_role("heading")).to_have_text("Call 26")
    page.get_by_label("Find text in this trail").fill("half a sen")
    page.get_by_label("Search this text").click()
    expect(page.locator(".stretches .kind")).to_have_text(["absent"])
    page.keyboard.type("half a wo")
    call.locator(".body").evaluate("body => body.scrollTop = 123")

    feed(folder, 5)
    feed(folder, 3, thread="newer")
    expect(calls).to_have_text("35")
    expect(page.get_by_text("live", exact=True)).to_be_hidden()
    expect(call.get_by_role("heading")).to_have_text("Call 26")
    expect(page.get_by_label("Search this text")).to_have_value("half a wo")
    expect(page.get_by_label("Search this text")).to_be_focused()
    assert call.locator(".body").evaluate("body => body.scrollTop") == 123
    assert traces(page)[None]["x"] == list(range(10, 28))

    shutil.rmtree(folder)
    expect(page.get_by_text("There is no trail in")).to_be_visible()
    feed(folder, 2)
    expect(calls).to_have_text("2")


def test_a_damaged_recording_is_named_and_the_history_is_still_charted(serve, visit, folder):
    [recording] = folder.glob("trails/*.sqlite")
    data = bytearray(recording.read_bytes())
    data[60:64] = (99).to_bytes(4)
    recording.write_bytes(data)
    page = visit(f"{serve().url}/trail")
    expect(page.get_by_text("Upgrade ctxviz to open it")).to_be_visible()
    expect(page.get_by_text("estimate, rebuilt from history")).to_be_visible()
    plot(page)


def test_on_a_projector_the_chart_grows_and_no_setting_loses_a_digit(report, visit):
    page = visit(report)
    tick = plot(page).locator(".ytick text").first
    expect(tick).to_have_css("font-size", re.compile(r"^13\b"))
    page.set_viewport_size({"width": 1920, "height": 1080})
    expect(tick).to_have_css("font-size", re.compile(r"^16\b"))

    page.get_by_role("link", name="Run", exact=True).click()
    button(page, "Settings").click()
    window = page.get_by_label("Window, tokens", exact=True)
    expect(window).to_have_value("12000")
    assert window.evaluate("field => field.scrollWidth <= field.clientWidth")
