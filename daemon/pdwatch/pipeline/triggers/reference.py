"""Absolute phase from a sine reference, of which each segment sees one level.

One level leaves two phases. A sine fitted to several levels and their times leaves one.
"""

import math
from dataclasses import dataclass

import numpy as np

from pdwatch.pipeline.triggers.locking import NOMINAL_HZ, Times, peak_between, phasors, trial_frequencies_hz

MIN_LEVELS = 6
MIN_EXPLAINED = 0.6
FALSE_FIT_CHANCE = 1e-4
_CREST = 0.94
"""Within 20° of a crest the level hardly changes, so time is the better guide."""


@dataclass(frozen=True, slots=True)
class Sine:
    frequency_hz: float
    amplitude_v: float
    origin_s: float
    """A rising zero crossing."""

    def phases_deg(self, times_s: Times) -> Times:
        return (times_s - self.origin_s) * self.frequency_hz % 1 * 360

    def phases_from_levels_deg(self, times_s: Times, levels_v: Times) -> Times:
        """For rough times: they say whether the reference was rising, and the level does the rest."""
        rising_deg = np.degrees(np.arcsin(np.clip(levels_v / self.amplitude_v, -1, 1)))
        timed_deg = self.phases_deg(times_s)
        levelled_deg = np.where(np.cos(np.radians(timed_deg)) >= 0, rising_deg, 180 - rising_deg) % 360
        return np.where(np.abs(levels_v) < _CREST * self.amplitude_v, levelled_deg, timed_deg)


def fit_sine(times_s: Times, levels_v: Times) -> Sine | None:
    """The mains sine through these levels, or None if no sine explains them, as when the lead is off."""
    times_s, levels_v = times_s[np.isfinite(levels_v)], levels_v[np.isfinite(levels_v)]
    if len(times_s) < MIN_LEVELS or np.ptp(levels_v) == 0:
        return None
    start_s, span_s = times_s[0], times_s[-1] - times_s[0]
    times_s = times_s - start_s
    grids = [trial_frequencies_hz(nominal_hz, span_s) for nominal_hz in NOMINAL_HZ]
    powers, grid = max(
        ((_least_squares(grid, times_s, levels_v)[2], grid) for grid in grids), key=lambda fit: fit[0].max()
    )
    frequency_hz = peak_between(grid, powers, int(powers.argmax()))
    (cosine_v,), (sine_v,), (power,) = _least_squares(np.array([frequency_hz]), times_s, levels_v)
    unexplained = max((levels_v @ levels_v - power) / (len(levels_v) * levels_v.var()), 1e-12)
    if unexplained > 1 - MIN_EXPLAINED:
        return None
    if unexplained ** ((len(levels_v) - 3) / 2) * sum(map(len, grids)) > FALSE_FIT_CHANCE:
        return None
    # Errors in the times shrink the fitted amplitude, by about the part that they leave unexplained.
    amplitude_v = math.hypot(cosine_v, sine_v) / math.sqrt(1 - unexplained)
    return Sine(
        frequency_hz, amplitude_v, start_s - math.atan2(cosine_v, sine_v) / (2 * np.pi * frequency_hz)
    )


def _least_squares(frequencies_hz: Times, times_s: Times, levels_v: Times) -> tuple[Times, Times, Times]:
    """At each frequency, the weights of the cosine and the sine, and the sum of squares that they explain."""
    turning = phasors(frequencies_hz, times_s)
    cosines, sines = turning.real.astype(np.float64), turning.imag.astype(np.float64)
    # The ridge keeps pulses that all share one phase from giving a singular system.
    cc, ss, cs = np.vecdot(cosines, cosines) + 1e-6, np.vecdot(sines, sines) + 1e-6, np.vecdot(cosines, sines)
    cv, sv = cosines @ levels_v, sines @ levels_v
    cosine_v, sine_v = np.array([cv * ss - sv * cs, sv * cc - cv * cs]) / (cc * ss - cs * cs)
    return cosine_v, sine_v, cosine_v * cv + sine_v * sv
