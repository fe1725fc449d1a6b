"""Absolute phase, from a window of the mains voltage. Phase 0 is its fundamental's rising zero crossing."""

import math

import numpy as np
from numpy.typing import NDArray

from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES
from pdwatch.pipeline.phase.cycle import Cycle
from pdwatch_drivers.jit import kernel

LEAST_AMPLITUDE = 0.003
"""Of full scale. A lead that has come off still picks up a little hum, at a phase that means nothing."""
LEAST_PURITY = 0.6
"""The fundamental's share of the power. A square wave has 0.81."""

_GROUP = 20
_POINTS = WINDOW_SAMPLES // _GROUP
_TIMES_S = (np.arange(_POINTS) - (_POINTS - 1) / 2) * (_GROUP / RATE_HZ)
# A symmetric taper gives the phase at the middle whatever the error in frequency, and shuts out harmonics.
_TAPER = np.hanning(_POINTS) / np.hanning(_POINTS).sum()
_MIDDLE_S = (WINDOW_SAMPLES - 1) / 2 / RATE_HZ


def fit_reference(window: NDArray[np.float32]) -> Cycle | None:
    """None unless it holds a clear wave near 50 or 60 Hz."""
    turns, frequency_hz, amplitude, power = _fit(window, _TIMES_S, _TAPER, np.empty(_POINTS))
    if not (amplitude >= LEAST_AMPLITUDE and amplitude**2 / 2 >= LEAST_PURITY * power):
        return None
    return Cycle(turns - frequency_hz * _MIDDLE_S, frequency_hz) if 45 <= frequency_hz <= 65 else None


@kernel(fastmath={"reassoc", "contract"})
def _fit(
    window: NDArray[np.float32],
    times_s: NDArray[np.float64],
    taper: NDArray[np.float64],
    points: NDArray[np.float64],
) -> tuple[float, float, float, float]:
    mean = power = spread_s2 = 0.0
    for n in range(len(points)):
        group, total = window[n * _GROUP :], np.float32(0)
        for i in range(_GROUP):
            total += group[i]
        points[n] = total / _GROUP
        mean += taper[n] * points[n]
    for n in range(len(points)):
        power += taper[n] * (points[n] - mean) ** 2
        spread_s2 += taper[n] * times_s[n] ** 2
    # The taper's main lobe reaches both mains frequencies from here.
    frequency_hz, wave = 55.0, 0j
    for _ in range(3):
        angle, step = -2 * math.pi * frequency_hz * times_s[0], -2 * math.pi * frequency_hz * _GROUP / RATE_HZ
        phasor, turn = complex(math.cos(angle), math.sin(angle)), complex(math.cos(step), math.sin(step))
        wave = moment = 0j
        for n in range(len(points)):
            term = taper[n] * (points[n] - mean) * phasor
            wave, moment, phasor = wave + term, moment + times_s[n] * term, phasor * turn
        slope = (moment * wave.conjugate()).imag / (wave.real**2 + wave.imag**2 + 1e-30)
        frequency_hz += slope / (2 * math.pi * spread_s2)
    return math.atan2(wave.imag, wave.real) / (2 * math.pi) + 0.25, frequency_hz, 2 * abs(wave), power
