"""The service's side of the feed: the publisher, and the port that answers read-only requests."""

import socket
from collections.abc import Callable
from typing import Any

import orjson
import zmq

from pdwatch.config.feed import FeedSettings, feed_addresses
from pdwatch.config.section import Address
from pdwatch.errors import PdwatchError
from pdwatch.feed.keys import Keys, allowed_keys
from pdwatch.messages import SCHEMA, Message, encode, topic

MAX_REQUEST_BYTES = 65_536
# Several seconds of a busy feed for each subscriber. Past that its messages are dropped, not queued.
_QUEUED_MESSAGES = 10_000
_LINGER_MS = 300
_ZAP_DOMAIN = "pdwatch"


def answer_request(data: bytes, handle: Callable[[Message], Message]) -> bytes:
    """The reply to a request, which is an `error` if the request is malformed or refused."""
    try:
        request = orjson.loads(data)
        if not isinstance(request, dict):
            raise PdwatchError("a request is a JSON object")
        reply = handle(request)
    except orjson.JSONDecodeError:
        reply = {"error": "a request is UTF-8 JSON"}
    except PdwatchError as error:
        reply = {"error": str(error)}
    return encode({"schema": SCHEMA, **reply})


class _AllowList:
    """pyzmq's interface for judging a client's key."""

    def __init__(self) -> None:
        self.keys: set[bytes] = set()

    def callback(self, _domain: str, key: bytes) -> bool:
        return key in self.keys


class FeedServer:
    """Not thread-safe: the service holds its lock around `publish`, and answers on one thread."""

    def __init__(self, settings: FeedSettings) -> None:
        self._settings = settings
        self._keys = Keys.load(settings.key, settings.key) if settings.key else None
        self._allowed = _AllowList()
        self.reload_allow_list()
        self._context = zmq.Context()
        self._authenticator = None
        if self._keys:
            from zmq.auth.thread import ThreadAuthenticator

            self._authenticator = ThreadAuthenticator(self._context)
            self._authenticator.configure_curve_callback(_ZAP_DOMAIN, self._allowed)
            self._authenticator.start()
        publish, snapshot = feed_addresses(settings.publish, settings.snapshot)
        try:
            self._publisher = self._bind(zmq.PUB, publish, _QUEUED_MESSAGES, "publish")
            self.requests = self._bind(zmq.ROUTER, snapshot, 16, "snapshot")
        except PdwatchError:
            self.close()
            raise

    def reload_allow_list(self) -> None:
        """It applies to new connections. The service's own key is always on it, for clients on this PC."""
        if self._keys and self._settings.allow:
            self._allowed.keys = {self._keys.public, *allowed_keys(self._settings.allow)}

    def publish(self, message: Message) -> None:
        self._publisher.send(topic(message).encode(), zmq.SNDMORE)
        self._publisher.send(encode(message))

    def answer(self, handle: Callable[[Message], Message]) -> None:
        """Take one waiting request. A client that does not read its replies loses them."""
        *envelope, data = self.requests.recv_multipart()
        self.requests.send_multipart([*envelope[:3], answer_request(data, handle)])

    def close(self) -> None:
        if self._authenticator:
            self._authenticator.stop()
        self._context.destroy(_LINGER_MS)

    def _bind(self, kind: int, address: Address, queued: int, setting: str) -> "zmq.Socket[Any]":
        bound = self._context.socket(kind)
        bound.sndhwm = queued
        bound.maxmsgsize = MAX_REQUEST_BYTES
        bound.tcp_keepalive = 1
        bound.ipv6 = ":" in address.host
        if self._keys:
            bound.curve_secretkey, bound.curve_publickey = self._keys.secret, self._keys.public
            bound.curve_server = True
            # Without this, a client is admitted whenever the authenticator is not running.
            bound.zap_domain, bound.zap_enforce_domain = _ZAP_DOMAIN.encode(), 1
        try:
            # ZeroMQ binds to numbers and interfaces, not to host names.
            host = address.host if bound.ipv6 else socket.gethostbyname(address.host)
            bound.bind(f"tcp://{Address(host, address.port)}")
        except (zmq.ZMQError, OSError) as error:
            bound.close()
            cause = zmq.strerror(error.errno) if isinstance(error, zmq.ZMQError) and error.errno else error
            raise PdwatchError(f"cannot listen at {address} ([feed] {setting}): {cause}") from error
        return bound
