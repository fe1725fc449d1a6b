"""From a scope's captures to results: one for each triggered segment."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdwatch.errors import ModelError
from pdwatch.features.packets import MIN_POINTS
from pdwatch.features.transient import noise_floors_v
from pdwatch.models.file import Model
from pdwatch.pipeline.result import Quality, Result
from pdwatch.pipeline.triggers.phase import PhaseTracker
from pdwatch.pipeline.triggers.rate import PulseRate
from pdwatch_drivers.source import Capture, Idle

SLOWEST, FASTEST = 0.5, 20.0
"""Rates that are resampled, over the model's. At half its rate, the 16 lower packet bands are still whole."""
SAME_RATE = 1e-3
OVERLOADED_SHARE = 0.25
"""Of a clipped segment's points, at the converter's limits."""

_LARGEST_V = 1e30
"""No voltage, but a marker or damage. Sums of such values overflow."""
_BATCH_POINTS = 1 << 18
"""Keeps the working arrays in the cache, and small however long a sequence is."""
_USABLE = ("ok", "clipped")
_MEASURES = ("peak_v", "floor_v", "duration_s", "bandwidth_hz")

Rows = NDArray[np.float32]
_Verdict = tuple[str | None, float | None, dict[str, float] | None, dict[str, Any]]


class CaptureAnalyser:
    """Follows one source. `model` may be replaced between calls."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._index = 0
        self._first_s: float | None = None
        self._tracker = PhaseTracker()
        self._rate = PulseRate()

    def idle(self, idle: Idle) -> None:
        self._rate.wait(idle.armed_s)

    def feed(self, capture: Capture) -> list[Result]:
        """Raises `ModelError`, and changes nothing, if the rate or length does not fit the model."""
        if capture.forced or not len(capture.volts):
            # So that an idle scope whose pulses could never be named does not pass for healthy.
            if len(capture.volts):
                points_at(capture.volts.shape[1], capture.rate_hz, self.model.manifest.rate_hz)
            self._rate.wait(capture.armed_s or 0.0)
            return []
        model = self.model
        qualities = _qualities(capture)
        verdicts = iter(_classify(_usable(capture, qualities, model.manifest.rate_hz), model))
        pulse_rate_hz = self._pulse_rate_hz(capture)
        if self._first_s is None:
            self._first_s = capture.time_s
        since_first_s = 0.0 if capture.time_s is None else capture.time_s - (self._first_s or 0.0)
        results: list[Result] = []
        for row, quality, offset_s, phase in zip(
            capture.volts,
            qualities,
            capture.trigger_offsets_s.tolist(),
            self._tracker.phases(capture),
            strict=True,
        ):
            label, confidence, features, measures = (
                next(verdicts) if quality in _USABLE else _unread(row, quality)
            )
            measures.update(
                phase_deg=phase.phase_deg,
                phase_reference=phase.reference,
                mains_locked=phase.locked,
                mains_hz=phase.mains_hz,
                pulse_rate_hz=pulse_rate_hz,
            )
            timed = math.isfinite(offset_s)
            offset_s = offset_s if timed else 0.0
            plotted = phase.phase_deg is not None and label is not None
            results.append(
                Result(
                    kind="capture",
                    index=self._index + len(results),
                    time_s=None if capture.time_s is None else capture.time_s + offset_s,
                    offset_s=since_first_s + offset_s if timed or capture.time_s is not None else None,
                    quality=quality,
                    label=label,
                    confidence=confidence,
                    features=features,
                    measures=measures,
                    model=model.id,
                    samples=row,
                    pulses=np.array([[phase.phase_deg, measures["peak_v"]]], np.float32) if plotted else None,
                )
            )
        self._index += len(results)
        return results

    def _pulse_rate_hz(self, capture: Capture) -> float | None:
        if capture.armed_s is not None:
            return self._rate.count(len(capture.volts), capture.armed_s)
        span_s = float(np.ptp(capture.trigger_offsets_s))
        return (len(capture.volts) - 1) / span_s if span_s > 0 else None


def floor_v(capture: Capture) -> float:
    """The RMS noise, by the same rule as a result's `floor_v`. 0 if flat, NaN if not measurable."""
    rows = capture.volts[np.isfinite(capture.volts).all(axis=1)]
    return float(np.median(noise_floors_v(rows))) if len(rows) and rows.shape[1] >= MIN_POINTS else math.nan


def usable_rows(capture: Capture, rate_hz: float) -> Rows:
    """The segments that can take a label, at `rate_hz`. A forced capture has none.

    Raises `ModelError` if they are too short, or their rate is too far off to resample.
    """
    rows = _usable(capture, _qualities(capture), rate_hz)
    return rows[:0] if capture.forced else rows


def _unread(row: Rows, quality: Quality) -> _Verdict:
    """A segment that takes no label still has what an alarm needs: how high it is, or that it is flat."""
    measures: dict[str, float | None] = dict.fromkeys(_MEASURES)
    if quality == "overloaded":
        measures["peak_v"] = float(np.abs(row).max())
    elif quality == "silent":
        measures["peak_v"] = measures["floor_v"] = 0.0
    return None, None, None, measures


def _qualities(capture: Capture) -> list[Quality]:
    lows_v, highs_v = capture.volts.min(axis=1, initial=np.inf), capture.volts.max(axis=1, initial=-np.inf)
    qualities: list[Quality] = []
    for row, low_v, high_v, clipped in zip(
        capture.volts, lows_v.tolist(), highs_v.tolist(), capture.clipped.tolist(), strict=True
    ):
        if not (low_v > -_LARGEST_V and high_v < _LARGEST_V):
            qualities.append("non_finite")
        elif clipped:
            at_limits = np.count_nonzero((row == low_v) | (row == high_v))
            qualities.append("overloaded" if at_limits > OVERLOADED_SHARE * len(row) else "clipped")
        else:
            qualities.append("ok" if high_v > low_v else "silent")
    return qualities


def _usable(capture: Capture, qualities: list[Quality], rate_hz: float) -> Rows:
    points = points_at(capture.volts.shape[1], capture.rate_hz, rate_hz)
    usable = [quality in _USABLE for quality in qualities]
    rows = capture.volts if all(usable) else capture.volts[usable]
    if points == rows.shape[1]:
        return rows
    resampled = np.empty((len(rows), points), np.float32)
    for batch in _batches(rows):
        resampled[batch] = _resample(rows[batch], points)
    return resampled


def points_at(points: int, own_rate_hz: float, rate_hz: float) -> int:
    """A record's length at a model's `rate_hz`. Raises `ModelError` if it does not fit."""
    ratio = own_rate_hz / rate_hz
    if points < MIN_POINTS:
        raise ModelError(
            f"a record of {points} points is too short to classify; it takes {MIN_POINTS} or more"
        )
    if abs(ratio - 1) <= SAME_RATE:
        return points
    if not SLOWEST * (1 - SAME_RATE) <= ratio <= FASTEST * (1 + SAME_RATE):
        raise ModelError(
            f"a sample rate of {_spell(own_rate_hz)} does not fit a model made for {_spell(rate_hz)}, "
            f"which takes {_spell(SLOWEST * rate_hz)} to {_spell(FASTEST * rate_hz)}; "
            "change the scope's rate, or make a model for this one with `pdwatch train`"
        )
    if round(points / ratio) < MIN_POINTS:
        raise ModelError(
            f"a record of {points} points at {_spell(own_rate_hz)} is too short for a model made for "
            f"{_spell(rate_hz)}; it takes {math.ceil(MIN_POINTS * ratio)} or more"
        )
    return round(points / ratio)


def _spell(rate_hz: float) -> str:
    for prefix, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if rate_hz >= size:
            return f"{rate_hz / size:.4g} {prefix}S/s"
    return f"{rate_hz:.4g} S/s"


def _resample(rows: Rows, points: int) -> NDArray[np.floating]:
    """By the FFT. The line between a row's ends is taken out first, or their difference would ring."""
    before = rows.shape[1]
    first, slope = rows[:, :1], (rows[:, -1:] - rows[:, :1]) / (before - 1)
    spectra = np.fft.rfft(rows - first - slope * np.arange(before), norm="forward")
    return np.asarray(
        np.fft.irfft(spectra, points, norm="forward") + first + slope * np.arange(points) * before / points
    )


def _batches(rows: Rows) -> list[slice]:
    size = max(_BATCH_POINTS // rows.shape[1], 1)
    return [slice(start, start + size) for start in range(0, len(rows), size)]


def _classify(rows: Rows, model: Model) -> list[_Verdict]:
    names, rate_hz = model.manifest.feature_names, model.manifest.rate_hz
    verdicts: list[_Verdict] = []
    for batch in _batches(rows):
        found = model.extractor(rows[batch])
        labels, confidences = model.classifier.classify(found.features)
        measures = np.column_stack(
            [
                found.measures["peak_v"],
                found.measures["floor_v"],
                found.measures["duration_samples"] / rate_hz,
                found.measures["bandwidth_per_sample"] * rate_hz,
            ]
        )
        verdicts += [
            (
                label,
                confidence,
                dict(zip(names, features, strict=True)),
                dict(zip(_MEASURES, own, strict=True)),
            )
            for label, confidence, features, own in zip(
                labels, confidences, found.features.tolist(), measures.tolist(), strict=True
            )
        ]
    return verdicts
