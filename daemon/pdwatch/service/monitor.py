"""One source's results, turned into messages, alarms and trends. Time is passed in."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from pdwatch.alarms.board import Board, Key, Moment
from pdwatch.alarms.floor import FloorWatch, company_of
from pdwatch.alarms.health import Finding
from pdwatch.alarms.rules import Rules
from pdwatch.alarms.span import Heard
from pdwatch.config.rules import RuleSettings
from pdwatch.features.window import RATE_HZ
from pdwatch.labels import Signal
from pdwatch.messages import Message, message
from pdwatch.models.file import Model
from pdwatch.pipeline.captures import floor_v
from pdwatch.pipeline.judging import rule_and_label
from pdwatch.pipeline.result import Result, decibels
from pdwatch.service.recorder import Recorder
from pdwatch.service.vitals import Vitals
from pdwatch.service.wiring import Tap
from pdwatch.store.trend import Series, Trend
from pdwatch_drivers.source import Capture, Idle, Reading

# The time that one forced capture stands for.
_FLOOR_CHECK_S = 60.0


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
        recorder: Recorder,
        remembered: Iterable[Series] = (),
    ) -> None:
        self.name, self.tap, self.signal, self.simulated = tap.settings.name, tap, signal, simulated
        self.model, self.recorder = model, recorder
        self.rules: dict[float | None, Rules] = {}
        self.vitals = Vitals(self.name, simulated, signal, board)
        self._settings, self._board, self._publish = settings, board, publish
        self._remembered = {
            each.frequency_hz: each
            for each in remembered
            if (each.source, each.simulated) == (self.name, simulated)
        }
        self._trends: dict[float | None, Trend] = {}
        self.labels: Counter[str] = Counter()

    def configure(self, settings: RuleSettings, model: Model) -> None:
        self._settings, self.model = settings, model
        for rules in self.rules.values():
            rules.configure(settings)

    def hear(self, reading: Reading | None, results: Sequence[Result], elapsed_s: float, now: Moment) -> None:
        """`elapsed_s` is the time since a scope's reading before, dead time included."""
        self.vitals.hear(reading, results, now)
        if isinstance(reading, Capture):
            self.recorder.rate_hz = reading.rate_hz
        for result in results:
            self._take(result, now)
            if result.kind == "window":
                self._hear_window(result, now)
        if isinstance(reading, Capture | Idle) and self.signal == "captures":
            self._hear_scope(reading, results, elapsed_s, now)

    def _take(self, result: Result, now: Moment) -> None:
        self.labels[result.label or result.quality] += 1
        self._trend(result.frequency_hz).add_result(result)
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

    def _hear_window(self, result: Result, now: Moment) -> None:
        duration_s = self.tap.hop / RATE_HZ
        rule, label = rule_and_label(result, self.model.manifest.rules)
        rules = self._rules(result.frequency_hz, result.tuning.gain if result.tuning else self.tap.gain)
        if (floor_db := result.floor_db) is not None:
            company = company_of(label, rule, result.quality == "clipped")
            rules.floor.hear(floor_db, duration_s, self._settings.floor_drop_db, company)
        rate_hz = result.measure("pulse_rate_hz")
        monitored = result.label is not None and not rules.floor.collapsed
        self._trend(result.frequency_hz).add_time(
            duration_s, monitored, duration_s, (rate_hz or 0.0) * duration_s
        )
        mains_hz, disputed = result.measure("mains_hz"), bool(result.measures["disputed"])
        rules.hear_window(duration_s, rule, Heard(label, result.level_db, rate_hz, mains_hz, disputed), now)

    def _hear_scope(
        self, reading: Capture | Idle, results: Sequence[Result], elapsed_s: float, now: Moment
    ) -> None:
        rules = self._rules(None, self.tap.gain)
        if isinstance(reading, Capture) and reading.forced:
            floor_db = decibels(floor_v(reading))
            self.vitals.flat_floor = floor_db is None or not math.isfinite(floor_db)
            if floor_db is not None and not self.vitals.flat_floor:
                rules.floor.hear(floor_db, _FLOOR_CHECK_S, self._settings.floor_drop_db)
        pulses = []
        for result in results:
            rule, label = rule_and_label(result, self.model.manifest.rules)
            if rule is not None:
                mains_hz = result.measure("mains_hz") if result.measures["mains_locked"] else None
                heard = Heard(label, result.level_db, None, mains_hz)
                pulses.append((rule, result.time_s or now.wall_s, heard))
        if any(result.label for result in results):
            # The floor is checked only while nothing triggers, and a pulse shows that the sensor is back.
            self.vitals.flat_floor = rules.floor.collapsed = False
        armed_s = reading.armed_s or 0.0
        listened_s = max(elapsed_s, armed_s)
        valid = 2 * len(pulses) >= len(results) and not self.vitals.flat_floor and not self.vitals.activity
        self._trend(None).add_time(listened_s, valid and not rules.floor.collapsed, armed_s, len(results))
        rules.hear_pulses(listened_s, armed_s, pulses, valid, now)

    def _rules(self, frequency_hz: float | None, gain: str) -> Rules:
        rules = self.rules.get(frequency_hz)
        if rules is None:
            key = Key(self.name, self.simulated, "", frequency_hz)
            rules = self.rules[frequency_hz] = Rules(self._settings, self._board, key, self.signal)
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
        floors = {frequency_hz: rules.floor for frequency_hz, rules in self.rules.items()}
        return self.vitals.check(floors, service_findings, now)

    def nearness(self) -> list[Message]:
        # The rules count listening time, so without samples their figures stand still.
        held = {"share": None, "nearness": None} if self.vitals.has("no_samples") else {}
        return [{**each, **held} for rules in self.rules.values() for each in rules.nearness()]

    def health(self, now: Moment) -> Message:
        """As of the last `check_health`."""
        return message(
            "health",
            now.wall_s,
            source=self.name,
            simulated=self.simulated,
            signal=self.signal,
            **self.vitals.fields(now),
            rules=self.nearness(),
            counts=dict(self.labels),
            model=self.model.id,
            model_origin=self.model.manifest.origin,
        )
