"""What is known of a window only from those before it: mains phase, quasi-peak reading, second opinion."""

import math

import numpy as np
from numpy.typing import NDArray

from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES
from pdwatch.models.file import Model
from pdwatch.pipeline.dispute import Disputer
from pdwatch.pipeline.phase.cycle import Cycle, list_pulses
from pdwatch.pipeline.phase.reference import fit_sine
from pdwatch.pipeline.phase.tracker import PhaseTracker
from pdwatch.pipeline.result import Result
from pdwatch_drivers.quasi_peak import BAND_B, QuasiPeak

_METER_SETTLES_SAMPLES = RATE_HZ
Samples = NDArray[np.float32]


class Follower:
    """Of one source at one tuning."""

    def __init__(self, hop: int = WINDOW_SAMPLES) -> None:
        self._hop = hop
        self._tracker = PhaseTracker()
        self._detector = QuasiPeak(BAND_B, RATE_HZ)
        self._disputer: Disputer | None = None
        self._detected = 0
        self._last_s = 0.0
        self._untracked_s = 0.0

    def annotate(self, result: Result, heights: Samples | None, cycle: Cycle | None) -> None:
        """Takes every window in turn: `heights` if it was judged, and `cycle` if a reference gives it."""
        measures = result.measures
        measures["quasi_peak_relative_db"] = measures["phase_deg"] = measures["phase_reference"] = None
        time_s = result.time_s or result.offset_s or 0.0
        # Within a stretch the stamps may be stepped to follow the host's clock. The samples are not.
        self._untracked_s += self._hop / RATE_HZ if result.continues else time_s - self._last_s
        self._last_s = time_s
        if not result.continues:
            self._tracker.interrupt()
        if heights is None:
            return
        measures["quasi_peak_relative_db"] = self._quasi_peak_db(result)
        pulses = list_pulses(heights)
        kind = "absolute" if cycle else "relative"
        if cycle is None:
            cycle = self._tracker.follow(pulses, result.measure("mains_hz"), self._untracked_s)
            self._untracked_s = 0.0
        if cycle:
            measures["phase_deg"], measures["phase_reference"] = 360 * (cycle.turns % 1), kind
            # Where windows overlap, a pulse counts in the first that holds it.
            if self._hop < WINDOW_SAMPLES and result.continues:
                pulses = pulses[pulses[:, 0] >= WINDOW_SAMPLES - self._hop]
            result.pulses = cycle.place(pulses)

    def question(self, result: Result, model: Model, traits: Samples | None) -> None:
        """Takes every window in turn: `traits` if it was judged by a model that has a second opinion."""
        result.measures["disputed"] = None
        if traits is not None and result.label:
            if self._disputer is None or self._disputer.model is not model:
                self._disputer = Disputer(model, self._hop)
            result.measures["disputed"] = self._disputer.disputes(result.label, traits)

    def _quasi_peak_db(self, result: Result) -> float | None:
        fresh = min(self._hop, WINDOW_SAMPLES) if result.continues else WINDOW_SAMPLES
        reading = self._detector.read_audio(result.samples, WINDOW_SAMPLES - fresh)
        self._detected += fresh
        return 20 * math.log10(reading) if self._detected >= _METER_SETTLES_SAMPLES and reading > 0 else None


def warm_up_phase() -> None:
    """Noise has no phase, and so leaves these kernels to be compiled at the first discharge."""
    heights = np.zeros(WINDOW_SAMPLES, np.float32)
    heights[:: RATE_HZ // 100] = 1
    tracker, pulses = PhaseTracker(), list_pulses(heights)
    for _ in range(2):
        tracker.follow(pulses, 50.0, 0.2)
    Cycle(0.0, 50.0).place(pulses)
    fit_sine(heights, RATE_HZ)
