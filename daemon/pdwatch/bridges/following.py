"""What every bridge knows of the service, all of it from the public feed."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self

from pdwatch.alarms.states import SUPPRESSED
from pdwatch.config.feed import FeedSettings
from pdwatch.feed import Client, FeedError
from pdwatch.feed.client import HEARTBEAT_S, STALE_AFTER_S
from pdwatch.messages import Cursor, Message, cursor


def is_sounding(alarm: Message) -> bool:
    """Its condition holds, and nobody has set it aside."""
    return bool(alarm["active"]) and alarm["state"] not in SUPPRESSED


@dataclass(frozen=True)
class Picture:
    """The service as last heard. It never changes, so a server's thread may read it."""

    health: Mapping[str, Message] = field(default_factory=dict)
    alarms: tuple[Message, ...] = ()
    heartbeats: int = 0
    heard_s: float | None = None
    """When the last heartbeat came, by the monotonic clock."""
    connected: bool = False

    def is_stale(self, now_s: float) -> bool:
        """Judged by the reader, so that it holds even if the thread that follows the feed is stuck."""
        return not self.connected or self.heard_s is None or now_s - self.heard_s > STALE_AFTER_S


class Follower:
    """Keeps a `picture` of the service and tells the supervisor that the bridge lives. For one thread."""

    def __init__(self, feed: FeedSettings, alive: Callable[[], object]) -> None:
        self.picture = Picture()
        self.head: Cursor = 0, 0
        """The service's epoch and the last number that it has used."""
        self._client = Client.from_settings(feed, topics=("alarm.", "health.", "heartbeat"))
        self._alive, self._alive_due_s = alive, 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def step(self, timeout_s: float = HEARTBEAT_S / 2) -> None:
        """Take one message, or wait this long."""
        if time.monotonic() >= self._alive_due_s:
            self._alive()
            self._alive_due_s = time.monotonic() + HEARTBEAT_S / 2
        client, before = self._client, self.picture
        if (received := client.receive(timeout_s)) is None:
            return
        beat = received["type"] == "heartbeat"
        if beat or received["type"] == "alarm":
            self.head = max(self.head, cursor(received))
        self.picture = Picture(
            dict(client.health),
            tuple(client.alarms.values()),
            before.heartbeats + beat,
            time.monotonic() if beat else before.heard_s,
            client.connected,
        )

    def wait_for_service(self) -> None:
        while self.picture.is_stale(time.monotonic()):
            self.step()

    def resume_from(self, stored: Cursor | None) -> Cursor:
        """With no place stored, or one from a journal that is gone, only this run's events are news."""
        return stored if stored and stored <= self.head else (self.head[0], 0)

    def events_after(self, after: Cursor) -> list[Message] | None:
        """A page of the journal, or None while the service does not answer."""
        if self.picture.is_stale(time.monotonic()):
            return None
        try:
            events: list[Message] = self._client.request("events", after=after)["events"]
        except FeedError:
            self._alive()
            return None
        return events


class Reader:
    """A place in the journal. What a peer has yet to take waits there, so an outage costs no memory."""

    def __init__(self, follower: Follower, after: Cursor) -> None:
        self._follower, self._after = follower, after

    @property
    def is_behind(self) -> bool:
        return self._after < self._follower.head

    def read(self) -> list[Message]:
        """The next page, which is empty when there is nothing new."""
        head = self._follower.head
        events = self._follower.events_after(self._after) if self.is_behind else None
        if events is None:
            return []
        self._after = cursor(events[-1]) if events else head
        return events
