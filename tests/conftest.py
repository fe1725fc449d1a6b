import os
import subprocess
from functools import cache

import pytest

from tests.support import SHARED_DATA


@cache
def installed(package):
    try:
        query = subprocess.run(["dpkg-query", "-W", "-f=${Status}", package], capture_output=True, text=True)
    except FileNotFoundError:
        return False
    return "ok installed" in query.stdout


def pytest_runtest_setup(item):
    missing = [name for mark in item.iter_markers("debian") for name in mark.args if not installed(name)]
    if missing:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"{item.name} needs the Debian packages {' '.join(missing)}")


@pytest.fixture
def shared_data(request):
    """The real recordings, which are no part of the project."""
    if not SHARED_DATA.is_dir():
        pytest.skip(f"{request.node.name} needs the recordings in ../shared/data")
    return SHARED_DATA
