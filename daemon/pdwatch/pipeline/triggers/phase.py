"""The mains phase of each trigger, and whether recent triggers are locked to the mains.

Within a sequence, times come from the scope's time base and are exact. Between captures there is only
the host's clock, good to a millisecond or so. Both ways of reading the times are tried.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pdwatch.pipeline.triggers.locking import Lock, Times, find_lock, keeps_another_beat, phasors
from pdwatch.pipeline.triggers.reference import fit_sine
from pdwatch_drivers.source import Capture

SPAN_S = 60.0
"""Of the history. A grid's frequency wanders too far for a longer one to help."""
MAX_PULSES = 4096
MAX_CYCLES = 600
"""With pulses in them. A longer history would only cost time."""
PIECE_S = 20.0
"""A long sequence is taken in pieces, within which the mains frequency is as good as steady."""
RETEST_S = 2.0
RECENT_PULSES = 48
RECENT_S = 5.0
"""Relative phase is set by these last pulses, so an error in frequency has little time to tell."""
ANCHOR_DEG = 90.0
"""Where relative phase puts the middle of the first cluster, so that neither wraps round the plot."""

_CYCLE_S = 0.02

Reference = Literal["absolute", "relative"]


@dataclass(frozen=True, slots=True)
class Phase:
    """Of one trigger."""

    phase_deg: float | None = None
    reference: Reference | None = None
    locked: bool | None = None
    mains_hz: float | None = None


@dataclass(frozen=True, slots=True)
class _Run:
    start_s: float
    """By the host's clock."""
    offsets_s: Times
    levels_v: Times
    """Of the reference. NaN without one."""
    cycles: int
    armed_s: float


class PhaseTracker:
    def __init__(self) -> None:
        self._runs: deque[_Run] = deque()
        self._forget()

    def _forget(self) -> None:
        self._runs.clear()
        self._pulses = self._cycles = self._untested = 0
        self._tested_s = -math.inf
        self._lock = Lock(None)
        self._linked = False
        """The lock was found by the host's clock, which is therefore good enough to carry phase."""
        self._origin_s: float | None = None

    def phases(self, capture: Capture) -> list[Phase]:
        """One for each segment."""
        offsets_s = capture.trigger_offsets_s
        if not (len(offsets_s) and np.isfinite(offsets_s).all() and (np.diff(offsets_s) >= 0).all()):
            return [Phase()] * len(offsets_s)
        if capture.time_s is None:
            self._forget()
        levels_v = capture.reference_volts
        if levels_v is None:
            levels_v = np.full(len(offsets_s), np.nan)
        armed_s = 0.0 if capture.armed_s is None else capture.armed_s
        found: list[Phase] = []
        for piece in _pieces(offsets_s):
            own_s = offsets_s[piece] - offsets_s[piece.start]
            start_s = (capture.time_s or 0.0) + float(offsets_s[piece.start])
            cycles = 1 + int(np.count_nonzero(np.diff(own_s // _CYCLE_S)))
            found += self._add(_Run(start_s, own_s, levels_v[piece], cycles, armed_s))
        return found

    def _add(self, run: _Run) -> list[Phase]:
        self._remember(run)
        end_s = run.start_s + float(run.offsets_s[-1])
        if end_s - self._tested_s >= RETEST_S or self._untested >= self._pulses / 2:
            self._test()
            self._tested_s, self._untested = end_s, 0
        locked, mains_hz = self._lock.locked, self._lock.mains_hz
        reference: Reference = "absolute"
        if absolute := self._absolute(run):
            phases_deg, mains_hz = absolute[0], absolute[1] or mains_hz
        elif mains_hz is not None and (relative := self._relative(run, mains_hz)) is not None:
            phases_deg, reference = relative, "relative"
        else:
            return [Phase(None, None, locked, mains_hz)] * len(run.offsets_s)
        return [Phase(phase_deg, reference, locked, mains_hz) for phase_deg in phases_deg.tolist()]

    def _remember(self, run: _Run) -> None:
        if self._runs and not 0 <= run.start_s - self._runs[-1].start_s < SPAN_S:
            self._forget()
        if len(run.offsets_s) > 2:
            # A recording played in a loop is no new evidence.
            for index, earlier in enumerate(self._runs):
                if earlier.offsets_s[-1] == run.offsets_s[-1]:
                    self._drop(index)
                    break
        self._runs.append(run)
        self._pulses += len(run.offsets_s)
        self._untested += len(run.offsets_s)
        self._cycles += run.cycles
        while len(self._runs) > 1 and (
            run.start_s + run.offsets_s[-1] - self._runs[0].start_s > SPAN_S
            or self._pulses - len(self._runs[0].offsets_s) >= MAX_PULSES
            or self._cycles - self._runs[0].cycles >= MAX_CYCLES
        ):
            self._drop(0)

    def _drop(self, index: int) -> None:
        self._pulses -= len(self._runs[index].offsets_s)
        self._cycles -= self._runs[index].cycles
        del self._runs[index]

    def _test(self) -> None:
        sequences = [run.offsets_s for run in self._runs]
        self._linked = False
        if keeps_another_beat(sequences):
            self._lock = Lock(False)
            return
        self._lock = find_lock(sequences)
        # Sequences that can answer for themselves need no help from the host's clock.
        if self._lock.locked and self._pulses >= 8 * len(self._runs):
            return
        if self._starts_are_the_pulses_own():
            joined = find_lock([np.sort(self._recent(self._pulses)[0])])
            if joined.locked or self._lock.locked is None:
                self._lock, self._linked = joined, bool(joined.locked)

    def _starts_are_the_pulses_own(self) -> bool:
        """A scope that triggers at once keeps the beat of its own read-out, which can pass for the mains."""
        if len(self._runs) < 2:
            return False
        low_s, high_s = np.percentile(np.diff([run.start_s for run in self._runs]), [20, 80])
        return bool(
            high_s - low_s > _CYCLE_S / 5 or np.median([run.armed_s for run in self._runs]) > _CYCLE_S / 2
        )

    def _recent(self, pulses: int, span_s: float = math.inf) -> tuple[Times, Times]:
        """The host's times and the reference levels of the last runs that hold this many pulses."""
        runs: list[_Run] = []
        for run in reversed(self._runs):
            if pulses <= 0 or self._runs[-1].start_s - run.start_s > span_s:
                break
            runs.append(run)
            pulses -= len(run.offsets_s)
        runs.reverse()
        starts_s = np.repeat([run.start_s for run in runs], [len(run.offsets_s) for run in runs])
        offsets_s = np.concatenate([run.offsets_s for run in runs])
        return starts_s + offsets_s, np.concatenate([run.levels_v for run in runs])

    def _absolute(self, run: _Run) -> tuple[Times, float | None] | None:
        """Phases by the reference, and its frequency if the span is long enough to give that."""
        if np.isnan(run.levels_v).all():
            return None
        if sine := fit_sine(run.offsets_s, run.levels_v):
            return sine.phases_deg(run.offsets_s), sine.frequency_hz if run.offsets_s[-1] > _CYCLE_S else None
        if sine := fit_sine(*self._recent(RECENT_PULSES, PIECE_S)):
            return sine.phases_from_levels_deg(run.start_s + run.offsets_s, run.levels_v), sine.frequency_hz
        return None

    def _relative(self, run: _Run, mains_hz: float) -> Times | None:
        """Phases that hold the pattern still, by turning its clusters to `ANCHOR_DEG` and half a cycle on."""
        if self._linked:
            times_s = self._recent(RECENT_PULSES, RECENT_S)[0] - run.start_s
        elif len(run.offsets_s) > 2:
            times_s = run.offsets_s
        else:
            return None
        once, twice = phasors(np.array([mains_hz, 2 * mains_hz]), times_s).sum(axis=1).tolist()
        middle_s = float(np.angle(twice)) / (4 * np.pi * mains_hz)
        # That leaves open which half cycle is which. Keep the last choice, or put the busier one second.
        if self._linked and self._origin_s is not None:
            swap = math.cos(2 * np.pi * mains_hz * (run.start_s + middle_s - self._origin_s)) < 0
        else:
            swap = math.cos(float(np.angle(once)) - 2 * np.pi * mains_hz * middle_s) > 0
        middle_s += swap / (2 * mains_hz)
        self._origin_s = run.start_s + middle_s
        return ((run.offsets_s - middle_s) * mains_hz * 360 + ANCHOR_DEG) % 360


def _pieces(offsets_s: Times) -> list[slice]:
    """Nearly equal parts, each within `PIECE_S` and `MAX_PULSES`."""
    pieces, start = [], 0
    while start < len(offsets_s):
        left, left_s = len(offsets_s) - start, offsets_s[-1] - offsets_s[start]
        reach_s = left_s / math.ceil(left_s / PIECE_S) if left_s > PIECE_S else math.inf
        end = int(np.searchsorted(offsets_s, offsets_s[start] + reach_s, side="right"))
        end = min(end, start + math.ceil(left / math.ceil(left / MAX_PULSES)))
        pieces.append(slice(start, end))
        start = end
    return pieces
