"""Each benchmark in a fresh process: `make bench`, or `make bench ONLY="entropies service"`."""

import platform
import re
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
NAMES = sorted(
    path.stem
    for path in FOLDER.glob("[a-z]*.py")
    if "\ndef main(" in path.read_text() and "fuzz" not in path.stem
)

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"no benchmark {', '.join(unknown)}; there are {', '.join(NAMES)}")
processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
print(f"{processor[1] if processor else platform.machine()}, Python {platform.python_version()}", flush=True)
runs = [subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}"]) for name in sys.argv[1:] or NAMES]
sys.exit(any(run.returncode for run in runs))
