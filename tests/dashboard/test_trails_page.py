import subprocess

import pytest
from playwright.sync_api import expect

from benchmarks.feed import feed
from tests.dashboard.served import CTXVIZ, button, enter
from tests.recording.witness import ask, witnessed_agent


def test_trails_are_listed_sorted_searched_renamed_and_deleted(serve, visit, tmp_path):
    home = tmp_path / "offload"
    page = visit(f"{serve().url}/trails")
    for number in range(1, 26):
        feed(home / str(number), number, thread=f"thread-{number:02}")
    started = [*CTXVIZ, "run", "lost-record", "--dir", home]
    subprocess.run(
        started, env={"XDG_CONFIG_HOME": str(tmp_path / "config")}, check=True, capture_output=True
    )
    rows = page.locator("tbody tr")
    expect(page.get_by_text("26 trails")).to_be_visible()
    expect(rows.first).to_contain_text("1 problem")

    button(page, "Calls").click()
    expect(rows.first).to_contain_text("thread-25")
    button(page, "Next page").click()
    expect(rows.last).to_contain_text("thread-01")
    button(page, "Verdict").click()
    expect(rows.first).to_contain_text("lost-record")

    button(page, "rename or delete").click()
    enter(page.get_by_label("Name", exact=True), "*ledger* <i>run</i>")
    button(page, "Rename").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    enter(page.get_by_label("Search by name"), "LEDGER")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("*ledger* <i>run</i>")

    button(page, "rename or delete").click()
    expect(button(page, "Delete")).to_be_disabled()
    page.get_by_text("Yes, delete this run").click()
    button(page, "Delete").click()
    expect(rows).to_have_count(0)
    assert len(list(home.iterdir())) == 25


def test_a_run_that_a_tool_ended_is_marked_and_its_trail_says_why(serve, visit, tmp_path):
    agent, _ = witnessed_agent(tmp_path / "offload")
    with pytest.raises(ValueError):
        ask(agent, "Fetch -1 lines.", "broken")
    ask(agent, "Fetch 11 lines.", "sound")
    page = visit(f"{serve().url}/trails")
    expect(page.locator("td.name")).to_have_text(["sound", "broken failed"])
    button(page, "broken").click()
    expect(page.get_by_role("alert")).to_contain_text("ValueError: There are no such lines.")
