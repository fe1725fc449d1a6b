"""Notices the noise floor collapsing, as it does when a sensor is unplugged."""

import statistics
from collections import deque
from typing import Literal

_SMOOTHING_S = 2.0
# The reference is the lowest floor that has lasted: the median of this many smoothed readings, or 5 min.
_LASTING = 150
# A new source's first readings set it afresh each time, so that a fade-in is forgotten.
_FIRST = 15
# Broadcasts lift the floor for hours, and their end is no collapse.
_CREEP_DB_PER_S = 6 / 86_400
_RECOVERY_DB = 3.0
# How far a drive or a broadcast is taken to lift the floor, until it has been heard to stop.
_LIFT_DB = 12.0

Company = Literal["none", "fault", "continuous", "exciter"]
"""What is heard beside the floor.

A fault, or clipping, shows that the sensor is on, and leaves the floor unsure. A continuous source
lifts it. An exciter's pulses show that the sensor is on, though not that it is whole.
"""

_COMPANY: dict[str, Company] = {
    "data_modulation": "continuous",
    "process_noise": "continuous",
    "exciter": "exciter",
}


def company_of(label: str, rule: str | None, clipped: bool = False) -> Company:
    return "fault" if clipped or rule in ("arcing", "discharge") else _COMPANY.get(label, "none")


class FloorWatch:
    def __init__(self, reference_db: float | None = None) -> None:
        self.reference_db = reference_db
        self.drop_db = 0.0
        self.collapsed = False
        self._is_new = reference_db is None
        self._lasting_db: deque[float] = deque(maxlen=_LASTING)
        self._recent_db: list[tuple[float, float]] = []
        self._recent_s = 0.0

    def hear(self, floor_db: float, duration_s: float, limit_db: float, company: Company = "none") -> None:
        judged_db = learnt_db = floor_db
        known_db = self.reference_db
        if company == "fault" and known_db is not None:
            judged_db = learnt_db = known_db
        elif company == "continuous":
            learnt_db = floor_db - _LIFT_DB if known_db is None else min(floor_db, known_db)
        elif company == "exciter":
            judged_db += _LIFT_DB
        self._recent_db.append((judged_db, learnt_db))
        self._recent_s += duration_s
        if self._recent_s < _SMOOTHING_S - 1e-6:
            return
        floor_db, learnt_db = map(statistics.median_high, zip(*self._recent_db, strict=True))
        heard_s, self._recent_db, self._recent_s = self._recent_s, [], 0.0
        reference_db = floor_db if self.reference_db is None else self.reference_db
        self.drop_db = reference_db - floor_db
        self.collapsed = self.drop_db >= (
            max(limit_db - _RECOVERY_DB, limit_db / 2) if self.collapsed else limit_db
        )
        if self.collapsed:
            return
        self._lasting_db.append(learnt_db)
        lasting_db = statistics.median(self._lasting_db)
        if self._is_new and len(self._lasting_db) <= _FIRST:
            self.reference_db = lasting_db
        elif self._is_new or len(self._lasting_db) == _LASTING:
            self.reference_db = min(lasting_db, reference_db + _CREEP_DB_PER_S * heard_s)
