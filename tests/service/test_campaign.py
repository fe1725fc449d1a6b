"""Short versions of the trials in tests/benchmarks/campaign."""

import pytest

from tests.benchmarks.campaign import crashes, outages, signals, soak
from tests.service import sound_server
from tests.service.harness import QUICK_RULES
from tests.support import json_lines, pdwatch


def replayed_alarms(*paths):
    return signals.raised(
        each for each in json_lines(pdwatch("replay", *paths, "--json").stdout) if "event" in each
    )


def test_healthy_plant_raises_nothing():
    events, labels = signals.healthy_hours(1 / 3, stretch_s=150)
    assert (events, labels.total()) == ([], 7200)


@pytest.mark.parametrize("beneath", [False, True])
@pytest.mark.parametrize("label", signals.DISCHARGES)
def test_a_fault_that_sets_in_raises_exactly_one_alarm_in_time(label, beneath):
    (alarm,) = signals.onset(label, beneath, seed=beneath)
    assert alarm["label"] == label
    assert 0 < alarm["at_s"] <= (15 if label == "arcing" else 90)


@pytest.mark.parametrize("background", ["exciter", "process_noise"])
def test_arcing_for_four_seconds_a_minute_raises(background):
    (alarm,) = signals.intermittent_arcing(0, background)
    assert (alarm["label"], alarm["priority"]) == ("arcing", "high")


def test_an_unplugged_sensor_holds_the_alarm_and_raises_another():
    first, second = signals.unplugged_during_alarm(0)
    assert (first["label"], second["label"], second["event"]) == ("pd", "floor_collapsed", "raised")
    assert second["at_s"] <= 95


def test_real_radio_raises_no_discharge_alarm(shared_data):
    assert {alarm["rule"] for alarm in replayed_alarms(shared_data / "radio")} <= {"health"}


@pytest.mark.parametrize(("name", "label"), [("corona", "corona"), ("surface", "pd")])
def test_a_real_discharge_raises_once(shared_data, name, label):
    (alarm,) = replayed_alarms(*[shared_data / "pulse-trains" / f"{name}.wav"] * 90)
    assert alarm["label"] == label


def test_nothing_is_lost_to_kill_9_by_the_journal_or_by_any_client(tmp_path):
    assert crashes.kill_repeatedly(tmp_path, 3)["seen published"] >= 3


@pytest.mark.parametrize(
    "trial",
    [
        pytest.param(outages.sound_server, marks=pytest.mark.debian(*sound_server.PACKAGES)),
        outages.scope_link,
        outages.disk_full,
    ],
)
def test_an_outage_raises_a_health_alarm_and_mends_itself(tmp_path, trial):
    assert all(0 <= delay_s < 15 for delay_s in trial(tmp_path).values())


def test_a_long_run_leaks_no_files_and_keeps_to_its_quota(tmp_path):
    rows = soak.soak(tmp_path, 0.4, cycle_s=60, rules=QUICK_RULES)
    _, _, files, disk_mb, events = zip(*rows, strict=True)
    assert events[-1] > 40
    assert min(files[-3:]) <= min(files[:3]) + 3
    assert min(disk_mb[-3:]) <= soak.QUOTA_MB
