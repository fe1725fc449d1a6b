import re
import subprocess
import sys

import pytest

from pdwatch.config import load_config
from pdwatch.errors import PdwatchError, UsageError
from pdwatch.store.memory import remembered_cursors
from tests.bridges.peers import mute_peer, recipient
from tests.bridges.plant import Plant
from tests.service.harness import free_port, simulated_source
from tests.support import PDWATCH, ROOT, pdwatch, wait_for

SECRET = "hunter2-hunter2"
MQTT = '[mqtt]\nsite = "north"\nbroker = "mqtts://127.0.0.1"\n'
EXAMPLE = ROOT / "config" / "bridges.toml"


def load(folder, toml):
    (folder / "pdwatch.toml").write_text(toml)
    return load_config(folder / "pdwatch.toml")


def test_the_example_switches_every_bridge_on():
    config = load_config(EXAMPLE)
    assert (config.bridge_names, config.bridge_problems()) == (["modbus", "prometheus", "mqtt", "notify"], [])


@pytest.mark.parametrize("page", ["bridges.md", "fleet.md"])
def test_the_manuals_examples_load(tmp_path, page):
    examples = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    assert examples
    assert all(load(tmp_path, example).bridge_names for example in examples)


def test_servers_are_off_without_listen(tmp_path):
    assert load(tmp_path, "[modbus]\n[prometheus]").bridge_names == []


def test_reading_a_configuration_loads_no_bridge_library():
    code = "import sys, pathlib, pdwatch.config as c; "
    code += f"c.load_config(pathlib.Path({str(EXAMPLE)!r})); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"pymodbus", "paho", "prometheus_client", "apprise"} & set(loaded.split())


def test_each_missing_extra_is_named_with_its_command(monkeypatch):
    for module in "pymodbus", "prometheus_client", "paho", "apprise":
        monkeypatch.setitem(sys.modules, module, None)
    problems = load_config(EXAMPLE).bridge_problems()
    libraries = [re.search(r"-m pip install ([\w-]+)`", problem)[1] for problem in problems]
    assert libraries == ["pymodbus", "prometheus-client", "paho-mqtt", "apprise"]


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        (f'[mqtt]\nbroker = "mqtt://north:{SECRET}@host"', "credentials go in username"),
        (f'[mqtt]\nbroker = "mqtt://broker.example"\nusername = "n"\npassword = "{SECRET}"', "unencrypted"),
        (f'{MQTT}password = "{SECRET}"', "needs a username"),
        (f'{MQTT}pasword = "{SECRET}"', "did you mean 'password'"),
        (f'{MQTT}prefix = "a/#"', "mqtt.prefix"),
        ('[mqtt]\nbroker = "mqtt://host"\nsite = "a/b"', "mqtt.site"),
        ('[mqtt]\nbroker = "mqtt://host"\nca_file = "ca.pem"', "mqtts://"),
        ('[modbus]\nlisten = "502"', "modbus.listen"),
        ("[modbus]\nslots = { a = 1, b = 1 }", "2 sources have slot 1"),
        ("[modbus]\nslots = { a = 0 }", "modbus.slots.a"),
        ('[[notify.to]]\nname = "a"', "either url or url_file"),
        (recipient("a", SECRET, 'min_priority = "urgent"'), "'low', 'medium' or 'high'"),
        (recipient("a", SECRET) * 2, "2 recipients are named 'a'"),
    ],
)
def test_wrong_settings(tmp_path, toml, complaint):
    with pytest.raises(UsageError, match=complaint) as caught:
        load(tmp_path, toml)
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        (f'{MQTT}username = "n"\npassword_file = "{SECRET}"', "password_file: No such file"),
        (f'{MQTT}username = "n"\npassword_file = "pdwatch.toml"', "must hold one line"),
        (f'{MQTT}ca_file = "pdwatch.toml"', "holds no PEM certificate"),
        (f'{MQTT}cert_file = "pdwatch.toml"', "a PEM certificate and its key"),
        ('[mqtt]\nbroker = "mqtt://127.0.0.1"', "site ="),
        ('[[notify.to]]\nname = "duty"\nurl_file = "."', "duty: url_file: Is a directory"),
        (recipient("duty", f"nonesuch://{SECRET}"), "duty: not a URL that Apprise can use"),
    ],
)
def test_problems_found_before_starting(tmp_path, toml, complaint):
    (problem,) = load(tmp_path, toml).bridge_problems()
    assert complaint in problem
    assert SECRET not in problem


def test_secrets_are_masked_and_come_from_files_as_editors_save_them(tmp_path):
    config = load(tmp_path, f'{MQTT}username = "n"\npassword = "{SECRET}"\n' + recipient("a", SECRET))
    assert SECRET not in f"{config!r} {config.model_dump()} {config.model_dump_json()}"
    (tmp_path / "secret").write_bytes(f"\ufeff{SECRET}\r\n\r\n".encode())
    assert load(tmp_path, f'{MQTT}username = "n"\npassword_file = "secret"').mqtt.read_password() == SECRET


def test_the_service_refuses_to_start_and_leaks_nothing(tmp_path):
    load(tmp_path, recipient("duty", f"slack://{SECRET}") + simulated_source())
    done = pdwatch("run", "--config", tmp_path / "pdwatch.toml", expect=2, timeout=120)
    assert "duty: not a URL" in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert SECRET not in done.stderr


def test_doctor_names_the_problem_and_no_secret(tmp_path):
    toml = f'{MQTT}username = "n"\npassword = "{SECRET}"\n' + recipient("duty", f"slack://{SECRET}")
    toml += f'[feed]\npublish = "tcp://127.0.0.1:{free_port(2)}"\n[web]\nenabled = false\n'
    load(tmp_path, toml + simulated_source())
    done = subprocess.run(
        [*PDWATCH, "doctor", "--config", tmp_path / "pdwatch.toml"], capture_output=True, text=True
    )
    assert done.returncode
    assert "duty: not a URL" in done.stdout + done.stderr
    assert SECRET not in done.stdout + done.stderr


@pytest.mark.parametrize("bridge", ["modbus", "prometheus"])
def test_a_taken_port_is_named(tmp_path, caplog, bridge):
    with mute_peer() as taken, Plant(tmp_path, f'[{bridge}]\nlisten = "127.0.0.1:{taken.getsockname()[1]}"'):
        wait_for(lambda: f"([{bridge}] listen): Address already in use" in caplog.text)


def test_a_newer_releases_file_is_refused(tmp_path):
    (tmp_path / "bridges").mkdir()
    (tmp_path / "bridges" / "mqtt.json").write_text('{"version": 2}')
    with pytest.raises(PdwatchError, match="needs a newer pdwatch"):
        remembered_cursors(tmp_path, "mqtt")


def test_the_fleet_view_needs_a_broker(tmp_path):
    load(tmp_path, "")
    assert "needs --broker" in pdwatch("watch", "--fleet", "-c", tmp_path / "pdwatch.toml", expect=2).stderr
