"""Visit a server in Chromium, and see what that costs.

A sight is a CSS selector, a regular expression for the text of something that it selects and, optionally,
a text that this must no longer be. The page itself looks for it on every frame, since Playwright's own
waiting is in steps of up to half a second.
"""

import time
from contextlib import contextmanager, suppress

import psutil

PATIENCE = 120
"""Seconds to wait for anything on a page."""
IDLE_SECONDS = 3

_SEEN = """sights => sights.every(([selector, pattern, former]) => [...document.querySelectorAll(selector)]
    .some(({ textContent }) => textContent !== former && new RegExp(pattern).test(textContent)))"""
_PAINTED = f"""sights => ({_SEEN})(sights)
    && new Promise((done) => requestAnimationFrame(() => done(Date.now() / 1000)))"""


@contextmanager
def visitor(browser):
    """A blank page with an empty cache."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.set_default_timeout(PATIENCE * 1000)
        page = context.new_page()
        page.wait_for_timeout(500)  # Chromium is still starting a new window's processes.
        yield page


def seconds_until(page, action, *sights: tuple[str, ...]) -> float:
    """From the start of the action until the page has painted every sight."""
    started = time.time()
    action()
    return page.wait_for_function(_PAINTED, arg=[list(sight) for sight in sights]).json_value() - started


def wait_for(page, *sights: tuple[str, ...]) -> None:
    seconds_until(page, lambda: None, *sights)


def load(page, url: str, *sights: tuple[str, ...]) -> float:
    return seconds_until(page, lambda: page.goto(url, wait_until="commit"), *sights)


def click(target, *sights: tuple[str, ...]) -> float:
    """Scrolling to the target and pointing at it are not counted."""
    page = target.page
    target.hover()
    assert not page.evaluate(_SEEN, [list(sight) for sight in sights]), "It is there before the click."

    def press() -> None:
        page.mouse.down()
        page.mouse.up()

    return seconds_until(page, press, *sights)


def submit(field, text: str, *sights: tuple[str, ...]) -> float:
    field.fill(text)
    return seconds_until(field.page, lambda: field.page.keyboard.press("Enter"), *sights)


def processes(server) -> list[psutil.Process]:
    parent = psutil.Process(server.process.pid)
    return [parent, *parent.children(recursive=True)]


def total(server, figure) -> float:
    found = 0
    for process in processes(server):
        with suppress(psutil.NoSuchProcess):
            found += figure(process)
    return found


def megabytes(server) -> float:
    return total(server, lambda process: process.memory_info().rss) / 2**20


def idle_cpu(server, page) -> float:
    """The share of one core that a server takes while its page is left alone."""

    def used() -> float:
        return total(server, lambda process: sum(process.cpu_times()[:2]))

    before = used()
    page.wait_for_timeout(IDLE_SECONDS * 1000)
    return (used() - before) / IDLE_SECONDS
