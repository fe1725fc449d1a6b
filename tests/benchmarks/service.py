"""The running service: its cost, its delay, and how much it carries.

`python -m tests.benchmarks.service 600` runs 64 sources through PortAudio for ten minutes.
"""

import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from pdwatch.messages import unix_time
from tests.benchmarks.timing import print_table
from tests.service.harness import Site, Subscriber, free_port
from tests.service.sound_server import DEVICE, SoundServer
from tests.signals import audio, write_wav
from tests.support import PDWATCH, wait_for

LABELS = "pd", "exciter", "data_modulation", "random_noise"
CARD_CHANNELS = 32  # PulseAudio's limit


def replays(folder, count):
    for label in LABELS:
        write_wav(folder / f"{label}.wav", audio(20, label), subtype="PCM_16")
    source = '[[source]]\nname = "s{}"\ndriver = "replay"\nfiles = ["{}.wav"]\nloop = true\n'
    return "".join(source.format(number, LABELS[number % 4]) for number in range(count))


def cards(count, channels):
    """Each card is opened by its own child, so each has its own name for the sound server's one input."""
    source = '[[source]]\nname = "s{0}"\ndriver = "audio"\ndevice = "{1}"\nchannel = {2}\n'
    names = (f"{DEVICE}_{number // channels:02}" for number in range(count))
    return "".join(source.format(number, name, number % channels + 1) for number, name in enumerate(names))


def measure(site, sources, seconds):
    """Windows lost, % of a core, memory in MB with shared pages counted once and in each, delays in ms."""
    wait_for(lambda: sum(bool(health["label"]) for health in site.snapshot()["health"]) == sources, 90)
    time.sleep(5)
    processes = [psutil.Process(site.process.pid), *site.children()]

    def spent():
        losses = sum(health["overflows"] + health["restarts"] for health in site.snapshot()["health"])
        return np.array(
            [losses, sum(sum(process.cpu_times()[:2]) for process in processes), time.monotonic()]
        )

    offsets_s, delays_ms = defaultdict(list), []
    with Subscriber(site.address, "window.") as subscriber:
        before = spent()
        for window in subscriber:
            delays_ms.append(1000 * (time.time() - unix_time(window["time"]) - 1 / 6))
            offsets_s[window["source"]].append(window["offset_s"])
            if time.monotonic() > before[2] + seconds:
                break
        losses, cpu_s, wall_s = spent() - before
    lost = losses + sum(round(6 * (each[-1] - each[0])) + 1 - len(each) for each in offsets_s.values())
    memory = [process.memory_full_info() for process in processes]
    return (
        f"{seconds} s",
        len(delays_ms),
        f"{lost:.0f}",
        f"{100 * cpu_s / wall_s:.1f} %",
        f"{sum(each.pss for each in memory) / 1e6:.0f} ({sum(each.rss for each in memory) / 1e6:.0f})",
        "{:.1f} / {:.1f}".format(*np.percentile(delays_ms, [50, 99])),
    )


def through_portaudio(folder, sources, channels, seconds):
    with SoundServer(channels=channels, aliases=sources // channels).start() as server:
        played = np.column_stack([audio(20, label) for label in LABELS])[:, np.arange(channels) % 4]
        server.play(20_000 * played / np.abs(played).max(), repeats=seconds // 20 + 6)
        with Site(
            folder, cards(sources, channels), web=f'listen = "127.0.0.1:{free_port()}"', env=server.env
        ) as site:
            # The sound server's buffering hides when a sample was taken.
            return (*measure(site, sources, seconds)[:-1], "")


def through_replay(folder, sources, seconds):
    with Site(folder, replays(folder, sources), web=f'listen = "127.0.0.1:{free_port()}"') as site:
        return measure(site, sources, seconds)


def captures_per_s(folder):
    with subprocess.Popen(
        [*PDWATCH, "simulate", "scope", "--pulse-rate", "20000"], stdout=subprocess.PIPE
    ) as scope:
        try:
            resource = scope.stdout.readline().decode().strip()
            toml = f'[[source]]\nname = "tank"\ndriver = "lecroy"\nresource = "{resource}"'
            with Site(folder, toml) as site, Subscriber(site.address, "capture.") as subscriber:
                for _ in range(3000):
                    subscriber.receive()
                start_s, count = time.monotonic(), 0
                while time.monotonic() < start_s + 15:
                    count += bool(subscriber.receive())
                return count / (time.monotonic() - start_s)
        finally:
            scope.terminate()


def main(long_s=20):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        trials = {
            "1 replayed source": partial(through_replay, folder / "a", 1, 30),
            "1 source through PortAudio": partial(through_portaudio, folder / "b", 1, 1, 30),
            "64 replayed sources, a process each": partial(through_replay, folder / "c", 64, 30),
            "64 through PortAudio, 2 cards": partial(
                through_portaudio, folder / "d", 64, CARD_CHANNELS, long_s
            ),
            "256 through PortAudio, 8 cards": partial(
                through_portaudio, folder / "f", 256, CARD_CHANNELS, 40
            ),
        }
        header = [
            "Load",
            "For",
            "Windows",
            "Lost",
            "Of one core",
            "MB: PSS (RSS)",
            "Delay, ms: median / 99 %",
        ]
        print_table(
            "The service, with its dashboard", header, ((name, *trial()) for name, trial in trials.items())
        )
        print(f"\nSimulated scope to a subscriber: {captures_per_s(folder / 'e'):.0f} captures a second")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
