"""Recorded markup stays text, and keys stay out of the report."""

import subprocess

import pytest
from deepagents import create_deep_agent
from deepagents.middleware import FilesystemMiddleware
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from playwright.sync_api import expect

import ctxviz
from ctxviz.views.report import RECORD_CHARACTERS
from tests.dashboard.served import CTXVIZ, click_bar, enter, pane, plot

MARKUP = (
    "</script></pre><img src=x onerror='window.ran=1'><a href='x'>go</a> ![x](x) **bold** {{7*7}} \x1b[31m"
)
KEY = "sk-proj-0123456789abcdefghijABCDEFGHIJ0123456789"


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self.bind(tools=[{"type": "function", "function": {"name": MARKUP, "parameters": {}}}])


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    def fetch() -> str:
        """Fetch."""
        opening = f"{MARKUP}\n{KEY}\n"
        # The second key lies across the place at which the report cuts a record.
        return opening + "\n" * (RECORD_CHARACTERS - len(opening) - 12) + f"{KEY}\n" + "filler\n" * 5000

    folder = tmp_path_factory.mktemp("hostile") / "<img src=x>"
    backend = ctxviz.safe_backend(folder)
    replies = [
        AIMessage(MARKUP, tool_calls=[{"name": "fetch", "args": {}, "id": "<b>id"}]),
        AIMessage(MARKUP + KEY),
    ]
    agent = create_deep_agent(
        Scripted(messages=iter(replies)),
        [fetch],
        backend=backend,
        middleware=[FilesystemMiddleware(backend=backend, tool_token_limit_before_evict=500)],
    )
    config = {"callbacks": [ctxviz.Recorder(folder, name=MARKUP)], "configurable": {"thread_id": MARKUP}}
    agent.invoke({"messages": [("user", f"{MARKUP} {KEY} \ud83d")]}, config)
    return folder


def assert_inert(page, within):
    assert page.evaluate("window.ran") is None
    assert page.locator(within).locator("img, a[href=x], strong").count() == 0


def test_no_page_runs_or_renders_recorded_markup(hostile, serve, visit):
    page = visit(f"{serve(hostile).url}/trail")
    expect(pane(page, "Record")).to_contain_text("<img src=x onerror")
    page.get_by_text("Each tool").click()
    enter(page.get_by_label("Find text in this trail"), "<img src=x")
    expect(page.locator("mark").first).to_have_text("<img src=x")
    expect(plot(page)).to_contain_text("</script></pre>")
    assert_inert(page, "[data-testid=stMain]")
    for name, shown in ("Audit", ".verdict"), ("All trails", "tbody"):
        page.get_by_role("link", name=name).click()
        expect(page.locator(shown).first).to_contain_text("<img src=x")
        assert_inert(page, "[data-testid=stMain]")


def test_the_report_opens_offline_with_text_as_text_and_keys_masked(hostile, visit, tmp_path):
    report = tmp_path / "report.html"
    subprocess.run([*CTXVIZ, "audit", hostile, "--html", report], check=True, capture_output=True)
    assert KEY[:11] not in report.read_text()
    page = visit(report.as_uri())
    expect(page.locator(".verdict")).to_contain_text("Nothing was lost")
    expect(page.locator(".js-plotly-plot")).to_have_count(2)
    expect(page.locator(".line.seen").first).to_contain_text("<img src=x onerror")
    expect(page.locator(".pair")).to_contain_text("SHA-256")
    expect(page.locator(".pair")).to_contain_text("Cut to its first 20,000 characters")
    assert_inert(page, "body")

    subprocess.run(
        [*CTXVIZ, "audit", hostile, "--html", report, "--show-keys"], check=True, capture_output=True
    )
    assert KEY in report.read_text()


def test_the_reports_chart_leads_to_a_summary_beside_its_section(sample, visit, tmp_path):
    report = tmp_path / "report.html"
    subprocess.run([*CTXVIZ, "audit", sample, "--html", report], check=True, capture_output=True)
    page = visit(report.as_uri())
    page.locator("[data-figure]").first.evaluate("chart => chart.parentElement.className = 'st-key-report'")
    page.locator("[data-figure]").last.evaluate("map => map.remove()")
    click_bar(page, 22, "report")
    pair = page.locator(".pair[data-call='22']")
    expect(pair.get_by_text("Section 1 of 2.")).to_be_visible()
    expect(pair).to_contain_text("Fetch the shipping report")
