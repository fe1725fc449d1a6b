import json
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from prometheus_client import generate_latest

from pdwatch.bridges.following import Picture
from pdwatch.bridges.metrics import FAMILIES, metrics
from tests.bridges.peers import fetch, values
from tests.bridges.plant import AWKWARD, Plant, Script, health
from tests.service.harness import free_port
from tests.support import ROOT, wait_for

FLEET = ROOT / "config" / "fleet"


def exposed(alarms=(), now_s=100, **fields):
    class Collector:
        def collect(self):
            seen = Picture({"generator": health("generator", **fields)}, tuple(alarms), 1, 100, True)
            return metrics(seen, now_s)

    return generate_latest(Collector()).decode()


def promtool(*arguments, **options):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_values():
    text = exposed()
    expected = {"up": 1, "level_decibels": -42.5, "pulse_rate_hertz": 120, "rule_nearness_ratio": 0.25}
    expected |= {"results_total": 7, "overflows_total": 2, "restarts_total": 1, "analysis_seconds_total": 0.5}
    assert {name: values(text, f"pdwatch_{name}") for name in expected} == {
        k: [v] for k, v in expected.items()
    }
    assert values(text, "pdwatch_alarm_active") == [0] * 5


def test_a_missing_number_has_no_sample():
    text = exposed(level_db=None, data_age_s=None)
    assert values(text, "pdwatch_level_decibels") == values(text, "pdwatch_last_data_timestamp_seconds") == []


def test_a_silent_service_is_a_failure_that_holds_its_alarms():
    script = Script()
    script.raise_alarm()
    text = exposed(script.events, now_s=104)
    assert values(text, "pdwatch_up") == values(text, "pdwatch_health", state="normal") == [0]
    assert values(text, "pdwatch_health", state="failure") == values(text, "pdwatch_alarm_active") == [1]
    assert values(text, "pdwatch_level_decibels") == []


def test_the_manual_has_every_metric():
    manual = (ROOT / "docs" / "bridges.md").read_text()
    assert [name for name in FAMILIES if f"`pdwatch_{name}`" not in manual] == []


@pytest.mark.debian("prometheus")
def test_alert_rules():
    promtool("check", "config", FLEET / "prometheus.yml")
    promtool("test", "rules", Path(__file__).with_name("alerts_test.yml"))


@pytest.mark.debian("prometheus")
def test_prometheus_scrapes_it_and_pages_for_real_alarms_only(tmp_path):
    port, its_port = free_port(), free_port()
    folder = shutil.copytree(FLEET, tmp_path / "fleet")
    settings = folder / "prometheus.yml"
    settings.write_text(settings.read_text().replace("15s", "500ms"))
    (folder / "sites.yml").write_text(f'- targets: ["127.0.0.1:{port}"]\n  labels: {{ site: north }}')
    command = ["prometheus", f"--config.file={settings}", f"--web.listen-address=127.0.0.1:{its_port}"]
    with (
        Plant(tmp_path, f'[prometheus]\nlisten = "127.0.0.1:{port}"', [AWKWARD]) as plant,
        subprocess.Popen([*command, f"--storage.tsdb.path={tmp_path}/db"], stderr=subprocess.DEVNULL) as peer,
    ):
        try:
            plant.raise_alarm("rehearsal", simulated=True)
            plant.raise_alarm(AWKWARD, "arcing", "high")
            wait_for(lambda: len(values(fetch(port, "/metrics"), "pdwatch_alarms")) == 2)
            with socket.create_connection(("127.0.0.1", port)):  # a client that says nothing
                promtool("check", "metrics", input=fetch(port, "/metrics"))
            reply = wait_for(lambda: '"firing"' in (text := fetch(its_port, "/api/v1/alerts")) and text)
        finally:
            peer.kill()
    (alert,) = [each for each in json.loads(reply)["data"]["alerts"] if each["state"] == "firing"]
    assert alert["labels"]["severity"] == "critical"
    assert alert["annotations"]["summary"] == f"north: high priority arcing alarm on {AWKWARD}"
