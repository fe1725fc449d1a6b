"""A link to an MQTT 5 broker that mends itself, and the names of the topics on it."""

import math
import queue
import re
import socket
import ssl
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from pdwatch.config.bridges import MqttSettings
from pdwatch.errors import PdwatchError
from pdwatch.messages import Message, encode

KEEPALIVE_S = 10
LAST_RETRY_S = 4
SILENT_AFTER_INTERVALS = 3
_MAX_WAITING = 50_000

# Under <prefix>/<site>/.
STATUS, STANDING, HEALTH, ALARM, SIMULATED, ASK, JOURNAL = (
    "status",
    "standing",
    "health",
    "alarm",
    "simulated",
    "ask",
    "journal",
)


def topic_level(name: str) -> str:
    """Percent-encodes what would split a topic or act as a wildcard."""
    return re.sub(r"[%/+#]", lambda match: f"%{ord(match[0]):02X}", name)


class Up(NamedTuple):
    pass


class Down(NamedTuple):
    cause: str


class Receipt(NamedTuple):
    """The broker's answer to a subscription, or to a message sent with QoS 1."""

    number: int
    refusal: str | None


class Arrival(NamedTuple):
    topic: str
    payload: bytes
    retained: bool


News = Up | Down | Receipt | Arrival


class Link:
    """The library's thread does all that can block. What it learns comes through `news`."""

    def __init__(
        self,
        settings: MqttSettings,
        client_id: str,
        subscriptions: Sequence[str],
        will: tuple[str, Message] | None = None,
    ) -> None:
        self.is_up = False
        self._address, self._subscriptions = settings.address, subscriptions
        self._news: queue.SimpleQueue[News] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None
        self._refused = False
        # MQTT 3 acknowledges a message that its access rules throw away. MQTT 5 says so.
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=MQTTv5)
        if settings.username:
            client.username_pw_set(settings.username, settings.read_password())
        if context := settings.tls_context():
            client.tls_set_context(context)
        if will:
            client.will_set(will[0], encode(will[1]), qos=1, retain=True)
        client.reconnect_delay_set(1, LAST_RETRY_S)
        client.on_pre_connect, client.on_socket_open = self._on_attempt, self._on_socket
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_failure
        client.on_disconnect, client.on_publish = self._on_disconnect, self._on_receipt
        client.on_subscribe, client.on_message = self._on_subscribe, self._on_message
        client.connect_async(*self._address, keepalive=KEEPALIVE_S, clean_start=True)
        client.loop_start()

    def news(self, wait_s: float = 0.0) -> Iterator[News]:
        """What has come, waiting only for the first."""
        if self._thread and not self._thread.is_alive():
            raise PdwatchError(f"what answers at {self._address} does not speak MQTT 5")
        with suppress(queue.Empty):
            for _ in range(max(1, self._news.qsize())):
                item = self._news.get(timeout=wait_s)
                if isinstance(item, Up | Down):
                    self.is_up = isinstance(item, Up)
                yield item

    def publish(
        self,
        topic: str,
        fields: Message,
        *,
        qos: int = 1,
        retain: bool = False,
        expiry_s: float | None = None,
    ) -> int:
        """Its number. With QoS 1 the library sends it again, in order, until there is a receipt."""
        properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
        if expiry_s:
            properties.MessageExpiryInterval = math.ceil(expiry_s)
        return self._client.publish(topic, encode(fields), qos, retain, properties).mid

    def close(self, last_word: tuple[str, Message] | None = None) -> None:
        """If the last word does not get through at once, the will is left to speak."""
        if last_word:
            try:
                sent = self._client.publish(last_word[0], encode(last_word[1]), qos=1, retain=True)
                sent.wait_for_publish(0.5)
            except RuntimeError:  # not connected
                return
            if not sent.is_published():
                return
        self._client.disconnect()
        if self._thread:
            self._thread.join(0.2)

    def _on_attempt(self, *_: object) -> None:
        self._thread, self._refused = threading.current_thread(), False

    def _on_socket(self, _client: Client, _data: object, link: Any) -> None:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _on_connect(self, client: Client, _data: object, _flags: object, code: ReasonCode, _: object) -> None:
        if code.is_failure:
            old = code == "Unsupported protocol version"
            remedy = "it must speak MQTT 5" if old else "check the username and password"
            self._refuse(f"refuses the connection ({code}); {remedy}")
        else:
            client.subscribe([(topic, 1) for topic in self._subscriptions])

    def _on_subscribe(
        self, _client: Client, _data: object, number: int, codes: list[ReasonCode], _: object
    ) -> None:
        self._news.put(Up())
        self._news.put(Receipt(number, next((str(code) for code in codes if code.is_failure), None)))

    def _on_failure(self, *_: object) -> None:
        # The library passes no cause, but calls this while it handles the exception.
        error = sys.exception()
        if isinstance(error, ssl.SSLCertVerificationError):
            self._refuse(f"is not trusted ({error.verify_message}); check ca_file and the host name")
        else:
            self._refuse(f"is out of reach ({getattr(error, 'strerror', None) or 'no answer'})")

    def _on_disconnect(
        self, _client: Client, _data: object, _flags: object, code: ReasonCode, _: Any
    ) -> None:
        if not self._refused:
            self._refuse(f"is lost ({'connection closed' if code == 'Unspecified error' else code})")

    def _refuse(self, cause: str) -> None:
        self._refused = True
        self._news.put(Down(f"the broker at {self._address} {cause}"))

    def _on_receipt(self, _client: Client, _data: object, number: int, code: ReasonCode, _: object) -> None:
        self._news.put(Receipt(number, str(code) if code.is_failure else None))

    def _on_message(self, _client: Client, _data: object, received: MQTTMessage) -> None:
        # Dropping is safe: state is sent again, and a missing event is noticed and asked for.
        if self._news.qsize() < _MAX_WAITING:
            self._news.put(Arrival(received.topic, bytes(received.payload), received.retain))
