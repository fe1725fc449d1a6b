"""What clients may ask of the service, and what operators may tell it. The caller holds its lock."""

from collections.abc import Mapping
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, Field, TypeAdapter, ValidationError

from pdwatch.alarms.board import MAINTENANCE, Alarm, Board, Moment
from pdwatch.alarms.floor import FloorWatch
from pdwatch.config.section import Number
from pdwatch.errors import PdwatchError
from pdwatch.feed.commands import MAX_SUSPENSION_S
from pdwatch.messages import Message
from pdwatch.service.ledger import Ledger
from pdwatch.service.monitor import Monitor

EVENTS_PER_REPLY = 500

Parsed = TypeVar("Parsed")


def _one_line(text: str) -> str:
    text = " ".join(text.split())
    if not text.isprintable():
        raise ValueError("must be printable text")
    return text


Text = Annotated[str, Field(max_length=1000), AfterValidator(_one_line)]
Reason = Annotated[Text, Field(min_length=1)]
Duration = Annotated[float, Field(gt=0, le=MAX_SUSPENSION_S)]


class _Snapshot(BaseModel):
    request: Literal["snapshot"]


class _Events(BaseModel):
    request: Literal["events"]
    after: tuple[Number, Number]
    ids: list[Number] | None = None


class _Live(BaseModel):
    request: Literal["live", "signal"]
    source: str
    after: int | None = None


class _Command(BaseModel):
    by: Text | None = None


class _OnAlarm(_Command):
    command: Literal["acknowledge", "unshelve", "accept"]
    id: int
    note: Text | None = None


class _Close(_Command):
    command: Literal["close"]
    id: int
    note: Reason


class _Shelve(_Command):
    command: Literal["shelve"]
    id: int
    note: Reason
    duration_s: Duration


class _Maintain(_Command):
    command: Literal["maintain"]
    source: str
    note: Reason
    duration_s: Duration


class _Resume(_Command):
    command: Literal["resume"]
    source: str
    note: Text | None = None


_REQUESTS: TypeAdapter[_Snapshot | _Events | _Live] = TypeAdapter(
    Annotated[_Snapshot | _Events | _Live, Field(discriminator="request")]
)
_COMMANDS: TypeAdapter[_OnAlarm | _Close | _Shelve | _Maintain | _Resume] = TypeAdapter(
    Annotated[_OnAlarm | _Close | _Shelve | _Maintain | _Resume, Field(discriminator="command")]
)


def _parse(adapter: TypeAdapter[Parsed], fields: Message) -> Parsed:
    try:
        return adapter.validate_python(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise PdwatchError(
            f"{'.'.join(map(str, first['loc'][1:])) or 'request'}: {first['msg']:.200}"
        ) from None


class Desk:
    def __init__(self, board: Board, ledger: Ledger, monitors: Mapping[str, Monitor]) -> None:
        self._board, self._ledger, self._monitors = board, ledger, monitors
        self.health: dict[str, Message] = {}
        self._first_event: Message | None = None

    def note_event(self, event: Message) -> None:
        self._first_event = self._first_event or event

    def answer(self, fields: Message) -> Message:
        """From the network, so read-only."""
        request = _parse(_REQUESTS, fields)
        head = {"epoch": self._board.epoch, "seq": self._board.seq}
        if isinstance(request, _Events):
            return {**head, "events": self._ledger.events_after(request.after, EVENTS_PER_REPLY, request.ids)}
        if isinstance(request, _Live):
            monitor = self._monitor(request.source)
            if request.request == "signal":
                return monitor.recorder.signal_after(request.after, monitor.simulated)
            return monitor.recorder.live()
        return {**head, "alarms": self._ledger.standing, "health": list(self.health.values())}

    def obey(self, fields: Message, user: str, now: Moment) -> Message:
        """The reply holds the first `event` that the command caused. Maintenance causes several."""
        order = _parse(_COMMANDS, fields)
        # Anyone can claim a name, so the account that the kernel vouches for goes beside it.
        by = f"{order.by} ({user})" if order.by and order.by != user else user
        self._first_event = None
        if isinstance(order, _Maintain | _Resume):
            self._act_on_source(order, by, now)
        else:
            self._act_on_alarm(order, by, now)
        return {"event": self._first_event}

    def _act_on_source(self, order: _Maintain | _Resume, by: str, now: Moment) -> None:
        source, simulated = order.source, self._monitor(order.source).simulated
        if isinstance(order, _Maintain):
            self._board.start_maintenance(source, simulated, by, order.note, order.duration_s, now)
        elif entry := self._board.maintenance(source, simulated):
            self._board.close(entry, by, order.note, now)
        else:
            raise PdwatchError(f"source {source} is not in maintenance")

    def _act_on_alarm(self, order: _OnAlarm | _Close | _Shelve, by: str, now: Moment) -> None:
        board = self._board
        alarm = board.find(order.id)
        if alarm.rule == MAINTENANCE and not isinstance(order, _Close):
            raise PdwatchError(f"{alarm.id} marks maintenance; `pdwatch maintenance --end` ends it")
        if isinstance(order, _Shelve):
            board.shelve(alarm, by, order.note, order.duration_s, now)
        elif order.command == "accept":
            self._accept(alarm, by, order.note, now)
        else:
            act = {"acknowledge": board.acknowledge, "unshelve": board.unshelve, "close": board.close}
            act[order.command](alarm, by, order.note, now)

    def _accept(self, alarm: Alarm, by: str, note: str | None, now: Moment) -> None:
        monitor = self._monitor(alarm.source)
        collapsed = [rules for rules in monitor.rules.values() if rules.floor.collapsed]
        if alarm.active and alarm.rule == "discharge":
            rules = monitor.rules.get(alarm.frequency_hz)
            self._board.accept(alarm, rules.level_db(alarm.rule) if rules else None, by, note, now)
        elif alarm.active and alarm.rule == "health" and collapsed:
            for rules in collapsed:
                rules.floor = FloorWatch()
            self._board.accept(alarm, None, by, note, now)
        else:
            raise PdwatchError(
                f"alarm {alarm.id} has no baseline: only a discharge's level or a noise floor has one"
            )

    def _monitor(self, source: str) -> Monitor:
        if source not in self._monitors:
            raise PdwatchError(f"no source is named {source!r:.120}")
        return self._monitors[source]
