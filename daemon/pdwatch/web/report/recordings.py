"""The report of a round of recordings, made as they are classified, in bounded memory a file."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray

from pdwatch.errors import PdwatchError
from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES
from pdwatch.labels import UNKNOWN
from pdwatch.models.file import Model
from pdwatch.pipeline.audio import AudioAnalyser
from pdwatch.pipeline.excerpt import around_peak
from pdwatch.pipeline.files import classify_recording
from pdwatch.pipeline.judging import rule_and_label
from pdwatch.pipeline.result import Result
from pdwatch.store.history import Row
from pdwatch.store.trend import Trend
from pdwatch.web.pulse_map import group_pulses
from pdwatch.web.report.page import fill
from pdwatch.web.trends import Chart, chart
from pdwatch.web.words import UNUSABLE, label_name
from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.recordings import Recording
from pdwatch_drivers.source import Block

MAX_DRAWN = 40
"""Recordings with figures, the gravest first. The table has them all."""
# The shares of the service's default rules, without their persistence: a survey's recording is short.
_ARCING, _DISCHARGE, _TRACE = 0.5, 0.3, 0.1
_MAX_ROWS, _MAX_MAPPED = 240, 5000
_TONES = ("high", "low", "blind", "degraded", "normal")
_WINDOW_S = WINDOW_SAMPLES / RATE_HZ


@dataclass
class Subject:
    """An audio file, a file of several captures, or a folder's files of one capture each."""

    name: str
    model: Model
    total: Trend = field(default_factory=Trend)
    rules: Counter[str] = field(default_factory=Counter)
    """Results by the alarm rule that they would feed."""
    clipped: int = 0
    dead_channel: bool = False
    length_s: float = 0.0
    tallest: tuple[float, NDArray[np.float32], float] | None = None
    """A pulse's level, volts and sample rate."""
    _rows: list[Trend] = field(default_factory=list)
    _row_s: int = 1
    _pulses: list[tuple[float | None, ...]] = field(default_factory=list)
    _stride: int = 1

    def add(self, result: Result, rate_hz: float) -> None:
        self.total.add_result(result)
        self.clipped += result.quality == "clipped"
        rule, _ = rule_and_label(result, self.model.manifest.rules)
        if rule and result.label:
            self.rules[rule] += 1
        if result.kind == "window":
            self._add_window(result)
        elif (level_db := result.level_db) is not None:
            if self.tallest is None or level_db > self.tallest[0]:
                self.tallest = level_db, around_peak(result.samples).copy(), rate_hz
            if self.total.results % self._stride == 0:
                self._pulses.append(
                    (*map(result.measure, ("duration_s", "bandwidth_hz", "phase_deg")), level_db)
                )
            if len(self._pulses) > _MAX_MAPPED:
                self._pulses, self._stride = self._pulses[1::2], 2 * self._stride

    def _add_window(self, result: Result) -> None:
        offset_s = result.offset_s or 0.0
        self.length_s = offset_s + _WINDOW_S
        while offset_s >= _MAX_ROWS * self._row_s:
            for earlier, later in zip(self._rows[::2], self._rows[1::2], strict=False):
                earlier.merge(later)
            self._rows, self._row_s = self._rows[::2], 2 * self._row_s
        self._rows += [Trend() for _ in range(len(self._rows), int(offset_s // self._row_s) + 1)]
        pulses = (result.measure("pulse_rate_hz") or 0.0) * _WINDOW_S
        for trend in self.total, self._rows[-1]:
            trend.add_time(_WINDOW_S, result.label is not None, _WINDOW_S, pulses)
        self._rows[-1].add_result(replace(result, pulses=None))  # only the total keeps a pattern

    @property
    def chart(self) -> Chart:
        rows = (Row(at * self._row_s, self._row_s, trend) for at, trend in enumerate(self._rows))
        return chart([row for row in rows if row.trend.listened_s])

    @property
    def separation(self) -> tuple[NDArray[np.float64], NDArray[np.intp]] | None:
        pulses = np.array(self._pulses, float).reshape(-1, 4)
        pulses = pulses[np.isfinite(pulses[:, :2]).all(axis=1)]
        return (pulses, group_pulses(pulses[:, 0], pulses[:, 1])) if len(pulses) > 1 else None

    @property
    def verdict(self) -> tuple[str, str]:
        """A tone and a sentence."""
        labels, judged = self.total.labels, self.rules.total()
        shares = {rule: self.rules[rule] / max(1, judged) for rule in ("arcing", "discharge", UNKNOWN)}
        faults = shares["arcing"] + shares["discharge"]
        if shares["arcing"] > _ARCING:
            return "high", "Arcing"
        if faults > _DISCHARGE:
            rules = self.model.manifest.rules
            named = [
                label for label, _ in labels.most_common() if rules.get(label) in ("arcing", "discharge")
            ]
            by_shape = sum(labels[label] for label in named) / judged > _DISCHARGE
            return "low", f"Discharge: {label_name(named[0])}" if by_shape else "Pulses locked to the mains"
        if 2 * judged < labels.total():
            return "blind", f"Not judged: {UNUSABLE[max(UNUSABLE, key=labels.__getitem__)].lower()}"
        if self.dead_channel:
            return "blind", "Not judged: the signal is on another channel"
        if faults >= _TRACE:
            return "degraded", "Discharge at times: record again"
        if labels["overloaded"] >= _TRACE * labels.total():  # heavy arcing clips
            return "degraded", "Overloaded at times: record again with less gain"
        if shares[UNKNOWN] > _DISCHARGE:
            return "degraded", "Not recognised: needs an engineer"
        return "normal", f"Discharge in only {math.ceil(100 * faults)} %" if faults else "No discharge found"


def _classify_with_phase(recording: Recording, model: Model, hop: int) -> Iterator[Result]:
    """As `classify_recording`, but audio goes through in order, so that its mains phase can be followed."""
    if recording.signal != "audio" or recording.points_per_segment / recording.rate_hz < 2 * _WINDOW_S:
        yield from classify_recording(recording, model, hop)
        return
    analyser = AudioAnalyser(model, hop)
    try:
        for block in recording.readings():
            assert isinstance(block, Block)
            yield from analyser.feed(block)
    except SourceError:
        yield from analyser.end()
        raise
    yield from analyser.end()


class Round:
    """Classifies each file in turn, and remembers what the page needs."""

    def __init__(self) -> None:
        self._subjects: dict[str, Subject] = {}
        self.problems: list[str] = []

    def classify(self, name: str, recording: Recording, model: Model, hop: int) -> Iterator[Result]:
        # A scope often saves each pulse to a file of its own, and it takes many to make a map.
        if recording.signal == "captures" and recording.segments == 1:
            name = f"{PurePath(name).parent}/"
        subject = self._subjects.setdefault(name, Subject(name, model))
        try:
            for result in _classify_with_phase(recording, model, hop):
                subject.add(result, recording.rate_hz)
                yield result
        finally:  # a damaged file is judged on what it holds
            subject.dead_channel = recording.channel_advice is not None

    def render(self) -> str:
        from pdwatch.web.report import figures

        subjects = [subject for subject in self._subjects.values() if subject.total.labels]
        if not subjects:
            raise PdwatchError("no recording could be read, so no report is written")
        subjects.sort(key=lambda subject: _TONES.index(subject.verdict[0]))
        return fill(
            "recordings.html",
            subjects=subjects,
            tones=Counter(subject.verdict[0] for subject in subjects),
            problems=self.problems,
            figures=figures.Figures(),
            models=sorted({(subject.model.id, subject.model.manifest.origin) for subject in subjects}),
            max_drawn=MAX_DRAWN,
        )
