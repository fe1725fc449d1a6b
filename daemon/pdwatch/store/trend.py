"""What one source heard at one frequency in a minute, an hour or a day."""

import zlib
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from pdwatch.labels import Signal
from pdwatch.pipeline.pattern import HEIGHT_BINS, PHASE_BINS, count_pulses
from pdwatch.pipeline.result import Result

TREND_COLUMNS = (
    "listened_s, monitored_s, exposure_s, pulses, results, level_db, max_level_db, floor_db, labels"
)
_PULSE_BATCH = 60


@dataclass(frozen=True)
class Series:
    """One source at one frequency, and what must outlast a restart."""

    source: str
    simulated: bool
    frequency_hz: float | None
    signal: Signal
    model: str
    model_origin: str
    gain: str
    floor_reference_db: float | None


@dataclass
class Trend:
    listened_s: float = 0.0
    monitored_s: float = 0.0
    """The part of `listened_s` in which a discharge would have been named."""
    exposure_s: float = 0.0
    """The time over which `pulses` were counted: for a scope, its live time."""
    pulses: float = 0.0
    results: int = 0
    """Those with a level."""
    level_db: float | None = None
    max_level_db: float | None = None
    floor_db: float | None = None
    labels: Counter[str] = field(default_factory=Counter)
    """A result with no label counts under its quality."""
    _patterns: dict[str, NDArray[np.int64]] = field(default_factory=dict)
    _pulses: dict[str, list[NDArray[np.float32]]] = field(default_factory=dict)

    @property
    def pulse_rate_hz(self) -> float | None:
        return self.pulses / self.exposure_s if self.exposure_s else None

    def add_time(self, listened_s: float, monitored: bool, exposure_s: float, pulses: float) -> None:
        self.listened_s += listened_s
        if monitored:
            self.monitored_s += listened_s
            self.exposure_s += exposure_s
            self.pulses += pulses

    def add_result(self, result: Result) -> None:
        self.labels[result.label or result.quality] += 1
        if (level_db := result.level_db) is not None:
            self._add_levels(1, level_db, level_db, result.floor_db)
        if result.pulses is not None and (reference := result.measures.get("phase_reference")):
            waiting = self._pulses.setdefault(reference, [])
            waiting.append(result.pulses)
            if len(waiting) >= _PULSE_BATCH:
                self.patterns()

    def patterns(self) -> dict[str, NDArray[np.int64]]:
        """By phase reference: relative phases would blur absolute ones."""
        while self._pulses:
            reference, pulses = self._pulses.popitem()
            if (counts := count_pulses(pulses)) is not None:
                self._patterns[reference] = counts + self._patterns.get(reference, 0)
        return self._patterns

    def merge(self, other: "Trend") -> None:
        """Add the figures of `other`. Patterns are stored, and summed, apart."""
        self.listened_s += other.listened_s
        self.monitored_s += other.monitored_s
        self.exposure_s += other.exposure_s
        self.pulses += other.pulses
        self.labels.update(other.labels)
        if other.level_db is not None and other.max_level_db is not None:
            self._add_levels(other.results, other.level_db, other.max_level_db, other.floor_db)

    def _add_levels(self, results: int, level_db: float, max_level_db: float, floor_db: float | None) -> None:
        self.results += results
        weight = results / self.results
        self.level_db = _blend(self.level_db, level_db, weight)
        self.floor_db = _blend(self.floor_db, floor_db, weight)
        self.max_level_db = (
            max_level_db if self.max_level_db is None else max(self.max_level_db, max_level_db)
        )

    def row(self) -> tuple[Any, ...]:
        """In the order of `TREND_COLUMNS`."""
        *numbers, _ = TREND_COLUMNS.split(", ")
        return *(getattr(self, name) for name in numbers), orjson.dumps(self.labels).decode()

    @classmethod
    def from_row(cls, row: tuple[Any, ...]) -> Self:
        trend = cls(*row[:-1])
        trend.labels.update(orjson.loads(row[-1]))
        return trend


def _blend(mean: float | None, value: float | None, weight: float) -> float | None:
    if mean is None or value is None:
        return value if mean is None else mean
    return mean + weight * (value - mean)


def pack_pattern(counts: NDArray[np.int64]) -> bytes:
    return zlib.compress(counts.astype("<i8").tobytes(), 1)


def unpack_pattern(data: bytes) -> NDArray[np.int64]:
    return np.frombuffer(zlib.decompress(data), "<i8").reshape(HEIGHT_BINS, PHASE_BINS)
