"""Every connection here is over loopback, also where the server listens beyond it."""

import http.client
import re
import shutil
import subprocess
import sys

import psutil
import pytest
from playwright.sync_api import expect

from benchmarks.feed import feed
from tests.dashboard.served import ROOT, Dashboard, button, plot

STREAMLIT = [sys.executable, "-m", "streamlit", "run", ROOT / "app.py"]
LOCKED = "Open it with the whole link"


def handshake(server, host):
    headers = {"Host": host, "Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request("GET", "/_stcore/stream", headers=headers | {"Sec-WebSocket-Key": "A" * 22 + "=="})
    with connection.getresponse() as response:
        return response.status


def assert_local_only(server):
    listening = psutil.Process(server.process.pid).net_connections()
    assert {each.laddr.ip for each in listening if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert handshake(server, "localhost") == 101
    assert handshake(server, "rebound.example") == 403


def test_streamlit_run_is_local_and_a_deep_link_works_on_a_cold_start(visit, folder, tmp_path):
    with Dashboard([*STREAMLIT, "--server.port"], tmp_path) as server:
        assert_local_only(server)
        page = visit(f"{server.url}/trail?call=3")
        expect(page.get_by_role("heading", name="Call 3")).to_be_visible()
        page.get_by_role("link", name="Audit").click()
        expect(page.locator(".verdict")).to_contain_text("Nothing was lost")


def test_a_wheel_serves_the_same_app_from_any_directory(visit, folder, tmp_path):
    installed = tmp_path / "installed"
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), installed, "zip")
    with Dashboard(
        [sys.executable, "-m", "ctxviz", "ui", "--port"],
        tmp_path,
        PYTHONPATH=installed,
        PYTHONDONTWRITEBYTECODE="",
    ) as server:
        assert_local_only(server)
        plot(visit(server.url))
        assert list(installed.glob("ctxviz/ui/__pycache__/server.*"))


@pytest.mark.parametrize("how", ["ctxviz ui", "streamlit run"])
def test_beyond_loopback_a_visitor_needs_the_token_and_can_only_look(how, visit, folder, tmp_path):
    ours = [sys.executable, "-m", "ctxviz", "ui", "--host", "0.0.0.0", "--port"]
    command = ours if how == "ctxviz ui" else [*STREAMLIT, "--server.address", "0.0.0.0", "--server.port"]
    with Dashboard(command, tmp_path) as server:
        page = visit(f"{server.url}/trail")
        expect(page.get_by_text(LOCKED)).to_be_visible()
        page.goto(f"{server.url}/?token=wrong")
        expect(page.get_by_text(LOCKED)).to_be_visible()
        assert "large-report" not in page.content()

        [token] = re.findall(r"token=(\S+)", server.output)
        page.goto(f"{server.url}/?token={token}")
        plot(page)
        expect(page.get_by_test_id("stTopNavLink")).to_have_text(["Trail", "Audit", "All trails"])
        page.get_by_role("link", name="Audit").click()
        expect(page.locator(".verdict")).to_be_visible()
        page.reload()
        expect(button(page, "Try a sound sample")).to_be_visible()
        expect(page.get_by_role("textbox", name="path")).to_have_count(0)

        page.goto(f"{server.url}/run?token={token}")
        plot(page)
        expect(button(page, "Start")).to_have_count(0)
        page.goto(f"{server.url}/trail?source=runs&token={token}")
        expect(page.get_by_role("alert")).to_contain_text("can only be viewed")


def test_ten_viewers_follow_one_run_through_one_watcher(serve, visit, tmp_path):
    feed(tmp_path / "offload", 3)
    server = serve(tmp_path / "offload", "--host", "0.0.0.0")
    [token] = re.findall(r"token=(\S+)", server.output)
    assert handshake(server, "the-hosts-name") == 101
    pages = [visit(f"{server.url}/trails?token={token}") for _ in range(10)]
    feed(tmp_path / "offload", 4)
    for page in pages:
        expect(page.get_by_role("cell", name="7", exact=True)).to_be_visible()
    if sys.platform == "linux":
        descriptors = ROOT.joinpath(f"/proc/{server.process.pid}/fd").iterdir()
        assert sum("inotify" in str(each.resolve()) for each in descriptors) == 1
