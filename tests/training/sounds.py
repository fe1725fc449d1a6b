"""Signals that any recipe tells apart, for tests of what surrounds the recipe."""

import numpy as np
import soundfile

from pdwatch.training.recipes import Examples


def sound(kind, seed, windows=4, rate_hz=24_000):
    rng = np.random.default_rng([seed, *kind.encode()])
    count = windows * rate_hz // 6
    samples = rng.normal(0, 0.01, count)
    if kind == "pulses":
        samples[rng.integers(count, size=20 * windows)] += 0.6
    elif kind == "tone":
        samples += 0.3 * np.sin(2 * np.pi * 700 * np.arange(count) / rate_hz)
    return samples


def write_class(folder, kind, seeds=range(3), rate_hz=24_000, windows=4):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        soundfile.write(folder / f"{seed}.wav", sound(kind, seed, windows, rate_hz), rate_hz)


def blobs(classes=3, rows=120, features=4, apart=4.0, seed=0):
    """Each class in groups of ten rows."""
    index = np.arange(rows) * classes // rows
    points = np.random.default_rng(seed).normal(size=(rows, features)) + apart * index[:, np.newaxis]
    return Examples(points, np.array(list("abcdefgh"))[index], np.arange(rows) // 10)
