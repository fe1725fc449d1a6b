"""A dashboard or bridge that cannot work is refused at start-up, or shows in every source's health."""

import socket

import pytest

from pdwatch.config import Config
from pdwatch.config.section import Address
from pdwatch.service.companions import companion_problems, companions
from tests.service.harness import Site, free_port, simulated_source


def remember_slots(site, text):
    (site.state_dir / "bridges").mkdir(parents=True)
    (site.state_dir / "bridges" / "modbus.json").write_text(text)


def test_what_the_configuration_shows_is_refused_at_start_up(tmp_path):
    listen = f'listen = "127.0.0.1:{free_port()}"'
    toml = f"[modbus]\n{listen}\nslots = {{ new = 1 }}\n" + simulated_source("old") + simulated_source("new")
    site = Site(tmp_path, toml, web=f'{listen}\ncertificate = "pdwatch.toml"\nkey = "pdwatch.toml"')
    remember_slots(site, '{"version": 1, "values": {"old": 1}}')
    complaints = site.command("run", expect=2, timeout=120).stderr
    for cause in (
        "must be a PEM certificate",
        "slot 1, which is that of 'old'",
        "dashboard and Modbus are both",
    ):
        assert cause in complaints


def test_a_missing_certificate_matters_only_to_a_dashboard_that_runs(tmp_path):
    web = {"certificate": tmp_path / "pem", "key": tmp_path / "key"}
    ((subject, problem),) = companion_problems(Config(web=web))
    assert (subject, "No such file" in problem) == ("dashboard", True)
    assert companion_problems(Config(web={**web, "enabled": False})) == []


@pytest.mark.parametrize(
    ("other", "overlaps"),
    [("localhost:1", True), ("*:1", True), ("127.0.0.1:2", False), ("127.0.0.2:1", False), ("[::]:1", False)],
)
def test_addresses_overlap(other, overlaps):
    assert Address.parse("127.0.0.1:1").overlaps(Address.parse(other)) == overlaps


def test_a_taken_port_and_damaged_slots_show_in_status_while_monitoring_goes_on(tmp_path):
    toml = f'[modbus]\nlisten = "127.0.0.1:{free_port()}"\n' + simulated_source(speed=1)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        site = Site(tmp_path, toml, web=f'listen = "127.0.0.1:{taken.getsockname()[1]}"')
        remember_slots(site, "{")
        with site:
            for cause in "dashboard_down", "modbus_down":
                site.wait_for_health(cause, state="maintenance_required", label="pd")
            status = site.command("status").stdout
    assert "the dashboard keeps failing: cannot listen at" in status
    assert "the modbus bridge keeps failing" in status


def test_one_failure_is_not_reported_and_a_recovery_must_last(monkeypatch):
    (dashboard,) = companions(Config())

    def is_down_after(*alive_s):
        for at_s in alive_s:
            with monkeypatch.context() as patch:
                patch.setattr("time.monotonic", lambda at_s=at_s: at_s)
                dashboard.take("alive", None)
        return dashboard.finding is not None

    dashboard.failed("its process died")
    assert not is_down_after(0, 1)
    dashboard.failed("its process died")
    assert is_down_after(20, 29)
    assert not is_down_after(30)
    dashboard.failed("its process died")
    assert not is_down_after()
