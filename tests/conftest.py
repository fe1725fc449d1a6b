import os
import subprocess
import sys
from functools import cache

import pytest

import pdwatch  # noqa: F401  (turns onnxruntime's telemetry off before any test imports it)
from tests.support import ROOT, SHARED_DATA

WARM_UP = """
from pdwatch.pipeline.fitting import Models
from pdwatch.service.analysis import warm_up
warm_up(Models().for_signal("{}"))
"""
SIMULATE = """
from pdwatch.labels import RULES
from tests.signals import audio
audio(1, *RULES["audio"])
"""
WARM_UPS = WARM_UP.format("audio"), WARM_UP.format("captures") + SIMULATE


@cache
def installed(package):
    try:
        query = subprocess.run(["dpkg-query", "-W", "-f=${Status}", package], capture_output=True, text=True)
    except FileNotFoundError:
        return False
    return "ok installed" in query.stdout


def pytest_sessionstart(session):
    """Compile the kernels once, before parallel workers each do it while a service's deadlines run."""
    if session.config.getoption("numprocesses", None) and not hasattr(session.config, "workerinput"):
        for process in [subprocess.Popen([sys.executable, "-c", code], cwd=ROOT) for code in WARM_UPS]:
            process.wait()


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
