"""One source's results, turned into messages, alarms, trends and health. Time is passed in."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pdwatch.alarms.board import Board, Key, Moment
from pdwatch.alarms.floor import Company, FloorWatch
from pdwatch.alarms.health import CODES, MEMORY_S, PRECEDENCE, Finding, HealthAlarm, HealthState, Symptoms
from pdwatch.alarms.reasons import median
from pdwatch.alarms.rules import Rules
from pdwatch.alarms.span import Heard
from pdwatch.config.rules import RuleSettings
from pdwatch.features.window import RATE_HZ
from pdwatch.labels import UNKNOWN, Signal
from pdwatch.messages import Message, frequency_text, message
from pdwatch.models.file import Model
from pdwatch.pipeline.captures import floor_v
from pdwatch.pipeline.result import Result, decibels
from pdwatch.service.recorder import Recorder
from pdwatch.service.wiring import Tap
from pdwatch.store.trend import Series, Trend
from pdwatch_drivers.source import Block, Capture, Idle, Reading

_COMPANY: dict[str | None, Company] = {
    "data_modulation": "continuous",
    "process_noise": "continuous",
    "exciter": "exciter",
}
_GIST_RESULTS = 12
_GIST_S = 5.0
# The time that one forced capture stands for.
_FLOOR_CHECK_S = 60.0
_RESTARTS_TO_REPORT, _RESTART_MEMORY_S = 3, 600.0


class Monitor:
    def __init__(
        self,
        tap: Tap,
        signal: Signal,
        simulated: bool,
        model: Model,
        settings: RuleSettings,
        board: Board,
        publish: Callable[[Message], None],
        recorder: Recorder | None = None,
        remembered: Iterable[Series] = (),
    ) -> None:
        self.name, self.tap, self.signal, self.simulated = tap.settings.name, tap, signal, simulated
        self.model, self.recorder = model, recorder
        self.rules: dict[float | None, Rules] = {}
        self.analysis_s = 0.0
        self._settings, self._board, self._publish = settings, board, publish
        self._remembered = {
            each.frequency_hz: each
            for each in remembered
            if (each.source, each.simulated) == (self.name, simulated)
        }
        self._trends: dict[float | None, Trend] = {}
        self._symptoms = Symptoms()
        self._health_alarm = HealthAlarm(board, Key(self.name, simulated, "health"))
        self._findings: list[Finding] = []
        self._starting_until_s = math.inf
        self._fault: str | None = None
        self._activity: str | None = None
        self._flat_floor = False
        self._restarts_s: deque[float] = deque(maxlen=_RESTARTS_TO_REPORT)
        self._counts: Counter[str] = Counter()
        self.labels: Counter[str] = Counter()
        self._latest: deque[tuple[float, Result]] = deque(maxlen=_GIST_RESULTS)
        self._heard_s: float | None = None

    def configure(self, settings: RuleSettings, model: Model) -> None:
        self._settings, self.model = settings, model
        for rules in self.rules.values():
            rules.configure(settings)

    def hear(self, reading: Reading | None, results: Sequence[Result], elapsed_s: float, now: Moment) -> None:
        """`elapsed_s` is the time since a scope's reading before, dead time included."""
        if reading is not None:
            self._fault, self._activity = None, reading.activity if isinstance(reading, Idle) else None
            self._heard_s = now.steady_s
            self._starting_until_s = min(self._starting_until_s, now.steady_s + MEMORY_S)
        if isinstance(reading, Block) and reading.overflows:
            self._counts["overflows"] += reading.overflows
            self._symptoms.note("overflow", now)
        if isinstance(reading, Capture) and self.recorder:
            self.recorder.rate_hz = reading.rate_hz
        for result in results:
            self._take(result, now)
            if result.kind == "window":
                self._hear_window(result, now)
        if isinstance(reading, Capture | Idle):
            if not results:
                self._starting_until_s = -math.inf
                self._symptoms.note("idle", now)
            if self.signal == "captures":
                self._hear_scope(reading, results, elapsed_s, now)

    def fail(self, cause: str, now: Moment, *, restarts: bool = True) -> None:
        self._starting_until_s, self._fault = -math.inf, cause
        if restarts:
            self._counts["restarts"] += 1
            self._restarts_s.append(now.steady_s)

    def note_slow(self, now: Moment) -> None:
        self._symptoms.note("slow", now)

    def _take(self, result: Result, now: Moment) -> None:
        # Many inputs begin with a moment of digital silence.
        if result.label:
            self._starting_until_s = -math.inf
        self._symptoms.note(result.quality, now)
        self.labels[result.label or result.quality] += 1
        self._latest.append((now.steady_s, result))
        self._trend(result.frequency_hz).add_result(result)
        if self.recorder:
            self.recorder.hear(result)
        self._publish(
            message(
                result.kind,
                now.wall_s if result.time_s is None else result.time_s,
                source=self.name,
                simulated=self.simulated,
                model_origin=self.model.manifest.origin,
                **result.fields(),
            )
        )

    def _rule_of(self, result: Result) -> str | None:
        if result.label is None:
            return "overload" if result.quality == "overloaded" else None
        return self.model.manifest.rules.get(result.label, UNKNOWN)

    def _hear_window(self, result: Result, now: Moment) -> None:
        duration_s, rule = self.tap.hop / RATE_HZ, self._rule_of(result)
        rules = self._rules(result.frequency_hz, result.tuning.gain if result.tuning else self.tap.gain)
        if (floor_db := result.floor_db) is not None:
            loud = result.quality == "clipped" or rule in ("arcing", "discharge")
            company = "fault" if loud else _COMPANY.get(result.label, "none")
            rules.floor.hear(floor_db, duration_s, self._settings.floor_drop_db, company)
        rate_hz = result.measure("pulse_rate_hz")
        monitored = result.label is not None and not rules.floor.collapsed
        self._trend(result.frequency_hz).add_time(
            duration_s, monitored, duration_s, (rate_hz or 0.0) * duration_s
        )
        label = result.label or "overload"
        # Not harmless: it holds a standing alarm, and if it lasts it raises a low one of its own.
        if result.measures["disputed"] and self._settings.second_opinion:
            rule = label = UNKNOWN
        rules.hear_window(
            duration_s, rule, Heard(label, result.level_db, rate_hz, result.measure("mains_hz")), now
        )

    def _hear_scope(
        self, reading: Capture | Idle, results: Sequence[Result], elapsed_s: float, now: Moment
    ) -> None:
        rules = self._rules(None, self.tap.gain)
        if isinstance(reading, Capture) and reading.forced:
            floor_db = decibels(floor_v(reading))
            self._flat_floor = floor_db is None or not math.isfinite(floor_db)
            if floor_db is not None and not self._flat_floor:
                rules.floor.hear(floor_db, _FLOOR_CHECK_S, self._settings.floor_drop_db)
        pulses = []
        for result in results:
            rule, label = self._rule_of(result), result.label or "overload"
            locked = bool(result.measures["mains_locked"])
            # A pulse's shape does not carry from one tank to another. Its locking to the mains does.
            if locked and rule in ("harmless", UNKNOWN):
                rule, label = "discharge", "pd"
            if rule is not None:
                heard = Heard(label, result.level_db, None, result.measure("mains_hz") if locked else None)
                pulses.append((rule, result.time_s or now.wall_s, heard))
        if any(result.label for result in results):
            # The floor is checked only while nothing triggers, and a pulse shows that the sensor is back.
            self._flat_floor = rules.floor.collapsed = False
        armed_s = reading.armed_s or 0.0
        listened_s = max(elapsed_s, armed_s)
        valid = 2 * len(pulses) >= len(results) and not self._flat_floor and not self._activity
        self._trend(None).add_time(listened_s, valid and not rules.floor.collapsed, armed_s, len(results))
        rules.hear_pulses(listened_s, armed_s, pulses, valid, now)

    def _rules(self, frequency_hz: float | None, gain: str) -> Rules:
        rules = self.rules.get(frequency_hz)
        if rules is None:
            key = Key(self.name, self.simulated, "", frequency_hz)
            rules = self.rules[frequency_hz] = Rules(self._settings, self._board, key, self.signal)
            rules.keeps_evidence = self.recorder is not None
            if before := self._remembered.get(frequency_hz):
                rules.gain, rules.floor = before.gain, FloorWatch(before.floor_reference_db)
        if rules.gain != gain:
            rules.change_gain(gain)
        rules.model = self.model.id
        return rules

    def _trend(self, frequency_hz: float | None) -> Trend:
        if frequency_hz not in self._trends:
            self._trends[frequency_hz] = Trend()
        return self._trends[frequency_hz]

    def series(self, frequency_hz: float | None) -> Series:
        rules = self.rules[frequency_hz]
        origin, floor_db = self.model.manifest.origin, rules.floor.reference_db
        return Series(
            self.name, self.simulated, frequency_hz, self.signal, self.model.id, origin, rules.gain, floor_db
        )

    def take_trends(self) -> list[tuple[Series, Trend]]:
        """What was heard since the last call."""
        trends, self._trends = self._trends, {}
        return [(self.series(frequency_hz), trend) for frequency_hz, trend in trends.items()]

    def check_health(self, service_findings: Sequence[Finding], now: Moment) -> bool:
        """Raise or clear the health alarm. Returns whether the findings have changed."""
        found = self._symptoms.findings(now)
        starting = now.steady_s < self._starting_until_s
        if starting:
            found = [Finding("failure", "starting", "starting; no samples yet")]
        elif self._fault and found and found[0].cause == "no_samples":
            found[0] = found[0]._replace(text=self._fault)
        elif self._fault:
            found.append(Finding("out_of_specification", "interrupted", self._fault))
        if self._flat_floor:
            found.append(Finding("failure", "flat_input", "a forced capture was flat"))
        for frequency_hz, rules in self.rules.items():
            if rules.floor.collapsed:
                place = "" if frequency_hz is None else f" at {frequency_text(frequency_hz)}"
                text = f"the noise floor{place} has fallen {rules.floor.drop_db:.0f} dB"
                found.append(Finding("failure", "floor_collapsed", f"{text}: check the sensor and its cable"))
        if not starting:
            self._health_alarm.judge(next((each for each in found if each.state == "failure"), None), now)
        if entry := self._board.maintenance(self.name, self.simulated):
            found.append(Finding("function_check", "maintenance", f"out of service until {entry.until}"))
        if self._activity:
            found.append(Finding("function_check", "busy", self._activity))
        if (
            len(self._restarts_s) == _RESTARTS_TO_REPORT
            and now.steady_s - self._restarts_s[0] < _RESTART_MEMORY_S
        ):
            found.append(
                Finding("maintenance_required", "restarts", "its driver has had to restart repeatedly")
            )
        found = sorted([*found, *service_findings], key=lambda finding: PRECEDENCE.index(finding.state))
        # Last, so that a simulation's other troubles show in its state. Every message says `simulated`.
        if self.simulated:
            found.append(Finding("function_check", "simulated", "simulated or replayed data"))
        changed = [each[:2] for each in found] != [each[:2] for each in self._findings]
        self._findings = found
        return changed

    def health(self, now: Moment) -> Message:
        """As of the last `check_health`."""
        state: HealthState = self._findings[0].state if self._findings else "normal"
        # The rules count listening time, so without samples their figures stand still.
        deaf = any(finding.cause == "no_samples" for finding in self._findings)
        return message(
            "health",
            now.wall_s,
            source=self.name,
            simulated=self.simulated,
            signal=self.signal,
            state=state,
            code=CODES[state],
            causes=[finding.cause for finding in self._findings],
            reason="; ".join(finding.text for finding in self._findings) or None,
            data_age_s=None if self._heard_s is None else now.steady_s - self._heard_s,
            **self._gist(state == "failure", now),
            rules=[
                {**each, "share": None, "nearness": None} if deaf else each
                for rules in self.rules.values()
                for each in rules.nearness()
            ],
            counts=dict(self.labels),
            overflows=self._counts["overflows"],
            restarts=self._counts["restarts"],
            analysis_s=self.analysis_s,
            model=self.model.id,
            model_origin=self.model.manifest.origin,
        )

    def _gist(self, blind: bool, now: Moment) -> dict[str, Any]:
        """What is being heard, steadied over the last few results. All null while the source is blind."""
        fresh = [result for at_s, result in self._latest if now.steady_s - at_s < _GIST_S]
        last = fresh[-1] if fresh else None
        known = [each for each in fresh if each.label and not blind and last and each.tuning == last.tuning]
        labels = Counter(result.label for result in known).most_common(1)
        quiet_scope = self.signal == "captures" and not fresh and not blind
        return {
            "label": labels[0][0] if labels else None,
            "quality": last and last.quality,
            "frequency_hz": last and last.frequency_hz,
            "level_db": median(result.level_db for result in known),
            "pulse_rate_hz": 0.0
            if quiet_scope
            else median(result.measure("pulse_rate_hz") for result in known),
        }
