"""Rhythm: the mains frequency, how firmly a window is tied to it, and what else repeats."""

import math

import numpy as np
from numpy.typing import NDArray

from pdwatch.features.hearing.views import (
    STEP_RATE_HZ,
    Samples,
    Values,
    Views,
    highest_between,
    spread,
    total_between,
)
from pdwatch_drivers.jit import kernel

TRANSFORM = 2048
"""Twice the slow views' length, so that lines can be interpolated and lags do not wrap."""
BIN_HZ = STEP_RATE_HZ / TRANSFORM
SEARCH_HZ = 1.2
"""How far from 50 or 60 Hz the mains is looked for."""
SEARCH_STEP_HZ = 0.02
SEARCH_HARMONICS = np.array([1, 2, 3, 4, 6, 8, 12, 14, 16, 18, 24, 30], np.float64)
"""Not the fifth or tenth, since 300 Hz belongs to both 50 and 60 Hz."""
HARMONICS = (1, 2, 3, 4, 6, 12)
SHARE_HARMONICS = (1, 2, 6)
HIGHEST_HARMONIC = 44
BAND_EDGES_HZ = (3, 20, 44, 135, 400, 1000)
SHORT_LAGS = (3, 8, 24)
CYCLE_LAGS_DEG = (60, 180, 360)
PROFILE_BINS = 24
COMB_BINS = 16
LOCKED_CONTRAST = math.log(12)
"""Noise lifts one of the lines that are looked at this far in under 1 % of windows."""

LINE_NAMES = (
    *(f"contrast_{k}f" for k in HARMONICS),
    *(f"share_{k}f" for k in SHARE_HARMONICS),
    "contrast_high_even",
    "free_line_share",
    "free_line_log_hz",
    *(f"below_{hz}_hz" for hz in BAND_EDGES_HZ[1:]),
)
LAG_NAMES = (
    *(f"after_{steps}_steps" for steps in SHORT_LAGS),
    *(f"after_{degrees}_deg" for degrees in CYCLE_LAGS_DEG),
    "best_repeat",
    "best_repeat_log_lag",
)
CYCLE_NAMES = (
    "profile_top",
    "profile_bottom",
    "profile_duty",
    "cycle_spread",
    "half_cycle_spread",
    "comb_depth",
    "between_mean",
    "between_rms",
    "between_1f",
    "between_2f",
    "between_cycle_spread",
)
NAMES = (
    *(f"{view}_{name}" for view in ("signal", "loudness", "log_loudness") for name in LINE_NAMES),
    *(f"loudness_{name}" for name in LAG_NAMES),
    *CYCLE_NAMES,
)
_LOCK_LINES = [
    NAMES.index(f"{view}_contrast_{k}f") for view in ("loudness", "log_loudness") for k in (1, 2, 6)
]

TURN = np.exp(2j * np.pi * np.arange(256) / 256)
"""A phasor for each 256th of a cycle."""


def describe_rhythm(views: Views, out: Values) -> tuple[float, bool]:
    """Fill `out` with `NAMES`. Returns the likeliest mains frequency, and whether it is locked to that."""
    padded = np.zeros((3, TRANSFORM), np.float32)
    _standardise(views.slow, padded)
    power = np.square(np.abs(np.fft.rfft(padded, norm="ortho")))
    correlation = np.fft.irfft((power[1] + power[2]).astype(np.complex64)).astype(np.float32, copy=False)
    mains_hz = _find_mains(power, SEARCH_HARMONICS)
    lines = len(LINE_NAMES)
    for view in range(3):
        _lines(power[view], mains_hz, out[view * lines :])
    _lags(correlation, views.slow.shape[1], mains_hz, out[3 * lines :])
    scratch = np.zeros((4, 64))
    _cycles(views.slow[1], views.floor, mains_hz, scratch, out[-len(CYCLE_NAMES) :])
    _between_commutations(views.slow[1], views.slow[2], views.floor, mains_hz, TURN, scratch, out[-6:])
    return mains_hz, max(out[line] for line in _LOCK_LINES) > LOCKED_CONTRAST


@kernel(fastmath=True)
def _standardise(slow: Samples, padded: Samples) -> None:
    """Each row to no mean, and an energy that makes its one-sided spectrum sum to 1."""
    for view in range(len(slow)):
        row, out = slow[view], padded[view]
        mean = np.float32(total_between(row, 0, len(row)) / len(row))
        energy = np.float32(1e-3)
        for i in range(len(row)):
            energy += (row[i] - mean) * (row[i] - mean)
        scale = np.float32(math.sqrt(2 / energy))
        for i in range(len(row)):
            out[i] = (row[i] - mean) * scale


@kernel(fastmath=True)
def _power_at(power: Samples, frequency_hz: float) -> float:
    """By a parabola through the three nearest bins."""
    place = frequency_hz / BIN_HZ
    near = int(place + 0.5)
    offset = place - near
    below, middle, above = power[near - 1], power[near], power[near + 1]
    return max(0.0, float(middle + 0.5 * offset * (above - below + offset * (above + below - 2 * middle))))


@kernel(fastmath=True)
def _find_mains(power: Samples, harmonics: Values) -> float:
    joint = np.empty(power.shape[1], np.float32)
    for i in range(len(joint)):
        joint[i] = np.float32(0.3) * power[0, i] + power[1, i] + power[2, i]
    best_hz, best = 50.0, 0.0
    reach = round(SEARCH_HZ / SEARCH_STEP_HZ)
    for nominal_hz in (50.0, 60.0):
        for step in range(-reach, reach + 1):
            candidate_hz, score = nominal_hz + step * SEARCH_STEP_HZ, 0.0
            for k in range(len(harmonics)):
                score += _power_at(joint, harmonics[k] * candidate_hz)
            if score > best:
                best_hz, best = candidate_hz, score
    return best_hz


@kernel(fastmath=True)
def _lines(power: Samples, mains_hz: float, out: Values) -> None:
    cycle_bins = mains_hz / BIN_HZ
    side = int(0.6 * cycle_bins)
    for n in range(len(HARMONICS)):
        k = HARMONICS[n]
        below, above = int((k - 0.75) * cycle_bins), int((k + 0.22) * cycle_bins)
        around = total_between(power, below, below + side) + total_between(power, above, above + side)
        out[n] = math.log(0.5 + _power_at(power, k * mains_hz) / (around / (2 * side) + 1e-6))
    for n in range(len(SHARE_HARMONICS)):
        out[len(HARMONICS) + n] = math.sqrt(2 * _power_at(power, SHARE_HARMONICS[n] * mains_hz))
    n = len(HARMONICS) + len(SHARE_HARMONICS)
    # A train of sparks that fills each half cycle shows its tie to the mains only up here.
    even = beside = 1e-4
    for k in range(8, HIGHEST_HARMONIC + 1, 2):
        if k % 6:
            even += _power_at(power, k * mains_hz)
            beside += _power_at(power, (k - 0.5) * mains_hz) + _power_at(power, (k + 0.5) * mains_hz)
    out[n] = math.log(2 * even / beside)
    n += 1
    free, free_bin = 0.0, 2
    for k in range(HIGHEST_HARMONIC):
        found = highest_between(power, int(k * cycle_bins) + 3, int((k + 1) * cycle_bins) - 1)
        if power[found] > free:
            free, free_bin = power[found], found
    out[n], out[n + 1] = math.sqrt(2 * free), math.log(free_bin * BIN_HZ)
    for band in range(len(BAND_EDGES_HZ) - 1):
        start, stop = int(BAND_EDGES_HZ[band] / BIN_HZ), int(BAND_EDGES_HZ[band + 1] / BIN_HZ)
        out[n + 2 + band] = math.log(1e-3 + total_between(power, start, stop))


@kernel(fastmath=True)
def _lags(correlation: Samples, steps: int, mains_hz: float, out: Values) -> None:
    for lag in range(steps // 2):
        correlation[lag] *= np.float32(TRANSFORM / 4 * steps) / np.float32(steps - lag)
    for n in range(len(SHORT_LAGS)):
        out[n] = correlation[SHORT_LAGS[n]]
    n = len(SHORT_LAGS)
    for k in range(len(CYCLE_LAGS_DEG)):
        place = CYCLE_LAGS_DEG[k] / 360 * STEP_RATE_HZ / mains_hz
        lag = int(place + 0.5)
        out[n + k] = max(correlation[lag - 1], correlation[lag], correlation[lag + 1])
    n += len(CYCLE_LAGS_DEG)
    parted = 1
    while parted < steps // 4 and correlation[parted] > 0:
        parted += 1
    best = highest_between(correlation, parted, steps // 2)
    # The first peak of nearly that height, since every multiple of a period is as high.
    while correlation[parted] < 0.8 * correlation[best] and parted < best:
        parted += 1
    out[n], out[n + 1] = correlation[best], math.log(parted)


@kernel(fastmath=True)
def _cycles(loudness: Samples, floor: float, mains_hz: float, scratch: Values, out: Values) -> None:
    """The loudness folded on the cycle, and how much one cycle differs from another."""
    sums, counts = scratch[0], scratch[1]
    for i in range(len(loudness)):
        phase = int(i * (PROFILE_BINS * mains_hz / STEP_RATE_HZ)) % PROFILE_BINS
        sums[phase] += loudness[i]
        counts[phase] += 1
    top, bottom, mean = 0.0, 1e9, 0.0
    for phase in range(PROFILE_BINS):
        level = sums[phase] / counts[phase] + 0.1 * floor
        top, bottom, mean = max(top, level), min(bottom, level), mean + level / PROFILE_BINS
    out[0], out[1] = math.log(top / mean), math.log(bottom / mean)
    out[2] = (mean - bottom) / (top - bottom + 1e-3 * mean)
    for parts in range(1, 3):
        length = STEP_RATE_HZ / mains_hz / parts
        count = int(len(loudness) / length)
        total = squares = 0.0
        for part in range(count):
            level = total_between(loudness, int(part * length), int(part * length) + int(length))
            level = math.log(level + floor)
            total, squares = total + level, squares + level * level
        out[2 + parts] = math.log(0.01 + spread(total, squares, float(count)))


@kernel(fastmath=True)
def _between_commutations(
    loudness: Samples,
    log_loudness: Samples,
    floor: float,
    mains_hz: float,
    turn: NDArray[np.complex128],
    scratch: Values,
    out: Values,
) -> None:
    """What is heard in the quieter part of every 60 degrees, where an exciter leaves a gap."""
    sums, counts = scratch[2], scratch[3]
    cycles_per_step = mains_hz / STEP_RATE_HZ
    for i in range(len(loudness)):
        phase = int(i * (6 * COMB_BINS * cycles_per_step)) % COMB_BINS
        sums[phase] += log_loudness[i]
        counts[phase] += 1
    top, bottom = -1e9, 1e9
    for phase in range(COMB_BINS):
        sums[phase] /= counts[phase]
        top, bottom = max(top, sums[phase]), min(bottom, sums[phase])
    limit = bottom + 0.25 + 0.08 * (top - bottom)
    count = total = squares = 0.0
    first = second = first_bias = second_bias = 0j
    for i in range(len(loudness)):
        if sums[int(i * (6 * COMB_BINS * cycles_per_step)) % COMB_BINS] <= limit:
            level, angle = loudness[i] / floor, int(i * (256 * cycles_per_step))
            count, total, squares = count + 1, total + level, squares + level * level
            first, first_bias = first + level * turn[angle & 255], first_bias + turn[angle & 255]
            second, second_bias = second + level * turn[2 * angle & 255], second_bias + turn[2 * angle & 255]
            cycle = COMB_BINS + int(i * cycles_per_step)
            sums[cycle] += level
            counts[cycle] += 1
    mean = total / count
    out[0], out[1] = math.log(0.05 + top - bottom), math.log(0.1 + mean)
    out[2] = math.log(0.05 + spread(total, squares, count) / (mean + 0.1))
    out[3] = math.sqrt(abs(first - mean * first_bias) / (total + 1))
    out[4] = math.sqrt(abs(second - mean * second_bias) / (total + 1))
    cycles = int(len(loudness) * cycles_per_step)
    total = squares = 0.0
    for cycle in range(COMB_BINS, COMB_BINS + cycles):
        level = math.log(0.1 + sums[cycle] / max(1.0, counts[cycle]))
        total, squares = total + level, squares + level * level
    out[5] = math.log(0.02 + spread(total, squares, float(cycles)))
