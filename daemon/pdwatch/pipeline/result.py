"""What was made of one window or one triggered segment."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.source import Tuning

Quality = Literal["ok", "clipped", "overloaded", "silent", "non_finite"]
"""The last three forbid a label."""


@dataclass(slots=True)
class Result:
    kind: Literal["window", "capture"]
    index: int
    """Counts from 0 in each source or file."""
    time_s: float | None
    """Unix time of a window's first sample or a segment's trigger. None in a file."""
    offset_s: float | None
    """The same moment, from the start of the source or file. None where a file states no trigger times."""
    quality: Quality
    label: str | None
    confidence: float | None
    features: dict[str, float] | None
    measures: dict[str, Any]
    """Further fields of the message, named with their unit. A missing number is None or NaN."""
    model: str
    samples: NDArray[np.float32]
    """The signal that was classified, kept for evidence."""
    continues: bool = False
    """No gap parts this window from the one before."""
    tuning: Tuning | None = None
    pulses: NDArray[np.float32] | None = None
    """For the phase-resolved pattern: a row a pulse, its mains phase in degrees and its height."""

    @property
    def frequency_hz(self) -> float | None:
        return None if self.tuning is None else self.tuning.frequency_hz

    def fields(self) -> dict[str, Any]:
        """As the feed and `classify --json` give them."""
        return {
            "index": self.index,
            "offset_s": self.offset_s,
            "label": self.label,
            "confidence": self.confidence,
            "quality": self.quality,
            "frequency_hz": self.frequency_hz,
            **self.measures,
            "model": self.model,
            "features": self.features,
        }

    def measure(self, name: str) -> float | None:
        value = self.measures.get(name)
        return value if value is not None and math.isfinite(value) else None

    @property
    def level_db(self) -> float | None:
        """The pulse height that trends and alarm priority follow: dB of full scale, or of a volt."""
        return self.measure("peak_dbfs") if self.kind == "window" else decibels(self.measure("peak_v"))

    @property
    def floor_db(self) -> float | None:
        return self.measure("floor_dbfs") if self.kind == "window" else decibels(self.measure("floor_v"))


def decibels(volts: float | None) -> float | None:
    return 20 * math.log10(volts) if volts else None
