"""Pulses: their heights, their spacing, and where in the mains cycle they fall."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pdwatch.features.hearing.mains import TURN
from pdwatch.features.hearing.views import Samples, Values, Views, spread
from pdwatch.features.window import RATE_HZ
from pdwatch_drivers.jit import kernel

Places = NDArray[np.int64]

RISE = 8
"""A pulse's height is its rise over this many samples, which no hum or sag can disturb."""
STRONG_SHARE = 0.45
FAINT_FLOORS = 9.0
"""Noise itself makes a few such peaks in a window. The model can use them, a pulse count cannot."""
CLEAR_FLOORS = 14.0
ECHO_SAMPLES, ECHO_SHARE = 12, 0.25
"""A peak this near to a pulse and this much lower is a filter's ringing."""
COMB_BINS = 40
GAP_EDGES = (5, 10, 28, 58, 90, 240)
HARMONICS = (1, 2, 4, 6, 12)
PEAK_RANKS = slice(-8, -2)
"""The pulses that give the window's height: a corona has eight, and two may be clicks."""

TRAIN_NAMES = (
    "log_count",
    "height",
    "height_spread",
    "height_change",
    "even_gaps",
    *(f"gaps_below_{samples}" for samples in GAP_EDGES),
    *(f"locking_{k}f" for k in HARMONICS),
)
NAMES = (
    "tallest_over_peak",
    "peak_over_floor",
    "fortieth_over_peak",
    "comb_share",
    *(f"{train}_pulses_{name}" for train in ("strong", "off_comb") for name in TRAIN_NAMES),
)


class Pulses(NamedTuple):
    peak: float
    """A robust height, in units of the window's deviation."""
    pulse_count: int


def describe_pulses(views: Views, mains_hz: float, out: Values, heights: Samples) -> Pulses:
    """Fill `out` with `NAMES`, and `heights` with the height of each clear pulse on the input's scale.

    Where other pulses are heard beside a six-pulse comb, the result describes those alone: a discharge
    that grows beneath an exciter must show in its level.
    """
    rises = np.zeros(len(heights), np.float32)
    _rises(views.upright, rises)
    ranked = np.sort(rises)
    floor, cycles_per_sample = views.floor, mains_hz / RATE_HZ
    peak = sum(ranked[PEAK_RANKS].tolist()) / (PEAK_RANKS.stop - PEAK_RANKS.start)
    out[0] = math.log((ranked[-1] + floor) / (peak + floor))
    out[1] = math.log(1 + peak / floor)
    out[2] = math.log((ranked[-40] + floor) / (peak + floor))
    places = np.empty(len(rises), np.int64)
    strong = places[: _pick(rises, STRONG_SHARE * peak, places)]
    _train(rises, strong, peak + floor, cycles_per_sample, TURN, out[4:])
    found = places[: _pick(rises, FAINT_FLOORS * floor, places)]
    count = _mark(rises, found, CLEAR_FLOORS * floor, views.deviation, heights)
    off_comb = places[: _drop_comb(found, cycles_per_sample, len(rises), np.zeros(COMB_BINS))]
    _train(rises, off_comb, peak + floor, cycles_per_sample, TURN, out[4 + len(TRAIN_NAMES) :])
    out[3] = (len(found) - len(off_comb)) / (len(found) + 1)
    if len(off_comb) < len(found):
        others = np.sort(rises[off_comb])
        others = others[others > CLEAR_FLOORS * floor]
        if len(others) >= -PEAK_RANKS.start:
            return Pulses(float(others[PEAK_RANKS].mean()), len(others))
    return Pulses(peak, count)


@kernel(fastmath=True)
def _rises(upright: Samples, rises: Samples) -> None:
    for i in range(len(upright) - RISE - 2):
        value = upright[i + RISE]
        lowest = value
        for k in range(RISE):
            lowest = min(lowest, upright[i + k])
        before = max(upright[i + RISE - 2], upright[i + RISE - 1])
        after = max(upright[i + RISE + 1], upright[i + RISE + 2])
        rises[i + RISE] = value - lowest if (value > before) & (value >= after) else np.float32(0)


@kernel
def _pick(rises: Samples, least: float, places: Places) -> int:
    """The peaks above `least`, without those that are another's ringing."""
    found = 0
    for i in range(len(rises)):
        places[found] = i
        found += rises[i] > least
    kept = 0
    for n in range(found):
        place = places[n]
        shadow = np.float32(0)
        if kept and place - places[kept - 1] <= ECHO_SAMPLES:
            shadow = rises[places[kept - 1]]
        if n + 1 < found and places[n + 1] - place <= ECHO_SAMPLES:
            shadow = max(shadow, rises[places[n + 1]])
        places[kept] = place
        kept += rises[place] > ECHO_SHARE * shadow
    return kept


@kernel
def _mark(rises: Samples, places: Places, least: float, scale: float, heights: Samples) -> int:
    count = 0
    for n in range(len(places)):
        if rises[places[n]] > least:
            heights[places[n]] = min(rises[places[n]] * scale, 3e38)
            count += 1
    return count


@kernel
def _drop_comb(places: Places, cycles_per_sample: float, samples: int, tally: Values) -> int:
    """Leave out pulses at any point of the 60 degrees at which most sixths of a cycle have one."""
    bins_per_sample = 6 * COMB_BINS * cycles_per_sample
    for n in range(len(places)):
        phase = int(places[n] * bins_per_sample)
        for near in range(phase + COMB_BINS - 1, phase + COMB_BINS + 2):
            tally[near % COMB_BINS] += 1
    crowded = 0.4 * 6 * samples * cycles_per_sample + 3 * len(places) / COMB_BINS
    kept = 0
    for n in range(len(places)):
        phase = int(places[n] * bins_per_sample) + COMB_BINS
        most = 0.0
        for near in range(phase - 2, phase + 3):
            most = max(most, tally[near % COMB_BINS])
        places[kept] = places[n]
        kept += most < crowded
    return kept


@kernel(fastmath=True)
def _train(
    rises: Samples,
    places: Places,
    peak: float,
    cycles_per_sample: float,
    turn: NDArray[np.complex128],
    out: Values,
) -> None:
    """`TRAIN_NAMES` of some pulses. `out` starts at zero."""
    count = len(places)
    total = squares = change = height = 0.0
    even = gap = 0
    for n in range(count):
        last_height, height = height, math.log(rises[places[n]] / peak + 1e-4)
        total, squares = total + height, squares + height * height
        if n:
            change += abs(height - last_height)
            last_gap, gap = gap, places[n] - places[n - 1]
            even += abs(gap - last_gap) <= 1 + 0.12 * gap
            for edge in range(len(GAP_EDGES)):
                out[5 + edge] += gap < GAP_EDGES[edge]
    out[0], out[1] = math.log(1 + count), total / (count + 1)
    out[2], out[3] = math.sqrt(spread(total, squares, float(count))), math.sqrt(change / (count + 1))
    out[4] = even / (count + 2)
    for edge in range(len(GAP_EDGES)):
        out[5 + edge] /= count + 1
    for k in range(len(HARMONICS)):
        resultant = 0j
        for n in range(count):
            resultant += turn[int(places[n] * (256 * HARMONICS[k] * cycles_per_sample)) & 255]
        out[5 + len(GAP_EDGES) + k] = math.log(1 + abs(resultant) ** 2 / (count + 1))
