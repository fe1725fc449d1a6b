import os
import subprocess
import sys

import pytest

CALLEE = "from pdwatch_drivers.jit import kernel\n@kernel\ndef inner(x):\n    return x + {}\n"
CALLER = "from callee import *\n@kernel\ndef outer(x):\n    return inner(x)\nprint(outer(1))\n"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    (tmp_path / "caller.py").write_text(CALLER)

    def run(**env):
        env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache"), **env}
        done = subprocess.run(
            [sys.executable, "-B", tmp_path / "caller.py"], env=env, capture_output=True, text=True
        )
        return done.stdout.strip() or done.stderr, "compiling" in done.stderr

    return run


def test_the_cache_heals_and_follows_kernels_in_other_files(tmp_path, run):
    assert run() == ("2", True)
    for path in tmp_path.glob("cache/*/*.nbc"):
        code = path.read_bytes()
        path.write_bytes(code[:512] + bytes(512) + code[1024:])
    assert run() == ("2", True)
    assert run() == ("2", False)
    (outer,) = tmp_path.glob("cache/*/caller.*.nbc")
    earlier = outer.read_bytes()
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    assert run() == ("3", True)
    for path in tmp_path.glob("cache/*/caller.*.nbc"):
        path.write_bytes(earlier)
    assert run() == ("3", True)


def test_it_runs_where_nothing_can_be_cached(tmp_path, run):
    (tmp_path / "__pycache__").touch()
    assert run(NUMBA_CACHE_DIR="/dev/null/a", XDG_CACHE_HOME="/dev/null/b", HOME="/dev/null")[0] == "2"
