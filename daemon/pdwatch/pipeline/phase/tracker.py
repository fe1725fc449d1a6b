"""Relative phase: holds the pattern of the pulses still while the mains and the sound card's clock wander.

A Kalman filter carries phase and frequency from window to window. Its measurement is the rotation at
which a window's pulses best fit the pattern learnt so far. After a break the same fit finds the phase
again, so the pattern outlasts a dwell elsewhere, lost samples and a restart of the driver.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES
from pdwatch.pipeline.phase.cycle import Cycle, Pulses
from pdwatch_drivers.jit import kernel

BINS = 120
WINDOWS_TO_LOCK = 18
ANCHOR_TURNS = 0.75
"""Where the busiest cluster is put. A second one then lies at 90 degrees, and neither wraps round a plot."""

_MEMORY_WINDOWS = 1800
_WANDER_HZ2_PER_S = 0.003**2
"""How fast a grid's frequency diffuses."""
_FIRST_GUESS_HZ2, _LOCKED_HZ2 = 0.2**2, 0.007**2
_SHARPEST_TURNS2 = (1.5 / 360) ** 2
_SEARCH_TURNS2 = (12 / 360) ** 2
_TRUSTED_TURNS2 = (8 / 360) ** 2
_LOST_TURNS2 = 0.25**2
_INDEPENDENT_PULSES = 40
"""Pulses of one window are not independent, and the pattern is not exact. More are worth no more."""
_LEAST_NEWS = 0.1
_YOUTH_WINDOWS = 10
"""A pattern of fewer windows than this fits more sharply than it should."""
_LEAST_PULSES = 2
_DOUBTS_TO_FORGET = 18
# The log odds against a jump of phase: within a stretch, as at the join of two files, and after a break.
_JUMP_COST, _JUMP_COST_AFTER_BREAK, _NO_JUMP = 10.0, 5.0, 1e9
_JUMP_FIT = 0.75
"""Of the usual evidence. After a true jump the pulses fit as before; a new source fits only in part."""
_SAME_MAINS_HZ = 0.2
"""A new source further off than this is on another supply, as in the next file of a replay."""
_MIDDLE_S = WINDOW_SAMPLES / 2 / RATE_HZ

Pattern = NDArray[np.float32]
"""Counts by phase: a row for the pulses below their window's typical height, and one for those above."""


class PhaseTracker:
    def __init__(self) -> None:
        self._pattern: Pattern = np.zeros((2, BINS), np.float32)
        self._scratch = np.empty((5, 2 * BINS), np.float32)
        self._forget()

    def _forget(self) -> None:
        self._forget_pattern()
        self._anchor_turns: float | None = None
        self._broken = True
        # Phase at the middle of the last window, frequency, and their covariance.
        self._turns = self._frequency_hz = 0.0
        self._turns2 = self._turns_hz = self._hz2 = 0.0

    def _forget_pattern(self) -> None:
        self._pattern[:] = 0
        self._learnt = self._doubts = 0
        self._usual_evidence = 0.0

    def interrupt(self) -> None:
        """The time up to the next window may be known only roughly."""
        # The first fit after it may be half a cycle out, and must stay easy to overturn.
        self._broken, self._usual_evidence = True, 0.0

    def follow(self, pulses: Pulses, mains_hz: float | None, elapsed_s: float) -> Cycle | None:
        """`mains_hz` is this window's own estimate, if it keeps to the mains. None while phase is unsure."""
        usable = len(pulses) >= _LEAST_PULSES
        if self._learnt:
            self._predict(elapsed_s)
            if usable:
                self._correct(pulses, mains_hz)
        elif usable and mains_hz is not None:
            self._frequency_hz, self._hz2, self._turns2 = mains_hz, _FIRST_GUESS_HZ2, _SHARPEST_TURNS2
            self._learn(pulses)
        if self._anchor_turns is None or not self._sure:
            return None
        return Cycle(self._first_turns + self._anchor_turns, self._frequency_hz)

    @property
    def _sure(self) -> bool:
        return not self._broken and self._turns2 <= _TRUSTED_TURNS2

    @property
    def _first_turns(self) -> float:
        return self._turns - self._frequency_hz * _MIDDLE_S

    def _predict(self, elapsed_s: float) -> None:
        self._turns = (self._turns + self._frequency_hz * elapsed_s) % 1
        span_s = abs(elapsed_s)
        wander_hz2 = _WANDER_HZ2_PER_S * span_s
        self._turns2 += span_s * (2 * self._turns_hz + span_s * (self._hz2 + wander_hz2 / 3))
        self._turns_hz += span_s * (self._hz2 + wander_hz2 / 2)
        self._hz2 += wander_hz2
        if self._turns2 > _LOST_TURNS2:
            self._turns2, self._turns_hz, self._broken = _LOST_TURNS2, 0.0, True

    def _correct(self, pulses: Pulses, mains_hz: float | None) -> None:
        if mains_hz is None:
            # A burst of arcing fits any cluster well, at some rotation.
            if self._anchor_turns is None:
                self._doubt(pulses, mains_hz)
                return
            if self._broken:
                return
            jump_cost = _NO_JUMP
        else:
            within_stretch = max(_JUMP_COST, _JUMP_FIT * self._usual_evidence)
            jump_cost = _JUMP_COST_AFTER_BREAK if self._broken else within_stretch
            if self._hz2 > 2 * _FIRST_GUESS_HZ2:
                self._frequency_hz, self._hz2, self._turns_hz = mains_hz, _FIRST_GUESS_HZ2, 0.0
        # The fit goes by whole bins, and so cannot use a sharper expectation than this.
        expected_turns2 = max(self._turns2, _SEARCH_TURNS2)
        shift, turns2, evidence = _fit(
            pulses,
            self._first_turns,
            self._frequency_hz / RATE_HZ,
            self._pattern,
            expected_turns2,
            jump_cost,
            self._scratch,
        )
        if evidence <= 0:
            if mains_hz is not None:
                self._doubt(pulses, mains_hz)
            return
        if self._broken or shift**2 > 2 * jump_cost * expected_turns2:
            # A jump says nothing of the frequency.
            self._turns, self._turns2, self._turns_hz = self._turns + shift, turns2 + _SHARPEST_TURNS2, 0.0
        elif (news := 1 - turns2 / expected_turns2) > _LEAST_NEWS:
            # Dividing the expectation out again leaves what this window alone says.
            self._weigh(shift / news, turns2 / news * (1 + _YOUTH_WINDOWS / self._learnt) + _SHARPEST_TURNS2)
        self._doubts = max(0, self._doubts - 1)
        self._usual_evidence += (evidence - self._usual_evidence) / WINDOWS_TO_LOCK
        self._learn(pulses)

    def _weigh(self, shift: float, turns2: float) -> None:
        total_turns2 = self._turns2 + turns2
        gain, gain_hz = self._turns2 / total_turns2, self._turns_hz / total_turns2
        self._turns += gain * shift
        self._frequency_hz += gain_hz * shift
        self._hz2 -= gain_hz * self._turns_hz
        self._turns_hz *= 1 - gain
        self._turns2 *= 1 - gain

    def _doubt(self, pulses: Pulses, mains_hz: float | None) -> None:
        """Pulses that keep to the mains and yet do not fit are another source's."""
        self._doubts += 1
        if self._doubts < (2 + self._learnt if self._anchor_turns is None else _DOUBTS_TO_FORGET):
            return
        same_mains = mains_hz is not None and abs(mains_hz - self._frequency_hz) < _SAME_MAINS_HZ
        if same_mains and self._sure and self._learnt >= WINDOWS_TO_LOCK:
            # The mains goes on whatever sets in, so the new pattern is learnt from the old origin.
            self._forget_pattern()
            self._learn(pulses)
        else:
            self._forget()

    def _learn(self, pulses: Pulses) -> None:
        self._learnt, self._broken = self._learnt + 1, False
        # A short memory at first, which sheds what was smeared while the frequency was being found.
        kept = 1 - 1 / min(_MEMORY_WINDOWS, 3 + self._learnt / 2)
        _count(pulses, self._first_turns, self._frequency_hz / RATE_HZ, kept, self._pattern)
        if self._anchor_turns is None and self._learnt >= WINDOWS_TO_LOCK and self._hz2 < _LOCKED_HZ2:
            self._anchor_turns = ANCHOR_TURNS - _busiest_cluster_turns(self._pattern)


def _busiest_cluster_turns(pattern: Pattern) -> float:
    """Of a pattern with one, two or six clusters a cycle. A rule, so that every run draws it alike."""
    once, twice, six_times = np.conj(np.fft.rfft(pattern.sum(axis=0)))[[1, 2, 6]].tolist()
    choices = (abs(once), 1, once), (1.5 * abs(twice), 2, twice), (abs(six_times), 6, six_times)
    _, clusters, harmonic = max(choices, key=lambda choice: choice[0])
    middles = (np.angle(harmonic) / (2 * np.pi) + np.arange(clusters)) / clusters
    tall_once = np.conj(np.fft.rfft(pattern[1]))[1]
    return float(middles[np.cos(2 * np.pi * middles - np.angle(tall_once)).argmax()]) + 0.5 / BINS


@kernel(fastmath=True)
def _count(pulses: Pulses, first_turns: float, turns_per_sample: float, kept: float, counts: Pattern) -> None:
    for row in range(2):
        for column in range(BINS):
            counts[row, column] *= np.float32(kept)
    typical = np.float32(0)
    for n in range(len(pulses)):
        typical += np.sqrt(pulses[n, 1])
    typical = (typical / np.float32(len(pulses))) ** 2
    for n in range(len(pulses)):
        turns = first_turns + pulses[n, 0] * turns_per_sample
        counts[int(pulses[n, 1] > typical), min(BINS - 1, int(BINS * (turns - np.floor(turns))))] += 1


@kernel(fastmath=True)
def _fit(
    pulses: Pulses,
    first_turns: float,
    turns_per_sample: float,
    pattern: Pattern,
    prior_turns2: float,
    jump_cost: float,
    scratch: NDArray[np.float32],
) -> tuple[float, float, float]:
    """The likeliest shift of phase, its variance, and the log odds that the pulses are of this pattern."""
    counts, scores = scratch[:2], scratch[2]
    for column in range(BINS):
        counts[0, column] = counts[1, column] = scores[column] = 0
    _count(pulses, first_turns, turns_per_sample, 0.0, counts)
    for row in range(2):
        learnt, ring, odds = pattern[row], scratch[3], scratch[4]
        mean = np.float32(0)
        for column in range(BINS):
            ring[column] = ring[column + BINS] = learnt[column]
            mean += learnt[column] / np.float32(BINS)
        # A young pattern is a few scattered counts, and is blurred more.
        reach = 1 + int(min(5.0, 3 / math.sqrt(mean + 1e-3)))
        stray = np.float32(0.15) * mean + np.float32(0.03)
        for column in range(BINS):
            near = np.float32(0)
            for step in range(2 * reach + 1):
                near += (reach + 1 - abs(step - reach)) * ring[column + step]
            place = (column + reach) % BINS
            odds[place] = odds[place + BINS] = math.log((near / (reach + 1) ** 2 + stray) / (mean + stray))
        for column in range(BINS):
            if counts[row, column] > 0:
                count, shifted = counts[row, column], odds[(column + BINS // 2) % BINS :]
                for step in range(BINS):
                    scores[step] += count * shifted[step]
    worth, best, belief = min(1.0, _INDEPENDENT_PULSES / len(pulses)), 0, scratch[3]
    for step in range(BINS):
        cost = ((step - BINS // 2) / BINS) ** 2 / (2 * prior_turns2)
        belief[step] = worth * scores[step] - min(cost, jump_cost)
        if belief[step] > belief[best]:
            best = step
    total, first, second = 1.0, 0.0, 0.0
    for direction in range(-1, 2, 2):
        for step in range(1, BINS // 4):
            weight = math.exp(belief[(best + direction * step + BINS) % BINS] - belief[best])
            total, first, second = (
                total + weight,
                first + weight * direction * step,
                second + weight * step**2,
            )
            if weight < 0.01:
                break
    offset = first / total
    return (best - BINS // 2 + offset) / BINS, (second / total - offset**2) / BINS**2, float(belief[best])
