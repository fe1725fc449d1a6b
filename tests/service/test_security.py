import json
import os
import signal
import socket
import stat

import psutil
import pytest
import zmq

from pdwatch.feed import Client, FeedError
from pdwatch.feed.commands import send_command
from pdwatch.feed.keys import Keys
from tests.service.harness import QUICK_RULES, Site, simulated_source
from tests.support import pdwatch, wait_for


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site"), QUICK_RULES + simulated_source(speed=3)) as site:
        site.wait_for_alarm(label="pd")
        yield site


def test_it_listens_on_loopback_alone(site):
    listening = [
        each.laddr for each in psutil.Process(site.process.pid).net_connections() if each.status == "LISTEN"
    ]
    assert sorted(map(tuple, listening)) == [("127.0.0.1", site.port), ("127.0.0.1", site.port + 1)]


def test_malformed_and_huge_requests_are_refused_and_the_service_goes_on(site):
    requests = [
        b"",
        b"\xff\xfe",
        b"[]",
        b"[" * 60_000,
        b'{"request": 5}',
        b'{"request": "events", "after": [1e400, -1]}',
        b'{"request": "events", "after": [18446744073709551615, 0]}',
        b'{"request": "live", "source": "nobody"}',
        b'{"command": "acknowledge", "request": "acknowledge", "id": 1}',
    ]
    with zmq.Context() as context, context.socket(zmq.DEALER) as link:
        link.linger, link.rcvtimeo = 0, 30_000
        link.connect(f"tcp://127.0.0.1:{site.port + 1}")
        for request in requests:
            link.send(request)
            assert json.loads(link.recv()).keys() == {"schema", "error"}
        link.send(b'{"request": "snapshot"}'.ljust(5_000_000))
        assert not link.poll(500)
    for port in site.port, site.port + 1:
        with socket.create_connection(("127.0.0.1", port)) as raw:
            raw.sendall(b"GET / HTTP/1.1\r\n\r\n" + bytes(range(256)))
    orders = [
        ("explode", {}),
        ("acknowledge", {"id": "one"}),
        ("acknowledge", {"id": 1, "note": "\x1b[2J"}),
        ("acknowledge", {"id": 1, "note": "x" * 100_000}),
        ("shelve", {"id": 1, "note": "for ever", "duration_s": 1e12}),
        ("shelve", {"id": 1, "note": " ", "duration_s": 1}),
    ]
    for command, fields in orders:
        with pytest.raises(FeedError):
            send_command(site.state_dir, command, **fields)
    assert site.snapshot()["alarms"][0]["state"] == "unacknowledged"


def test_only_those_who_can_read_the_state_folder_can_command(site):
    assert not stat.S_IMODE(site.state_dir.stat().st_mode) & 0o027
    assert not stat.S_IMODE((site.state_dir / "commands.sock").stat().st_mode) & 0o007


def test_a_request_ends_though_its_handshake_was_refused_before_it_was_sent(site, monkeypatch):
    def connect_and_dawdle(*arguments, connect=Client._connect):
        link = connect(*arguments)
        wait_for(lambda: not link.poll(0, zmq.POLLOUT))
        return link

    monkeypatch.setattr(Client, "_connect", connect_and_dawdle)
    monkeypatch.setattr("pdwatch.feed.client.REQUEST_TIMEOUT_S", 0.1)
    public, secret = zmq.curve_keypair()
    with Client(site.address, keys=Keys(public, secret, public)) as client, pytest.raises(FeedError):
        client.snapshot()


def test_curve_admits_only_listed_keys(tmp_path):
    for name in "service", "listed", "stranger":
        pdwatch("keys", name, "--out", tmp_path / "keys")
    assert "never overwritten" in pdwatch("keys", "service", "--out", tmp_path / "keys", expect=2).stderr
    assert stat.S_IMODE((tmp_path / "keys" / "service.key_secret").stat().st_mode) == 0o600
    (tmp_path / "allowed").mkdir()
    os.link(tmp_path / "keys" / "listed.key", tmp_path / "allowed" / "listed.key")
    server_key = tmp_path / "keys" / "service.key"

    def client(name):
        return Client(
            site.address, keys=name and Keys.load(tmp_path / "keys" / f"{name}.key_secret", server_key)
        )

    feed = 'key = "keys/service.key_secret"\nallow = "allowed"'
    with Site(tmp_path, simulated_source(speed=1), feed=feed) as site:
        with client("listed") as listed, client("stranger") as stranger, client(None) as keyless:
            for refused in stranger, keyless:
                refused.receive(0)
                with pytest.raises(FeedError):
                    refused.snapshot()
            assert next(message for message in listed if message["type"] == "window")["source"] == "generator"
            assert (stranger.receive(0.2), keyless.receive(0.2)) == (None, None)
        os.link(tmp_path / "keys" / "stranger.key", tmp_path / "allowed" / "stranger.key")
        site.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "reloaded" in site.log)
        remote = (
            "--address",
            site.address,
            "--key",
            tmp_path / "keys" / "stranger.key_secret",
            "--server-key",
            server_key,
        )
        assert "generator" in pdwatch("status", *remote).stdout
        assert site.stop() == 0
