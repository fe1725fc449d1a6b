"""The dashboard of one real service, over plain HTTP."""

import io
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from urllib.parse import quote

import numpy as np
import pytest
import soundfile

from pdwatch.config import Config, load_config
from pdwatch.errors import PdwatchError
from pdwatch.messages import iso_time
from pdwatch.pipeline.result import Result
from pdwatch.store.evidence import write_evidence
from pdwatch.store.history import open_history
from pdwatch.store.retention import sweep
from pdwatch.store.teaching import class_counts, find_piece, teach
from pdwatch.web.lessons import teaching_page
from pdwatch.web.plant import status
from pdwatch.web.server import serve
from pdwatch.web.trends import describe_past
from pdwatch_drivers.recordings import Recording
from tests.service.harness import QUICK_RULES, Site, Subscriber, free_port, simulated_source
from tests.support import json_lines, pdwatch, wait_for
from tests.web import past
from tests.web.browser import chromium, fetch, wait_for_dashboard

NAME = "g/1 <b>&"
SCENARIO = '[{ labels = ["exciter"] }, { at_s = 4, labels = ["pd"] }]'
TOML = QUICK_RULES + "[evidence]\nafter_s = 0\n" + simulated_source(NAME, SCENARIO, speed=2)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    port = free_port()
    with Site(tmp_path_factory.mktemp("site"), TOML, web=f'listen = "127.0.0.1:{port}"') as site:
        wait_for_dashboard(port)
        site.web, site.alarm = port, site.wait_for_alarm(rule="discharge")
        site.token = site.command("dashboard").stdout.strip().split("#token=")[1]
        site.signed = {"Authorization": f"Bearer {site.token}"}
        site.evidence = f"/api/evidence/{site.alarm['evidence']}"
        wait_for(lambda: fetch(port, site.evidence)[0] == 200)
        yield site


@pytest.fixture
def copy(site, tmp_path):
    """A state folder of its own, with the alarm's evidence."""
    shutil.copytree(site.state_dir / "evidence", tmp_path / "evidence")
    return tmp_path


def write_clip(state_dir, labels):
    """A pulse for each label, as `clip-1`. Returns their volts."""
    volts = np.random.default_rng(0).normal(size=(len(labels), 600)).astype(np.float32)
    measures = dict.fromkeys(("duration_s", "bandwidth_hz", "peak_v", "phase_deg", "mains_locked"))
    results = [
        Result("capture", at, at, at, "ok", label, 1.0, None, measures, "m", volts[at])
        for at, label in enumerate(labels)
    ]
    facts = {"source": "t", "simulated": False, "classes": [], "alarm": None, "model_origin": "simulation"}
    write_evidence(state_dir / "evidence" / "clip-1", results, 5e9, {**facts, "time": iso_time(time.time())})
    return volts


def write_disputed(state_dir):
    """The evidence of an `unknown` alarm, as `1-1`. Returns its windows, of which 1 and 3 are disputed."""
    windows = np.random.default_rng(0).normal(0, 0.1, (6, 4000)).astype(np.float32)
    results = [
        Result("window", at, at, at, "ok", label, 1.0, None, {"disputed": at in (1, 3)}, "m", windows[at])
        for at, label in enumerate(["unknown", "arcing"] * 3)
    ]
    facts = {"source": "t", "simulated": False, "classes": [], "model_origin": "simulation"}
    facts |= {
        "alarm": {"id": 1, "label": "unknown", "reason": "Disputed, and"},
        "time": iso_time(time.time()),
    }
    write_evidence(state_dir / "evidence" / "1-1", results, 24_000, facts)
    return windows


def test_a_standing_alarm_is_listed_with_the_folder_of_its_evidence(site):
    name = site.alarm["evidence"]
    assert f"evidence {site.state_dir / 'evidence' / name}" in site.command("alarms").stdout
    assert f"evidence {name}" in pdwatch("alarms", "--address", site.address).stdout


def test_other_names_and_sites_are_refused(site):
    assert fetch(site.web, "/api/plant", Host="localhost:9")[0] == 200
    for headers in {"Host": "evil.example"}, {"Origin": "http://evil.example"}, {"Origin": "null"}:
        assert fetch(site.web, "/api/plant", **headers)[0] == 403
        assert fetch(site.web, "/api/session", {}, **headers, **site.signed)[0] == 403
    assert fetch(site.web, f"{site.evidence}/audible", **{"Sec-Fetch-Site": "cross-site"})[0] == 403


def test_a_change_needs_the_token(site):
    order = {"command": "shelve", "id": site.alarm["id"], "note": "test", "duration_s": 60, "by": "me"}
    for headers in {}, {"Authorization": "Bearer "}, {"Authorization": "Bearer é"}:
        assert fetch(site.web, "/api/orders", order, **headers)[0] == 401
        assert fetch(site.web, site.evidence, {"label": "pd", "heard_as": None}, **headers)[0] == 401
    assert site.wait_for_alarm(id=site.alarm["id"])["state"] == "unacknowledged"
    assert fetch(site.web, "/api/orders", {**order, "note": "x" * 20_000}, **site.signed)[0] == 413
    assert fetch(site.web, "/api/orders", {**order, "id": "x"}, **site.signed)[0] == 400
    assert fetch(site.web, "/api/orders", order, **site.signed)[0] == 200
    assert site.wait_for_alarm(state="shelved")["by"].startswith("me (")
    assert site.token not in site.log
    assert (site.state_dir / "dashboard.token").stat().st_mode & 0o027 == 0


def test_evidence_plays_aloud_and_downloads_exactly(site):
    stored = site.state_dir / "evidence" / site.alarm["evidence"] / "signal.wav"
    assert fetch(site.web, f"{site.evidence}/signal")[1] == stored.read_bytes()
    heard, _ = soundfile.read(io.BytesIO(fetch(site.web, f"{site.evidence}/audible")[1]))
    original, _ = soundfile.read(stored)
    assert np.abs(heard).max() > 0.5 > np.abs(original).max()
    assert np.corrcoef(heard, original)[0, 1] > 0.9
    assert fetch(site.web, f"/api/live?source={quote(NAME)}")[1]["samples"]
    assert fetch(site.web, f"/api/trends?source={quote(NAME)}&simulated=true&span_s=3600")[0] == 200


def test_trends_fall_back_on_a_frequency_that_was_heard(tmp_path):
    tunings = [replace(past.series("g"), frequency_hz=hz) for hz in (1e6, 2e6, 3e6)]
    past.write(tmp_path, minutes=[(each, 3600 * at, past.heard()) for at, each in enumerate(tunings)])
    with open_history(tmp_path) as history:
        found = [describe_past(history, "g", False, hz, (3600, 10_800)) for hz in (3e6, 1e6, None)]
        assert describe_past(history, "g", True, 3e6, (3600, 10_800))["chart"] is None
    assert [each["chart"]["frequency_hz"] for each in found] == [3e6, 2e6, 2e6]
    assert found[0]["frequencies_hz"] == [2e6, 3e6]


def test_evidence_stays_in_its_folder(site, copy):
    (site.state_dir / "evidence" / "7-7").symlink_to(copy / "evidence" / site.alarm["evidence"])
    for name in "7-7", "..", "%2e%2e", "..%2fdashboard.token", "1-1%00":
        assert fetch(site.web, f"/api/evidence/{name}/signal")[0] == 404
    (site.state_dir / "evidence" / "7-7").unlink()
    assert fetch(site.web, "/static/../credential.py")[0] == 404
    assert "is not on disk" in fetch(site.web, "/api/evidence/1-1")[1]["error"]


@pytest.mark.parametrize("label", ["../pd", "", ".x", "a/b", "x" * 41])
def test_a_label_is_no_path(site, copy, label):
    with pytest.raises(PdwatchError, match="a label has"):
        teach(copy, site.alarm["evidence"], label, None, "me", None)


def test_a_new_label_moves_the_recording_and_outlasts_retention(site, copy):
    name = site.alarm["evidence"]
    piece = find_piece(copy, name)
    suspect = [each["label"] == site.alarm["label"] for each in piece.facts["results"]]
    wanted = piece.rows()[0][suspect]
    assert 0 < len(wanted) < len(suspect)
    teach(copy, name, "arcing", site.alarm["label"], "one", None)
    sweep(copy, 1, (), lambda: False)
    assert not list((copy / "evidence").iterdir())
    record = teach(copy, name, "Micro Sparking", None, "other", "listened again")
    folder = copy / "teaching" / "simulated" / "audio"
    assert list(folder.rglob("*")) == [folder / "micro_sparking", folder / "micro_sparking" / f"{name}.wav"]
    assert np.array_equal(find_piece(copy, name).rows()[0], wanted)
    assert [(each["by"], each["label"]) for each in record["lessons"]] == [
        ("one", "arcing"),
        ("other", "micro_sparking"),
    ]


def test_the_pages_commands_teach_the_service_and_go_back(site):
    lesson = {"label": "slot discharge", "heard_as": site.alarm["label"]}
    assert fetch(site.web, site.evidence, lesson, **site.signed)[0] == 200
    (taught,) = fetch(site.web, "/api/teaching")[1]["sets"]

    def run(step, *more):
        words = shlex.split(taught["commands"][step])[1:]
        return pdwatch(*(site.config if word == "CONFIG" else word for word in words), *more)

    shipped = site.wait_for_health()["model"]
    run("train")
    new, running = json_lines(run("evaluate", "--json").stdout)
    assert new["accuracy"] > 0.9 > running["accuracy"]
    run("switch")
    site.write(f'{TOML}model = "{taught["model"]}"\n')
    site.process.send_signal(signal.SIGHUP)
    site.wait_for_health(model=new["model"], label="slot discharge")
    run("rollback")
    site.process.send_signal(signal.SIGHUP)
    site.wait_for_health(model=shipped)


def test_a_killed_dashboard_costs_no_window_and_comes_back(site):
    (server,) = (
        child
        for child in site.children()
        if any(link.laddr.port == site.web for link in child.net_connections())
    )
    with Subscriber(site.address, "window.") as feed:
        indices = [feed.receive()[1]["index"]]
        server.kill()
        wait_for(lambda: not server.is_running())
        wait_for_dashboard(site.web)
        heard = sum(site.wait_for_health()["counts"].values())
        while indices[-1] < heard:
            indices.append(feed.receive()[1]["index"])
    assert indices == list(range(indices[0], indices[-1] + 1))
    assert fetch(site.web, "/api/session", {}, **site.signed)[0] == 200


@pytest.fixture
def exposed(site, tmp_path):
    """A second dashboard of the same service. Naming a host exposes it, though it listens on loopback."""
    port, config = free_port(), tmp_path / "exposed.toml"
    config.write_text(
        f'[feed]\npublish = "{site.address}"\n[web]\nlisten = "127.0.0.1:{port}"\nhosts = ["PD.example"]'
    )
    script = (
        "import pathlib, sys; from pdwatch.config import load_config; from pdwatch.web.server import serve;"
        "assert not {'numba', 'onnxruntime', 'matplotlib'} & set(sys.modules);"
        "serve(load_config(pathlib.Path(sys.argv[1])), lambda: None)"
    )
    with subprocess.Popen([sys.executable, "-c", script, config]) as server:
        try:
            wait_for_dashboard(port)
            server.port, server.config = port, config
            server.link = pdwatch("dashboard", "-c", config).stdout.strip()
            yield server
        finally:
            server.kill()


def test_an_exposed_dashboard_shows_nothing_to_strangers(site, exposed):
    port, token = exposed.port, exposed.link.split("#token=")[1]
    for path in "/", "/static/main.js", "/api/plant", "/api/reports/alarms.csv", site.evidence:
        assert fetch(port, path)[0] == 401
    cookie = fetch(port, "/api/session", {}, Authorization=f"Bearer {token}")[2]["Set-Cookie"]
    assert token not in cookie
    viewer = {"Cookie": cookie.split(";")[0], "Host": "pd.example"}
    assert fetch(port, "/api/plant", **viewer)[0] == 200
    assert fetch(port, "/api/orders", {"command": "acknowledge", "id": 1}, **viewer)[0] == 401
    pdwatch("dashboard", "-c", exposed.config, "--renew")
    assert fetch(port, "/api/plant", **viewer)[0] == 401
    with socket.create_connection(("127.0.0.1", port)) as stalled:
        stalled.sendall(b"GET / HTT")
        exposed.terminate()
        assert exposed.wait(10) == 0


@pytest.mark.debian("chromium")
def test_a_phone_signs_in_by_the_link_and_sees_names_as_text_and_evidence_grow(exposed):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 360, "height": 700})
        page.set_default_timeout(120_000)
        page.goto(exposed.link)
        page.locator(".tile").click()
        page.get_by_role("img", name="Waveform", exact=True).wait_for()
        assert page.locator("h1").inner_text() == NAME
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        write_clip(exposed.config.parent / "state", ["unknown"] * 2)
        page.evaluate("location.hash = '#/evidence?name=clip-1'")
        page.get_by_text("of 2: Unknown").wait_for()
        write_clip(exposed.config.parent / "state", ["unknown"] * 3)
        page.evaluate("const now = performance.now.bind(performance); performance.now = () => now() + 5000")
        page.get_by_text("of 3: Unknown").wait_for()
        kinds = "import('/static/format.js').then((it) => ['Slot discharge', 'hum'].map(it.labelKind))"
        assert page.evaluate(kinds) == ["discharge", "other"]
        write_disputed(exposed.config.parent / "state")
        page.evaluate("location.hash = '#/evidence?name=1-1'")
        page.get_by_text("the model named 2 windows Arcing").wait_for()
        assert [page.locator(f"[name={name}]").input_value() for name in ("part", "label")] == [
            "disputed",
            "",
        ]
        page.get_by_role("button", name="Sign out").click()
        page.get_by_role("heading", name="Sign in to pdwatch").wait_for()


def test_disputed_windows_are_a_part_of_their_own_and_can_be_taught(tmp_path):
    windows = write_disputed(tmp_path)
    (entry,) = teaching_page(Config(service={"state_dir": tmp_path}), 0)["waiting"]
    assert (entry["suspect"], entry["share"]) == ("disputed", 2 / 6)
    teach(tmp_path, "1-1", "process_noise", "disputed", "me", None)
    taught, _ = soundfile.read(tmp_path / "teaching/plant/audio/process_noise/1-1.wav", dtype="float32")
    assert np.array_equal(taught, windows[[1, 3]].ravel())


def test_taught_pulses_are_the_chosen_ones_exactly(tmp_path):
    volts = write_clip(tmp_path, ["unknown", "noise", "unknown"])
    teach(tmp_path, "clip-1", "Cavity", "unknown", "me", None)
    with Recording(tmp_path / "teaching" / "plant" / "captures" / "cavity" / "clip-1.trc") as recording:
        (capture,) = recording.readings()
    assert np.array_equal(capture.volts, volts[::2]) and capture.trigger_offsets_s.tolist() == [0, 2]
    teach(tmp_path, "clip-1", "unknown", None, "me", "not sure")
    assert class_counts(tmp_path / "teaching" / "plant" / "captures") == {}
    notes = tmp_path / "teaching" / "plant" / "captures" / "unknown" / "clip-1.txt"
    notes.write_text("heard near the bushing")
    teach(tmp_path, "clip-1", "surface", None, "me", None)
    assert notes.read_text() == "heard near the bushing"


@pytest.mark.parametrize(("listen", "exposed"), [("[::1]:1", False), ("0.0.0.0:1", True), ("pc:1", True)])
def test_any_address_but_loopback_is_exposed(tmp_path, listen, exposed):
    (tmp_path / "c.toml").write_text(f'[web]\nlisten = "{listen}"')
    assert load_config(tmp_path / "c.toml").web.exposed == exposed


@pytest.mark.debian("openssl")
def test_a_taken_port_and_a_locked_key_are_named(site, tmp_path, monkeypatch):
    monkeypatch.setattr("os.nice", lambda _: None)
    with pytest.raises(PdwatchError, match=f"127.0.0.1:{site.web} .*: Address already in use"):
        serve(load_config(site.config), None)
    request = "openssl req -x509 -newkey ed25519 -passout pass:word -keyout key -out pem -subj /CN=pc"
    subprocess.run(request.split(), cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "c.toml").write_text('[web]\ncertificate = "pem"\nkey = "key"')
    with pytest.raises(PdwatchError, match="with no passphrase"):
        serve(load_config(tmp_path / "c.toml"), None)


@pytest.mark.parametrize(
    ("state", "causes", "alarm", "text", "blind"),
    [
        ("function_check", ["simulated"], None, "No alarm", False),
        ("failure", ["flat_input"], None, "Blind", True),
        ("out_of_specification", ["clipping"], None, "Degraded", False),
        ("failure", ["no_samples"], {}, "Arcing alarm, high priority", True),
        ("normal", [], {"state": "shelved"}, "Alarm shelved", False),
        ("normal", [], {"state": "returned", "active": False}, "Recovered, unacknowledged", False),
        ("function_check", ["maintenance"], {"rule": "maintenance"}, "Out of service", False),
    ],
)
def test_a_sources_status(state, causes, alarm, text, blind):
    source = {"source": "g", "simulated": False}
    arcing = {
        "rule": "arcing",
        "label": "arcing",
        "priority": "high",
        "state": "acknowledged",
        "active": True,
    }
    found = status(
        {**source, "state": state, "causes": causes}, [] if alarm is None else [source | arcing | alarm]
    )
    assert (found["text"], found["blind"]) == (text, blind)
