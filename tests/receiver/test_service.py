"""As a user goes about it: simulate, survey, paste the plan, run."""

import json
import os
import sqlite3
from contextlib import closing
from itertools import islice

import numpy as np
import pytest
import soundfile

from pdwatch.config import load_config
from pdwatch.service.wiring import wire
from pdwatch.store.schema import JOURNAL_NAME
from pdwatch.store.surveys import latest_survey
from pdwatch_drivers.simulated.receiver.faults import Fault
from tests.receiver.drift import Mains, play
from tests.service import sound_server
from tests.service.harness import QUICK_RULES, Site, Subscriber
from tests.support import ROOT, json_lines, pdwatch, wait_for


def receiver(port, lines):
    return f'[[source]]\nname = "generator"\ndriver = "receiver"\nport = "{port}"\n{lines}\n'


def windows(site):
    with Subscriber(site.address, "window") as feed:
        yield from feed


def test_a_survey_names_all_three_and_its_plan_raises_one_alarm_at_the_pd(tmp_path, simulate_receiver):
    port = simulate_receiver("--speed", 100)
    assert port.startswith("/dev/pts/")
    sweep = "--port", port, "--stop", "40M", "--step", 2, "--measure", 0.5
    (survey,) = json_lines(pdwatch("survey", *sweep, "--out", tmp_path / "first", "--json").stdout)
    assert [(peak["label"], peak["broadcast"], peak["frequency_hz"]) for peak in survey["peaks"]] == [
        ("exciter", False, pytest.approx(200e3, rel=0.1)),
        ("data_modulation", True, pytest.approx(909e3, abs=9e3)),
        ("pd", False, pytest.approx(8.2e6, rel=0.05)),
    ]
    assert (survey["simulated"], survey["unit"]) == (True, "dBµV")
    assert (tmp_path / "first" / "spectrum.png").read_bytes().startswith(b"\x89PNG")
    exciter_hz, _, pd_hz = (peak["frequency_hz"] for peak in survey["peaks"])

    plan = (tmp_path / "first" / "plan.toml").read_text("utf-8")
    schedule = "[source.survey]\nstart_hz = 3e6\nstop_hz = 20e6\nstep_percent = 8\nmeasure_s = 0.5"
    with Site(tmp_path, receiver(port, f"timeout_s = 10\n{plan}{schedule}")) as site:
        alarm = site.wait_for_alarm(rule="discharge")
        scheduled = wait_for(lambda: latest_survey(site.state_dir, "generator", True))
        heard = list(islice(windows(site), 240))
        raised = [
            event for event in site.events() if event["event"] == "raised" and event["rule"] != "health"
        ]
    assert [event["id"] for event in raised] == [alarm["id"]]
    assert (alarm["label"], alarm["frequency_hz"], alarm["simulated"]) == ("pd", pd_hz, True)
    assert f"PD at {pd_hz / 1e6:g} MHz" in alarm["reason"]
    assert [peak["label"] for peak in scheduled["peaks"]] == ["pd"]
    assert {each["frequency_hz"] for each in heard} <= {exciter_hz, pd_hz}
    assert all(each["simulated"] and each["level_dbuv"] > 30 for each in heard)
    with closing(sqlite3.connect(site.state_dir / JOURNAL_NAME)) as database:
        patterns = database.execute("SELECT DISTINCT series, phase_reference FROM patterns").fetchall()
    assert [reference for _, reference in patterns] == ["relative"] * 2

    evidence = json.loads((site.state_dir / "evidence" / alarm["evidence"] / "evidence.json").read_bytes())
    assert (evidence["tuning"]["frequency_hz"], evidence["phase_reference"]) == (pd_hz, "relative")
    assert len(evidence["pattern"]) > 50

    against = "--against", tmp_path / "first" / "spectrum.csv", "--out", tmp_path / "second"
    shown = pdwatch("survey", "--config", site.config, *against).stdout
    assert "dB since the earlier survey" in shown and "plan = [" in shown


def test_a_turned_knob_and_an_unplugged_port_change_health_and_are_recovered_from(tmp_path, simulator):
    simulator._speed = 1
    with Site(tmp_path, receiver(simulator.port, "plan = [{ frequency_hz = 3e6 }]")) as site:
        site.wait_for_health(label="random_noise")
        with Subscriber(site.address, "health") as feed:
            feed.receive()
            simulator.inject(Fault.KNOB)
            assert any("front panel" in (each["reason"] or "") for each in islice(feed, 30))
        wait_for(lambda: simulator.panel.frequency_hz == 3e6)
        simulator.inject(Fault.UNPLUG)
        health = site.wait_for_health("no_samples", state="failure")
        assert f"receiver on {simulator.port}" in health["reason"] and health["label"] is None
        simulator.inject(None)
        site.wait_for_health(label="random_noise", frequency_hz=3e6)
        assert (simulator.panel.mode, simulator.panel.agc, simulator.panel.squelch) == ("AM", False, False)


@pytest.mark.debian(*sound_server.PACKAGES)
def test_serial_control_and_portaudio_together(tmp_path, simulate_receiver):
    with sound_server.SoundServer(channels=2) as server:
        server.start()
        with (server.folder / "alsa.conf").open("a") as file:
            file.write('pcm.emi_tx { type pulse; device "emi" }\n')
        port = simulate_receiver("--play", "emi_tx", env={**os.environ, **server.env})
        lines = f'device = "{sound_server.DEVICE}"\nreference_channel = 2\nsettle_s = 1\ndwell_s = 2\n'
        lines += "timeout_s = 10\nplan = [{ frequency_hz = 200e3 }, { frequency_hz = 8.2e6 }]"
        with Site(tmp_path, QUICK_RULES + receiver(port, lines), env=server.env) as site:
            heard = list(islice(windows(site), 48))
            alarm = site.wait_for_alarm(rule="discharge")
        # The simulator is to be stopped while it still has a sound server.
        simulate_receiver.stop()
    assert (alarm["frequency_hz"], alarm["simulated"]) == (8.2e6, True)
    pairs = {(each["frequency_hz"], each["label"]) for each in heard}
    assert {(200e3, "exciter"), (8.2e6, "pd")} <= pairs and (8.2e6, "exciter") not in pairs
    assert "absolute" in {each["phase_reference"] for each in heard}


def test_a_hand_tuned_source_declares_its_frequency_and_a_file_may_hold_a_reference(tmp_path):
    stereo = np.concatenate([block.samples for block in play(Mains.wandering(6), {"pd": 28}, 6)])
    soundfile.write(tmp_path / "pd.wav", stereo[:, ::-1], 24_000, "FLOAT")
    source = '[[source]]\nname = "g"\ndriver = "replay"\nfiles = ["pd.wav"]\nloop = true\nspeed = 5\n'
    source += "channel = 2\nreference_channel = 1\nfrequency_hz = 12.5e6"
    with Site(tmp_path, QUICK_RULES + source) as site:
        assert "PD at 12.5 MHz" in site.wait_for_alarm(rule="discharge")["reason"]
        assert "absolute" in {each["phase_reference"] for each in islice(windows(site), 3)}


def test_the_example_configuration_is_valid():
    assert len(wire(load_config(ROOT / "config" / "receiver.toml").sources)) == 1
