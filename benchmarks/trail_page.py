"""What a reader does on the Trail page. Each action gives the seconds until its result is painted."""

import re
from pathlib import Path

from benchmarks.feed import feed
from benchmarks.visits import click, seconds_until, submit, wait_for
from tests.dashboard.served import button, pane

CALL, RECORD = '[aria-label="What the model saw"]', '[aria-label="Record"]'
OPENED = (".st-key-chart .trace", ""), (f"{CALL} .row", ""), (f"{RECORD} .body", "")
AUDITED = ".st-key-status .badge", "[✓✕]"


def step_back(page) -> float:
    return click(button(page, "Previous call"), _another_call(page))


def step_on(page) -> float:
    return click(button(page, "Next call"), _another_call(page))


def open_record(page, turn: int) -> float:
    """One of those that are listed, after a message that stands for none."""
    pane(page, "What the model saw").locator(".body > button.row", has_text="assistant").first.click()
    wait_for(page, (f"{RECORD} h3", "^assistant"))
    links = page.locator(".st-key-records td.path button")
    link = links.nth(turn % links.count())
    return click(link, (f"{RECORD} h3", re.escape(link.inner_text())))


def find(page, text: str) -> float:
    """The text must be absent, which takes longest since nothing can be skipped."""
    field = page.get_by_label("Find text in this trail")
    seconds = submit(field, text, (".stretches .kind", "absent"))
    submit(field, "", ("body:not(:has(.stretches))", ""))
    return seconds


def new_call(page, folder: Path) -> float:
    """From before the call is recorded. The page must be following the newest call."""
    return seconds_until(page, lambda: feed(folder, 1), _another_call(page))


def _another_call(page) -> tuple[str, ...]:
    return f"{CALL} h3", "Call", page.locator(f"{CALL} h3").text_content()
