"""One source's health: whether it can be trusted, and the gist of what it hears. Time is passed in."""

import math
from collections import Counter, deque
from collections.abc import Mapping, Sequence

from pdwatch.alarms.board import Board, Key, Moment
from pdwatch.alarms.floor import FloorWatch
from pdwatch.alarms.health import CODES, MEMORY_S, PRECEDENCE, Finding, HealthAlarm, HealthState, Symptoms
from pdwatch.alarms.reasons import median
from pdwatch.labels import Signal
from pdwatch.messages import Message, frequency_text
from pdwatch.pipeline.result import Result
from pdwatch_drivers.source import Block, Capture, Idle, Reading

_GIST_RESULTS = 12
_GIST_S = 5.0
_RESTARTS_TO_REPORT, _RESTART_MEMORY_S = 3, 600.0

Floors = Mapping[float | None, FloorWatch]
"""By frequency."""


class Vitals:
    def __init__(self, name: str, simulated: bool, signal: Signal, board: Board) -> None:
        self.activity: str | None = None
        """What the instrument is doing instead of listening."""
        self.flat_floor = False
        self.analysis_s = 0.0
        self._name, self._simulated, self._signal, self._board = name, simulated, signal, board
        self._symptoms = Symptoms()
        self._alarm = HealthAlarm(board, Key(name, simulated, "health"))
        self._findings: list[Finding] = []
        self._starting_until_s = math.inf
        self._fault: str | None = None
        self._restarts_s: deque[float] = deque(maxlen=_RESTARTS_TO_REPORT)
        self._overflows = self._restarts = 0
        self._latest: deque[tuple[float, Result]] = deque(maxlen=_GIST_RESULTS)
        self._heard_s: float | None = None

    def hear(self, reading: Reading | None, results: Sequence[Result], now: Moment) -> None:
        if reading is not None:
            self._fault, self.activity = None, reading.activity if isinstance(reading, Idle) else None
            self._heard_s = now.steady_s
            self._starting_until_s = min(self._starting_until_s, now.steady_s + MEMORY_S)
        if isinstance(reading, Block) and reading.overflows:
            self._overflows += reading.overflows
            self._symptoms.note("overflow", now)
        if isinstance(reading, Capture | Idle) and not results:
            self._starting_until_s = -math.inf
            self._symptoms.note("idle", now)
        for result in results:
            # Many inputs begin with a moment of digital silence.
            if result.label:
                self._starting_until_s = -math.inf
            self._symptoms.note(result.quality, now)
            self._latest.append((now.steady_s, result))

    def fail(self, cause: str, now: Moment, *, restarts: bool) -> None:
        self._starting_until_s, self._fault = -math.inf, cause
        if restarts:
            self._restarts += 1
            self._restarts_s.append(now.steady_s)

    def note_slow(self, now: Moment) -> None:
        self._symptoms.note("slow", now)

    def check(self, floors: Floors, service_findings: Sequence[Finding], now: Moment) -> bool:
        """Raise or clear the health alarm. Returns whether the findings have changed."""
        if now.steady_s < self._starting_until_s:
            found = [Finding("failure", "starting", "starting; no samples yet"), *self._of_floors(floors)]
        else:
            found = self._of_samples(now) + self._of_floors(floors)
            self._alarm.judge(next((each for each in found if each.state == "failure"), None), now)
        found += [*self._of_running(now), *service_findings]
        found.sort(key=lambda finding: PRECEDENCE.index(finding.state))
        # Last, so that a simulation's other troubles show in its state. Every message says `simulated`.
        if self._simulated:
            found.append(Finding("function_check", "simulated", "simulated or replayed data"))
        changed = [each[:2] for each in found] != [each[:2] for each in self._findings]
        self._findings = found
        return changed

    def _of_samples(self, now: Moment) -> list[Finding]:
        found = self._symptoms.findings(now)
        if self._fault and found and found[0].cause == "no_samples":
            found[0] = found[0]._replace(text=self._fault)
        elif self._fault:
            found.append(Finding("out_of_specification", "interrupted", self._fault))
        return found

    def _of_floors(self, floors: Floors) -> list[Finding]:
        found = [Finding("failure", "flat_input", "a forced capture was flat")] if self.flat_floor else []
        for frequency_hz, floor in floors.items():
            if floor.collapsed:
                place = "" if frequency_hz is None else f" at {frequency_text(frequency_hz)}"
                text = f"the noise floor{place} has fallen {floor.drop_db:.0f} dB"
                found.append(Finding("failure", "floor_collapsed", f"{text}: check the sensor and its cable"))
        return found

    def _of_running(self, now: Moment) -> list[Finding]:
        found, restarts_s = [], self._restarts_s
        if entry := self._board.maintenance(self._name, self._simulated):
            found.append(Finding("function_check", "maintenance", f"out of service until {entry.until}"))
        if self.activity:
            found.append(Finding("function_check", "busy", self.activity))
        if len(restarts_s) == _RESTARTS_TO_REPORT and now.steady_s - restarts_s[0] < _RESTART_MEMORY_S:
            text = "its driver has had to restart repeatedly"
            found.append(Finding("maintenance_required", "restarts", text))
        return found

    def has(self, cause: str) -> bool:
        return any(finding.cause == cause for finding in self._findings)

    def fields(self, now: Moment) -> Message:
        """Its part of the health message, as of the last `check`."""
        state: HealthState = self._findings[0].state if self._findings else "normal"
        return {
            "state": state,
            "code": CODES[state],
            "causes": [finding.cause for finding in self._findings],
            "reason": "; ".join(finding.text for finding in self._findings) or None,
            "data_age_s": None if self._heard_s is None else now.steady_s - self._heard_s,
            **self._gist(state == "failure", now),
            "overflows": self._overflows,
            "restarts": self._restarts,
            "analysis_s": self.analysis_s,
        }

    def _gist(self, blind: bool, now: Moment) -> Message:
        """What is being heard, steadied over the last few results. All null while the source is blind."""
        fresh = [result for at_s, result in self._latest if now.steady_s - at_s < _GIST_S]
        last = fresh[-1] if fresh else None
        known = [each for each in fresh if each.label and not blind and last and each.tuning == last.tuning]
        label = Counter(result.label for result in known).most_common(1)[0][0] if known else None
        disputes = [bool(result.measures.get("disputed")) for result in known if result.label == label]
        quiet_scope = self._signal == "captures" and not fresh and not blind
        rate_hz = 0.0 if quiet_scope else median(result.measure("pulse_rate_hz") for result in known)
        return {
            "label": label,
            "disputed": 2 * sum(disputes) > len(disputes) if known else None,
            "quality": last and last.quality,
            "frequency_hz": last and last.frequency_hz,
            "level_db": median(result.level_db for result in known),
            "pulse_rate_hz": rate_hz,
        }
