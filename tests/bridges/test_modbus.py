import re
import socket
import struct

import pytest

from pdwatch.alarms.health import CODES
from pdwatch.bridges import registers as layout
from pdwatch.bridges.following import Picture
from pdwatch.bridges.registers import RegisterMap
from pdwatch.errors import PdwatchError
from pdwatch.labels import RULES
from pdwatch.store.slots import assign_slots
from tests.bridges.peers import mbpoll, registers
from tests.bridges.plant import AWKWARD, Plant, Script, health, now
from tests.service.harness import free_port
from tests.support import ROOT, wait_for

ONE = RegisterMap({"generator": 1}, ["generator"])


def picture(script=None, **fields):
    standing = {event["id"]: event for event in script.events} if script else {}
    alarms = tuple(event for event in standing.values() if event["state"] != "normal")
    return Picture({"generator": health("generator", **fields)}, alarms, 65_539, 100.0, connected=True)


def text(words):
    return struct.pack(f">{len(words)}H", *words).rstrip(b"\0").decode()


def live(port, first):
    wait_for(lambda: registers(port, first).get(2) == 0)
    return list(registers(port, first, 100).values())


def test_version_1_of_the_map():
    block = ONE.block(1, picture(), 100.5)
    assert block[:12] == [1, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1]
    assert block[12:19] == [1, 0x10000 - 425, 0, 1200, 0, *divmod(1_500_000, 0x10000)]
    assert (text(block[30:50]), text(block[50:])) == ("pd", "generator")


def test_missing_numbers_are_not_zero():
    blank = dict.fromkeys(["label", "level_db", "pulse_rate_hz", "quality", "frequency_hz", "data_age_s"])
    block = ONE.block(1, picture(**blank), 100.5)
    assert block[12:19] == [0xFFFF, 0x8000, *[0xFFFF] * 5]
    assert block[3] == 0xFFFF


@pytest.mark.parametrize("slot", [0, 1])
def test_silence_is_stale_and_holds_the_alarms(slot):
    script = Script()
    script.raise_alarm(rule="arcing", priority="high")
    block = ONE.block(slot, picture(script), 110)
    assert block[2:9] == [1, 10, 1, 0, 0x8001, 0x8001, 3]
    assert block[12:14] == [0xFFFF, 0x8000]
    assert ONE.block(slot, Picture(), 0)[2:9] == [1, 0xFFFF, 1, 0, 0x8000, 0x8000, 0xFFFF]


def test_alarm_bits_follow_the_operator():
    script = Script()
    discharge, arcing = script.raise_alarm(), script.raise_alarm(rule="arcing", priority="high")
    script.raise_alarm("service", "storage", "medium")
    assert ONE.block(1, picture(script), 100)[6:10] == [3, 3, 3, 0]
    script.board.acknowledge(discharge, "kim", None, now())
    script.board.shelve(arcing, "kim", "known", 60, now())
    assert ONE.block(1, picture(script), 100)[6:10] == [2, 0, 1, 1]
    assert ONE.block(0, picture(script), 100)[6:10] == [34, 32, 2, 1]
    script.board.start_maintenance("generator", False, "kim", "outage", 60, now())
    assert ONE.block(1, picture(script), 100)[5:10] == [2, 0, 0, 0, 3]


def test_simulated_alarms_keep_out_of_the_real_bits_unless_asked():
    script = Script()
    script.raise_alarm(simulated=True)
    seen = picture(script, simulated=True)
    assert ONE.block(1, seen, 100)[5:11] == [1, 0, 0, 0, 0, 2]
    assert RegisterMap(ONE.slots, ONE.configured, True).block(1, seen, 100)[5:11] == [1, 2, 2, 1, 0, 2]


def test_extreme_values_fit_their_registers():
    name = "é" + "€" * 99
    seen = picture(level_db=-1e9, pulse_rate_hz=1e12, data_age_s=1e9, label="my class")
    seen = Picture({name: seen.health["generator"]}, (), 0, 100.0, True)
    block = RegisterMap({name: 1}, [name]).block(1, seen, 100)
    assert [block[3], *block[12:16]] == [0xFFFE, 99, 0x8001, 0xFFFF, 0xFFFE]
    assert text(block[50:]) == name[:33]


def test_slots_never_move_or_pass_to_another_source():
    given = assign_slots(["a", "b", "c"], {}, {})
    assert assign_slots(["new", "c", "a"], given, {}) == {"a": 1, "b": 2, "c": 3, "new": 4}
    assert assign_slots(["renamed", "a"], given, {"renamed": 2}) == {"a": 1, "renamed": 2, "c": 3}
    with pytest.raises(PdwatchError, match="slot 1, which is that of 'a'"):
        assign_slots(["a", "new"], given, {"new": 1})


def test_the_manual_has_every_register_and_code():
    manual = (ROOT / "docs" / "bridges.md").read_text()
    offsets = re.findall(r"^\| (\d+)(?:–\d+)? \|", manual, re.M)
    assert list(map(int, offsets)) == list(layout.Offset)
    assert {*RULES["audio"], *RULES["captures"]} <= set(layout.CLASSES)
    for name, code in [*layout.CLASSES.items(), *layout.QUALITIES.items(), *CODES.items()]:
        assert f"{code} `{name}`" in manual
    for name, bit in layout.RULE_BITS.items():
        assert f"{bit.bit_length() - 1} `{name}`" in manual


@pytest.mark.debian("mbpoll")
def test_mbpoll_reads_and_cannot_write(tmp_path):
    port = free_port()
    with Plant(tmp_path, f'[modbus]\nlisten = "127.0.0.1:{port}"', [AWKWARD]) as plant:
        assert text(live(port, 100)[50:]) == AWKWARD
        with socket.create_connection(("127.0.0.1", port)) as stalled:
            stalled.sendall(b"\0\1\0")
            plant.raise_alarm(AWKWARD)
            wait_for(lambda: registers(port, 100, table=3)[6] == 2)
        across = registers(port, 0, 125)
        assert (across[0], across[6], across[100], across[106]) == (1, 2, 1, 2)
        assert "Illegal data address" in mbpoll(port, 190, "-c", 20).stderr
        assert mbpoll(port, 0, "-a", 2).returncode
        for table, written in (4, [0]), (4, [0, 0]), (0, [1]):
            assert "Illegal function" in mbpoll(port, 106, "-t", table, values=written).stderr
        with socket.create_connection(("127.0.0.1", port), 30) as link:
            link.sendall(bytes.fromhex("0007 0000 0006 01 08 0004 0000"))  # "force listen-only mode"
            assert link.recv(100) == bytes.fromhex("0007 0000 0003 01 88 01")
        assert registers(port, 100)[6] == 2


@pytest.mark.debian("mbpoll")
def test_addresses_outlast_a_new_configuration(tmp_path):
    port = free_port()
    table = f'[modbus]\nlisten = "127.0.0.1:{port}"'
    with Plant(tmp_path, table, ["a", "b"]):
        live(port, 0)
    with Plant(tmp_path, table, ["new", "b"]):
        assert [text(live(port, first)[50:]) for first in (200, 300)] == ["b", "new"]
        removed = registers(port, 100)
        assert (removed[2], removed[4], removed[5]) == (1, 1, 8)


@pytest.mark.debian("mbpoll")
def test_a_disk_that_refuses_writes_does_not_stop_it(tmp_path, capfd):
    port, folder = free_port(), tmp_path / "state" / "bridges"
    folder.parent.mkdir()
    folder.symlink_to("/dev/full")
    with Plant(tmp_path, f'[modbus]\nlisten = "127.0.0.1:{port}"'):
        assert live(port, 100)[12] == 1
    assert capfd.readouterr().err.count("cannot write") == 1


def test_damaged_slots_are_not_guessed(tmp_path, caplog):
    (tmp_path / "state" / "bridges").mkdir(parents=True)
    (tmp_path / "state" / "bridges" / "modbus.json").write_text('{"version": 1, "val')
    with Plant(tmp_path, f'[modbus]\nlisten = "127.0.0.1:{free_port()}"'):
        wait_for(lambda: "is damaged, and a guess could move addresses" in caplog.text)
