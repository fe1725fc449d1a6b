"""The views of a window from which every physical feature is taken.

All are free of gain, offset and polarity. Loudness is the power above about 1 kHz, so it ignores hum
and the sag of AC coupling, and shows the same pattern in an AM envelope as in SSB or heterodyne audio.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pdwatch.features.window import RATE_HZ
from pdwatch_drivers.jit import kernel

Samples = NDArray[np.float32]
Values = NDArray[np.float64]

STEP = 4
"""Samples to a step of the slow views."""
STEP_RATE_HZ = RATE_HZ / STEP
BLOCK = 16
"""Samples to a block, 0.67 ms: short enough to fit between the pulses of an exciter."""
REACH = 8
"""Half the base of the triangular mean that is taken away to leave the fast part."""
FLOOR_QUANTILE = 0.1
LEAST_POWER = 3e-4
"""The floor is taken as no lower than this share of the mean loudness, as it may be digitally flat."""


class Views(NamedTuple):
    deviation: float
    """The window's RMS about its mean, on the input's scale. The rest is in units of this."""
    upright: Samples
    """The window without its mean, turned so that its pulses point upward."""
    fast: Samples
    slow: Samples
    """A column a step, and three rows: the signal, its loudness, and the logarithm of that."""
    block_power: Samples
    ranked_block_power: Samples
    quiet_power: float
    """Of the fast part, between pulses."""
    floor: float
    """The RMS that goes with `quiet_power`, but never near zero."""


def views_of(window: Samples) -> Views:
    count = len(window)
    upright, fast = np.empty(count, np.float32), np.empty(count, np.float32)
    slow, block_power = np.empty((3, count // STEP), np.float32), np.empty(count // BLOCK, np.float32)
    deviation, power = _split(window, np.empty(count + 2 * REACH, np.float32), upright, fast)
    _decimate(upright, fast, slow[0], slow[1], block_power)
    ranked = np.sort(block_power)
    quiet_power = float(ranked[int(FLOOR_QUANTILE * len(ranked))])
    floor_power = quiet_power + LEAST_POWER * power + 1e-9
    np.log(slow[1] + 2 * floor_power, out=slow[2])
    np.sqrt(slow[1], out=slow[1])
    return Views(deviation, upright, fast, slow, block_power, ranked, quiet_power, math.sqrt(floor_power))


@kernel(fastmath=True)
def _split(window: Samples, padded: Samples, upright: Samples, fast: Samples) -> tuple[float, float]:
    count = len(window)
    # From the first sample, so that a flat window has exactly no deviation.
    first, total, squares = np.float64(window[0]), 0.0, 0.0
    for i in range(count):
        total += window[i] - first
        squares += (window[i] - first) ** 2
    mean = total / count
    deviation = math.sqrt(max(0.0, squares / count - mean * mean))
    scale = 1 / deviation if deviation > 0 else 0.0
    for i in range(count):
        padded[i + REACH] = (window[i] - first - mean) * scale
    for i in range(REACH):
        padded[i] = padded[2 * REACH - i]
        padded[count + REACH + i] = padded[count + REACH - 2 - i]
    power = cubes = fast_cubes = np.float32(0)
    for i in range(count):
        smooth = np.float32(0)
        for k in range(1, 2 * REACH):
            smooth += np.float32((REACH - abs(k - REACH)) / REACH**2) * padded[i + k]
        value = padded[i + REACH]
        rest = value - smooth
        fast[i] = rest
        power += rest * rest
        cubes += value * value * value
        fast_cubes += rest * rest * rest
    mean_power = power / count
    sign = np.float32(1 if cubes + fast_cubes / (mean_power + 1e-9) ** 1.5 >= 0 else -1)
    for i in range(count):
        upright[i] = sign * padded[i + REACH]
        fast[i] *= sign
    return deviation, float(mean_power)


@kernel(fastmath=True)
def _decimate(upright: Samples, fast: Samples, signal: Samples, power: Samples, block_power: Samples) -> None:
    for step in range(len(signal)):
        total = squares = np.float32(0)
        for k in range(STEP):
            total += upright[STEP * step + k]
            squares += fast[STEP * step + k] * fast[STEP * step + k]
        signal[step], power[step] = total / np.float32(STEP), squares / np.float32(STEP)
    for block in range(len(block_power)):
        total = np.float32(0)
        for k in range(BLOCK // STEP):
            total += power[BLOCK // STEP * block + k]
        block_power[block] = total / np.float32(BLOCK // STEP)


@kernel(fastmath=True)
def total_between(values: Samples, start: int, stop: int) -> float:
    span = values[start:stop]
    total = np.float32(0)
    for i in range(len(span)):
        total += span[i]
    return float(total)


@kernel
def highest_between(values: Samples, start: int, stop: int) -> int:
    """The index of the greatest value."""
    best, greatest = start, values[start]
    for i in range(start + 1, stop):
        if values[i] > greatest:
            best, greatest = i, values[i]
    return best


@kernel
def spread(total: float, squares: float, count: float) -> float:
    """A standard deviation from running sums. 0 where there is nothing to sum."""
    return math.sqrt(max(0.0, squares - total * total / max(count, 1e-9)) / max(count, 1e-9))
