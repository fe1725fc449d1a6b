"""The programs at the far end of each bridge, on free loopback ports."""

import email
import email.policy
import getpass
import json
import re
import signal
import socket
import subprocess
import threading
import time
import urllib.request
from contextlib import AbstractContextManager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5
from prometheus_client.parser import text_string_to_metric_families

from tests.service.harness import free_port
from tests.support import PDWATCH, wait_for


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


def mbpoll(port, first, *options, values=()):
    command = ["mbpoll", "-1", "-0", "-o", "10", "-p", port, "-r", first, *options, "127.0.0.1", *values]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True)


def registers(port, first=0, count=20, table=4):
    """By offset from `first`. Empty if they cannot be read."""
    printed = mbpoll(port, first, "-a", 1, "-c", count, "-t", table).stdout
    return {int(at) - first: int(word) for at, word in re.findall(r"^\[(\d+)\]:\s+(\d+)", printed, re.M)}


def fetch(port, path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), direct.open(f"http://127.0.0.1:{port}{path}", timeout=10) as reply:
        return reply.read().decode()
    return ""


def values(text, name, **labels):
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return [each.value for each in samples if each.name == name and labels.items() <= each.labels.items()]


class Mosquitto(AbstractContextManager):
    """Without `settings` it keeps nothing on disk, so a restart loses all that it had acknowledged."""

    def __init__(self, folder, settings="listener 8883\nallow_anonymous true\nset_tcp_nodelay true"):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._path = folder / "mosquitto.conf"
        settings = settings.replace("listener 8883", f"listener {self.port} 127.0.0.1")
        self._path.write_text(f"{settings}\nuser {getpass.getuser()}\npersistence_location {folder}/\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)

    def start(self):
        self.process = subprocess.Popen(["/usr/sbin/mosquitto", "-c", self._path], stderr=subprocess.DEVNULL)
        wait_for(lambda: listens(self.port))

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.wait()

    def table(self, site, extra=""):
        return f'[mqtt]\nbroker = "{self.url}"\nsite = "{site}"\n{extra}\n'


class Listener(AbstractContextManager):
    """Plain paho, as a user's program would be."""

    def __init__(self, port, topic="#"):
        self.messages = []
        subscribed = threading.Event()
        self.client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda _client, _data, received: self.messages.append(received)
        self.client.connect("127.0.0.1", port)
        self.client.subscribe(topic, 1)
        self.client.loop_start()
        assert subscribed.wait(30)

    def __exit__(self, *_):
        self.client.disconnect()

    def on(self, start):
        return [json.loads(each.payload) for each in list(self.messages) if each.topic.startswith(start)]


class Watch(AbstractContextManager):
    """`pdwatch watch`, with the time at which each line came."""

    def __init__(self, *arguments):
        self.lines, self.times_s = [], []
        self.process = subprocess.Popen(
            [*PDWATCH, "watch", *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        threading.Thread(target=self._read, daemon=True).start()

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        assert "Traceback" not in self.text, self.text

    def _read(self):
        with self.process.stdout as output:
            for line in output:
                self.times_s.append(time.time())
                self.lines.append(line)

    @property
    def text(self):
        return "".join(self.lines)

    def seen(self, **fields):
        messages = (json.loads(line) for line in list(self.lines) if line.startswith("{"))
        return [each for each in messages if fields.items() <= each.items()]


class Webhook(AbstractContextManager):
    """It answers with `status`, and keeps what it accepted."""

    def __init__(self, status=200):
        self.status, self.posts, self.times_s, self.tries = status, [], [], 0
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), hook.status
                hook.tries += 1
                if status == 200:
                    hook.times_s.append(time.time())
                    hook.posts.append(body)
                self.send_response(status)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port
        self.url = f"json://127.0.0.1:{self.port}/hook"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Mailbox(AbstractContextManager):
    def __init__(self):
        self.mails, self.times_s, self.closed, self.refusals = [], [], set(), 0
        port = free_port()
        self.url = f"mailto://127.0.0.1:{port}?from=pdwatch@example.com&to=duty@example.com"
        self._controller = Controller(self, "127.0.0.1", port, server_hostname="localhost", ready_timeout=60)
        self._controller.start()

    def __exit__(self, *_):
        self._controller.stop()

    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        if address in self.closed:
            self.refusals += 1
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, _session, envelope):
        self.times_s.append(time.time())
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


def mute_peer():
    """A socket that completes connections and never says a word."""
    return socket.create_server(("127.0.0.1", 0))


def recipient(name, url, extra=""):
    return f'[[notify.to]]\nname = "{name}"\nurl = "{url}"\n{extra}\n'


def places(state_dir, bridge):
    """How far a bridge has noted that each of its peers has got."""
    path = state_dir / "bridges" / f"{bridge}.json"
    stored = json.loads(path.read_text())["values"] if path.exists() else {}
    return {name: tuple(place) for name, place in stored.items()}
