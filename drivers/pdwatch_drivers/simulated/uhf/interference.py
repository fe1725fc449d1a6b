"""What else triggers a scope: transmitters, switching, and the signals of a test bench.

Each function gives a row for each segment, of about unit height, with time counted from the trigger.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Rows = NDArray[np.floating]


def _between(rng: Generator, low: float, high: float, count: int) -> Rows:
    """A column, evenly spread on a logarithmic scale."""
    return np.exp(rng.uniform(np.log(low), np.log(high), (count, 1)))


def _tone(rng: Generator, time_s: Rows, frequency_hz: Rows) -> Rows:
    return np.sin(2 * np.pi * (frequency_hz * time_s + rng.random(frequency_hz.shape)))


def _edge(time_s: Rows, rise_s: Rows) -> Rows:
    return np.asarray(0.5 + 0.5 * np.tanh(2.2 * time_s / rise_s))


def _decay(time_s: Rows, decay_s: Rows) -> Rows:
    return np.exp(-np.maximum(time_s, 0) / decay_s)


def _band_noise(rng: Generator, time_s: Rows, centre_hz: Rows, width_hz: Rows) -> Rows:
    points = len(time_s)
    frequencies_hz = np.fft.rfftfreq(points, time_s[1] - time_s[0])
    width_hz = np.maximum(width_hz, frequencies_hz[1])
    spectra = np.fft.rfft(rng.standard_normal((len(centre_hz), points)))
    rows = np.fft.irfft(spectra / (1 + (2 * (frequencies_hz - centre_hz) / width_hz) ** 4), points)
    return np.asarray(rows / (3 * rows.std(axis=1, keepdims=True)))


def _broadcast(rng: Generator, time_s: Rows, count: int) -> Rows:
    """Television, radio or wide-band noise, on throughout."""
    return _band_noise(rng, time_s, _between(rng, 80e6, 1e9, count), _between(rng, 5e6, 1.5e9, count))


def _mobile(rng: Generator, time_s: Rows, count: int) -> Rows:
    """A handset or wireless network that starts to send, and goes on for far longer than a discharge."""
    carrier = _band_noise(rng, time_s, _between(rng, 380e6, 2.45e9, count), _between(rng, 1e6, 40e6, count))
    return carrier * _edge(time_s, _between(rng, 5e-9, 200e-9, count))


def _radar(rng: Generator, time_s: Rows, count: int) -> Rows:
    """A burst of one carrier, with a flat or rounded top."""
    width_s = _between(rng, 8e-9, 1e-6, count)
    rise_s = width_s * _between(rng, 0.003, 2, count)
    gate = _edge(time_s, rise_s) - _edge(time_s - width_s, rise_s)
    height = np.tanh(1.1 * width_s / rise_s)
    return np.asarray(gate / height * _tone(rng, time_s, rng.uniform(30e6, 1.8e9, (count, 1))))


def _burst(rng: Generator, time_s: Rows, count: int) -> Rows:
    """A packet of wide-band data or noise. It stops, where a discharge dies away."""
    width_s = _between(rng, 40e-9, 2e-6, count)
    rise_s = width_s * _between(rng, 0.002, 0.5, count)
    gate = _edge(time_s, rise_s) - _edge(time_s - width_s, rise_s)
    return gate * _band_noise(rng, time_s, _between(rng, 50e6, 2e9, count), _between(rng, 50e6, 8e9, count))


def _switching(rng: Generator, time_s: Rows, count: int) -> Rows:
    """Contacts and converters ring the wiring, well below the antenna's bands."""
    rows = np.zeros((count, len(time_s)))
    for height in (1.0, rng.random((count, 1)), rng.random((count, 1)) / 2):
        frequency_hz = _between(rng, 2e6, 200e6, count)
        ring_s = _between(rng, 0.5, 20, count) / frequency_hz
        rows += height * _tone(rng, time_s, frequency_hz) * _decay(time_s, ring_s)
    return rows * _edge(time_s, _between(rng, 0.5e-9, 10e-9, count))


def _sine(rng: Generator, time_s: Rows, count: int) -> Rows:
    frequency_hz = _between(rng, 1e5, 2.4e9, count)
    other = _between(rng, 0.003, 1, count) * _tone(rng, time_s, _between(rng, 1e7, 2.4e9, count))
    return _tone(rng, time_s, frequency_hz) + other


def _clock(rng: Generator, time_s: Rows, count: int) -> Rows:
    frequency_hz = _between(rng, 1e6, 800e6, count)
    sharpness = np.maximum(0.35 / (frequency_hz * _between(rng, 0.3e-9, 10e-9, count)), 1)
    level = rng.uniform(-0.9, 0.9, (count, 1))
    return np.tanh(sharpness * (_tone(rng, time_s, frequency_hz) - level))


def _ringing(rng: Generator, time_s: Rows, count: int) -> Rows:
    """What a probe's lead or a mismatched cable adds to an edge."""
    ring = _tone(rng, time_s, _between(rng, 40e6, 1e9, count)) * _decay(
        time_s, _between(rng, 1e-9, 30e-9, count)
    )
    return _between(rng, 0.01, 0.4, count) * ring


def _step(rng: Generator, time_s: Rows, count: int) -> Rows:
    rise_s = _between(rng, 0.2e-9, 30e-9, count)
    rows = _edge(time_s, rise_s) * (1 + _ringing(rng, time_s, count))
    return rows - _edge(time_s - _between(rng, 5e-9, 20e-6, count), rise_s)


def _laser(rng: Generator, time_s: Rows, count: int) -> Rows:
    """A detector's one-sided pulse, alone or in a train."""
    period_s = _between(rng, 10e-9, 1e-3, count)
    time_s = (time_s + period_s / 4) % period_s - period_s / 4
    rise_s = _between(rng, 0.3e-9, 10e-9, count)
    pulse = _decay(time_s, rise_s * _between(rng, 0.7, 20, count)) + _ringing(rng, time_s, count) / 2
    return _edge(time_s, rise_s) * pulse


SHAPES: dict[str, Callable[[Generator, Rows, int], Rows]] = {
    "broadcast": _broadcast,
    "mobile": _mobile,
    "radar": _radar,
    "burst": _burst,
    "switching": _switching,
    "sine": _sine,
    "clock": _clock,
    "step": _step,
    "laser": _laser,
}


def interference(kind: str, time_s: Rows, count: int, rng: Generator) -> NDArray[np.float32]:
    """Volts without noise, of either polarity."""
    heights_v = _between(rng, 0.2, 3, count) * rng.choice([-1, 1], (count, 1))
    return np.asarray(heights_v * SHAPES[kind](rng, time_s, count), np.float32)
