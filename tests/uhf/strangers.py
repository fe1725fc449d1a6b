"""Signals that the simulator does not make, so that no shipped model has learnt from their formulas."""

import numpy as np
from scipy import signal

RATE_HZ = 5e9


def _log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def _low_pass(x, rng):
    return signal.sosfilt(signal.butter(4, rng.uniform(0.35e9, 2e9), fs=RATE_HZ, output="sos"), x)


def _data(t, rng):
    bits = rng.choice([-1.0, 1.0], len(t))
    return _low_pass(bits[((t - t[0]) * _log_uniform(rng, 1e7, 2e9)).astype(int)], rng)


def _keyed(t, rng):
    return ((t >= 0) & (t < _log_uniform(rng, 10e-9, 1e-6))) * np.sin(2 * np.pi * rng.uniform(5e7, 1.5e9) * t)


def _gaussian_burst(t, rng):
    return np.exp(-((t / _log_uniform(rng, 5e-9, 1e-7)) ** 2)) * np.sin(
        2 * np.pi * rng.uniform(5e7, 1.5e9) * t
    )


def _fading_comb(t, rng):
    comb = np.cos(np.pi * t / _log_uniform(rng, 3e-9, 50e-9)) ** 40
    return comb * (t > 0) * np.exp(-np.abs(t) / _log_uniform(rng, 30e-9, 1e-6))


HARMLESS = {
    "step": lambda t, rng: _low_pass(1.0 * (t > 0), rng),
    "square wave": lambda t, rng: _low_pass(signal.square(2 * np.pi * _log_uniform(rng, 1e6, 5e8) * t), rng),
    "sawtooth": lambda t, rng: signal.sawtooth(2 * np.pi * _log_uniform(rng, 1e6, 2e8) * t),
    "serial data": _data,
    "sine": lambda t, rng: np.sin(2 * np.pi * _log_uniform(rng, 1e6, 2e9) * t),
    "chirp": lambda t, rng: signal.chirp(
        t - t[0], rng.uniform(1e7, 5e8), t[-1] - t[0], rng.uniform(5e8, 2e9)
    ),
    "keyed carrier": _keyed,
    "Gaussian burst": _gaussian_burst,
    "noise burst": lambda t, rng: (
        ((t >= 0) & (t < _log_uniform(rng, 4e-8, 1e-6))) * rng.normal(0, 0.4, len(t))
    ),
    "Gaussian pulse": lambda t, rng: np.exp(-((t / _log_uniform(rng, 0.3e-9, 3e-8)) ** 2)),
    "fading comb": _fading_comb,
    "glitch": lambda t, rng: 1.0 * (t == 0),
    "flat noise": lambda t, rng: _low_pass(rng.normal(0, 0.3, len(t)), rng),
}


def _damped_tones(t, rng):
    after = np.maximum(t, 0)
    tones = sum(
        rng.uniform(0.3, 1)
        * np.sin(2 * np.pi * rng.uniform(3e8, 1e9) * after + rng.uniform(0, 7))
        * np.exp(-after / rng.uniform(5e-9, 50e-9))
        for _ in range(rng.integers(1, 7))
    )
    return tones * -np.expm1(-after / rng.uniform(0.3e-9, 3e-9))


def _decaying_noise(t, rng):
    burst = rng.normal(size=len(t)) * (t >= 0) * np.exp(-np.abs(t) / rng.uniform(5e-9, 60e-9))
    band_hz = rng.uniform(2.5e8, 5e8), rng.uniform(7e8, 1.5e9)
    return signal.sosfilt(signal.butter(3, band_hz, "bandpass", fs=RATE_HZ, output="sos"), burst)


DISCHARGES = {"damped tones": _damped_tones, "decaying noise": _decaying_noise}
"""The two usual textbook models of a UHF pulse."""


def strangers(shape, count, seed=0):
    """Records of many lengths and sizes, from 17 to 50 dB over their noise, through 8 bits."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        points = int(_log_uniform(rng, 500, 20_000))
        x = shape((np.arange(points) - int(rng.uniform(0.1, 0.5) * points)) / RATE_HZ, rng)
        x = x / np.abs(x).max() + rng.normal(0, _log_uniform(rng, 0.003, 0.14), points)
        yield (np.rint(x * rng.uniform(25, 90)) * _log_uniform(rng, 1e-4, 0.1)).astype(np.float32)
