"""Serves /metrics."""

import threading
import time
from collections.abc import Callable
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.core import Metric

from pdwatch.bridges.following import Follower
from pdwatch.bridges.listening import cannot_listen, family_of
from pdwatch.bridges.metrics import metrics
from pdwatch.config import Config
from pdwatch.config.section import Address


class _Collector:
    def __init__(self, follower: Follower) -> None:
        self._follower = follower

    def collect(self) -> list[Metric]:
        return metrics(self._follower.picture, time.monotonic())


class _Handler(WSGIRequestHandler):
    # The library's own server keeps a thread for ever for a client that connects and says nothing.
    timeout = 10

    def log_message(self, format: str, *args: object) -> None:
        pass


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, address: Address) -> None:
        self.address_family = family_of(address)
        super().__init__(address, _Handler)

    def handle_error(self, request: object, client_address: object) -> None:
        """Only a client's time-out or broken connection comes here. WSGI reports our own faults."""


def serve(config: Config, alive: Callable[[], None]) -> None:
    assert config.prometheus and config.prometheus.listen
    address = Address.parse(config.prometheus.listen)
    try:
        server = _Server(address)
    except OSError as error:
        raise cannot_listen("prometheus", address, error) from error
    with Follower(config.feed, alive) as follower:
        registry = CollectorRegistry(auto_describe=True)
        registry.register(_Collector(follower))
        server.set_app(make_wsgi_app(registry))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        while True:
            follower.step()
