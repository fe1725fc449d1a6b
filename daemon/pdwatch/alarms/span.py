"""Listening time: seconds of it, and the last so many of them."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

TICKS_PER_S = 24_000
"""Time is counted in samples, so that running totals are exact for ever."""


class Heard(NamedTuple):
    """A window or a pulse. A missing number is None."""

    label: str
    level_db: float | None = None
    pulse_rate_hz: float | None = None
    mains_hz: float | None = None
    disputed: bool = False


@dataclass(slots=True)
class Second:
    """About a second of listening. Durations are in ticks."""

    listened: int = 0
    valid: int = 0
    """Time in which a discharge would have been named."""
    armed: int = 0
    """A scope's live time."""
    shown: Counter[str] = field(default_factory=Counter)
    """Time that showed each rule's condition."""
    heard: dict[str, list[Heard]] = field(default_factory=dict)


class Span:
    """What one rule has seen in the last `length_s` seconds."""

    def __init__(self, rule: str, length_s: float) -> None:
        self.rule, self.length_s = rule, length_s
        self.listened = self.valid = self.armed = self.shown = self.count = 0
        self._length = round(length_s * TICKS_PER_S)
        self._seconds: deque[Second] = deque()

    def add(self, second: Second) -> None:
        self._seconds.append(second)
        self._tally(second, +1)
        while self.listened - self._seconds[0].listened >= self._length:
            self._tally(self._seconds.popleft(), -1)

    def resized(self, length_s: float) -> "Span":
        span = Span(self.rule, length_s)
        for second in self._seconds:
            span.add(second)
        return span

    @property
    def readiness(self) -> float:
        """1 once the span is full and at least half of it is valid."""
        return min(1.0, self.listened / self._length, 2 * self.valid / self._length)

    @property
    def share(self) -> float | None:
        return min(1.0, self.shown / self.valid) if self.valid else None

    @property
    def pulse_rate_hz(self) -> float:
        """Of a scope's pulses, over its live time."""
        return self.count * TICKS_PER_S / max(self.armed, 1)

    def heard(self) -> Iterator[Heard]:
        for second in self._seconds:
            yield from second.heard.get(self.rule, ())

    def _tally(self, second: Second, sign: int) -> None:
        self.listened += sign * second.listened
        # An overloaded window tells of overload, and of nothing else.
        valid = second.valid + (second.shown[self.rule] if self.rule == "overload" else 0)
        self.valid += sign * min(valid, second.listened)
        self.armed += sign * second.armed
        self.shown += sign * second.shown[self.rule]
        self.count += sign * len(second.heard.get(self.rule, ()))
