"""pdwatch as a site installs it: from a wheel, read-only, under systemd's rules."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.service.harness import Site, free_port
from tests.signals import audio, write_wav
from tests.support import ROOT, json_lines

UNIT = ROOT / "systemd" / "pdwatch.service"
# Where the tests run as root, Python may live in root's home, so the user keeps the right to read.
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
NOBODY += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]


@pytest.mark.debian("systemd")
def test_the_unit_is_valid_and_confined():
    verify = subprocess.run(["systemd-analyze", "verify", UNIT], capture_output=True, text=True)
    assert (verify.returncode, [line for line in verify.stderr.splitlines() if "pdwatch" in line]) == (0, [])
    security = subprocess.run(
        ["systemd-analyze", "security", "--offline=true", UNIT], capture_output=True, text=True
    )
    assert float(re.search(r"level for \S+ ([\d.]+)", security.stdout)[1]) <= 2.0


@pytest.fixture
def public_path():
    """Other users cannot enter pytest's own folders."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.mark.timeout(500)
def test_a_read_only_wheel_runs_unprivileged_and_with_a_corrupt_cache(public_path):
    python, prefix, home = [sys.executable, "-m"], public_path / "installed", public_path / "home"
    subprocess.run(
        [*python, "build", "--no-isolation", "--outdir", public_path, ROOT], check=True, capture_output=True
    )
    install = (
        "install",
        "--no-deps",
        "--no-index",
        "--no-compile",
        "--target",
        prefix,
        *public_path.glob("*.whl"),
    )
    subprocess.run([*python, "pip", *install], check=True, capture_output=True)
    assert (prefix / "share" / "pdwatch" / "systemd" / "pdwatch.service").read_text() == UNIT.read_text()
    subprocess.run(["chmod", "-R", "a-w", prefix], check=True)
    home.mkdir()
    home.chmod(0o777)
    command = [*(NOBODY if os.geteuid() == 0 else []), sys.executable, prefix / "bin" / "pdwatch"]
    env = {"PYTHONPATH": str(prefix), "HOME": "/nonexistent", "NUMBA_CACHE_DIR": str(home / "numba")}

    def run(*arguments, expect=0):
        done = subprocess.run(
            [*command, *arguments], env={**os.environ, **env}, cwd=home, capture_output=True, text=True
        )
        assert done.returncode == expect, done.stderr
        return done

    first = run("classify", write_wav(home / "pd.wav", audio(1, "pd")))
    assert "6 windows; pd" in first.stdout
    assert "compiling" in first.stderr

    addresses = "--publish", f"tcp://127.0.0.1:{free_port(2)}", "--listen", f"127.0.0.1:{free_port()}"
    kinds = {
        message["type"] for message in json_lines(run("demo", "--json", "--seconds", "6", *addresses).stdout)
    }
    assert kinds >= {"window", "capture", "health", "heartbeat"}

    # Damaging every file would only mean compiling everything again.
    damaged = list((home / "numba").glob("*/quality.*"))
    assert damaged
    for path in damaged:
        path.write_bytes(path.read_bytes()[:40])
    site = Site(home, '[[source]]\nname = "a"\ndriver = "replay"\nfiles = ["pd.wav"]\nloop = true', env=env)
    try:
        site.start(command=command).wait_for_health(label="pd")
    finally:
        site.stop()
    assert all(path.stat().st_size > 40 for path in damaged)

    (site.state_dir / "journal.sqlite").chmod(0o444)
    checks = run("doctor", "--config", site.config, expect=1).stdout
    assert re.search(r"failed +disk: this user cannot write to .*journal.sqlite", checks)
