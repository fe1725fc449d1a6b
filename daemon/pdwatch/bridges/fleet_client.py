"""Follows every site on a broker."""

import secrets
import time
from typing import Any, Self

from pdwatch.alarms.board import Moment
from pdwatch.bridges import broker
from pdwatch.bridges.broker import Arrival, Down, Link, Up
from pdwatch.bridges.fleet import Fleet
from pdwatch.config.bridges import MqttSettings
from pdwatch.errors import PdwatchError
from pdwatch.messages import Cursor, Message, message

_TICK_S = 0.1


class FleetClient:
    """Gives what `Fleet` gives, and a `connection` message when the broker is reached or lost."""

    def __init__(self, settings: MqttSettings, **options: Any) -> None:
        """`options` are those of `Fleet`."""
        self.fleet = Fleet(self._ask, _now(), **options)
        self.trouble: str | None = f"connecting to the broker at {settings.address}"
        self._prefix, self._name = f"{settings.prefix}/", secrets.token_hex(6)
        self._tick_due_s = 0.0
        levels = [
            broker.STANDING,
            broker.STATUS,
            *(f"{kind}/+" for kind in (broker.HEALTH, broker.ALARM, broker.SIMULATED)),
            f"{broker.JOURNAL}/{self._name}",
        ]
        self._link = Link(settings, f"watch{self._name}", [f"{self._prefix}+/{level}" for level in levels])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._link.close()

    def receive(self) -> list[Message]:
        """What has come, within a tenth of a second."""
        given = []
        for item in self._link.news(_TICK_S):
            if isinstance(item, Arrival):
                site, kind = item.topic.removeprefix(self._prefix).split("/")[:2]
                given += self.fleet.take(site, kind, item.payload, item.retained, _now())
            elif isinstance(item, Up):
                self.fleet.reconnected(_now())
                given += self._set_trouble(None)
            elif isinstance(item, Down):
                given += self._set_trouble(item.cause)
            elif item.refusal:
                raise PdwatchError(f"the broker will not let you read {self._prefix}# ({item.refusal})")
        if self._link.is_up and time.monotonic() >= self._tick_due_s:
            self._tick_due_s = time.monotonic() + _TICK_S
            given += self.fleet.tick(_now())
        return given

    def _set_trouble(self, trouble: str | None) -> list[Message]:
        if trouble == self.trouble:
            return []
        self.trouble = trouble
        return [message("connection", time.time(), connected=trouble is None, reason=trouble)]

    def _ask(self, site: str, after: Cursor) -> None:
        self._link.publish(f"{self._prefix}{site}/{broker.ASK}", {"after": after, "reply": self._name}, qos=0)


def _now() -> Moment:
    return Moment(time.time(), time.monotonic())
