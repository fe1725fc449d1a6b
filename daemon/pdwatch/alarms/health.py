"""Whether a source can be trusted, in the states of NAMUR NE 107."""

from collections import Counter
from typing import Literal, NamedTuple

from pdwatch.alarms.board import Board, Key, Moment

HealthState = Literal["normal", "failure", "function_check", "out_of_specification", "maintenance_required"]
CODES: dict[HealthState, int] = {
    "normal": 0,
    "failure": 1,
    "function_check": 2,
    "out_of_specification": 3,
    "maintenance_required": 4,
}
PRECEDENCE: tuple[HealthState, ...] = (
    "failure",
    "function_check",
    "out_of_specification",
    "maintenance_required",
)

MEMORY_S = 3.0
"""Health is judged on this much of the past, so that it changes within 5 s."""
_RECOVERY_S = 10.0
_BUCKET_S = 0.25


class Finding(NamedTuple):
    state: HealthState
    cause: str
    """A fixed word for programs, and the label of a health alarm."""
    text: str


class Symptoms:
    """What has lately been seen of one source."""

    def __init__(self) -> None:
        self._buckets: dict[int, Counter[str]] = {}

    def note(self, symptom: str, now: Moment) -> None:
        """A result's quality, or `idle`, `overflow` or `slow`."""
        bucket = int(now.steady_s / _BUCKET_S)
        if bucket not in self._buckets:
            self._buckets[bucket] = Counter()
        self._buckets[bucket][symptom] += 1

    def findings(self, now: Moment) -> list[Finding]:
        oldest = (now.steady_s - MEMORY_S) / _BUCKET_S - 1
        self._buckets = {bucket: seen for bucket, seen in self._buckets.items() if bucket > oldest}
        seen: Counter[str] = Counter()
        for counts in self._buckets.values():
            seen.update(counts)
        good = seen["ok"] + seen["clipped"] + seen["overloaded"] + seen["idle"]
        found = []
        if seen["silent"] > good and seen["silent"] >= seen["non_finite"]:
            found.append(Finding("failure", "flat_input", "the input is flat"))
        elif seen["silent"] + seen["non_finite"] > good:
            found.append(Finding("failure", "bad_samples", "the samples are not finite numbers"))
        elif not good:
            text = "no whole window is arriving" if seen["overflow"] else "no samples are arriving"
            found.append(Finding("failure", "no_samples", text))
        elif seen["silent"] or seen["non_finite"]:
            found.append(Finding("out_of_specification", "dropouts", "some input is flat or not finite"))
        if seen["clipped"] or seen["overloaded"]:
            found.append(Finding("out_of_specification", "clipping", "the input is clipping"))
        if seen["overflow"]:
            found.append(Finding("out_of_specification", "lost_samples", "samples are being lost"))
        if seen["slow"]:
            found.append(Finding("out_of_specification", "slow_analysis", "the analysis is falling behind"))
        return found


class HealthAlarm:
    """Raises at once, and clears only when the recovery has lasted."""

    def __init__(self, board: Board, key: Key) -> None:
        self._board, self._key = board, key
        self._well_since_s: float | None = None
        self._agreed_s = 0.0

    def judge(self, failure: Finding | None, now: Moment) -> None:
        alarm = self._board.active(self._key)
        if failure is None:
            if self._well_since_s is None:
                self._well_since_s = now.steady_s
            if alarm and now.steady_s - self._well_since_s >= _RECOVERY_S:
                self._board.clear(alarm, f"well for {_RECOVERY_S:g} s", now)
            return
        self._well_since_s = None
        if alarm is None:
            self._board.raise_alarm(
                self._key, now, label=failure.cause, reason=failure.text, priority="medium"
            )
        if alarm is None or alarm.label == failure.cause:
            self._agreed_s = now.steady_s
        elif now.steady_s - self._agreed_s >= _RECOVERY_S:
            self._agreed_s = now.steady_s
            self._board.update(alarm, "updated", now, label=failure.cause, reason=failure.text)
