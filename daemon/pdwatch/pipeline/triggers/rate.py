"""Pulses a second, over the time in which the scope could have caught one."""

from collections import deque

SPAN_S = 30.0
ENOUGH_PULSES = 500
"""A count that is good to 5 %, however short its span."""
FEWEST_PULSES = 5


class PulseRate:
    """Recent triggers over recent armed time. Dead time is in neither, so it needs no model."""

    def __init__(self) -> None:
        self._counts: deque[tuple[int, float]] = deque()
        self._pulses = 0
        self._armed_s = 0.0
        self._waited_s = 0.0

    def wait(self, armed_s: float) -> None:
        """Time that delivered nothing belongs to the next capture, whose sequence may have been filling."""
        self._waited_s += armed_s

    def count(self, pulses: int, armed_s: float) -> float | None:
        """The rate in hertz with these pulses, or None while no time has been seen to pass."""
        armed_s, self._waited_s = armed_s + self._waited_s, 0.0
        self._counts.append((pulses, armed_s))
        self._pulses += pulses
        self._armed_s += armed_s
        while True:
            oldest_pulses, oldest_s = self._counts[0]
            rest = self._pulses - oldest_pulses
            if rest < (FEWEST_PULSES if self._armed_s > SPAN_S else ENOUGH_PULSES):
                return self._pulses / self._armed_s if self._armed_s > 1e-9 else None
            self._counts.popleft()
            self._pulses, self._armed_s = rest, self._armed_s - oldest_s
