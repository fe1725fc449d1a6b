"""E-mail, chat and webhooks, through Apprise."""

import hashlib
import logging
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from functools import partial
from urllib.parse import unquote

import apprise

from pdwatch.bridges.digest import Digest, Notice
from pdwatch.bridges.following import Follower, Reader
from pdwatch.config import Config
from pdwatch.config.bridges import Recipient
from pdwatch.errors import PdwatchError
from pdwatch.messages import Cursor, cursor
from pdwatch.store.memory import remembered_cursors

log = logging.getLogger(__name__)

# Apprise's time-outs are for each read, so a peer that trickles can hold a thread for ever.
_STUCK_S = 300.0
_IDLE_STEP_S, _BUSY_STEP_S = 0.25, 0.05
# They render Markdown whatever they are sent, and Apprise escapes text only for a format that it expects.
_ALWAYS_MARKDOWN = ("Discord", "Guilded", "Mattermost", "Zulip")
# Where Apprise's services keep the addresses of a URL that has several.
_ADDRESS_LISTS = ("targets", "channels", "rooms", "topics")
_TYPES = {
    "low": apprise.NotifyType.INFO,
    "medium": apprise.NotifyType.WARNING,
    "high": apprise.NotifyType.FAILURE,
}

Send = Callable[[Notice], str | None]


def site_name(config: Config) -> str:
    return (
        (config.notify and config.notify.site) or (config.mqtt and config.mqtt.site) or socket.gethostname()
    )


def _by_address(recipient: Recipient) -> list[tuple[str, apprise.NotifyBase]]:
    """A service for each address of the URL, and a mark that tells it from the others.

    Apprise fails a message that one address refuses, and each retry would go to all of them.
    """
    whole = recipient.channel()
    for name in _ADDRESS_LISTS:
        addresses = getattr(whole, name, None)
        if isinstance(addresses, list) and len(addresses) == len(whole) > 1:
            parts = [(address, recipient.channel()) for address in addresses]
            for address, service in parts:
                setattr(service, name, [address])
            return [(f" #{hashlib.sha256(repr(each).encode()).hexdigest()[:8]}", its) for each, its in parts]
    return [("", whole)]


class Channel:
    def __init__(self, recipient: Recipient, service: apprise.NotifyBase | None = None) -> None:
        """`service` stands for one of the recipient's addresses."""
        # It warns of a malformed reply by quoting the whole URL.
        logging.getLogger("urllib3").propagate = False
        service = recipient.channel() if service is None else service
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
            # A chat service would refuse a long message at every try.
            service.overflow_mode = apprise.OverflowMode.SPLIT
        if service.service_name in _ALWAYS_MARKDOWN:
            service.notify_format = apprise.NotifyFormat.MARKDOWN
        self._apprise = apprise.Apprise(service, asset=service.asset)
        url = re.sub(r"[?&]\w+=", " ", recipient.read_url().partition("://")[2])
        self._secrets = {
            part for text in (url, unquote(url)) for part in re.split(r"[\s:/@?&=#]", text) if part
        }

    def send(self, notice: Notice) -> str | None:
        """Why it failed, or None. The cause holds no part of the URL."""
        complaints: list[str] = []
        try:
            if self._apprise.notify(
                notice.body,
                notice.title,
                _TYPES[notice.priority],
                body_format=apprise.NotifyFormat.TEXT,
                log_callback=lambda entry, _: complaints.append(entry.message),
                log_level=logging.WARNING,
            ):
                return None
        except Exception as error:  # its text may quote the URL
            return type(error).__name__
        words = complaints[0].split() if complaints else ["no cause given"]
        return " ".join("***" if self._is_secret(word) else word for word in words).rstrip(".")[:300]

    def _is_secret(self, word: str) -> bool:
        # A part as short as "me" or "1" is in too many words to hide them all.
        return any(part in word if len(part) > 3 else part in re.split(r"\W", word) for part in self._secrets)


class _Courier:
    """Each address has its own place in the journal and its own thread, so that no outage spreads."""

    def __init__(self, name: str, send: Send, digest: Digest, follower: Follower, delivered: Cursor) -> None:
        self.name, self.delivered = name, delivered
        self.sending: Future[str | None] | None = None
        self._send, self._digest = send, digest
        self._reader, self._read = Reader(follower, delivered), delivered
        self._since_s = 0.0
        self._failure: str | None = None

    def step(self) -> None:
        if self.sending and not self.sending.done():
            if time.monotonic() - self._since_s > _STUCK_S:
                raise PdwatchError(f"a message to {self.name} has hung for {_STUCK_S:g} s")
            return
        if self.sending:
            self._settle(self.sending.result())
            self.sending = None
        events = self._reader.read()
        for event in events:
            self._digest.add(event)
            self._read = cursor(event)
        if not self._digest:
            self.delivered = self._read
        # A backlog is read to its end first, so that it makes one message.
        elif not (events and self._reader.is_behind) and self._digest.is_due(time.monotonic()):
            self._start(self._digest.notice())

    def _start(self, notice: Notice) -> None:
        outcome: Future[str | None] = Future()
        self.sending, self._since_s = outcome, time.monotonic()
        # Not an executor: Python waits for an executor's threads at exit.
        threading.Thread(target=lambda: outcome.set_result(self._send(notice)), daemon=True).start()

    def _settle(self, failure: str | None) -> None:
        if failure is None:
            self._digest.sent(time.monotonic())
            self.delivered = self._read
            if self._failure:
                log.info("notify: %s is reached again, and has what waited", self.name)
        else:
            self._digest.failed(time.monotonic())
            if not self._failure:
                log.warning("notify: cannot reach %s: %s; trying again", self.name, failure)
        self._failure = failure


def _couriers(
    recipient: Recipient, site: str, follower: Follower, stored: Mapping[str, Cursor]
) -> Iterator[_Courier]:
    turn = threading.Lock()  # mail servers admit few connections from one user

    def send(channel: Channel, notice: Notice) -> str | None:
        with turn:
            return channel.send(notice)

    for mark, service in _by_address(recipient):
        name, digest = recipient.name + mark, Digest(recipient, site)
        delivered = follower.resume_from(stored.get(name) or stored.get(recipient.name))
        yield _Courier(name, partial(send, Channel(recipient, service)), digest, follower, delivered)


def serve(config: Config, alive: Callable[[], None]) -> None:
    assert config.notify
    memory, stored = remembered_cursors(config.service.state_dir, "notify")
    with Follower(config.feed, alive) as follower:
        follower.wait_for_service()
        teams = {
            recipient.name: list(_couriers(recipient, site_name(config), follower, stored))
            for recipient in config.notify.to
        }
        couriers = [courier for team in teams.values() for courier in team]
        while True:
            for courier in couriers:
                courier.step()
            # An address that is added later begins where the recipient's others have got to.
            furthest = {name: max(courier.delivered for courier in team) for name, team in teams.items()}
            memory.keep(furthest | {courier.name: courier.delivered for courier in couriers})
            follower.step(_BUSY_STEP_S if any(courier.sending for courier in couriers) else _IDLE_STEP_S)
