"""ALIF-TV against the decomposition alone in `iterativefiltering`, and its effect on known signals."""

import contextlib
import io
import time

import fifpy
import numpy as np

from pdwatch.features import alif, alif_tv, papr_db
from pdwatch.features.denoising import PAPR_GATE_DB
from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES
from tests.benchmarks import windows
from tests.benchmarks.timing import print_table

WINDOWS = 3
DRAWS = 20


def fif_seconds(x):
    """In processor time: a call this long is interrupted on a busy machine, which would flatter pdwatch."""
    start_s = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        fifpy.FIF().run(x)
    return time.process_time() - start_s


def speed():
    cases = windows.synthetic(WINDOWS, WINDOW_SAMPLES) | windows.recorded(WINDOWS, WINDOW_SAMPLES)
    fif_seconds(cases["noise"][0, :500])
    rows = []
    for name, signals in cases.items():
        peer_s = np.mean([fif_seconds(x) for x in signals])
        alif_s, whole_s = (windows.seconds_each(call, signals) for call in (alif, alif_tv))
        times = [f"{peer_s * 1e3:.0f} ms", f"{alif_s * 1e3:.2f} ms", f"{whole_s * 1e3:.2f} ms"]
        rows.append([name, *times, f"{peer_s / whole_s:.0f}×"])
    print_table("ALIF-TV of one window", ["Signal", "FIF alone", "alif", "alif_tv", "FIF / alif_tv"], rows)


def clean_signals():
    """In units of the noise's standard deviation."""
    sample = np.arange(WINDOW_SAMPLES)
    time_s = sample / RATE_HZ

    def pulses(spacing, width=1.15):  # By default 2.7 samples at half height, as from a 9 kHz filter.
        return np.exp(-0.5 * ((sample % spacing - spacing // 2) / width) ** 2)

    return {
        "100 pulses/s, height 10": 10 * pulses(240),
        "100 pulses/s, height 5": 5 * pulses(240),
        "100 pulses/s, height 3": 3 * pulses(240),
        "100 bursts/s of 0.4 ms, height 5": 5 * pulses(240, 4),
        "2000 pulses/s, height 10": 10 * pulses(12),
        "1 kHz tone, amplitude 10": 10 * np.sin(2 * np.pi * 1000 * time_s),
        "300 baud keying, height 10": 10.0 * np.random.default_rng(0).integers(0, 2, 50).repeat(80),
        "100 pulses/s, height 10, on 50 Hz hum of 30": 10 * pulses(240)
        + 30 * np.sin(2 * np.pi * 50 * time_s),
    }


def effect():
    noise = np.random.default_rng(1).normal(size=(DRAWS, WINDOW_SAMPLES))
    rows = []
    for name, clean in clean_signals().items():
        noisy = clean + noise
        gated = np.mean([papr_db(x) < PAPR_GATE_DB for x in noisy])
        row = [name, f"{gated:.0%}", f"{-10 * np.log10(clean.var()):+.1f} dB"]
        for options in {}, {"eta": 0.99}, {"eta": 0.99, "sigma": 1}:
            found = np.array([alif_tv(x, **options) for x in noisy])
            # The gain on differences between samples shows lost pulses, which the error of a window hides.
            edges = np.diff(clean)
            kept = np.mean(np.diff(found) @ edges) / (edges @ edges)
            row.append(f"{-10 * np.log10(np.mean((found - clean) ** 2)):+.1f} dB, {abs(kept):.0%}")
        rows.append(row)
    header = ["Signal", "Below the gate", "A flat line", "The paper's", "eta 0.99", "eta 0.99, true sigma"]
    print_table(f"ALIF-TV in white noise of sd 1: SNR gained and edges kept, {DRAWS} draws", header, rows)


def main():
    speed()
    effect()


if __name__ == "__main__":
    main()
