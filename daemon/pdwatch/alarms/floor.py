"""Notices the noise floor collapsing, as it does when a sensor is unplugged."""

import statistics
from collections import deque

_SMOOTHING_S = 2.0
# The reference is the lowest floor that has lasted: the median of this many smoothed readings, or 5 min.
_LASTING = 150
# A new source's first readings set it afresh each time, so that a fade-in is forgotten.
_FIRST = 15
# Broadcasts lift the floor for hours, and their end is no collapse.
_CREEP_DB_PER_S = 6 / 86_400
_RECOVERY_DB = 3.0


class FloorWatch:
    def __init__(self, reference_db: float | None = None) -> None:
        self.reference_db = reference_db
        self.drop_db = 0.0
        self.collapsed = False
        self._is_new = reference_db is None
        self._lasting_db: deque[float] = deque(maxlen=_LASTING)
        self._recent_db: list[float] = []
        self._recent_s = 0.0

    def hear(self, floor_db: float, duration_s: float, limit_db: float, *, loud: bool = False) -> None:
        """A `loud` window, with a fault or clipping, shows that the sensor is on. Its floor is unsure."""
        known_db = self.reference_db if loud else None
        self._recent_db.append(floor_db if known_db is None else known_db)
        self._recent_s += duration_s
        if self._recent_s < _SMOOTHING_S - 1e-6:
            return
        floor_db, heard_s = statistics.median_high(self._recent_db), self._recent_s
        self._recent_db, self._recent_s = [], 0.0
        reference_db = floor_db if self.reference_db is None else self.reference_db
        self.drop_db = reference_db - floor_db
        self.collapsed = self.drop_db >= (
            max(limit_db - _RECOVERY_DB, limit_db / 2) if self.collapsed else limit_db
        )
        if self.collapsed:
            return
        self._lasting_db.append(floor_db)
        lasting_db = statistics.median(self._lasting_db)
        if self._is_new and len(self._lasting_db) <= _FIRST:
            self.reference_db = lasting_db
        elif self._is_new or len(self._lasting_db) == _LASTING:
            self.reference_db = min(lasting_db, reference_db + _CREEP_DB_PER_S * heard_s)
