"""Whether trigger times keep step with the mains.

Each pulse is a unit phasor at a trial frequency. The phasors of each mains cycle are summed, and the
statistic of a run of pulses is |sum of the sums|² / sum of |sums|². Where nothing follows the mains it is
at most about exponential with mean 1, and a burst counts as one event however many pulses it has. Runs
that share no clock add their statistics, which gives a gamma distribution.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

NOMINAL_HZ = (50.0, 60.0)
TOLERANCE = 0.012
"""Of the nominal frequency. Public grids keep within 1 %."""
FALSE_LOCK_CHANCE = 1e-5
"""For one test, with its whole search over frequency."""
MIN_CYCLES = 40
"""Cycles with pulses, beyond the first of each run, before "not locked" means anything."""

WANDER_PULSES = 120

_HARMONICS = (1, 2)
"""Pulses in one half cycle show at the mains frequency, and pulses in both at twice that."""
_DRIFT_S, _SWERVE_S = 0.018, 0.004
"""How far a minute of mains time may bend, as quadratic and cubic. The first is a drift of 0.003 Hz/s."""
_BEND_STEP_S = 0.002
_SLOWEST_TRAIN = 600
"""In periods of the line that it imitates. A slower one has too few pulses to pass."""

Times = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Lock:
    locked: bool | None
    """None where the times are too few or too close together to tell."""
    mains_hz: float | None = None


def phasors(frequencies_hz: Times, times_s: Times) -> NDArray[np.complex64]:
    """A row a frequency. Whole turns are taken off in double precision, so single is enough for the rest."""
    turns = np.multiply.outer(frequencies_hz, times_s)
    angles = (turns - np.rint(turns)).astype(np.float32) * np.float32(2 * np.pi)
    result = np.empty(angles.shape, np.complex64)
    result.real, result.imag = np.cos(angles), np.sin(angles)
    return result


def trial_frequencies_hz(nominal_hz: float, span_s: float) -> Times:
    """Close enough that the best is off by less than 12° at the ends of the span."""
    half = 4 + math.ceil(8 * span_s * TOLERANCE * nominal_hz)
    return np.linspace(nominal_hz * (1 - TOLERANCE), nominal_hz * (1 + TOLERANCE), 2 * half + 1)


def peak_between(grid: Times, heights: NDArray[np.floating], best: int) -> float:
    """The top of the parabola through the best point and its neighbours."""
    if not 0 < best < len(grid) - 1:
        return float(grid[best])
    before, at, after = heights[best - 1 : best + 2].tolist()
    bend = before - 2 * at + after
    return float(grid[best] + (grid[1] - grid[0]) * (before - after) / (2 * bend) if bend < 0 else grid[best])


def find_lock(runs: Sequence[Times]) -> Lock:
    """Test runs of rising times, each by a clock of its own."""
    runs = [run - run[0] for run in runs if run[-1] - run[0] >= 1 / min(NOMINAL_HZ)]
    if not runs:
        return Lock(None)
    if lock := _significant_line(runs):
        return lock
    if len(runs) == 1 and (lock := _wandering_line(runs[0][-WANDER_PULSES:])):
        return lock
    return Lock(False if _Cycles(runs, NOMINAL_HZ[0]).count - len(runs) >= MIN_CYCLES else None)


def _significant_line(runs: Sequence[Times], searches: int = 1) -> Lock | None:
    """The verdict on the strongest line, or None if chance could give one as strong in so many searches."""
    span_s = max(float(run[-1]) for run in runs)
    grids = [trial_frequencies_hz(nominal_hz, span_s) for nominal_hz in NOMINAL_HZ]
    groupings = [_Cycles(runs, nominal_hz) for nominal_hz in NOMINAL_HZ]
    lines = [
        (cycles.statistic(harmonic * grid), harmonic, grid, cycles)
        for grid, cycles in zip(grids, groupings, strict=True)
        for harmonic in _HARMONICS
    ]
    heights, harmonic, grid, cycles = max(lines, key=lambda line: float(line[0].max()))
    best = int(heights.argmax())
    trials = searches * len(_HARMONICS) * sum(map(len, grids))
    height = float(heights[best]) / cycles.background(harmonic * float(grid[best]))
    if _log_chance(height, len(runs), cycles.count) > math.log(FALSE_LOCK_CHANCE / trials):
        return None
    mains_hz = peak_between(grid, heights, best)
    if cycles.is_off_mains(harmonic, mains_hz) or cycles.has_slower_train(harmonic, mains_hz):
        return Lock(False)
    return Lock(True, mains_hz)


def _wandering_line(times_s: Times) -> Lock | None:
    """Sparse pulses need a minute to show a lock, and in that time a grid's frequency moves.

    So time is bent by the quadratic and cubic that line the pulses up best, and the test is made on that.
    """
    times_s = times_s - times_s[0]
    span_s = float(times_s[-1])
    reaches = (
        round(_DRIFT_S * (span_s / 60) ** 2 / _BEND_STEP_S),
        round(_SWERVE_S * (span_s / 60) ** 3 / _BEND_STEP_S),
    )
    if not reaches[0]:
        return None
    steps = np.array(list(itertools.product(*(range(-reach, reach + 1) for reach in reaches))))
    shapes = np.polynomial.legendre.legvander(2 * times_s / span_s - 1, 3)[:, 2:]
    bends_s = _BEND_STEP_S * steps @ shapes.T
    heights = []
    for nominal_hz, harmonic in itertools.product(NOMINAL_HZ, _HARMONICS):
        straight = phasors(harmonic * trial_frequencies_hz(nominal_hz, span_s)[::2], times_s)
        bent = phasors(np.array([harmonic * nominal_hz]), bends_s)[0]
        heights.append(np.abs(bent @ straight.T).max(axis=1))
    best = int(np.max(heights, axis=0).argmax())
    bent_s = times_s + bends_s[best]
    lock = _significant_line([bent_s - bent_s[0]], len(steps))
    if lock is None or lock.mains_hz is None:
        return lock
    # The frequency now: the two polynomials end with slopes of 3 and 6.
    return Lock(True, lock.mains_hz * (1 + float(steps[best] @ [3, 6]) * _BEND_STEP_S * 2 / span_s))


def keeps_another_beat(runs: Sequence[Times]) -> bool:
    """Whether the pulses are evenly spaced, at a rate that is no multiple of a mains frequency.

    The scope's dead time cuts such a train into pieces, whose sidebands can fall on the mains. Closer
    spacing is let pass, since a gap that sparks in each half cycle does so in even trains.
    """
    gaps_s = np.concatenate([run[1:] - run[:-1] for run in runs])
    if len(gaps_s) < 12 or (usual_s := float(np.median(gaps_s))) < 0.003:
        return False
    multiples = 1 / (usual_s * np.array(NOMINAL_HZ))
    on_mains = (np.abs(multiples - np.rint(multiples)) <= TOLERANCE * multiples).any()
    return bool(not on_mains and np.mean(np.abs(gaps_s / usual_s - 1) < 0.02) > 0.8)


def _log_chance(statistic: float, runs: int, cycles: int) -> float:
    """That a gamma variable of this shape exceeds the statistic."""
    if runs == 1:
        # Few phasors line up more rarely than an exponential says. These terms bound the true exponent.
        share = statistic / cycles
        statistic *= 1 + share / 4 + 5 * share**2 / 36
    terms = np.cumsum(np.log(max(statistic, 1e-9) / np.arange(1, runs)))
    return float(np.logaddexp.reduce(terms, initial=0.0)) - statistic


class _Cycles:
    """The pulses of some runs, grouped by nominal mains cycle."""

    def __init__(self, runs: Sequence[Times], nominal_hz: float) -> None:
        self._nominal_hz = nominal_hz
        self._times_s = np.concatenate(runs)
        self._run_starts = np.cumsum([0, *map(len, runs[:-1])])
        # Each run begins with a pulse. The shift keeps a burst there, or whole cycles later, in one piece.
        opens = np.diff(np.floor(self._times_s * nominal_hz + 0.25), prepend=-1) != 0
        opens[self._run_starts] = True
        self._cycle_starts = np.flatnonzero(opens)
        self._first_cycles = np.searchsorted(self._cycle_starts, self._run_starts)
        self.count = len(self._cycle_starts)

    def statistic(self, frequencies_hz: Times, scale_at_hz: float | None = None) -> Times:
        """The denominator hardly changes across a band, so it is taken at one frequency."""
        middle_hz = scale_at_hz or frequencies_hz[len(frequencies_hz) // 2]
        sums = np.add.reduceat(phasors(np.array([middle_hz]), self._times_s)[0], self._cycle_starts)
        scales = np.add.reduceat(np.abs(sums) ** 2, self._first_cycles)
        # Evenly spaced pulses cancel within each cycle, and would leave rounding error to divide by.
        scales = np.maximum(scales, np.diff(self._first_cycles, append=self.count) / 2)
        totals = np.add.reduceat(phasors(frequencies_hz, self._times_s), self._run_starts, axis=1)
        return np.asarray((totals.real**2 + totals.imag**2) @ (1 / scales), np.float64)

    def background(self, line_hz: float) -> float:
        """How far the statistic stands above 1 beside a line, in one run whose pulses fill many cycles.

        A busy scope's dead time gives its triggers a loose rhythm, and so a broad hump at some frequency.
        """
        span_s = self._times_s[-1]
        if len(self._run_starts) > 1 or self.count < max(0.2 * self._nominal_hz * span_s, MIN_CYCLES / 2):
            return 1.0
        # The line itself is at a null a whole number of beats away.
        beats = np.arange(2, min(18, 3 + span_s * line_hz / 8))
        beside = self.statistic(line_hz + np.concatenate([-beats, beats]) / span_s, line_hz)
        return max(float(beside.mean()), 1.0)

    def is_off_mains(self, harmonic: int, mains_hz: float) -> bool:
        """Whether the peak is only the flank of a line outside the band.

        Short runs place a line poorly, so the comparison is with points well outside, and with a margin.
        """
        offsets = np.array([0.015, 0.03, 0.06, 0.12])
        outside_hz = self._nominal_hz * (1 + np.concatenate([-offsets, offsets]))
        heights = self.statistic(harmonic * np.array([mains_hz, *outside_hz]), harmonic * mains_hz)
        return bool(heights[1:].max() > 1.02 * heights[0] + 0.5)

    def has_slower_train(self, harmonic: int, mains_hz: float) -> bool:
        """Whether the peak is one tooth in the comb of a periodic source slower than the mains.

        A train at 1/k of twice the mains frequency has equal lines at every multiple of its rate. Two
        that the mains would not give are looked at, for each k.
        """
        line_hz, runs = 2 * mains_hz, len(self._run_starts)
        divisors = np.arange(3, 4 + min(line_hz * self._times_s.max(), _SLOWEST_TRAIN))
        if harmonic == 1:
            divisors = divisors[1::2]
        peak = self.statistic(np.array([harmonic * mains_hz]))[0]
        upper, lower = (
            self.statistic(line_hz * np.rint(share * divisors) / divisors, harmonic * mains_hz)
            for share in (0.7, 0.33)
        )
        return bool(np.minimum(upper, lower).max() - runs > 0.55 * (peak - runs))
