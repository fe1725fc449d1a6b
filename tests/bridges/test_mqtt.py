import json
import signal
import subprocess
from urllib.parse import unquote

import pytest

from pdwatch.messages import cursor
from tests.bridges.peers import Listener, Mosquitto, Watch, Webhook, places
from tests.bridges.plant import AWKWARD, Plant
from tests.support import ROOT, wait_for

pytestmark = pytest.mark.debian("mosquitto")
PASSWORD = "correct horse battery"


def delivered(plant):
    return places(plant.config.service.state_dir, "mqtt").get("delivered")


def test_topics_and_retained_state(tmp_path):
    with Mosquitto(tmp_path) as broker, Listener(broker.port) as live:
        with Plant(tmp_path, broker.table("north"), [AWKWARD]) as plant:
            plant.raise_alarm(AWKWARD)
            plant.raise_alarm(AWKWARD, simulated=True)
            wait_for(lambda: any(each["last"][1] == 2 for each in live.on("pdwatch/north/standing")))
            (real,) = [each for each in live.messages if each.topic.startswith("pdwatch/north/alarm/")]
            assert (real.qos, real.retain) == (1, False)
            assert [unquote(level) for level in real.topic.split("/")[3:]] == [AWKWARD]
            assert json.loads(real.payload).items() >= {**plant.events[0], "site": "north"}.items()
            assert live.on("pdwatch/north/simulated/")[0]["previous"] == list(cursor(plant.events[0]))
            with Listener(broker.port) as late:
                retained = wait_for(lambda: len(late.messages) >= 3 and late.messages[:3])
            assert all(each.retain for each in retained)
            assert late.on("pdwatch/north/status")[0]["online"]
            assert len(late.on("pdwatch/north/standing")[0]["alarms"]) == 2
            expiring = [each for each in retained if hasattr(each.properties, "MessageExpiryInterval")]
            assert sorted(each.topic.split("/")[2] for each in expiring) == ["health", "status"]
            for junk in b"", b"[", b'{"after": [0, 0], "reply": "#"}', b'{"after": [-1, 0], "reply": "me"}':
                live.client.publish("pdwatch/north/ask", junk)
            live.client.publish("pdwatch/north/ask", b'{"after": [0, 0], "reply": "me"}')
            (page,) = wait_for(lambda: live.on("pdwatch/north/journal/"))
            assert page["events"] == plant.events
        wait_for(lambda: not live.on("pdwatch/north/status")[-1]["online"])


def test_an_outage_that_outlasts_the_service_loses_nothing(tmp_path):
    with Mosquitto(tmp_path) as broker:
        with Plant(tmp_path, "") as old:
            old.come_and_go()
        broker.stop()
        with Plant(tmp_path, broker.table("north")) as first:
            wait_for(lambda: delivered(first))
            first.come_and_go(200)
        broker.start()
        with Listener(broker.port, "+/+/alarm/#") as live:
            with Plant(tmp_path, broker.table("north")) as second:
                second.come_and_go()
                wait_for(lambda: delivered(second) == cursor(second.events[-1]))
            with Plant(tmp_path, broker.table("north")) as third:
                third.come_and_go()
                wait_for(lambda: len(live.messages) >= 606)
            assert list(map(cursor, live.on(""))) == list(
                map(cursor, first.events + second.events + third.events)
            )
            with (
                Plant(tmp_path, broker.table("north")) as fourth,
                Watch("--fleet", "--config", fourth.path, "--history", "--json", "--topic", "alarm") as watch,
            ):
                wait_for(lambda: len(watch.seen(type="alarm")) >= 609)
            assert [each["seq"] for each in watch.seen(type="alarm")] == list(range(1, 610))
            assert not watch.seen(type="gap") + watch.seen(type="health")


def test_events_sent_to_a_frozen_broker_are_sent_again(tmp_path):
    with (
        Mosquitto(tmp_path) as broker,
        Plant(tmp_path, broker.table("north")) as plant,
        Watch("--broker", broker.url, "--json") as watch,
    ):
        wait_for(lambda: watch.seen(online=True))
        broker.process.send_signal(signal.SIGSTOP)
        plant.come_and_go(20)
        broker.stop(signal.SIGKILL)
        broker.start()
        wait_for(lambda: len(watch.seen(type="alarm")) >= 60)
        assert list(map(cursor, watch.seen(type="alarm"))) == list(map(cursor, plant.events))


def test_a_frozen_service_is_offline_until_it_thaws(tmp_path):
    with (
        Mosquitto(tmp_path) as broker,
        Listener(broker.port, "+/+/status") as live,
        Plant(tmp_path, broker.table("north")) as plant,
    ):
        wait_for(lambda: live.messages)
        with plant.lock:
            wait_for(lambda: live.on("")[-1]["reason"] == "its service does not answer")
        wait_for(lambda: live.on("")[-1]["online"])


def test_a_peer_that_is_no_broker_is_named(tmp_path, capfd, caplog):
    with Webhook() as web, Plant(tmp_path, f'[mqtt]\nsite = "n"\nbroker = "mqtts://127.0.0.1:{web.port}"'):
        logged = wait_for(lambda: capfd.readouterr().err)
    assert f"the broker at 127.0.0.1:{web.port}" in logged
    assert "Traceback" not in logged + caplog.text


@pytest.fixture
def guarded(tmp_path):
    """The broker of config/fleet, with its TLS, passwords and access rules."""
    (tmp_path / "certs").mkdir()
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout certs/broker.key -out certs/broker.pem"
    request = f"openssl req -x509 {key} -subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(request.split(), cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "pdwatch.passwords").write_text(f"north:{PASSWORD}\nwatcher:{PASSWORD}\n")
    subprocess.run(["mosquitto_passwd", "-U", tmp_path / "pdwatch.passwords"], check=True)
    (tmp_path / "password").write_text(f"{PASSWORD}\r\n")
    (tmp_path / "pdwatch.acl").write_text((ROOT / "config/fleet/pdwatch.acl").read_text())
    settings = (ROOT / "config/fleet/mosquitto.conf").read_text().replace("/etc/mosquitto", str(tmp_path))
    with Mosquitto(tmp_path, settings) as broker:
        broker.url = broker.url.replace("mqtt:", "mqtts:")
        yield broker


@pytest.mark.debian("openssl")
def test_the_shipped_broker_with_tls_and_passwords(tmp_path, guarded, capfd):
    login = 'ca_file = "certs/broker.pem"\nusername = "north"\npassword_file = "password"'
    with Plant(tmp_path, guarded.table("north", login)) as plant:
        plant.come_and_go()
        wait_for(lambda: delivered(plant) == cursor(plant.events[-1]))
        options = "--username", "watcher", "--password-file", tmp_path / "password", "--history"
        with Watch("--broker", guarded.url, "--ca-file", tmp_path / "certs/broker.pem", *options) as watch:
            wait_for(lambda: "ALARM 1 acknowledged" in watch.text)
    assert PASSWORD not in watch.text + capfd.readouterr().err


@pytest.mark.debian("openssl")
@pytest.mark.parametrize(
    ("site", "login", "complaint"),
    [
        ("north", f'password = "{PASSWORD}"', "is not trusted"),
        (
            "north",
            f'password = "{PASSWORD}!"\nca_file = "certs/broker.pem"',
            "check the username and password",
        ),
        ("south", f'password = "{PASSWORD}"\nca_file = "certs/broker.pem"', "check its ACL"),
    ],
)
def test_a_refusal_is_named_and_the_events_wait(tmp_path, guarded, capfd, site, login, complaint):
    with Plant(tmp_path, guarded.table(site, f'username = "north"\n{login}')) as plant:
        plant.raise_alarm()
        logged = wait_for(lambda: capfd.readouterr().err)
        assert wait_for(lambda: delivered(plant)) == (plant.board.epoch, 0)
    assert complaint in logged
    assert PASSWORD not in logged
