import sys
from contextlib import closing

import pytest
from click.testing import CliRunner

from ctxviz.agents.providers import PROVIDERS
from ctxviz.agents.runner import Runner
from ctxviz.agents.runs import RunSpec, create_run, own_run
from ctxviz.cli import main
from tests.agents.model_server import ModelServer


@pytest.fixture(autouse=True)
def _a_user_with_no_keys(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.getbasetemp() / "config"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    for provider in PROVIDERS.values():
        monkeypatch.delenv(provider.key_variable, raising=False)


@pytest.fixture
def start(tmp_path, request):
    """Creates a run, and gives its folder and a runner in this process."""

    def start(scenario, **settings):
        folder = create_run(tmp_path / "offload", RunSpec(scenario, **settings))
        runner = Runner(folder, own_run(folder))
        request.addfinalizer(runner.close)
        return folder, runner

    return start


@pytest.fixture
def run(tmp_path, monkeypatch):
    """`ctxviz run`, in this process and in a directory of its own."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **options):
        return CliRunner().invoke(main, ["run", *arguments], catch_exceptions=False, **options)

    return run


@pytest.fixture
def server():
    with closing(ModelServer()) as server:
        yield server
