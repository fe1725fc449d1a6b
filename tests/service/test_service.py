import json
import os
import re
import select
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime, timedelta
from itertools import islice, pairwise

import numpy as np
import pytest

from pdwatch.config.file import demo_config_path, load_config
from pdwatch.feed.commands import CommandServer, is_served, send_command
from pdwatch.messages import unix_time
from pdwatch.models.file import SHIPPED
from pdwatch.service.demo import demo_plant
from tests.benchmarks.campaign.crashes import is_gone
from tests.service.harness import QUICK_RULES, Site, Subscriber, free_port, simulated_source
from tests.signals import audio, write_wav
from tests.support import PDWATCH, json_lines, pdwatch, wait_for


def replay_source(folder, name, samples, extra="speed = 10"):
    write_wav(folder / f"{name}.wav", samples)
    return f'[[source]]\nname = "{name}"\ndriver = "replay"\nfiles = ["{name}.wav"]\nloop = true\n{extra}\n'


def test_the_feed_is_as_documented_and_the_join_of_a_loop_is_no_gap(tmp_path):
    samples = audio(0.25, "pd")
    site = Site(tmp_path, QUICK_RULES + replay_source(tmp_path, "generator-1", samples))
    by_type = {}
    with Subscriber(site.address) as subscriber, site:
        while len(by_type) < 4 or len(by_type["window"]) < 12:
            topic, message = subscriber.receive()
            assert topic == (
                "heartbeat" if message["type"] == "heartbeat" else f"{message['type']}.generator-1"
            )
            assert message["schema"] == 1
            assert datetime.fromisoformat(message["time"]).utcoffset() == timedelta(0)
            assert message.get("simulated", topic == "heartbeat") is True
            by_type.setdefault(message["type"], []).append(message)
        assert site.stop() == 0
    windows = by_type["window"][:12]
    assert [unix_time(b["time"]) - unix_time(a["time"]) for a, b in pairwise(windows)] == pytest.approx(
        [1 / 6] * 11, abs=1e-5
    )
    lines = json_lines(
        pdwatch("classify", write_wav(tmp_path / "x.wav", np.tile(samples, 2)), "--json").stdout
    )
    for window in windows:
        assert window["features"] == lines[window["index"] % 3]["features"]
    assert {"epoch", "seq", "id", "event", "state", "label", "priority", "reason"} <= by_type["alarm"][
        0
    ].keys()
    with closing(sqlite3.connect(site.state_dir / "journal.sqlite")) as journal:
        assert journal.execute("SELECT sum(listened_s) FROM trends WHERE step_s = 60").fetchone()[0] > 2.9


def test_an_operator_answers_an_alarm_and_its_evidence_gives_the_same_labels(tmp_path):
    scenario = '[{ labels = ["exciter"] }, { at_s = 8, labels = ["exciter", "pd"] }]'
    toml = "[rules.discharge]\nspan_s = 3\n[evidence]\nbefore_s = 6\nafter_s = 3\n" + simulated_source(
        "g", scenario, extra="hop = 2000"
    )
    with Site(tmp_path / ("long" * 30), toml) as site:
        alarm = site.wait_for_alarm(label="pd")
        (health,) = site.snapshot()["health"]
        assert [each["rule"] for each in health["rules"] if each["clears_in_s"]] == ["discharge"]
        (acked,) = site.json("ack", alarm["id"], "--by", "Ann", "--note", "seen\x20on\nsite")
        assert (acked["state"], acked["note"], acked["stored"]) == ("acknowledged", "seen on site", True)
        assert acked["by"].startswith("Ann (")
        assert "say why" in site.command("shelve", alarm["id"], expect=2).stderr
        assert "no alarm 99" in site.command("ack", 99, expect=1).stderr
        site.command("shelve", alarm["id"], "--reason", "outage next week", "--for", "2d")
        status = site.command("status").stdout
        assert "of 3 s, limit 30%: raised" in status
        assert re.search(rf"evidence \S*{alarm['evidence']}", status)
        assert "acknowledged, g (simulated)" in site.log
        site.stop()
        site.start()
        assert [(each["id"], each["state"]) for each in site.json("alarms")] == [(alarm["id"], "shelved")]
        said = site.command("maintenance", "g", "--reason", "new sensor", "--for", "2s").stdout
        assert re.match(r"g \(simulated\): ALARM .* Out of service: new sensor; by .*; until ", said)
        site.wait_for_alarm(id=alarm["id"], event="restored", state="unacknowledged")
        assert site.json("accept", alarm["id"])[0]["state"] == "acknowledged"
        watch = subprocess.Popen(
            [*PDWATCH, "watch", "-c", site.config, "--json", "--topic", "alarm"], stdout=subprocess.PIPE
        )
        with watch:
            story = [json.loads(line)["event"] for line in islice(watch.stdout, 6)]
            watch.terminate()
        assert story == ["raised", "acknowledged", "shelved", "suspended", "restored", "accepted"]
    assert "no answer from the service" in site.command("alarms", expect=1).stderr

    folder = site.state_dir / "evidence" / alarm["evidence"]
    facts = json.loads((folder / "evidence.json").read_text())
    lines = json_lines(pdwatch("classify", folder / facts["signal"], "--json").stdout)
    assert [(line["label"], line["confidence"]) for line in lines] == [
        (result["label"], pytest.approx(result["confidence"], abs=1e-5)) for result in facts["results"]
    ]
    assert (len(lines), facts["results_before_alarm"], lines[0]["label"], lines[-1]["label"]) == (
        54,
        36,
        "exciter",
        "pd",
    )
    assert (facts["model"], facts["settings"]["hop"]) == (lines[0]["model"], 2000)


def test_a_scope_raises_an_alarm_whose_captures_give_the_same_labels(tmp_path):
    from pdwatch_drivers.simulated.scope.feeds import Pulses
    from pdwatch_drivers.simulated.scope.server import SimulatedScope

    with SimulatedScope(Pulses("floating", rate_hz=100)) as scope:
        toml = f'{QUICK_RULES}[[source]]\nname = "tank"\ndriver = "lecroy"\nresource = "{scope.resource}"'
        with Site(tmp_path, toml) as site:
            alarm = site.wait_for_alarm(rule="discharge", simulated=True)
    assert alarm["label"] == "floating"
    assert alarm["reason"].endswith("pulses/s, locked to 50 Hz")
    folder = site.state_dir / "evidence" / alarm["evidence"]
    labels = [result["label"] for result in json.loads((folder / "evidence.json").read_text())["results"]]
    assert [line["label"] for line in json_lines(pdwatch("classify", folder, "--json").stdout)] == labels


def test_a_hung_or_dead_driver_is_replaced_and_its_neighbour_loses_nothing(tmp_path):
    toml = "".join(replay_source(tmp_path, name, audio(1, "exciter"), "") for name in "ab")
    with Site(tmp_path, toml) as site, Subscriber(site.address, "window.") as subscriber:
        for name in "ab":
            site.wait_for_health(source=name, label="exciter")
        frozen, neighbour = site.children()
        frozen.suspend()
        name = site.wait_for_alarm(label="no_samples")["source"]
        site.wait_for_health(source=name, label="exciter", restarts=1)
        assert is_gone(frozen)
        for restarts in 2, 3:
            next(child for child in site.children() if child != neighbour).kill()
            site.wait_for_health(source=name, restarts=restarts)
            wait_for(
                lambda: "interrupted" not in site.wait_for_health(source=name, label="exciter")["causes"]
            )
        site.wait_for_health("restarts", source=name)
        offsets_s = [message["offset_s"] for message in subscriber.drain() if message["source"] != name]
        assert np.diff(offsets_s) == pytest.approx(1 / 6)
        assert site.log.count("its process died") == 1

        children = site.children()
        for child in children:
            child.suspend()
        assert site.stop() == 0
        assert all(map(is_gone, children))


def test_a_lost_recording_is_reported_whatever_bytes_its_name_has(tmp_path):
    (tmp_path / "in").mkdir()
    path = write_wav(tmp_path / "a.wav", audio(1)).rename(tmp_path / "in" / os.fsdecode(b"m\xfcll.wav"))
    with Site(tmp_path, '[[source]]\nname = "a"\ndriver = "replay"\nfiles = ["in"]\nloop = true') as site:
        site.wait_for_health(label="random_noise")
        path.unlink()
        assert "ll.wav" in site.wait_for_alarm(rule="health")["reason"]
        assert site.command("status").stdout.count(": held") == 4


def test_it_starts_on_a_disk_that_refuses_its_socket_and_takes_commands_later(tmp_path):
    site = Site(tmp_path, replay_source(tmp_path, "a", audio(1), ""))
    (obstacle := site.state_dir / "commands.sock").mkdir(parents=True)
    with site:
        alarm = site.wait_for_alarm(rule="storage")
        obstacle.rmdir()
        wait_for(lambda: is_served(site.state_dir))
        assert send_command(site.state_dir, "acknowledge", id=alarm["id"])["event"]["event"] == "acknowledged"


def test_a_second_demo_does_not_hide_the_first(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    addresses = "tcp://127.0.0.1:5570", "127.0.0.1:8570"
    with demo_plant(*addresses) as first, closing(CommandServer(first.service.state_dir)) as commands:
        first.service.state_dir.mkdir()
        commands.listen()
        with demo_plant(*addresses):
            pass
        assert load_config(demo_config_path()) == first


def test_a_second_service_is_refused_and_no_child_outlives_the_first(tmp_path):
    with Site(tmp_path, replay_source(tmp_path, "a", audio(1))) as site:
        site.wait_for_health(label="random_noise")
        assert "already running" in site.command("run", expect=1).stderr
        assert site.json("status")[0]["source"] == "a"
        (child,) = site.children()
        child.suspend()
        site.stop(signal.SIGKILL)
        wait_for(lambda: is_gone(child), 10)


def test_sighup_reloads_rules_and_models_unless_they_are_bad(tmp_path):
    shutil.copy(SHIPPED["audio"], tmp_path / "site.pdmodel")
    source = replay_source(tmp_path, "a", audio(2, "pd"), 'speed = 5\nmodel = "site.pdmodel"')
    with Site(tmp_path, "[rules.discharge]\nspan_s = 9999\n" + source) as site:
        shipped = site.wait_for_health(label="pd")["model"]

        def reload(toml, logged):
            site.write(toml + source)
            site.process.send_signal(signal.SIGHUP)
            wait_for(lambda: logged in site.log)

        reload("[rules.dischrge]\nspan_s = 1\n", "did you mean 'discharge'")
        (tmp_path / "site.pdmodel").write_bytes(b"half a file")
        reload(QUICK_RULES, "not a pdwatch model")
        health = site.wait_for_health(label="pd", model=shipped)
        assert (site.snapshot()["alarms"], health["rules"][1]["span_s"]) == ([], 9999)

        for seed in range(3):
            write_wav(tmp_path / "own" / "Zischen" / f"{seed}.wav", audio(3, "pd", seed=seed))
            write_wav(tmp_path / "own" / "Ruhe" / f"{seed}.wav", audio(3, "exciter", seed=seed))
        train = "train", tmp_path / "own", "--out", tmp_path / "site.pdmodel", "--rule", "Ruhe=harmless"
        pdwatch(*train)
        reload(QUICK_RULES, "which alarm rule these classes feed: Zischen")
        pdwatch(*train, "--rule", "Zischen=discharge")
        reload(QUICK_RULES, "reloaded the rules")
        site.wait_for_health(label="Zischen")
        # The first alarm may rest on windows that the old model named.
        site.command("close", site.wait_for_alarm()["id"], "--reason", "new model")
        assert site.wait_for_alarm(label="Zischen")["model"] != shipped


def test_a_rehearsal_leaves_no_alarm_on_the_real_asset(tmp_path):
    with Site(tmp_path, QUICK_RULES + replay_source(tmp_path, "g", audio(1, "pd"))) as site:
        site.wait_for_alarm(label="pd", simulated=True)
        site.stop()
        site.write('[[source]]\nname = "g"\ndriver = "audio"\ndevice = "no such card"')
        site.start().wait_for_alarm(rule="health", simulated=False)
        assert len(site.snapshot()["alarms"]) == 1


def test_systemd_hears_of_readiness_life_and_stopping(tmp_path):
    name = f"pdwatch-test-{free_port()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        systemd.settimeout(60)
        with Site(
            tmp_path, replay_source(tmp_path, "a", audio(1)), env={"NOTIFY_SOCKET": f"@{name}"}
        ) as site:
            while b"READY=1" not in systemd.recv(200):
                pass
            assert systemd.recv(200) == b"WATCHDOG=1"
            site.process.terminate()
            while systemd.recv(200) != b"STOPPING=1":
                pass


def test_record_saves_from_a_stopped_and_from_a_running_service(tmp_path):
    site = Site(tmp_path, simulated_source("a/b", speed=4))
    record = "record", "--seconds", 2, "--label", "pd", "--out", tmp_path / "out"
    site.command(*record)
    checks = {check["subject"]: check for check in site.json("doctor")}
    assert {"configuration", "model", "a/b", "a/b level", "speed", "disk", "clock"} <= checks.keys()
    with site:
        site.wait_for_health(label="pd")
        site.command(*record)
        assert {"subject": "service", "finding": "running"}.items() <= site.json("doctor")[1].items()
    lines = json_lines(pdwatch("classify", tmp_path / "out" / "pd", "--json").stdout)
    assert [line["index"] for line in lines] == [*range(12)] * 2
    assert sum(line["label"] == "pd" for line in lines) >= 22
    assert all("a_b-" in line["file"] and "simulated" in line["file"] for line in lines)


def test_doctor_gives_each_fault_its_remedy(tmp_path):
    toml = (
        replay_source(tmp_path, "flat", np.zeros(24_000))
        + replay_source(tmp_path, "loud", np.sign(audio(1)))
        + replay_source(tmp_path, "bad model", audio(1), 'model = "absent"')
        + '[[source]]\nname = "card"\ndriver = "audio"\ndevice = "no such card"'
    )
    site = Site(tmp_path, toml, service="min_free_mb = 1e12")
    site.write(f'{toml}\n[prometheus]\nlisten = "127.0.0.1:{site.port + 1}"')
    with socket.create_server(("127.0.0.1", site.port)):
        checks = json_lines(site.command("doctor", "--json", expect=1).stdout)
    failed = {check["subject"]: check["remedy"] for check in checks if check["verdict"] == "failed"}
    assert failed.keys() == {"feed", "Prometheus", "flat level", "loud level", "model", "card", "disk"}
    assert all(failed.values())


def test_replay_is_deterministic_follows_settings_and_touches_nothing(tmp_path):
    write_wav(tmp_path / "in" / "2.wav", audio(2, "exciter"), subtype="PCM_16")
    write_wav(tmp_path / "in" / "10.wav", np.repeat(audio(5, "pd"), 2), 48_000)
    (tmp_path / "in" / "5.wav").write_bytes(b"RIFF")
    site = Site(tmp_path, QUICK_RULES)
    first, second = (
        site.command("replay", tmp_path / "in", "--json", *more, expect=1) for more in ([], ["--speed", 20])
    )
    assert first.stdout == second.stdout
    assert "5.wav" in first.stderr
    messages = json_lines(first.stdout)
    assert [each["index"] for each in messages if each["type"] == "window"] == list(range(42))
    assert [(each["label"], each["simulated"]) for each in messages if each["type"] == "alarm"] == [
        ("pd", True)
    ]
    assert not site.state_dir.exists()
    (notes := tmp_path / "notes.csv").write_text("who,what\nAnn,checked the cable\n")
    assert "notes.csv" in site.command("replay", tmp_path / "in" / "2.wav", notes, expect=1).stderr
    with_model = Site(tmp_path / "other", simulated_source(extra='model = "absent.pdmodel"'))
    assert "absent.pdmodel" in with_model.command("replay", tmp_path / "in", expect=1).stderr

    site.command("replay", tmp_path / "in" / "10.wav", "--live")
    with closing(sqlite3.connect(site.state_dir / "journal.sqlite")) as journal:
        assert journal.execute("SELECT source, simulated, event FROM events").fetchall() == [
            ("replay", 1, "raised")
        ]


# The service, with an analysis that takes as long for each block as a file says.
HAMPERED = """
import pathlib, time
from pdwatch.cli import main
from pdwatch.service import analysis, daemon

def feed(self, reading, feed=analysis.Analysis.feed):
    time.sleep(float(pathlib.Path({path!r}).read_text() or 0))
    return feed(self, reading)

analysis.Analysis.feed, daemon._STUCK_S = feed, 2
main()
"""


def test_a_slow_analysis_shows_in_health_and_a_stuck_one_starves_the_watchdog(tmp_path):
    (delay := tmp_path / "delay").write_text("0.4")
    name = f"pdwatch-test-{free_port()}"
    site = Site(tmp_path, replay_source(tmp_path, "a", audio(1), ""), env={"NOTIFY_SOCKET": f"@{name}"})
    try:
        site.start(command=[sys.executable, "-c", HAMPERED.format(path=str(delay))])
        site.wait_for_health("slow_analysis", state="out_of_specification")
        delay.write_text("1000")
        site.wait_for_alarm(label="no_samples")
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.bind(f"\0{name}")
            assert not select.select([systemd], [], [], 2.5)[0]
    finally:
        assert site.stop() == 0
