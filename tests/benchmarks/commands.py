"""Each command as a user types it: the whole process, on an input and on ten times that input."""

import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from subprocess import DEVNULL

import numpy as np
import soundfile
import soxr

from tests.benchmarks.peers import paper_entropies
from tests.benchmarks.timing import print_table, seconds_per_call
from tests.service.harness import Site, Subscriber, free_port, simulated_source
from tests.signals import audio, write_wav
from tests.support import PDWATCH, pdwatch

LABELS = "pd", "exciter", "data_modulation", "random_noise", "corona", "arcing"
# The kernel counts a child's peak memory from its parent's size at the fork, so a small parent starts it.
LAUNCHER = """
import os, sys, time
start_s = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(status, time.perf_counter() - start_s, usage.ru_maxrss / 1000)
"""


def cost(*arguments, runs=1):
    """The best wall time in seconds, and peak memory in MB."""
    command = [PDWATCH[0], "-S", "-c", LAUNCHER, *PDWATCH, *map(str, arguments)]
    costs = [subprocess.check_output(command).split() for _ in range(runs)]
    assert all(status == b"0" for status, *_ in costs), arguments
    return min((float(seconds), float(memory_mb)) for _, seconds, memory_mb in costs)


def long_recording(path, minutes):
    minute = soxr.resample(np.concatenate([audio(10, label, seed=41) for label in LABELS]), 24_000, 48_000)
    with soundfile.SoundFile(path, "w", 48_000, 1, "PCM_16") as file:
        for _ in range(minutes):
            file.write(minute)
    return path


def first_run_s(folder):
    """From starting `pdwatch demo` with nothing compiled to its first classified window."""
    address = f"tcp://127.0.0.1:{free_port(2)}"
    env = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "demo"), "XDG_CACHE_HOME": str(folder)}
    command = [*PDWATCH, "demo", "--publish", address, "--listen", f"127.0.0.1:{free_port()}"]
    start_s = time.monotonic()
    with (
        Subscriber(address, "window.") as subscriber,
        subprocess.Popen(command, env=env, stdout=DEVNULL, stderr=DEVNULL) as demo,
    ):
        subscriber.receive()
        demo.terminate()
        return time.monotonic() - start_s


def start_up(folder):
    short = write_wav(folder / "short.wav", audio(2, "pd"))
    with Site(folder, simulated_source(speed=1)) as site:
        site.wait_for_health(label="pd")
        commands = {
            "--help": ["--help"],
            "status": ["status", "-c", site.config],
            "alarms": ["alarms", "-c", site.config],
            "inspect, 2 s of audio": ["inspect", short],
            "classify, 2 s of audio": ["classify", short],
        }
        rows = [(f"`pdwatch {name}`", f"{cost(*words, runs=5)[0]:.2f} s") for name, words in commands.items()]
    start_s = time.monotonic()
    pdwatch("classify", short, env={**os.environ, "NUMBA_CACHE_DIR": str(folder / "cold")})
    rows.append(("The first `classify` after installing", f"{time.monotonic() - start_s:.0f} s"))
    rows.append(("The first `demo`, to its first window", f"{first_run_s(folder):.0f} s"))
    print_table("Start-up", ["Command", "Time"], rows)


def growth(folder):
    minutes = {count: long_recording(folder / f"{count}.wav", count) for count in (6, 60, 600)}
    for scale in 1, 10:
        pdwatch("simulate", "recordings", folder / f"audio{scale}", "--sites", 3 * scale)
        pdwatch("simulate", "recordings", folder / f"uhf{scale}", "--sites", 3 * scale, "--captures", 100)
        np.savetxt(
            folder / f"column{scale}.txt", np.random.default_rng(0).normal(0, 0.03, 500_000 * scale), "%.5f"
        )
    model = "--out", folder / "model"
    commands = {
        "`classify --json`, 1 h at 48 kHz": lambda scale: ["classify", minutes[60 * scale], "--json"],
        "`classify`, 6 min": lambda scale: ["classify", minutes[6 * scale]],
        "`classify --report`, 6 min": lambda scale: [
            "classify",
            minutes[6 * scale],
            "--report",
            folder / "r.html",
        ],
        "`replay --json`, 6 min": lambda scale: ["replay", minutes[6 * scale], "--json"],
        "`inspect`, 1 h": lambda scale: ["inspect", minutes[60 * scale]],
        "`classify`, 1,500 captures": lambda scale: ["classify", folder / f"uhf{scale}"],
        "`classify`, 500,000 rows of text": lambda scale: [
            "classify",
            folder / f"column{scale}.txt",
            "--rate",
            5e9,
        ],
        "`simulate recordings`, 3 sites": lambda scale: [
            "simulate",
            "recordings",
            folder / f"n{scale}",
            "--sites",
            3 * scale,
        ],
        "`train`, 3 sites": lambda scale: ["train", folder / f"audio{scale}", *model],
        "`evaluate`, 3 sites": lambda scale: [
            "evaluate",
            folder / f"audio{scale}",
            "--model",
            folder / "model",
        ],
    }
    costs = {name: [cost(*words(scale)) for scale in (1, 10)] for name, words in commands.items()}
    rows = [
        (name, *(f"{seconds:.1f} s, {memory_mb:.0f} MB" for seconds, memory_mb in pair))
        for name, pair in costs.items()
    ]
    print_table("Growth", ["Command", "That input", "Ten times that"], rows)

    hour_s = next(iter(costs.values()))[0][0]
    windows = np.concatenate([audio(1, label, seed=41) for label in LABELS]).reshape(-1, 4000).astype(float)
    paper_s = 21_600 * np.mean([seconds_per_call(partial(paper_entropies, row), 0.1) for row in windows])
    print(f"\nThat hour's four entropies alone, by the public libraries on one core: {paper_s:.0f} s")
    print(f"`classify --json` is {paper_s / hour_s:.0f} times faster")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        start_up(Path(scratch))
        growth(Path(scratch))


if __name__ == "__main__":
    main()
