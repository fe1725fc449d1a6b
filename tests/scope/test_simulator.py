"""The simulated scope, seen by clients and parsers that are not ours."""

import contextlib
import signal
import socket
import struct
import subprocess

import numpy as np
import pytest
import pyvicp
from wfm_oxide import WfmOxide

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.simulated.scope.feeds import Pulses, Replay
from pdwatch_drivers.simulated.scope.server import PORT, SimulatedScope
from pdwatch_drivers.source import Capture
from pdwatch_drivers.waveforms.files import parse_waveform, write_trc
from tests.scope.bench import connected, driver_for, read_pulses
from tests.support import PDWATCH, pdwatch


@contextlib.contextmanager
def asking(feed):
    with SimulatedScope(feed) as scope, contextlib.closing(pyvicp.Client(scope.host)) as client:
        client.timeout = 30

        def ask(message):
            client.send(message.encode())
            return bytes(client.receive())

        yield ask


def fetch(setup):
    with asking(Pulses("cavity", 1000)) as ask:
        events = ask(f"{setup};c1:volt_div 500mv;trlv 0.2;time_div 20ns;arm;wait;inr?")
        assert int(events.split()[1]) & 1
        reply = ask("C1:WF? ALL")
    assert reply.startswith(b"C1:WF ALL,#9") and int(reply[12:21]) == len(reply) - 22
    return reply[10:-1]


@pytest.mark.parametrize("setup", ["cord hi", "cord lo;cfmt def9,byte,bin", "cord lo;seq on,5"])
def test_pyvicp_fetches_what_wfm_oxide_reads_as_we_do(tmp_path, setup):
    (tmp_path / "wire.trc").write_bytes(block := fetch(setup))
    ours = parse_waveform(block).volts
    assert ours.shape[1] == 1002 and ours.max() >= 0.19
    assert np.allclose(WfmOxide(str(tmp_path / "wire.trc")).get_channel_data(1), ours.ravel(), atol=1e-6)


@pytest.mark.filterwarnings("ignore:Signal was clipped")
@pytest.mark.parametrize("setup", ["cord hi;seq on,5", "cord lo;cfmt def9,byte,bin;seq on,3"])
def test_lecroyutils_reads_the_same_volts_and_times(setup):
    peer = pytest.importorskip("lecroyutils.data", reason="lecroyutils does not import on Python 3.13")
    ours, theirs = parse_waveform(block := fetch(setup)), peer.LecroyScopeData(block)
    assert np.allclose(theirs.y.T, ours.volts, atol=1e-6)
    assert np.array_equal(theirs.trigger_times, ours.trigger_offsets_s)


def test_replies_and_their_headers():
    with asking(Pulses(None)) as ask:
        assert ask("*IDN?").startswith(b"*IDN LECROY,SIMULATED,")
        assert ask("C2:VDIV 0.2;VDIV?") == b"C2:VDIV 200E-3 V\n"
        assert ask("CHDR LONG;C2:VDIV?") == b"C2:VOLT_DIV 200E-3 V\n"
        assert ask("CHDR OFF;C2:VDIV 1MA;VDIV?;VDIV 5M;VDIV?") == b"10E+0;5E-3\n"
        assert ask("NOSUCH?;CMR?;CMR?") == b"1;0\n"


def test_the_triggers_quirks():
    with asking(Pulses(None)) as ask:
        assert len(ask("CHDR OFF;C1:TRLV 0.15;C1:WF? ALL")) == 15 + 346 + 1
        assert ask("FRTR;INR?") == b"0\n"
        assert ask("ARM;WAIT 0.05;*OPC?;INR?") == b"1;8192\n"
        assert ask("ARM;INR?;TRMD?") == b"1;STOP\n"
        assert ask("C1:WF? ALL") == ask("ARM;WAIT 0.05;C1:WF? ALL")
        assert int(ask("C1:TRLV 0.05;WAIT 20;INR?")) & 1


def test_a_message_in_blocks_a_clear_and_a_number_that_never_advances():
    def block(flags, payload=b""):
        return struct.pack(">BBBxI", flags, 1, 1, len(payload)) + payload

    with SimulatedScope(Pulses(None)) as scope, socket.create_connection((scope.host, PORT), 30) as client:
        client.sendall(block(0x80, b"junk") + block(0x90) + (block(0x80, b"*OP") + block(0x81, b"C?")) * 2)
        with client.makefile("rb") as stream:
            assert stream.read(30) == block(0x81, b"*OPC 1\n") * 2


def test_pulses_set_in_late():
    feed = Pulses("corona", 1000, after_s=5)
    assert not len(feed.times(0, 5)) and feed.times(4, 6).min() >= 5 and len(feed.times(5, 6)) > 800


@pytest.fixture
def saved():
    volts = np.random.default_rng(0).integers(-40, 40, (3, 1002)).astype(np.float32) / 32
    return Capture(volts, 5e9, np.array([0, 6.5e-7, 0.0123456789]), np.zeros(3, bool))


def test_a_replay_keeps_volts_and_trigger_times(saved):
    with connected(Replay([saved], 100), segments=8) as (_, driver):
        last = read_pulses(driver, 20)[-1]
    rows = [next(n for n in range(3) if np.array_equal(row, saved.volts[n])) for row in last.volts]
    gaps_s = np.array([6.5e-7, 0.0123456789 - 6.5e-7, 0.01])
    assert np.diff(last.trigger_offsets_s) == pytest.approx(gaps_s[rows[:-1]], abs=1e-12)


def test_only_loopback_is_served():
    with pytest.raises(SourceError, match="only loopback"), SimulatedScope(Pulses(None), host="scope"):
        pass


def test_the_command_serves_a_saved_capture_until_it_is_stopped(tmp_path, saved):
    write_trc(tmp_path / "saved.trc", saved)
    (tmp_path / "notes.txt").write_text("From the second tank\n")
    with subprocess.Popen(
        [*PDWATCH, "simulate", "scope", tmp_path], stdout=subprocess.PIPE, text=True
    ) as served:
        try:
            resource = served.stdout.readline().strip()
            assert resource.startswith("VICP::127.")
            with contextlib.closing(driver_for(resource)) as driver:
                driver.open()
                assert (read_pulses(driver, 1)[-1].volts == saved.volts).all(axis=1).any()
        finally:
            served.send_signal(signal.SIGTERM)
    assert served.returncode == 0


def test_the_command_names_the_signals_that_there_are():
    assert "cavity" in pdwatch("simulate", "scope", "--signal", "void", expect=2, timeout=60).stderr
