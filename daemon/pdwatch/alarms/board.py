"""Every standing alarm, and the numbered events that change them."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, fields
from typing import Any, NamedTuple

from pdwatch.alarms.states import PRIORITIES, SUPPRESSED, TRANSITIONS, UNANSWERED, Priority, State, Trigger
from pdwatch.errors import PdwatchError
from pdwatch.messages import Message, iso_time, message, unix_time

MAINTENANCE = "maintenance"
"""The rule of the entry that stands on the board while a source is out of service."""


class Moment(NamedTuple):
    wall_s: float
    """Unix time, for stamps."""
    steady_s: float
    """A clock that is never stepped, for timers."""


class Key(NamedTuple):
    """One alarm at most stands for each."""

    source: str
    simulated: bool
    rule: str
    frequency_hz: float | None = None


@dataclass
class Alarm:
    """Each event carries all of these, so that the last one restores the alarm."""

    id: int
    source: str
    simulated: bool
    rule: str
    frequency_hz: float | None
    raised: str
    label: str = ""
    priority: Priority = "low"
    reason: str = ""
    state: State = "normal"
    active: bool = True
    """The condition holds, or has not been seen to end."""
    level_db: float | None = None
    baseline_db: float | None = None
    steps: int = 0
    """How many steps over its baseline the level has been."""
    gain: str = ""
    model: str | None = None
    until: str | None = None
    """When shelving or maintenance ends."""
    evidence: str | None = None

    @property
    def key(self) -> Key:
        return Key(self.source, self.simulated, self.rule, self.frequency_hz)


class Board:
    def __init__(self, epoch: int, seq: int, emit: Callable[[Message], None]) -> None:
        """`seq` is the last number used. `emit` is handed each event."""
        self.epoch, self.seq = epoch, seq
        self.alarms: dict[int, Alarm] = {}
        self._by_key: dict[Key, Alarm] = {}
        self._deadlines_s: dict[int, float] = {}
        self._emit = emit

    def restore(self, last_events: Iterable[Message], now: Moment) -> None:
        for event in last_events:
            alarm = Alarm(**{field.name: event[field.name] for field in fields(Alarm)})
            # Raised anew by a run that could not read the journal. The older could never clear.
            if older := self._by_key.get(alarm.key):
                self._apply(older, "close", "closed", now, note=f"replaced by alarm {alarm.id}", active=False)
            self.alarms[alarm.id] = self._by_key[alarm.key] = alarm
            if alarm.until:
                # A clock set back while the service was down must not lengthen the wait.
                left_s = unix_time(alarm.until) - max(now.wall_s, unix_time(event["time"]))
                self._deadlines_s[alarm.id] = now.steady_s + left_s

    def standing(self, key: Key) -> Alarm | None:
        return self._by_key.get(key)

    def active(self, key: Key) -> Alarm | None:
        alarm = self._by_key.get(key)
        return alarm if alarm and alarm.active else None

    def maintenance(self, source: str, simulated: bool) -> Alarm | None:
        return self._by_key.get(Key(source, simulated, MAINTENANCE))

    @property
    def next_event_name(self) -> str:
        return f"{self.epoch}-{self.seq + 1}"

    def raise_alarm(self, key: Key, now: Moment, **facts: Any) -> None:
        alarm = self._by_key.get(key) or self._add(key, now)
        if self.maintenance(key.source, key.simulated):
            self._apply(alarm, "suspend", "raised", now, active=True, until=None, **facts)
        else:
            self._apply(alarm, "raise", "raised", now, active=True, **facts)

    def escalate(self, alarm: Alarm, steps: int, now: Moment, **facts: Any) -> None:
        priority = PRIORITIES[min(steps, len(PRIORITIES) - 1)]
        self._apply(alarm, "escalate", "escalated", now, steps=steps, priority=priority, **facts)

    def update(self, alarm: Alarm, event: str, now: Moment, **facts: Any) -> None:
        """Record new facts that need no new acknowledgement."""
        self._apply(alarm, None, event, now, **facts)

    def clear(self, alarm: Alarm, note: str, now: Moment) -> None:
        self._apply(alarm, "clear", "cleared", now, note=note, active=False)

    def find(self, alarm_id: int) -> Alarm:
        if alarm_id not in self.alarms:
            raise PdwatchError(f"no alarm {alarm_id} is standing")
        return self.alarms[alarm_id]

    def acknowledge(self, alarm: Alarm, by: str, note: str | None, now: Moment) -> None:
        self._apply(alarm, "acknowledge", "acknowledged", now, by, note)

    def shelve(self, alarm: Alarm, by: str, note: str, duration_s: float, now: Moment) -> None:
        self._apply(alarm, "shelve", "shelved", now, by, note, until=iso_time(now.wall_s + duration_s))
        self._deadlines_s[alarm.id] = now.steady_s + duration_s

    def unshelve(self, alarm: Alarm, by: str | None, note: str | None, now: Moment) -> None:
        if alarm.state != "shelved":
            raise PdwatchError(f"alarm {alarm.id} is not shelved")
        self._apply(alarm, "resume" if alarm.active else "lapse", "unshelved", now, by, note)

    def accept(self, alarm: Alarm, level_db: float | None, by: str, note: str | None, now: Moment) -> None:
        """Take the present level as the baseline. Without one, the next level heard will be it."""
        trigger: Trigger | None = "acknowledge" if alarm.state in UNANSWERED else None
        facts = {"level_db": level_db, "baseline_db": level_db, "steps": 0, "priority": PRIORITIES[0]}
        # A source whose floor is accepted can still be blind for another cause.
        self._apply(alarm, trigger, "accepted", now, by, note, **({} if alarm.rule == "health" else facts))

    def close(self, alarm: Alarm, by: str | None, note: str | None, now: Moment) -> None:
        """End an alarm that cannot clear, as at a frequency no longer watched. If it holds, it returns."""
        self._apply(alarm, "close", "closed", now, by, note, active=False)
        if alarm.rule == MAINTENANCE:
            for other in self._of_source(alarm):
                if other.state == "out_of_service":
                    self._apply(other, "resume" if other.active else "lapse", "restored", now)

    def start_maintenance(
        self, source: str, simulated: bool, by: str, note: str, duration_s: float, now: Moment
    ) -> None:
        entry = self.maintenance(source, simulated) or self._add(Key(source, simulated, MAINTENANCE), now)
        until = iso_time(now.wall_s + duration_s)
        reason = f"Out of service: {note}"
        self._apply(
            entry, "suspend", "suspended", now, by, note, label=MAINTENANCE, reason=reason, until=until
        )
        self._deadlines_s[entry.id] = now.steady_s + duration_s
        for alarm in self._of_source(entry):
            # A returned alarm still waits for its acknowledgement.
            if alarm.state not in ("returned", "out_of_service"):
                self._apply(alarm, "suspend", "suspended", now, by, note, until=None)

    def expire(self, now: Moment) -> None:
        for alarm_id in [alarm_id for alarm_id, due_s in self._deadlines_s.items() if due_s <= now.steady_s]:
            alarm = self.alarms[alarm_id]
            (self.close if alarm.rule == MAINTENANCE else self.unshelve)(alarm, None, "its time ran out", now)

    def _of_source(self, like: Alarm) -> list[Alarm]:
        return [alarm for alarm in self.alarms.values() if alarm.key[:2] == like.key[:2]]

    def _add(self, key: Key, now: Moment) -> Alarm:
        alarm = Alarm(self.seq + 1, *key, raised=iso_time(now.wall_s))
        self.alarms[alarm.id] = self._by_key[key] = alarm
        return alarm

    def _apply(
        self,
        alarm: Alarm,
        trigger: Trigger | None,
        event: str,
        now: Moment,
        by: str | None = None,
        note: str | None = None,
        **facts: Any,
    ) -> None:
        if trigger:
            if alarm.state not in TRANSITIONS[trigger]:
                state = alarm.state.replace("_", " ")
                raise PdwatchError(f"cannot {trigger} alarm {alarm.id}: it is {state}")
            alarm.state = TRANSITIONS[trigger][alarm.state]
        vars(alarm).update(facts)
        if alarm.state not in SUPPRESSED:
            alarm.until = None
        if alarm.until is None:
            self._deadlines_s.pop(alarm.id, None)
        if alarm.state == "normal":
            del self.alarms[alarm.id]
            if self._by_key.get(alarm.key) is alarm:
                del self._by_key[alarm.key]
        self.seq += 1
        head = {"epoch": self.epoch, "seq": self.seq, "event": event, "by": by, "note": note}
        self._emit(message("alarm", now.wall_s, **head, **asdict(alarm)))
