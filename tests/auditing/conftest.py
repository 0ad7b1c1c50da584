import shutil
import tarfile

import pytest

from tests.auditing.corpus import ARCHIVE
from tests.auditing.driven import DrivenAgent


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    unpacked = tmp_path_factory.mktemp("corpus")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(unpacked, filter="data")
    return unpacked


@pytest.fixture
def case(corpus, tmp_path):
    """Gives a copy of a case, without its answer."""

    def copy(name, to=None):
        answer = shutil.ignore_patterns("expected.json")
        return shutil.copytree(corpus / name, tmp_path / (to or name), ignore=answer)

    return copy


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "offload"


@pytest.fixture
def agent(folder):
    return DrivenAgent(folder)
