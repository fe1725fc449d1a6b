"""The few filters that the simulator needs. Importing SciPy would slow the start of the service."""

import math

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.jit import kernel

Section = tuple[float, float, float, float, float]
"""b0, b1, b2, a1 and a2 of a second-order section."""

BUTTERWORTH_Q = math.sqrt(0.5)


def low_pass(corner_hz: float, rate_hz: float, q: float = BUTTERWORTH_Q) -> Section:
    k = math.tan(math.pi * corner_hz / rate_hz)
    norm = 1 + k / q + k * k
    gain = k * k / norm
    return gain, 2 * gain, gain, 2 * (k * k - 1) / norm, (1 - k / q + k * k) / norm


def high_pass(corner_hz: float, rate_hz: float) -> Section:
    """First order, as a coupling capacitor is."""
    k = math.tan(math.pi * corner_hz / rate_hz)
    return 1 / (1 + k), -1 / (1 + k), 0.0, (k - 1) / (1 + k), 0.0


class Cascade:
    """Sections in series, which keep their state from block to block."""

    def __init__(self, sections: list[Section]) -> None:
        self._sections = np.array(sections, dtype=np.float64).reshape(-1, 5)
        self._state = np.zeros((len(sections), 2))

    def settle(self, level: float) -> None:
        """Take the state that a steady input would have left."""
        for (b0, b1, b2, a1, a2), state in zip(self._sections.tolist(), self._state, strict=True):
            out = level * (b0 + b1 + b2) / (1 + a1 + a2)
            state[:] = out - b0 * level, b2 * level - a2 * out
            level = out

    def apply(self, samples: NDArray[np.float32]) -> None:
        _run_sections(samples, self._sections, self._state)


class IfFilter:
    """The CISPR reference filter at baseband: two equal Butterworth sections, each 3 dB down at the edge."""

    def __init__(self, bandwidth_hz: float, rate_hz: float) -> None:
        self._section = low_pass(bandwidth_hz / 2, rate_hz)
        self._state = np.zeros(8)

    def apply(self, baseband: NDArray[np.complex64]) -> None:
        gain, _, _, a1, a2 = self._section
        _run_if_filter(baseband.view(np.float32), gain, a1, a2, self._state)


class Decimator:
    def __init__(self, taps: NDArray[np.float64], factor: int) -> None:
        self._taps = (taps / taps.sum()).astype(np.float32)
        self._factor = factor
        self._history = np.zeros(len(taps) - 1, np.float32)

    def __call__(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        """Takes a whole number of output samples."""
        joined = np.concatenate((self._history, samples))
        self._history = joined[len(samples) :]
        out = np.empty(len(samples) // self._factor, np.float32)
        _decimate(joined, self._taps, self._factor, out)
        return out


@kernel(fastmath=True)
def _run_sections(
    samples: NDArray[np.float32], sections: NDArray[np.float64], state: NDArray[np.float64]
) -> None:
    for k in range(len(sections)):
        b0, b1, b2, a1, a2 = sections[k, 0], sections[k, 1], sections[k, 2], sections[k, 3], sections[k, 4]
        near, far = state[k, 0], state[k, 1]
        for i in range(len(samples)):
            x = samples[i]
            y = b0 * x + near
            near, far = b1 * x + far - a1 * y, b2 * x - a2 * y
            samples[i] = y
        state[k, 0], state[k, 1] = near, far


@kernel(fastmath=True)
def _run_if_filter(
    pairs: NDArray[np.float32], gain: float, a1: float, a2: float, state: NDArray[np.float64]
) -> None:
    # Both sections of both parts in one loop: four recurrences that the processor overlaps.
    p1, p2, q1, q2 = state[0], state[1], state[2], state[3]
    r1, r2, s1, s2 = state[4], state[5], state[6], state[7]
    for i in range(len(pairs) // 2):
        p0 = gain * gain * pairs[2 * i] - a2 * p2 - a1 * p1
        r0 = gain * gain * pairs[2 * i + 1] - a2 * r2 - a1 * r1
        q0 = p0 + 2 * p1 + p2 - a2 * q2 - a1 * q1
        s0 = r0 + 2 * r1 + r2 - a2 * s2 - a1 * s1
        pairs[2 * i], pairs[2 * i + 1] = q0 + 2 * q1 + q2, s0 + 2 * s1 + s2
        p1, p2, q1, q2, r1, r2, s1, s2 = p0, p1, q0, q1, r0, r1, s0, s1
    state[0], state[1], state[2], state[3] = p1, p2, q1, q2
    state[4], state[5], state[6], state[7] = r1, r2, s1, s2


@kernel(fastmath=True)
def _decimate(
    samples: NDArray[np.float32], taps: NDArray[np.float32], factor: int, out: NDArray[np.float32]
) -> None:
    for i in range(len(out)):
        span = samples[i * factor :]
        total = np.float32(0)
        for k in range(len(taps)):
            total += taps[k] * span[k]
        out[i] = total
