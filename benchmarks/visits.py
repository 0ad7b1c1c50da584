"""Visit a server in Chromium, and see what that costs."""

from contextlib import contextmanager, suppress

import psutil

PATIENCE = 120
"""Seconds to wait for anything on a page."""


@contextmanager
def visitor(browser):
    """A blank page with an empty cache."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.set_default_timeout(PATIENCE * 1000)
        yield context.new_page()


def total(server, figure) -> float:
    """Of a server's process and all its descendants."""
    parent, found = psutil.Process(server.process.pid), 0
    for process in parent, *parent.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found += figure(process)
    return found


def megabytes(server) -> float:
    return total(server, lambda process: process.memory_info().rss) / 2**20


def cpu_seconds(server) -> float:
    return total(server, lambda process: sum(process.cpu_times()[:2]))
