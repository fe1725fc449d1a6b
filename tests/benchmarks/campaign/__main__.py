"""The fault campaign: `make campaign`, or `make campaign ONLY="kills blind"`. CI runs short versions."""

import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.benchmarks.campaign import crashes, outages, signals, soak
from tests.benchmarks.timing import print_table
from tests.support import SHARED_DATA, json_lines, pdwatch


def healthy(_folder):
    """`FIRST_SEED=600` gives the next 600 plants."""
    with ProcessPoolExecutor() as pool:
        events, labels = signals.healthy_hours(
            100, run=pool.map, first_seed=int(os.getenv("FIRST_SEED", "0"))
        )
    wrong = sum(labels[label] for label in signals.DISCHARGES) / labels.total()
    false = signals.raised(events, "discharge", "arcing")
    row = labels.total(), f"{wrong:.2%}", len(false), len(events) - len(false)
    print_table(
        "100 healthy hours", ["Windows", "Named a discharge", "Discharge alarms", "Other alarms"], [row]
    )
    for event in events:
        print(f"seed {event['seed']} at {event['at_s']:.0f} s: {event['reason']}")


def faults(_folder):
    with ProcessPoolExecutor() as pool:
        outcomes = Counter(pool.map(signals.fault_at_any_site, range(1000)))
    print_table("A fault at each of 1000 sites of any kind", ["Raised", "Sites"], outcomes.most_common())


def onsets(_folder):
    rows = []
    for label in signals.DISCHARGES:
        for beneath in False, True:
            runs = [signals.onset(label, beneath, seed) for seed in range(20)]
            right = [
                run[0]
                for run in runs
                if len(run) == 1 and (run[0]["rule"] == "arcing") == (label == "arcing")
            ]
            named = sum(event["label"] == label for event in right)
            slowest_s = max(event["at_s"] for event in right)
            rows.append(
                (label, "yes" if beneath else "no", f"{len(right)} of 20", named, f"{slowest_s:.0f} s")
            )
    print_table(
        "A fault sets in", ["Class", "Beneath exciter", "Exactly one alarm", "Named right", "Slowest"], rows
    )
    for background in "exciter", "process_noise":
        runs = [signals.intermittent_arcing(seed, background) for seed in range(10)]
        alarms = [[(event["label"], round(event["at_s"])) for event in run] for run in runs]
        print(f"\nArcing for 4 s a minute, with {background}: {alarms}")
    runs = [signals.unplugged_during_alarm(seed) for seed in range(5)]
    print(f"Unplugged at 90 s: {[[(e['event'], e['label'], round(e['at_s'])) for e in run] for run in runs]}")


def recordings(_folder):
    if not SHARED_DATA.is_dir():
        print("\nThe real recordings are not beside the checkout.")
        return
    plays = {"radio": [SHARED_DATA / "radio"]}
    plays |= {
        f"{path.name}, 300 times": [path] * 300 for path in sorted(SHARED_DATA.glob("pulse-trains/*.wav"))
    }
    rows = []
    for name, paths in plays.items():
        events = [
            each for each in json_lines(pdwatch("replay", *paths, "--json").stdout) if each["type"] == "alarm"
        ]
        rows.append(
            (name, "; ".join(f"{e['label']} at {e['time'][14:19]}" for e in signals.raised(events)) or "none")
        )
    print_table("Real recordings", ["Played", "Alarms raised"], rows)


def kills(folder):
    figures = crashes.kill_repeatedly(folder, 200)
    print_table("200 times kill -9, with nothing lost", list(figures), [figures.values()])


def blind(folder):
    delays_s = {}
    for trial in outages.sound_server, outages.scope_link, outages.disk_full:
        delays_s |= trial(folder / trial.__name__)
    rows = [(name, f"{delay_s:.1f} s") for name, delay_s in delays_s.items()]
    print_table("Outages, each recovered from", ["Fault", "Health alarm after"], rows)
    print(f"\nSIGTERM, with every child frozen: {outages.shutdown_s(folder / 'shutdown'):.1f} s")


def endurance(folder):
    rows = [[f"{value:.1f}".removesuffix(".0") for value in row] for row in soak.soak(folder, 24)]
    header = ["Hours", "Memory, MB", "Open files", f"Disk, MB (quota {soak.QUOTA_MB})", "Alarm events"]
    print_table("24 hours, accelerated", header, rows)


TRIALS = {trial.__name__: trial for trial in (onsets, faults, recordings, blind, kills, endurance, healthy)}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(TRIALS):
        sys.exit(f"no trial {', '.join(unknown)}; there are {', '.join(TRIALS)}")
    for name in sys.argv[1:] or TRIALS:
        with tempfile.TemporaryDirectory() as scratch:
            TRIALS[name](Path(scratch))
