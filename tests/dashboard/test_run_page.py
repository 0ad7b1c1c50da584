import shutil
from contextlib import closing

import psutil
from playwright.sync_api import expect

from benchmarks.feed import feed
from ctxviz.agents.runs import RunSpec, create_run, read_run
from tests.agents.model_server import ModelServer, Refusal
from tests.dashboard.served import button, choose, click_bar, enter, pane, plot, traces

KEY = "sk-typed0123456789abcdefghijklmnop"
OWN_AGENT = """
from deepagents import create_deep_agent
from langchain_openai import ChatOpenAI

agent = create_deep_agent(ChatOpenAI(model="mine", base_url="{url}", api_key="none", stream_usage=True))
"""


def say(page, text):
    expect(page.get_by_text("ready", exact=True).or_(page.get_by_text("failed", exact=True))).to_be_visible()
    enter(page.get_by_placeholder("Send the agent a message"), text)


def test_one_button_runs_an_agent_and_two_clicks_reach_a_record(serve, visit, tmp_path):
    page = visit(f"{serve().url}/run")
    button(page, "Start").click()
    talk = pane(page, "Conversation")
    expect(page.get_by_text("scripted model", exact=True)).to_be_visible()
    expect(page.locator(".feed")).to_contain_text("large_tool_results/")

    page.reload()
    expect(talk).to_contain_text("Compacted on demand:")
    expect(page.locator(".feed")).to_contain_text("✓ The audit finds no problem")
    expect(page.locator(".feed")).to_contain_text("conversation_history/")
    expect(page.get_by_role("meter")).to_have_attribute("aria-valuemax", "12000")
    assert {"offload", "automatic summary", "on-demand summary"} <= {
        name for name, trace in traces(page, "run-chart").items() if trace["x"]
    }

    page.set_viewport_size({"width": 1440, "height": 800})  # The conversation must still follow its end.
    say(page, "Where was the full report saved? Give the path.")
    expect(talk.get_by_text("The full report is saved at")).to_have_count(2)
    expect(talk.locator(".turn").last).to_be_in_viewport()
    button(page, "Compact now").click()
    expect(talk.get_by_role("status")).to_contain_text("Compacted:")

    click_bar(page, 5, "run-chart")
    call = pane(page, "What the model saw")
    expect(call.get_by_role("heading")).to_have_text("Call 5")
    call.get_by_role("button", name="Stands for large_tool_results").click()
    [record] = tmp_path.glob("offload/*/large_tool_results/*")
    expect(pane(page, "Record").get_by_role("heading")).to_contain_text(record.name)
    lines = record.read_text().splitlines()
    expect(page.locator(".line.seen")).to_have_text(lines[:5] + lines[-5:])


def test_start_leaves_an_earlier_run_for_one_that_has_no_trail_yet(serve, visit, tmp_path):
    earlier = create_run(tmp_path / "offload", RunSpec("large-report"))
    feed(earlier, 2, read_run(earlier).thread)
    (tmp_path / "slow.py").write_text(
        "import pathlib, time\nwhile not pathlib.Path('go').exists(): time.sleep(0.1)"
    )
    page = visit(f"{serve().url}/run?run={earlier.name}&scenario=own")
    plot(page, "run-chart")
    enter(page.get_by_label("Your agent"), "slow.py:agent")
    button(page, "Start").click()
    expect(page.get_by_text("The chart appears with the first call.")).to_be_visible()

    enter(page.get_by_placeholder("Send the agent a message"), "Too soon")
    expect(page.get_by_text("The agent is still working")).to_be_visible()
    expect(page.get_by_placeholder("Send the agent a message")).to_be_in_viewport(ratio=1)
    (tmp_path / "go").touch()
    expect(page.get_by_text("failed", exact=True)).to_be_visible()
    assert earlier.name not in page.url
    expect(page.get_by_text("The agent is still working")).to_be_hidden()


def test_a_stopped_run_is_resumed_after_a_restart_and_a_killed_dashboard_leaves_no_worker(serve, visit):
    first = serve()
    page = visit(f"{first.url}/run")
    button(page, "Start").click()
    expect(pane(page, "Conversation")).to_contain_text("The report has 5,000 records.")
    button(page, "Stop").click()
    expect(pane(page, "Conversation")).to_contain_text("The run was stopped.")
    button(page, "Start").click()
    expect(page.get_by_text("running", exact=True)).to_be_visible()
    workers = psutil.Process(first.process.pid).children(recursive=True)
    page.close()
    first.process.kill()
    _, alive = psutil.wait_procs(workers, timeout=10, callback=None)
    assert workers
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)

    page = visit(f"{serve().url}/run")
    page.get_by_role("combobox", name="Resume an earlier run").click()
    page.get_by_role("option").last.click()
    enter(
        page.get_by_placeholder("Send the agent a message"), "Where was the full report saved? Give the path."
    )
    expect(pane(page, "Conversation")).to_contain_text("The full report is saved at /large_tool_results/")


def test_settings_are_refused_with_the_reason_and_shown_as_code(serve, visit, tmp_path):
    page = visit(f"{serve().url}/run")
    page.get_by_role("button", name="Settings").click()
    enter(page.get_by_label("Offload above, tokens", exact=True), "777")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Code").click()
    expect(page.get_by_test_id("stCode")).to_contain_text("tool_token_limit_before_evict=777")
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Settings").click()
    enter(page.get_by_label("Summarise at, %/tokens", exact=True), "20000")
    page.keyboard.press("Escape")
    button(page, "Start").click()
    expect(page.get_by_role("alert").locator("visible=true")).to_contain_text("past the window of 12,000")
    assert not list(tmp_path.glob("offload/*"))


def test_a_typed_key_reaches_the_provider_and_nothing_else(serve, visit, tmp_path):
    with closing(ModelServer()) as models:
        models.replies = [Refusal(401, f"Incorrect API key provided: {KEY}")]
        server = serve(ANTHROPIC_API_KEY="in-the-environment")
        page = visit(f"{server.url}/run")
        page.get_by_role("combobox", name="Model").click()
        expect(page.get_by_role("option", name="Anthropic (key in the environment)")).to_be_visible()
        page.get_by_role("option", name="OpenAI (no key").click()
        button(page, "Start").click()
        expect(page.get_by_role("alert")).to_contain_text("OpenAI needs an API key")

        page.get_by_role("button", name="Model and key").click()
        enter(page.get_by_label("Base URL"), models.url("openai"))
        enter(page.get_by_label("API key", exact=True), KEY)
        expect(page.get_by_placeholder("held in memory")).to_have_value("")
        page.keyboard.press("Escape")
        button(page, "Start").click()
        expect(pane(page, "Conversation").get_by_role("alert")).to_contain_text("key")
        plot(page, "run-chart")

    assert [request.key for request in models.requests] == [KEY]
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert KEY not in page.content() + page.url + server.output + stored.decode(errors="replace")
    other = visit(f"{server.url}/run")
    choose(other, "Model", "OpenAI (no key")
    button(other, "Start").click()
    expect(other.get_by_role("alert")).to_contain_text("OpenAI needs an API key")


def test_a_users_own_agent_streams_its_reply(serve, visit, tmp_path):
    with closing(ModelServer()) as models:
        (tmp_path / "mine.py").write_text(OWN_AGENT.format(url=models.url("openai")))
        page = visit(f"{serve().url}/run?scenario=own")
        enter(page.get_by_label("Your agent", exact=True), "mine.py:agent")
        button(page, "Start").click()
        talk = pane(page, "Conversation")
        models.may_finish.clear()
        say(page, "Hello <b>there</b>")
        expect(talk.get_by_text("Hello▍").or_(talk.get_by_text("Hello ▍"))).to_be_visible()
        models.may_finish.set()
        expect(talk.locator(".turn")).to_have_text(["Hello <b>there</b>", "Hello from the server."])
        expect(page.get_by_text("the window's size is unknown")).to_be_visible()
        expect(page.get_by_role("meter")).to_be_hidden()

    shutil.rmtree(tmp_path / "offload")
    expect(page.get_by_text("Press Start to watch")).to_be_visible()
