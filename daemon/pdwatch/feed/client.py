"""Follows the feed without losing an alarm."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, Self

import orjson
import zmq

from pdwatch.config.feed import DEFAULT_PUBLISH, FeedSettings, feed_addresses
from pdwatch.config.section import Address
from pdwatch.errors import PdwatchError, UsageError
from pdwatch.feed.keys import Keys
from pdwatch.messages import Cursor, Message, cursor, encode, message, topic

HEARTBEAT_S = 1.0
STALE_AFTER_S = 3.0
REQUEST_TIMEOUT_S = 2.0


class FeedError(PdwatchError):
    """The service does not answer, or refuses a request."""


class Client:
    """Gives every alarm event once and in order, through stalls, lost links and restarts.

    Other messages are given as they come, and may be lost. A message of type `connection`, made
    here, tells when the service is reached or lost. Use a client from one thread.
    """

    connected: bool
    cursor: Cursor | None
    """The last alarm event given. Pass it as `after` to go on from there later."""
    alarms: dict[int, Message]
    """The last event of each standing alarm. While `connected` is false these may be out of date."""
    health: dict[str, Message]
    """The last health message of each source."""

    def __init__(
        self,
        address: str = DEFAULT_PUBLISH,
        *,
        snapshot_address: str | None = None,
        topics: Iterable[str] = ("",),
        after: Cursor | None = None,
        keys: Keys | None = None,
    ) -> None:
        """`topics` are prefixes.

        Without `after`, it begins with the past events of the alarms that stand. `(0, 0)` gives
        every event in the journal.
        """
        try:
            self._feed_address, self._snapshot_address = feed_addresses(address, snapshot_address)
        except ValueError as error:
            raise UsageError(str(error)) from error
        self.connected, self.cursor, self.alarms, self.health = False, after, {}, {}
        self._topics, self._keys = tuple(topics), keys
        self._head = after
        self._ready: deque[Message] = deque()
        self._context = zmq.Context()
        self._subscriber: zmq.Socket[bytes] | None = None
        self._heard_s = self._retry_s = 0.0

    @classmethod
    def from_settings(cls, feed: FeedSettings, **options: Any) -> Self:
        """A client on the service's own PC."""
        publish, snapshot = feed_addresses(feed.publish, feed.snapshot)
        keys = Keys.load(feed.key, feed.key) if feed.key else None
        return cls(f"tcp://{publish.local}", snapshot_address=f"tcp://{snapshot.local}", keys=keys, **options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Message]:
        while True:
            if received := self.receive(HEARTBEAT_S):
                yield received

    def close(self) -> None:
        self._context.destroy(linger=0)

    def request(self, name: str, **fields: Any) -> Message:
        """Ask the read-only port: `snapshot`, `events`, `live` or `signal`."""
        # A socket for each request, so that a late reply is never taken for the next one's.
        with self._connect(zmq.REQ, self._snapshot_address) as socket:
            # Sending waits too, once a handshake has been refused.
            socket.sndtimeo = socket.rcvtimeo = round(1000 * REQUEST_TIMEOUT_S)
            try:
                socket.send(encode({"request": name, **fields}))
                reply: Message = orjson.loads(socket.recv())
            except zmq.Again:
                hint = "is it running, and is this key on its allow-list?" if self._keys else "is it running?"
                raise FeedError(f"no answer from the service at {self._snapshot_address}; {hint}") from None
        if "error" in reply:
            raise FeedError(reply["error"])
        return reply

    def snapshot(self) -> Message:
        """The standing `alarms`, each source's `health`, and the `epoch` and `seq` that they reflect."""
        return self.request("snapshot")

    def receive(self, timeout_s: float = HEARTBEAT_S) -> Message | None:
        """The next message, or None. Catching up with a service that stops answering can take 2 s more."""
        end_s = time.monotonic() + timeout_s
        if self._subscriber is None:
            self._subscribe()
        assert self._subscriber is not None
        while not self._ready:
            now_s = time.monotonic()
            wait_s = min(end_s, self._heard_s + STALE_AFTER_S) - now_s
            if self._subscriber.poll(max(0, round(1000 * wait_s))):
                self._take(orjson.loads(self._subscriber.recv_multipart()[-1]))
                self._heard_s = time.monotonic()
            elif time.monotonic() >= self._heard_s + STALE_AFTER_S:
                # A subscriber can go deaf on a link that TCP still believes in.
                self._set_connected(False)
                self._subscribe()
            if not self._ready and time.monotonic() >= end_s:
                return None
        received = self._ready.popleft()
        if received["type"] == "alarm":
            self.cursor = cursor(received)
        return received

    def _connect(self, kind: int, address: Address) -> "zmq.Socket[bytes]":
        socket = self._context.socket(kind)
        socket.linger = 0
        socket.ipv6 = ":" in address.host
        if self._keys:
            socket.curve_secretkey, socket.curve_publickey = self._keys.secret, self._keys.public
            socket.curve_serverkey = self._keys.server
        socket.connect(f"tcp://{address}")
        return socket

    def _subscribe(self) -> None:
        if self._subscriber is not None:
            self._subscriber.close()
        self._subscriber = self._connect(zmq.SUB, self._feed_address)
        for prefix in "alarm.", "health.", "heartbeat", *self._topics:
            self._subscriber.subscribe(prefix)
        self._heard_s = time.monotonic()

    def _take(self, received: Message) -> None:
        is_alarm = received["type"] == "alarm"
        if not self.connected and time.monotonic() >= self._retry_s:
            self._catch_up()
        if self.connected and self._head and (is_alarm or received["type"] == "heartbeat"):
            epoch, seq = self._head
            if is_alarm and cursor(received) == (epoch, seq + 1):
                self._give_event(received)
            elif received["epoch"] != epoch or received["seq"] > seq:
                self._catch_up()
        if received["type"] == "health":
            self.health[received["source"]] = received
        if not is_alarm:
            self._give(received)

    def _catch_up(self) -> None:
        try:
            snapshot = self.snapshot()
            head = cursor(snapshot)
            after, ids = self._head, None
            if after is None:
                after, ids = (0, 0), [alarm["id"] for alarm in snapshot["alarms"]]
            elif after[0] > head[0]:
                # The service lost its journal and its clock went back: all of this run is new.
                after = head[0], 0
            missed: list[Message] = []
            while after < head and (page := self.request("events", after=after, ids=ids)["events"]):
                missed += [event for event in page if cursor(event) <= head]
                after = cursor(page[-1])
        except FeedError:
            # Said even if it was never reached: a firewall can pass the feed's port and not the other.
            self.connected = False
            self._ready.append(message("connection", time.time(), connected=False))
            self._retry_s = time.monotonic() + HEARTBEAT_S
            return
        self._set_connected(True)
        for event in missed:
            self._give(event)
        if self.cursor is None and not missed:
            self.cursor = head
        self._head = head
        self.alarms = {alarm["id"]: alarm for alarm in snapshot["alarms"]}
        self.health = {health["source"]: health for health in snapshot["health"]}

    def _give_event(self, event: Message) -> None:
        self._head = cursor(event)
        self.alarms[event["id"]] = event
        if event["state"] == "normal":
            del self.alarms[event["id"]]
        self._give(event)

    def _give(self, received: Message) -> None:
        if topic(received).startswith(self._topics):
            self._ready.append(received)

    def _set_connected(self, connected: bool) -> None:
        if connected != self.connected:
            self.connected = connected
            self._ready.append(message("connection", time.time(), connected=connected))
