"""What tests and benchmarks share."""

import json
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
SHARED_DATA = ROOT.parent / "shared" / "data"
PDWATCH = [sys.executable, "-m", "pdwatch"]


def pdwatch(*arguments, expect=0, **options):
    """Run a command as a user does. No command may end in a traceback."""
    done = subprocess.run([*PDWATCH, *map(str, arguments)], capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == expect, done.stderr
    return done


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def wait_for(condition, deadline_s=60):
    """Return the first true value of `condition()`."""
    end_s = time.monotonic() + deadline_s
    while not (value := condition()):
        assert time.monotonic() < end_s, f"not within {deadline_s} s"
        time.sleep(0.02)
    return value
