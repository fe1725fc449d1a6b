"""Many sites as one stream, with each site's events once and in order. No I/O: time is passed in.

A broker can lose what it has acknowledged, and a site can reconnect before its watcher does. So
each event names the one before it, and a watcher that finds a hole asks the site's journal.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Literal

import orjson
from pydantic import AfterValidator, BaseModel, Field

from pdwatch.alarms.board import Moment
from pdwatch.alarms.health import HealthState
from pdwatch.alarms.states import Priority
from pdwatch.bridges import broker
from pdwatch.config.section import Number
from pdwatch.messages import Cursor, Message, cursor, message, unix_time

MAX_SITES = 10_000
GIVE_UP_S = 10.0
"""How long a hole may hold back the events after it."""
_ASK_AGAIN_S = 1.0
_MAX_HELD = 10_000
_MAX_SOURCES = 1000
_DEFAULT_INTERVAL_S = 5.0


def _time(text: str) -> str:
    unix_time(text)
    return text


# Any publisher can write anything, so what is read or printed is checked first.
_Time = Annotated[str, AfterValidator(_time)]
_Number = Annotated[Number, Field(strict=True)]


class _Stamped(BaseModel):
    version: Literal[1] = Field(alias="schema")


class _Event(_Stamped):
    type: Literal["alarm"]
    time: _Time
    epoch: _Number
    seq: _Number
    id: _Number
    source: str
    simulated: bool
    event: str
    state: str
    rule: str
    priority: Priority
    reason: str
    by: str | None
    note: str | None
    until: str | None


class _LinkedEvent(_Event):
    previous: tuple[_Number, _Number]


class _Status(_Stamped):
    online: bool
    reason: str | None
    interval_s: float = Field(gt=0, le=3600)


class _Standing(_Stamped):
    started: _Time
    epoch: _Number
    last: tuple[_Number, _Number]
    alarms: list[_Event]


class _Health(_Stamped):
    type: Literal["health"]
    time: _Time
    source: str
    simulated: bool
    state: HealthState
    causes: list[str]
    reason: str | None


class _Journal(_Stamped):
    after: tuple[_Number, _Number]
    events: list[_Event]


@dataclass
class Site:
    name: str
    heard_s: float
    online: bool | None = None
    """None until it has been heard live, or has been missed."""
    reason: str | None = None
    interval_s: float = _DEFAULT_INTERVAL_S
    alarms: dict[int, Message] = field(default_factory=dict)
    """The last event of each standing alarm, by id."""
    health: dict[str, Message] = field(default_factory=dict)
    health_s: dict[str, float] = field(default_factory=dict)
    given: Cursor | None = None
    """Everything up to here has been given. None until the site's standing alarms have come."""
    last: Cursor = (0, 0)
    """The newest event that it is known to have."""
    held: list[tuple[Cursor, Cursor]] = field(default_factory=list)
    """A heap of events that came early, each with the one before it."""
    held_events: dict[Cursor, Message] = field(default_factory=dict)
    hole_since_s: float | None = None
    asked_s: float | None = None
    garbled_s: float | None = None
    """When a message that cannot be read last came, if that was lately."""


class Fleet:
    """Beside the sites' `alarm` and `health` messages it gives `site`, `gap` and `problem`."""

    def __init__(
        self,
        ask: Callable[[str, Cursor], None],
        now: Moment,
        *,
        expected: Iterable[str] = (),
        history: bool = False,
    ) -> None:
        """`ask` requests a site's events after a cursor. With `history` it begins at the first."""
        self.sites = {name: Site(name, now.steady_s) for name in expected}
        self._ask, self._history, self._started_s = ask, history, now.wall_s

    def reconnected(self, now: Moment) -> None:
        """While the broker was away no site could be heard, and each needs time to find it again."""
        for site in self.sites.values():
            site.heard_s = now.steady_s + broker.LAST_RETRY_S
            site.hole_since_s = site.asked_s = None

    def take(self, name: str, kind: str, payload: bytes, retained: bool, now: Moment) -> list[Message]:
        """`kind` is the topic's level after the site's name."""
        if not payload:  # someone has cleared a retained topic, as when a site is given up
            if kind == broker.STANDING:
                self.sites.pop(name, None)
            return []
        if name not in self.sites and len(self.sites) >= MAX_SITES:
            return []
        site = self.sites.setdefault(name, Site(name, now.steady_s))
        try:
            given = list(self._read(site, kind, orjson.loads(payload), retained, now))
        except (ValueError, OverflowError):
            known, site.garbled_s = site.garbled_s is not None, now.steady_s
            if known:
                return []
            reason = f"a message under {kind} is malformed, or from a newer pdwatch"
            return [message("problem", now.wall_s, site=name, reason=reason)]
        return [*given, *self._mend(site, now)]

    def tick(self, now: Moment) -> list[Message]:
        """Call it often while the broker is connected."""
        given: list[Message] = []
        for site in self.sites.values():
            limit_s = broker.SILENT_AFTER_INTERVALS * site.interval_s
            if site.online is not False and now.steady_s - site.heard_s > limit_s:
                given += self._set_online(site, False, f"nothing heard for {limit_s:g} s", now)
            for source in [each for each, at_s in site.health_s.items() if now.steady_s - at_s > limit_s]:
                del site.health[source], site.health_s[source]
            if site.garbled_s is not None and now.steady_s - site.garbled_s > limit_s:
                site.garbled_s = None
            given += self._mend(site, now)
        return given

    def _read(self, site: Site, kind: str, fields: Message, retained: bool, now: Moment) -> Iterator[Message]:
        if kind == broker.STATUS:
            status = _Status.model_validate(fields)
            site.interval_s = status.interval_s
            # A retained "online" may be the last word of a site that died while the broker was down.
            if not (status.online and retained):
                site.heard_s = now.steady_s
                yield from self._set_online(site, status.online, status.reason, now)
        elif kind == broker.STANDING:
            yield from self._read_standing(site, _Standing.model_validate(fields), fields["alarms"], retained)
        elif kind == broker.HEALTH:
            source = _Health.model_validate(fields).source
            if source in site.health or len(site.health) < _MAX_SOURCES:
                site.health[source], site.health_s[source] = {**fields, "site": site.name}, now.steady_s
                yield site.health[source]
        elif kind == broker.JOURNAL:
            page = _Journal.model_validate(fields)
            if site.given is not None and page.after <= site.given:
                yield from self._give(site, fields["events"])
                if not page.events:
                    # Nothing lies between here and the mark, numbered 0, at which the site began to send.
                    site.given = max(site.given, (site.last[0], 0))
        else:
            self._hold(site, _LinkedEvent.model_validate(fields).previous, fields)

    def _read_standing(
        self, site: Site, standing: _Standing, alarms: list[Message], retained: bool
    ) -> Iterator[Message]:
        if site.given is not None and standing.epoch < site.given[0]:
            if retained:  # the broker has come back with an old copy
                return
            # The site has lost its journal and its clock has gone back: all of this run is new.
            site.given = site.last = standing.epoch, 0
            site.held, site.held_events = [], {}
        if site.given is None:
            start = standing.last
            if self._history:
                start = 0, 0
            elif unix_time(standing.started) > self._started_s:
                start = min(start, (standing.epoch, 0))
            site.given = 0, 0
            yield from self._give(site, [alarm for alarm in alarms if cursor(alarm) <= start])
            site.given = start
        site.last = max(site.last, standing.last, *map(cursor, alarms))
        site.alarms = {alarm["id"]: alarm for alarm in alarms}

    def _hold(self, site: Site, previous: Cursor, event: Message) -> None:
        place = cursor(event)
        site.last = max(site.last, place)
        if place not in site.held_events and len(site.held) < _MAX_HELD:
            site.held_events[place] = event
            heapq.heappush(site.held, (place, previous))

    def _mend(self, site: Site, now: Moment) -> Iterator[Message]:
        """Give what now follows on, and ask for what is missing."""
        while site.given is not None and site.held and site.held[0][1] <= site.given:
            yield from self._give(site, [site.held_events.pop(heapq.heappop(site.held)[0])])
        if site.last <= (site.given or (0, 0)):
            site.hole_since_s = site.asked_s = None
            return
        if site.hole_since_s is None:
            site.hole_since_s = now.steady_s
        if now.steady_s - site.hole_since_s > GIVE_UP_S:
            yield from self._give_up(site, now)
        elif site.given is not None and (site.asked_s is None or now.steady_s - site.asked_s > _ASK_AGAIN_S):
            site.asked_s = now.steady_s
            self._ask(site.name, site.given)

    def _give_up(self, site: Site, now: Moment) -> Iterator[Message]:
        """A hole that cannot be filled must not hide the alarms after it."""
        reason = "events are missing, and the site does not answer a request for them"
        yield message("gap", now.wall_s, site=site.name, after=site.given, last=site.last, reason=reason)
        yield from self._give(site, [*site.alarms.values(), *site.held_events.values()])
        site.given = max(site.given or site.last, site.last)
        site.held, site.held_events = [], {}

    def _give(self, site: Site, events: Iterable[Message]) -> Iterator[Message]:
        for event in sorted(events, key=cursor):
            if site.given is None or cursor(event) > site.given:
                site.given = cursor(event)
                site.hole_since_s = site.asked_s = None
                fields = {name: value for name, value in event.items() if name != "previous"}
                yield {**fields, "site": site.name}

    def _set_online(self, site: Site, online: bool, reason: str | None, now: Moment) -> list[Message]:
        if site.online == online:
            return []
        site.online, site.reason = online, reason
        return [message("site", now.wall_s, site=site.name, online=online, reason=reason)]
