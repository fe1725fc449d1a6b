"""Publishes one site to a broker: its state, retained, and every alarm event in order."""

import logging
import time
from collections import deque
from collections.abc import Callable

from pydantic import BaseModel, Field, ValidationError

from pdwatch.bridges import broker
from pdwatch.bridges.broker import Arrival, Down, Link, Receipt, Up, topic_level
from pdwatch.bridges.following import Follower, Reader
from pdwatch.config import Config
from pdwatch.config.bridges import MqttSettings
from pdwatch.config.section import Number
from pdwatch.messages import Cursor, Message, cursor, iso_time, message
from pdwatch.store.memory import remembered_cursors

log = logging.getLogger(__name__)

EVENTS_PER_ANSWER = 100
"""About 70 kB, which is within the packet limit of hosted brokers."""
_IN_FLIGHT = 16
_REFUSED_RETRY_S = 5.0
_MAX_ASKS = 32
_LOG_AGAIN_S = 600.0
_IDLE_STEP_S, _BUSY_STEP_S = 0.1, 0.005


class _Ask(BaseModel):
    after: tuple[Number, Number]
    reply: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")


def serve(config: Config, alive: Callable[[], None]) -> None:
    assert config.mqtt
    memory, stored = remembered_cursors(config.service.state_dir, "mqtt")
    with Follower(config.feed, alive) as follower:
        follower.wait_for_service()
        publisher = Publisher(config.mqtt, follower, follower.resume_from(stored.get("delivered")))
        try:
            while True:
                publisher.step()
                memory.keep({"delivered": publisher.delivered})
                follower.step(_BUSY_STEP_S if publisher.is_busy else _IDLE_STEP_S)
        finally:
            publisher.close()


class Publisher:
    def __init__(self, settings: MqttSettings, follower: Follower, delivered: Cursor) -> None:
        self.delivered = delivered
        """The last event that the broker has taken, with all before it."""
        self._settings, self._follower = settings, follower
        self._root = f"{settings.prefix}/{settings.site}"
        self._started = iso_time(time.time())
        self._asks: deque[_Ask] = deque(maxlen=_MAX_ASKS)
        self._rewind()
        self._resume_s = self._state_due_s = 0.0
        self._published: dict[str, object] = {}
        self._logged_s: dict[str, float] = {}
        self._trouble_logged = False
        # A will is written when the link is made, so it cannot know the time of death.
        will = {**self._status("its connection was lost"), "time": None}
        self._link = Link(
            settings, self._root, [f"{self._root}/{broker.ASK}"], (f"{self._root}/{broker.STATUS}", will)
        )

    @property
    def is_busy(self) -> bool:
        return self._link.is_up and bool(self._in_flight or self._asks)

    def step(self) -> None:
        for item in self._link.news():
            if isinstance(item, Up):
                self._state_due_s = 0.0
                if self._trouble_logged:
                    self._trouble_logged = False
                    log.info("mqtt: connected to %s", self._settings.address)
            elif isinstance(item, Down):
                self._warn(f"{item.cause}; trying again, while alarms wait in the journal")
            elif isinstance(item, Receipt):
                self._take_receipt(item)
            else:
                self._take_ask(item)
        if self._link.is_up:
            self._send_state()
            self._send_events()
            if self._asks:
                self._answer(self._asks.popleft())

    def close(self) -> None:
        self._link.close((f"{self._root}/{broker.STATUS}", self._status("it was stopped")))

    def _rewind(self) -> None:
        self._reader, self._previous = Reader(self._follower, self.delivered), self.delivered
        self._waiting: deque[Message] = deque()
        self._in_flight: dict[int, Cursor] = {}

    def _send_events(self) -> None:
        if time.monotonic() < self._resume_s:
            return
        if not self._waiting:
            self._waiting.extend(self._reader.read())
        while self._waiting and len(self._in_flight) < _IN_FLIGHT:
            event = self._waiting.popleft()
            kind = broker.SIMULATED if event["simulated"] and not self._settings.simulated else broker.ALARM
            fields = {**event, "site": self._settings.site, "previous": self._previous}
            number = self._link.publish(f"{self._root}/{kind}/{topic_level(event['source'])}", fields)
            self._previous = self._in_flight[number] = cursor(event)

    def _take_receipt(self, receipt: Receipt) -> None:
        """A broker answers in the order of sending."""
        if receipt.refusal:
            self._warn(f"the broker refuses messages under {self._root}/ ({receipt.refusal}); check its ACL")
        if (place := self._in_flight.pop(receipt.number, None)) is None:
            return
        if receipt.refusal:
            self._rewind()
            self._resume_s = time.monotonic() + _REFUSED_RETRY_S
        else:
            self.delivered = place

    def _send_state(self) -> None:
        """Everything once an interval, and at once what has changed in kind."""
        now_s, picture, site = time.monotonic(), self._follower.picture, self._settings.site
        if now_s >= self._state_due_s:
            self._published.clear()
            self._state_due_s = now_s + self._settings.interval_s
        # The broker forgets good news that is not renewed, even if it was down when the site died.
        expiry_s = broker.SILENT_AFTER_INTERVALS * self._settings.interval_s
        stale = picture.is_stale(now_s)
        # A page of the journal can be ahead of the picture, which must reflect everything up to `last`.
        last = min(self.delivered, self._follower.head)
        settled = not (self._in_flight or self._waiting or self._reader.is_behind)
        due = settled or broker.STANDING not in self._published
        if due and self._is_new(broker.STANDING, (last, picture.alarms)):
            standing = message(
                "standing",
                time.time(),
                site=site,
                started=self._started,
                epoch=self._follower.head[0],
                last=last,
                alarms=picture.alarms,
            )
            self._link.publish(f"{self._root}/{broker.STANDING}", standing, retain=True)
        if self._is_new(broker.STATUS, stale):
            status = self._status("its service does not answer" if stale else None)
            topic = f"{self._root}/{broker.STATUS}"
            self._link.publish(topic, status, retain=True, expiry_s=None if stale else expiry_s)
        for source, health in () if stale else picture.health.items():
            level = f"{broker.HEALTH}/{topic_level(source)}"
            if self._is_new(level, health["causes"]):
                fields = {**health, "site": site}
                self._link.publish(f"{self._root}/{level}", fields, qos=0, retain=True, expiry_s=expiry_s)

    def _is_new(self, level: str, gist: object) -> bool:
        before, self._published[level] = self._published.get(level), gist
        return before != gist

    def _status(self, trouble: str | None) -> Message:
        return message(
            "status",
            time.time(),
            site=self._settings.site,
            online=trouble is None,
            reason=trouble,
            interval_s=self._settings.interval_s,
        )

    def _take_ask(self, arrival: Arrival) -> None:
        try:
            ask = _Ask.model_validate_json(arrival.payload)
        except ValidationError:
            self._warn(f'a message on {arrival.topic} is not like {{"after": [0, 0], "reply": "name"}}')
            return
        if ask not in self._asks and not arrival.retained:
            self._asks.append(ask)

    def _answer(self, ask: _Ask) -> None:
        """On a topic of the asker's own, so that nobody else is given an event twice."""
        if (events := self._follower.events_after(ask.after)) is not None:
            page = message(
                "journal",
                time.time(),
                site=self._settings.site,
                after=ask.after,
                events=events[:EVENTS_PER_ANSWER],
            )
            self._link.publish(f"{self._root}/{broker.JOURNAL}/{ask.reply}", page, qos=0)

    def _warn(self, text: str) -> None:
        now_s = time.monotonic()
        if now_s >= self._logged_s.get(text, -_LOG_AGAIN_S) + _LOG_AGAIN_S:
            self._logged_s[text], self._trouble_logged = now_s, True
            log.warning("mqtt: %s", text)
