import shutil
import zipfile
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.dashboard import served

PATIENCE = 60_000
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    # Playwright keeps an event loop running in this thread, which other modules' tests cannot have.
    with served.chromium() as browser:
        # One context, so that compiled scripts are cached. Each tab is still a session of its own.
        context = browser.new_context(viewport={"width": 1440, "height": 900})
        context.add_init_script(served.NOTE_NEWS_SOCKETS)
        yield context


@pytest.fixture
def visit(browser):
    """Opens a URL as a new visitor. No page may raise an error, or ask anything of another server."""
    faults = []

    def note_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "blob:", "data:", "file:")):
            faults.append(request.url)

    with ExitStack() as visitors:

        def visit(url):
            page = visitors.enter_context(browser.new_page())
            page.set_default_timeout(PATIENCE)
            page.on("pageerror", lambda error: faults.append(error.stack))
            page.on("request", note_request)
            page.goto(url)
            return page

        yield visit
    assert not faults


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as servers:

        def serve(path=tmp_path / "offload", *options, **environment):
            environment = {"XDG_CONFIG_HOME": tmp_path / "config", **environment}
            return servers.enter_context(served.dashboard(path, *options, cwd=tmp_path, **environment))

        yield serve


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """A real run of `large-report`, which no test may change."""
    home = tmp_path_factory.mktemp("sample")
    with zipfile.ZipFile(served.ROOT / "ctxviz/ui/sample.zip") as archive:
        archive.extractall(home)
    return home / "offload"


@pytest.fixture
def folder(sample, tmp_path):
    """A copy of it."""
    return shutil.copytree(sample, tmp_path / "offload/report")
