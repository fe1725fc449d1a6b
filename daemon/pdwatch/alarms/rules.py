"""The alarm rules of one source at one frequency: persistence raises, level escalates, quiet clears."""

import math
from collections.abc import Sequence
from typing import Any

from pdwatch.alarms.board import Alarm, Board, Key, Moment
from pdwatch.alarms.floor import FloorWatch
from pdwatch.alarms.reasons import describe, median
from pdwatch.alarms.span import TICKS_PER_S, Heard, Second, Span
from pdwatch.alarms.states import Priority
from pdwatch.config.rules import RuleSettings
from pdwatch.labels import DISPUTED, UNKNOWN, Signal

_PRIORITY: dict[str, Priority] = {"arcing": "high", "overload": "high", "discharge": "low", "unknown": "low"}
# While these fill the windows, a rule's own condition could be there unheard.
_MASKS = {"arcing": ("unknown",), "discharge": ("unknown", "arcing"), "unknown": (), "overload": ()}
# Heavy arcing clips, so short bursts of either add up to one total.
_TOTALLED = ("arcing", "overload")
# A rule's disputed windows must be at least this part of its windows, or its own alarm is about to come.
_LEAST_DISPUTED = 0.25


class Rules:
    def __init__(self, settings: RuleSettings, board: Board, key: Key, signal: Signal) -> None:
        """`key` names the source and frequency; its rule is not used."""
        self.floor = FloorWatch()
        self.gain = ""
        self.model: str | None = None
        self._settings, self._board, self._signal = settings, board, signal
        self._keys = {rule: key._replace(rule=rule) for rule in settings.by_name}
        self._last_active_second: dict[str, int] = {}
        self._forget()

    def _forget(self) -> None:
        self._second = Second()
        self._spans = {name: Span(name, rule.span_s) for name, rule in self._settings.by_name.items()}
        self._totals = {name: Span(name, self._settings.arcing.total_span_s) for name in _TOTALLED}
        self._disputed = {
            rule: Span(f"disputed {rule}", span_s) for rule, span_s in self._dispute_spans_s.items()
        }
        self._quiet_s = dict.fromkeys(self._spans, 0.0)

    @property
    def _dispute_spans_s(self) -> dict[str, float]:
        return {"arcing": self._settings.arcing.total_span_s, "discharge": self._settings.unknown.span_s}

    def configure(self, settings: RuleSettings) -> None:
        self._settings = settings
        self._spans = {
            name: self._spans[name].resized(rule.span_s) for name, rule in settings.by_name.items()
        }
        self._totals = {
            name: span.resized(settings.arcing.total_span_s) for name, span in self._totals.items()
        }
        self._disputed = {
            rule: span.resized(self._dispute_spans_s[rule]) for rule, span in self._disputed.items()
        }

    def change_gain(self, gain: str) -> None:
        """Levels heard under another gain say nothing about these."""
        self.gain, self.floor = gain, FloorWatch()
        self._forget()

    def hear_window(self, duration_s: float, rule: str | None, heard: Heard, now: Moment) -> None:
        """`rule` is the one that the window feeds, or `harmless`, or None for bad data."""
        ticks = round(duration_s * TICKS_PER_S)
        shown = {rule: heard} if rule in self._spans else {}
        if heard.disputed and self._settings.second_opinion:
            shown = {f"disputed {rule}": heard, UNKNOWN: heard._replace(label=UNKNOWN)}
        for name, each in shown.items():
            self._second.shown[name] += ticks
            self._second.heard.setdefault(name, []).append(each)
        self._advance(ticks, rule not in (None, "overload"), now)

    def hear_pulses(
        self,
        listened_s: float,
        armed_s: float,
        pulses: Sequence[tuple[str, float, Heard]],
        valid: bool,
        now: Moment,
    ) -> None:
        """Each pulse comes with its rule and its time in seconds.

        A condition is shown in each second that holds one of its pulses, so a single burst,
        however dense, is not persistent.
        """
        for rule, time_s, heard in pulses:
            if rule in self._spans:
                self._second.heard.setdefault(rule, []).append(heard)
                if self._last_active_second.get(rule) != math.floor(time_s):
                    self._last_active_second[rule] = math.floor(time_s)
                    self._second.shown[rule] += TICKS_PER_S
        self._second.armed += round(armed_s * TICKS_PER_S)
        self._advance(round(listened_s * TICKS_PER_S), valid, now)

    def level_db(self, rule: str) -> float | None:
        return median(heard.level_db for heard in self._spans[rule].heard())

    def nearness(self) -> list[dict[str, Any]]:
        """How near each rule is to raising its alarm or, while that stands, to clearing it."""
        return [
            {
                "rule": rule,
                "frequency_hz": key.frequency_hz,
                "share": self._spans[rule].share,
                "limit": self._settings.by_name[rule].share,
                "span_s": self._spans[rule].length_s,
                "nearness": min(1.0, self._nearness(rule)) if self._spans[rule].valid else None,
                "clears_in_s": (
                    max(0.0, self._settings.clear_s - self._quiet_s[rule])
                    if self._board.active(key)
                    else None
                ),
            }
            for rule, key in self._keys.items()
        ]

    def _advance(self, ticks: int, valid: bool, now: Moment) -> None:
        second = self._second
        second.listened += ticks
        second.valid += ticks * valid
        if second.listened < TICKS_PER_S:
            return
        self._second = Second()
        for tally in *self._totals.values(), *self._disputed.values():
            tally.add(second)
        for rule, span in self._spans.items():
            span.add(second)
            self._judge(rule, second, now)

    def _persistence(self, rule: str) -> float:
        """Over 1 when the rule's share has been passed for its span."""
        span = self._spans[rule]
        ratio = (span.share or 0.0) / self._settings.by_name[rule].share
        if self._signal == "captures" and span.pulse_rate_hz < self._settings.uhf_pulse_rate_hz:
            ratio = min(ratio, span.pulse_rate_hz / self._settings.uhf_pulse_rate_hz)
        return ratio if span.readiness == 1 else min(ratio, 1.0) * span.readiness

    def _nearness(self, rule: str) -> float:
        if rule == UNKNOWN:
            return max(self._persistence(rule), *map(self._doubt, self._disputed))
        # The total counts for the rule that has most of it.
        shown = {name: total.shown for name, total in self._totals.items() if total.shown}
        if rule != max(shown, key=shown.__getitem__, default=None):
            return self._persistence(rule)
        in_all = (sum(shown.values()) + 1) / (self._settings.arcing.total_s * TICKS_PER_S)
        return max(self._persistence(rule), in_all)

    def _doubt(self, rule: str) -> float:
        """Over 1 when only the second opinion keeps the rule from firing. A low alarm then says so."""
        span, settings = self._disputed[rule], self._settings
        if rule == "arcing":
            limit = settings.arcing.total_s * TICKS_PER_S
            disputed, undisputed = span.shown / limit, self._totals[rule].shown / limit
        else:
            disputed = (span.share or 0.0) / settings.discharge.share * (span.readiness == 1)
            undisputed = self._persistence(rule)
        if self._board.active(self._keys[rule]) or disputed <= _LEAST_DISPUTED * (disputed + undisputed):
            return 0.0
        return disputed + undisputed

    def _raise(self, rule: str, now: Moment) -> None:
        self._quiet_s[rule] = 0.0
        facts = self._facts(rule)
        # An alarm that comes back while it still stands is judged against its old baseline.
        if self._board.standing(self._keys[rule]) is None:
            facts |= {"priority": _PRIORITY[rule], "baseline_db": facts["level_db"], "gain": self.gain}
        self._board.raise_alarm(self._keys[rule], now, **facts)

    def _judge(self, rule: str, second: Second, now: Moment) -> None:
        settings, span, key = self._settings, self._spans[rule], self._keys[rule]
        holds = self._nearness(rule) > 1
        alarm = self._board.active(key)
        if alarm is None:
            if holds and second.shown[rule]:
                self._raise(rule, now)
            return
        if (span.share or 0.0) >= settings.clear_share:
            # By the time that the share falls below the limit, the rest of the span has been quiet.
            self._quiet_s[rule] = min(span.length_s * (1 - settings.clear_share), settings.clear_s / 2)
        elif not self.floor.collapsed:
            masked = sum(second.shown[mask] for mask in _MASKS[rule])
            if 2 * (second.valid - masked) >= second.listened:
                self._quiet_s[rule] += second.listened / TICKS_PER_S
        if holds and rule == "discharge":
            self._follow_level(alarm, now)
        elif not holds and self._quiet_s[rule] >= settings.clear_s:
            note = f"below {100 * settings.clear_share:g} % for {settings.clear_s / 60:g} min"
            self._board.clear(alarm, note, now)

    def _follow_level(self, alarm: Alarm, now: Moment) -> None:
        level_db, step_db = self.level_db(alarm.rule), self._settings.discharge.step_db
        if level_db is None:
            return
        if alarm.baseline_db is None or alarm.gain != self.gain:
            baseline_db = level_db - alarm.steps * step_db
            self._board.update(
                alarm, "rebaselined", now, level_db=level_db, baseline_db=baseline_db, gain=self.gain
            )
        elif (steps := math.floor((level_db - alarm.baseline_db) / step_db)) > alarm.steps:
            facts = self._facts(alarm.rule)
            facts["reason"] += f", {level_db - alarm.baseline_db:.0f} dB over its baseline"
            self._board.escalate(alarm, steps, now, **facts)

    def _facts(self, rule: str) -> dict[str, Any]:
        doubted = [name for name in self._disputed if self._doubt(name) > 1] if rule == UNKNOWN else []
        if doubted:
            span, in_all = self._disputed[doubted[0]], doubted[0] == "arcing"
        elif self._persistence(rule) > 1:
            span, in_all = self._spans[rule], False
        else:
            span, in_all = self._totals[rule], True
        label, reason = describe(span, self._signal, self._keys[rule].frequency_hz, in_all=in_all)
        if doubted:
            label, reason = UNKNOWN, f"{DISPUTED.capitalize()}, and perhaps a healthy source: {reason}"
        return {
            "label": label,
            "reason": reason,
            "level_db": median(heard.level_db for heard in span.heard()),
            "model": self.model,
            "evidence": self._board.next_event_name,
        }
