"""Signals for timing. Several of each kind, since a processor learns the branches of one that is repeated."""

import numpy as np
import soundfile

from tests.benchmarks.timing import seconds_per_call
from tests.support import SHARED_DATA

RECORDINGS = ["pulse-trains/corona.wav", "pulse-trains/surface.wav", "radio/ft8_test_01.wav"]


def seconds_each(call, signals):
    return seconds_per_call(lambda: [call(x) for x in signals], 0.3) / len(signals)


def synthetic(count, samples):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(count, samples))
    pulses = rng.exponential(size=noise.shape) * (rng.random(noise.shape) < 0.005)
    return {"noise": noise, "sparse pulses": pulses + 0.003 * noise, "quantised": np.round(3 * noise) / 2**15}


def recorded(count, samples):
    """Empty where the recordings are absent."""
    paths = [SHARED_DATA / name for name in RECORDINGS] + sorted(SHARED_DATA.glob("ultrasound/discharge/*"))[
        :1
    ]
    kinds = {}
    for path in filter(lambda path: path.exists(), paths):
        audio = soundfile.read(path, always_2d=True)[0][:, 0]
        cut = audio[: len(audio) // samples * samples].reshape(-1, samples)
        sounding = cut[cut.std(axis=1) > 0]  # Some peers fail on digital silence.
        chosen = np.linspace(0, len(sounding) - 1, count, dtype=int)
        kinds[f"real {path.relative_to(SHARED_DATA).parts[0]}, {path.stem}"] = sounding[chosen]
    return kinds
