"""Absolute phase, from a window of the mains voltage. Phase 0 is its fundamental's rising zero crossing."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES
from pdwatch.pipeline.phase.cycle import Cycle
from pdwatch_drivers.jit import kernel
from pdwatch_drivers.source import Block

LEAST_AMPLITUDE = 0.003
"""Of full scale. A lead that has come off still picks up a little hum, at a phase that means nothing."""
LEAST_PURITY = 0.6
"""The fundamental's share of the power. A square wave has 0.81."""

_POINTS = 200
# A symmetric taper gives the phase at the middle whatever the error in frequency, and shuts out harmonics.
_TAPER = np.hanning(_POINTS) / np.hanning(_POINTS).sum()
_KEPT_S = 2.0


class Reference(NamedTuple):
    """The mains voltage, on another channel of the same blocks."""

    column: int
    shift_deg: float = 0.0


class _Part(NamedTuple):
    offset_s: float
    first_frame: int
    rate_hz: float
    samples: NDArray[np.float32]


class ReferenceChannel:
    """Is read at the card's own rate: resampling it would cost a third as much as classifying."""

    def __init__(self, reference: Reference, hop: int) -> None:
        self._reference, self._hop = reference, hop
        self._parts: deque[_Part] = deque()
        self._heard_s, self._rate_hz = 0.0, float(RATE_HZ)
        self._frames = self._stretch_frame = self._cut = 0

    def push(self, block: Block) -> None:
        """Takes every block that the windows are cut from."""
        parts, frames = self._parts, len(block.samples)
        while len(parts) > 1 and parts[1].offset_s < self._heard_s - _KEPT_S:
            parts.popleft()
        if frames:
            parts.append(
                _Part(self._heard_s, self._frames, block.rate_hz, block.samples[:, self._reference.column])
            )
        self._heard_s += frames / block.rate_hz
        self._frames += frames

    def cycle(self, offset_s: float, continues: bool) -> Cycle | None:
        """Takes every window in turn. None unless the channel holds a clear wave near 50 or 60 Hz."""
        parts = self._parts
        # Seconds find the block that begins a stretch. From there frames are counted, which cannot drift.
        if not continues:
            start = min(parts, key=lambda part: abs(part.offset_s - offset_s))
            self._stretch_frame, self._rate_hz, self._cut = start.first_frame, start.rate_hz, 0
        ratio = self._rate_hz / RATE_HZ
        place = self._stretch_frame + self._cut * self._hop * ratio
        first, self._cut = round(place), self._cut + 1
        while len(parts) > 1 and parts[1].first_frame <= first:
            parts.popleft()
        end = first + int(WINDOW_SAMPLES * ratio / _POINTS) * _POINTS
        window = np.concatenate(
            [
                part.samples[max(0, first - part.first_frame) : end - part.first_frame]
                for part in parts
                if part.first_frame < end
            ]
        )
        if (cycle := fit_sine(window, self._rate_hz)) is None:
            return None
        turns = cycle.turns + cycle.frequency_hz * (place - first) / self._rate_hz
        return Cycle(turns + self._reference.shift_deg / 360, cycle.frequency_hz)


def fit_sine(window: NDArray[np.float32], rate_hz: float) -> Cycle | None:
    group = len(window) // _POINTS
    turns, frequency_hz, amplitude, power = _fit(window, group, group / rate_hz, _TAPER, np.empty(_POINTS))
    clear = amplitude >= LEAST_AMPLITUDE and amplitude**2 / 2 >= LEAST_PURITY * power
    if not (clear and 45 <= frequency_hz <= 65):
        return None
    return Cycle(turns - frequency_hz * (group * _POINTS - 1) / 2 / rate_hz, frequency_hz)


@kernel(fastmath={"reassoc", "contract"})
def _fit(
    window: NDArray[np.float32],
    group: int,
    step_s: float,
    taper: NDArray[np.float64],
    points: NDArray[np.float64],
) -> tuple[float, float, float, float]:
    """Phase at the middle, frequency, amplitude and power, from the means of groups of samples."""
    mean = power = spread_s2 = 0.0
    first_s = -step_s * (len(points) - 1) / 2
    for n in range(len(points)):
        span, total = window[n * group :], np.float32(0)
        for i in range(group):
            total += span[i]
        points[n] = total / group
        mean += taper[n] * points[n]
    for n in range(len(points)):
        power += taper[n] * (points[n] - mean) ** 2
        spread_s2 += taper[n] * (first_s + n * step_s) ** 2
    # The taper's main lobe reaches both mains frequencies from here.
    frequency_hz, wave = 55.0, 0j
    for _ in range(3):
        angle, step = -2 * math.pi * frequency_hz * first_s, -2 * math.pi * frequency_hz * step_s
        phasor, turn = complex(math.cos(angle), math.sin(angle)), complex(math.cos(step), math.sin(step))
        wave = moment = 0j
        for n in range(len(points)):
            term = taper[n] * (points[n] - mean) * phasor
            wave, moment, phasor = wave + term, moment + (first_s + n * step_s) * term, phasor * turn
        slope = (moment * wave.conjugate()).imag / (wave.real**2 + wave.imag**2 + 1e-30)
        frequency_hz += slope / (2 * math.pi * spread_s2)
    return math.atan2(wave.imag, wave.real) / (2 * math.pi) + 0.25, frequency_hz, 2 * abs(wave), power
