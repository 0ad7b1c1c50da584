from functools import cache

import pytest
from msgspec.structs import replace

from tests.tuning import steady


@pytest.fixture(scope="session")
def live(tmp_path_factory):
    """Gives the folder and the trail of a real run, under the usual policy with some changes."""

    @cache
    def run(**changes):
        return steady.run(tmp_path_factory.mktemp("live"), replace(steady.BASE, **changes))

    return run
