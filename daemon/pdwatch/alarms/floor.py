"""Notices the noise floor collapsing, as it does when a sensor is unplugged."""

import statistics
from dataclasses import dataclass, field

_SMOOTHING_S = 2.0
# Faults and broadcasts lift the floor for hours, and their end is no collapse. So the reference
# is the lowest floor heard, and creeps up only slowly.
_CREEP_DB_PER_S = 6 / 86_400
_RECOVERY_DB = 3.0


@dataclass
class FloorWatch:
    reference_db: float | None = None
    drop_db: float = 0.0
    collapsed: bool = False
    _recent_db: list[float] = field(default_factory=list)
    _recent_s: float = 0.0

    def hear(self, floor_db: float, duration_s: float, limit_db: float) -> None:
        self._recent_db.append(floor_db)
        self._recent_s += duration_s
        if self._recent_s < _SMOOTHING_S - 1e-6:
            return
        floor_db, heard_s = statistics.median_high(self._recent_db), self._recent_s
        self._recent_db, self._recent_s = [], 0.0
        if self.reference_db is None:
            self.reference_db = floor_db
        self.drop_db = self.reference_db - floor_db
        self.collapsed = self.drop_db >= (
            max(limit_db - _RECOVERY_DB, limit_db / 2) if self.collapsed else limit_db
        )
        if not self.collapsed:
            self.reference_db = min(floor_db, self.reference_db + _CREEP_DB_PER_S * heard_s)
