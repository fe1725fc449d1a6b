"""A real `pdwatch run` on free loopback ports, for tests and benchmarks."""

import json
import os
import random
import signal
import socket
import subprocess
import time
from contextlib import ExitStack

import psutil
import zmq

from pdwatch.config import load_config
from pdwatch.feed import Client, FeedError
from tests.support import PDWATCH, json_lines, pdwatch, wait_for

# Rules that fire after seconds of signal, so that a test need not play a minute of it.
QUICK_RULES = """
[rules]
clear_s = 6
arcing = { span_s = 2 }
discharge = { span_s = 3 }
"""


def free_port(count=1):
    """The first of `count` free ports in a row, below the range that outgoing connections take."""
    while True:
        first = random.SystemRandom().randrange(10_000, 32_000)
        try:
            with ExitStack() as stack:
                for port in range(first, first + count):
                    stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
        except OSError:
            continue
        return first


def simulated_source(name="generator", scenario='[{ labels = ["pd"] }]', speed=10, extra=""):
    head = f'[[source]]\nname = {json.dumps(name)}\ndriver = "simulated"\n'
    return f"{head}speed = {speed}\nscenario = {scenario}\n{extra}\n"


class Site:
    """`with Site(tmp_path, toml) as site:` starts it and waits until it answers.

    `toml` holds the sources and any tables but [service], [feed] and [web], which take further
    lines from the arguments of those names.
    """

    def __init__(self, folder, toml, *, service="", feed="", web="enabled = false", env=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.config = folder / "pdwatch.toml"
        self.state_dir = folder / "state"
        self.log_path = folder / "service.log"
        self.port = free_port(2)
        self.address = f"tcp://127.0.0.1:{self.port}"
        self.env = {**os.environ, **(env or {})}
        self.process = self._feed = None
        self._head = f'[service]\n{service}\n[feed]\npublish = "{self.address}"\n{feed}\n[web]\n{web}\n'
        self.write(toml)

    def write(self, toml):
        self.config.write_text(self._head + toml, "utf-8")

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.stop(signal.SIGKILL)
            raise

    def __exit__(self, *_):
        self.stop()

    def start(self, wait=True, command=PDWATCH):
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(
                [*command, "run", "--config", self.config], stderr=log, env=self.env
            )
        if wait:
            wait_for(self._answers, 200)
        return self

    def _answers(self):
        assert self.process.poll() is None, self.log
        try:
            return self.snapshot()
        except FeedError:
            return None

    def stop(self, how=signal.SIGTERM):
        """Its exit status."""
        if self.process.poll() is None:
            self.process.send_signal(how)
            self.process.send_signal(signal.SIGCONT)
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()

    @property
    def log(self):
        return self.log_path.read_text()

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def client(self, **options):
        self._feed = self._feed or load_config(self.config).feed
        return Client.from_settings(self._feed, **options)

    def snapshot(self):
        with self.client() as client:
            return client.snapshot()

    def events(self):
        with self.client() as client:
            return client.request("events", after=(0, 0))["events"]

    def wait_for_alarm(self, deadline_s=90, **fields):
        """The first standing alarm that has these values."""
        return self._wait_for("alarms", fields, deadline_s)

    def wait_for_health(self, cause=None, deadline_s=90, **fields):
        return self._wait_for("health", fields, deadline_s, cause)

    def _wait_for(self, part, fields, deadline_s, cause=None):
        end_s = time.monotonic() + deadline_s
        while True:
            seen = (self._answers() or {}).get(part, [])
            for each in seen:
                if fields.items() <= each.items() and (cause is None or cause in each["causes"]):
                    return each
            assert time.monotonic() < end_s, f"no {cause or ''} {fields} in {seen}\n{self.log}"
            time.sleep(0.1)

    def command(self, *arguments, **options):
        return pdwatch(*arguments, "--config", self.config, **options)

    def json(self, *arguments):
        return json_lines(self.command(*arguments, "--json").stdout)


class Subscriber:
    """Plain pyzmq, as a user's program would be."""

    def __init__(self, address, topic=""):
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.SUB)
        self._socket.rcvtimeo, self._socket.rcvhwm = 120_000, 0
        self._socket.subscribe(topic)
        self._socket.connect(address)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._context.destroy(linger=0)

    def receive(self):
        """The topic and the message."""
        topic, body = self._socket.recv_multipart()
        return topic.decode(), json.loads(body)

    def drain(self):
        """The messages that have already arrived."""
        return [self.receive()[1] for _ in iter(lambda: self._socket.poll(20), 0)]

    def __iter__(self):
        while True:
            yield self.receive()[1]
