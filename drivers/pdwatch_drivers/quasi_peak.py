"""The quasi-peak detector of CISPR 16-1-1.

It is modelled as a diode on the carrier, which conducts for a smaller part of each cycle as its capacitor
fills. The usual model, which charges at a fixed rate, reads slow pulses up to 2.5 dB too low.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.jit import kernel


class Band(NamedTuple):
    diode_s: float
    """The diode's resistance times the capacitor. It gives the standard's charge time of 1 ms."""
    discharge_s: float
    meter_s: float


BAND_B = Band(1e-3 / 3.95, 0.160, 0.160)
"""0.15 to 30 MHz, behind a 9 kHz filter."""
BAND_C = Band(1e-3 / 4.07, 0.550, 0.100)
"""30 to 300 MHz, behind a 120 kHz filter."""

_STRIDE = 16
"""Samples between steps of the meter and the discharge, both of which are hundreds of times slower."""


class QuasiPeak:
    """Keeps its charge from call to call. A steady envelope reads as itself."""

    def __init__(self, band: Band, rate_hz: float) -> None:
        self._band, self._step_s = band, 1 / rate_hz
        self._efficiency = _efficiency(band)
        self._state = np.zeros(3)

    def read(self, envelope: NDArray[np.float32]) -> float:
        """The meter's highest reading during these samples."""
        return self._run(envelope, False, 0)

    def read_audio(self, audio: NDArray[np.float32], first: int = 0) -> float:
        """Audio has lost the envelope's mean and may be upside down, so this reading is only relative.

        Samples before `first` have been read already, and serve only to find the mean.
        """
        return self._run(audio, True, first)

    def _run(self, samples: NDArray[np.float32], centred: bool, first: int) -> float:
        if not (samples.flags.carray and samples.dtype == np.float32):
            samples = np.array(samples, np.float32)
        return _detect(samples, centred, first, self._step_s, *self._band, self._state) / self._efficiency


@cache
def _efficiency(band: Band) -> float:
    """The share of a steady envelope that the capacitor reaches: there, tan(a) - a is the leak."""
    leak, angle = math.pi * band.diode_s / band.discharge_s, 0.5
    for _ in range(20):
        angle -= (math.tan(angle) - angle - leak) / math.tan(angle) ** 2
    return math.cos(angle)


@kernel(fastmath=True)
def _detect(
    samples: NDArray[np.float32],
    centred: bool,
    first: int,
    step_s: float,
    diode_s: float,
    discharge_s: float,
    meter_s: float,
    state: NDArray[np.float64],
) -> float:
    mean = np.float32(0)
    if centred:
        for i in range(len(samples)):
            mean += samples[i]
        mean /= np.float32(len(samples))
    charge, lagged, meter = state[0], state[1], state[2]
    inflow, leak, follow = step_s / (math.pi * diode_s), step_s / discharge_s, step_s / meter_s
    highest = meter
    for start in range(first, len(samples), _STRIDE):
        stride = samples[start : start + _STRIDE]
        for i in range(len(stride)):
            level = abs(stride[i] - mean)
            if level > charge:
                # sin(a) - a cos(a), where cos(a) is charge / level, as a series that is within 0.05 %.
                lack = 1 - charge / level
                charge += inflow * level * lack * math.sqrt(lack) * (0.94281 + lack * (0.0461 + 0.011 * lack))
        lagged += len(stride) * follow * (charge - lagged)
        meter += len(stride) * follow * (lagged - meter)
        charge -= len(stride) * leak * charge
        highest = max(highest, meter)
    state[0], state[1], state[2] = charge, lagged, meter
    return float(highest)
