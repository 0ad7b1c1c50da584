"""A dashboard in its own process, and a real browser. The benchmarks use these too."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parent.parent.parent
CTXVIZ = [sys.executable, "-m", "ctxviz"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Dashboard:
    """`command` ends in the option that takes the port."""

    def __init__(self, command, cwd, port=None, **environment):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        settings = {"STREAMLIT_SERVER_HEADLESS": "true", "PYTHONUNBUFFERED": "1", **environment}
        inherited = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
        self.process = subprocess.Popen(
            [*map(str, command), str(self.port)],
            cwd=cwd,
            env=inherited | {name: str(value) for name, value in settings.items()},
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
        )

    @property
    def output(self):
        return Path(self._log.name).read_text()

    def __enter__(self):
        while self.process.poll() is None:
            with suppress(OSError), closing(HTTPConnection("127.0.0.1", self.port)) as probe:
                probe.request("HEAD", "/")
                probe.getresponse()
                return self
            time.sleep(0.02)
        raise RuntimeError(self.output)

    def __exit__(self, *failure):
        self.process.kill()
        self.process.wait()
        output = self.output
        self._log.close()
        assert "Traceback" not in output, output


def dashboard(path, *options, cwd, **environment):
    return Dashboard([*CTXVIZ, "ui", path, *options, "--port"], cwd, **environment)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        found = shutil.which("chromium") or shutil.which("chromium-browser")
        flags = [
            "--disable-gpu",
            # No page, ours or a peer's, can reach another host.
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
            # Playwright's inspector notes where an Error is made, and V8 would parse the script again for it.
            # Plotly makes one as it loads, and would take ten times as long as in a user's browser.
            "--js-flags=--no-enable-lazy-source-positions",
        ]
        with playwright.chromium.launch(executable_path=found, args=flags) as browser:
            yield browser


NOTE_NEWS_SOCKETS = """
const { pushState } = history;
history.pushState = (...values) => ((window.news = null), pushState.apply(history, values));
window.WebSocket = class extends WebSocket {
  constructor(...values) {
    super(...values);
    if (this.url.includes("/news/")) window.news = this;
  }
};
"""


def go_back(page):
    """A change overrules the URL until the page that it made has reached the browser, and said so."""
    page.wait_for_function("window.news?.readyState === WebSocket.OPEN")
    page.go_back()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).locator("visible=true")


def pane(page, name):
    return page.get_by_role("region", name=name, exact=True)


def plot(page, key="chart"):
    """A chart, once it has been drawn."""
    chart = page.locator(f".st-key-{key} .js-plotly-plot")
    chart.locator(".trace, .sankey").first.wait_for(state="attached")
    return chart


def traces(page, key="chart"):
    return {trace.get("name"): trace for trace in plot(page, key).evaluate("chart => chart.data")}


def point(chart, x, y):
    """Where on the screen a chart draws these values."""
    chart.scroll_into_view_if_needed()
    script = """(chart, [x, y]) => {
        const { xaxis, yaxis } = chart._fullLayout, { left, top } = chart.getBoundingClientRect();
        return [left + xaxis._offset + xaxis.l2p(x), top + yaxis._offset + yaxis.l2p(y)];
    }"""
    return chart.evaluate(script, [x, y])


def click_bar(page, call, key="chart", height=1000):
    # Plotly takes a click for whatever it last hovered over, and hovers only so often.
    for _ in range(100):
        x, y = point(plot(page, key), call, height)
        page.mouse.move(x, y - 1)
        page.mouse.move(x, y)
        page.wait_for_timeout(60)
        if page.locator(".hovertext", has_text=re.compile(rf"Call {call:,}\b")).count():
            break
    page.mouse.click(x, y)


def enter(field, text):
    field.fill(text)
    field.press("Enter")


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option).first.click()


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("button", name=name).click()
    return started.value.path()
