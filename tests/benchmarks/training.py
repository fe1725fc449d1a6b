"""`pdwatch train` on two hours of labelled audio, as a whole process. The target is two minutes."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

from tests.benchmarks.timing import print_table
from tests.support import PDWATCH, json_lines, pdwatch

WAYS = {
    "default": [],
    "entropy-svm": ["--recipe", "entropy-svm"],
    "entropy-forest": ["--recipe", "entropy-forest"],
    "denoise": ["--recipe", "entropy-svm", "--denoise"],
    "search-gate": ["--recipe", "entropy-svm", "--search-gate"],
    "adapt": ["--adapt"],
}


def train(folder, options):
    """Its output, wall time and use of resources."""
    command = [*PDWATCH, "train", folder, "--out", folder / "site.pdmodel", "--json", *options]
    start_s = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return json_lines(output)[0], time.perf_counter() - start_s, usage


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ways", nargs="*", default=["default", "entropy-svm"], help=", ".join(WAYS))
    ways = parser.parse_args().ways
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        # Eight classes at fifteen sites. The short folder also fills the cache of compiled code.
        folders = {12: Path(scratch, "short"), 120: Path(scratch, "long")}
        for minutes, folder in folders.items():
            pdwatch("simulate", "recordings", folder, "--sites", 15, "--takes", 2, "--seconds", minutes / 4)
        for way in ways:
            for minutes, folder in folders.items():
                result, wall_s, usage = train(folder, WAYS[way])
                rows.append(
                    [
                        " ".join(WAYS[way]) or "none",
                        f"{minutes} min",
                        f"{wall_s:.0f} s",
                        f"{usage.ru_utime + usage.ru_stime:.0f} s",
                        f"{usage.ru_maxrss >> 10} MB",
                        f"{100 * result['cross_validation']['accuracy']:.1f} %",
                    ]
                )
    header = ["Options", "Audio", "Time", "Processor time", "Peak memory", "Simulated sites held out"]
    print_table("pdwatch train, with cross-validation", header, rows)


if __name__ == "__main__":
    main()
