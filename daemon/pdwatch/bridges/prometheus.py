"""Serves /metrics."""

import socket
import threading
import time
from collections.abc import Callable
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.core import Metric

from pdwatch.bridges.following import Follower
from pdwatch.bridges.metrics import metrics
from pdwatch.config import Config
from pdwatch.config.listening import listen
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

    def __init__(self, listener: socket.socket) -> None:
        # Its own binding would look the address up in DNS, which is slow on a PC with none.
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.server_name, self.server_port = listener.getsockname()[:2]
        self.setup_environ()

    def handle_error(self, request: object, client_address: object) -> None:
        """Only a client's time-out or broken connection comes here. WSGI reports our own faults."""


def serve(config: Config, alive: Callable[[], None]) -> None:
    assert config.prometheus and config.prometheus.listen
    server = _Server(listen(Address.parse(config.prometheus.listen), "[prometheus] listen"))
    with Follower(config.feed, alive) as follower:
        registry = CollectorRegistry(auto_describe=True)
        registry.register(_Collector(follower))
        server.set_app(make_wsgi_app(registry))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        while True:
            follower.step()
