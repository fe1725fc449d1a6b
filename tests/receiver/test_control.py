"""The drivers against the simulator and a real rigctld, and the simulator against a real rigctl."""

import socket
import subprocess
import time
from contextlib import closing
from itertools import groupby

import numpy as np
import pytest

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.receiver.audio import SampleClock
from pdwatch_drivers.receiver.eb200 import Eb200
from pdwatch_drivers.receiver.rigctld import Rigctld
from pdwatch_drivers.receiver.settings import ReceiverSettings, Stop
from pdwatch_drivers.simulated.receiver.faults import Fault
from pdwatch_drivers.simulated.receiver.front_end import Panel
from pdwatch_drivers.source import Block
from tests.receiver.drift import analyse
from tests.service.harness import free_port
from tests.support import wait_for

SET_FOR_PD = Panel(8.2e6, "AM", 9000, auto_attenuator=False, attenuator=False, agc=False, squelch=False)


def blocks_of(source, seconds):
    while seconds > 1e-6:
        if isinstance(reading := source.read(), Block):
            seconds -= len(reading.samples) / reading.rate_hz
            yield reading


def test_each_frequency_gives_only_its_own_audio_and_level(model, tuned):
    source = tuned(200e3, 3e6, 8.2e6, 50e6)
    source.open()
    results = analyse(model, blocks_of(source, 16))
    dwells = [(hz, list(windows)) for hz, windows in groupby(results, lambda result: result.frequency_hz)]
    assert [len(windows) for _, windows in dwells] == [12] * 8
    heard = {200e3: "exciter", 3e6: "random_noise", 8.2e6: "pd", 50e6: "random_noise"}
    for frequency_hz, windows in dwells:
        assert not windows[0].continues
        assert sum(window.label == heard[frequency_hz] for window in windows) >= 10
        assert (windows[0].measures["pulse_rate_hz"] > 50) == (heard[frequency_hz] != "random_noise")
        assert windows[0].tuning.bandwidth_hz == (120e3 if frequency_hz > 30e6 else 9e3)
    levels_dbuv = {hz: windows[-1].measures["level_dbuv"] for hz, windows in dwells}
    assert levels_dbuv[8.2e6] > levels_dbuv[3e6] + 20


def test_too_short_a_settling_time_would_let_the_frequency_before_through(model, tuned):
    source = tuned(200e3, 3e6, settle_s=0.05)
    source.open()
    source._listener._audio.read = slices(source._listener._audio.read)
    results = analyse(model, blocks_of(source, 6))
    assert any(result.frequency_hz == 3e6 and result.measures["pulse_rate_hz"] > 50 for result in results)


def slices(read):
    """Blocks of 50 ms, as at real time."""

    def pieces():
        while True:
            block, _ = read()
            yield from ((Block(part, block.rate_hz), time.monotonic()) for part in np.split(block.samples, 5))

    return pieces().__next__


def test_audio_that_waited_in_a_queue_is_dated_when_it_was_heard():
    clock, samples = SampleClock(), np.zeros((2400, 1), np.float32)
    # The reader stalls from 1 s to 3 s, and then gets twenty blocks at once.
    arrivals_s = [max(3.0, number / 10) if number > 10 else number / 10 for number in range(1, 40)]
    placed = [clock.place(Block(samples, 24_000, 1e9 + each), each) for each in arrivals_s]
    assert [heard_s for _, heard_s in placed] == pytest.approx(np.arange(39) / 10, abs=1e-6)
    assert np.diff([block.time_s for block, _ in placed]) == pytest.approx(0.1, abs=1e-6)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"frequency_hz": 909e3}, "frequency from 8200000 to 909000"),
        ({"mode": "USB"}, "mode from AM to USB"),
        ({"bandwidth_hz": 2400}, "bandwidth from 9000 to 2400"),
        ({"attenuator": True}, "attenuator from OFF to ON"),
        ({"agc": True}, "agc from FIX to AUTO"),
        ({"gain_dbuv": 60}, "gain from 50 to 60"),
        ({"squelch": True}, "squelch from OFF to ON"),
    ],
)
def test_no_audio_comes_out_after_a_knob_is_turned(simulator, tuned, change, cause):
    source = tuned(8.2e6)
    source.open()
    list(blocks_of(source, 1))
    simulator.turn(**change)
    with pytest.raises(SourceError, match=f"front panel.*{cause}"):
        source.read()
    source.close()
    source.open()
    next(blocks_of(source, 1))
    assert simulator.panel == SET_FOR_PD


def test_another_volume_is_noticed_and_starts_a_new_baseline(simulator, tuned):
    source = tuned(8.2e6)
    source.open()
    *_, before = blocks_of(source, 1)
    simulator.turn(volume=0.8)
    with pytest.raises(SourceError, match="volume"):
        source.read()
    source.close()
    source.open()
    assert next(blocks_of(source, 1)).tuning.gain != before.tuning.gain


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Fault.UNPLUG, "unplugged"),
        (Fault.SILENCE, "no reply to"),
        (Fault.GARBAGE, "garbled reply"),
        (Fault.LATE, "no reply to"),
        (Fault.REFUSE, "refused frequency .*Settings conflict"),
    ],
)
def test_a_fault_is_named_and_everything_is_set_again_after_it(simulator, tuned, fault, cause):
    source = tuned(8.2e6, 8.3e6, timeout_s=1)
    source.open()
    list(blocks_of(source, 2))
    simulator.inject(fault)
    if fault is Fault.UNPLUG:
        wait_for(lambda: not simulator._link.exists())
    with pytest.raises(SourceError, match=cause):
        next(blocks_of(source, 1))
    source.close()
    simulator.inject(None)
    simulator.turn(mode="FM", agc=True, squelch=True)

    def recovered():
        try:
            source.open()
            return next(blocks_of(source, 1))
        except SourceError:
            source.close()

    block = wait_for(recovered)
    assert vars(simulator.panel) == {**vars(SET_FOR_PD), "frequency_hz": block.tuning.frequency_hz}


def test_a_port_that_is_missing_or_in_use_says_so(tmp_path, tuned):
    with pytest.raises(SourceError, match="no such port"):
        tuned(1e6, port=str(tmp_path / "ttyUSB9")).open()
    tuned(1e6).open()
    with pytest.raises(SourceError, match="another program has it open"):
        tuned(1e6).open()


def test_a_bandwidth_that_the_receiver_rounds_is_refused(tuned):
    source = tuned(1e6, bandwidth_hz=10_000)
    source.open()
    with pytest.raises(SourceError, match=r"refused bandwidth 10000 \(it stays at 15000\)"):
        source.read()


def test_a_meter_with_no_reading_gives_no_level(simulator):
    simulator._instrument.listened_to = True
    with closing(Eb200(ReceiverSettings(port=simulator.port, timeout_s=10))) as control:
        control.open()
        assert control.level_dbuv() is None


@pytest.mark.debian("libhamlib-utils")
def test_rigctl_tunes_and_reads_the_simulator_with_the_commands_that_the_driver_sends(simulator, tuned):
    options = "cache_timeout=0,timeout=10000,data_bits=8,serial_parity=None,serial_handshake=None"
    commands = "M AM 9000 F 3000000 l STRENGTH F 8200000 l STRENGTH f L ATT 30 l ATT _"
    rigctl = ["rigctl", "-m", "27002", "-r", simulator.pty, "-s", "19200", "-C", options, *commands.split()]
    quiet, loud, frequency, attenuator, identity = subprocess.check_output(rigctl, text=True).split(None, 4)
    assert int(loud) > int(quiet) + 20
    assert (frequency, attenuator, identity.strip()) == ("8200000", "32", "pdwatch,simulated EB200,0,1")
    assert (simulator.panel.mode, simulator.panel.bandwidth_hz) == ("AM", 9000)
    hamlibs = set(simulator.commands) - {"FREQ 3000000"}
    simulator.commands.clear()
    source = tuned(8.2e6, attenuator_db=30)
    source.open()
    next(blocks_of(source, 1))
    assert hamlibs <= set(simulator.commands)


@pytest.fixture
def rigctld():
    processes = []

    def start(*rig):
        port = free_port()
        processes.append(subprocess.Popen(["rigctld", *rig, "-T", "127.0.0.1", "-t", str(port)]))

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        wait_for(listening)
        return f"127.0.0.1:{port}", processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.mark.debian("libhamlib-utils")
def test_the_driver_controls_a_real_rigctld_and_notices_another_hand_and_its_end(rigctld):
    address, process = rigctld("-m", "1")

    def rigctl(commands):
        return subprocess.check_output(
            ["rigctl", "-m", "2", "-r", address, *commands.split()], text=True
        ).split()

    rigctl("U NB 1 L SQL 0.5 L AGC 2 M FM 15000")
    settings = ReceiverSettings(protocol="rigctld", port=address, device="any", gain=0.5, timeout_s=10)
    setting = settings.setting(Stop(frequency_hz=45e6, attenuator_db=20))
    with closing(Rigctld(settings)) as control:
        control.open()
        assert control.simulated and control.tune(setting) and not control.tune(setting)
        control.confirm()
        found = rigctl("f m l ATT l AGC l RF l SQL u NB")
        assert found == ["45000000", "AM", "120000", "20", "0", "0.500000", "0.000000", "0"]
        rigctl("U NB 1")
        with pytest.raises(SourceError, match="blanker from 0 to 1"):
            control.confirm()
        assert control.tune(setting)
        process.kill()
        process.wait()
        with pytest.raises(SourceError, match="connection was closed"):
            control.confirm()


@pytest.mark.debian("libhamlib-utils")
def test_what_hamlib_cannot_set_is_named(simulator, rigctld):
    options = "timeout=10000,data_bits=8,serial_parity=None,serial_handshake=None"
    address, _ = rigctld("-m", "27002", "-r", simulator.pty, "-C", options)
    settings = ReceiverSettings(protocol="rigctld", port=address, device="any", timeout_s=10)
    with closing(Rigctld(settings)) as control:
        control.open()
        with pytest.raises(SourceError, match=r"refused .*agc 0 \(Hamlib: not (implemented|available)\)"):
            control.tune(settings.setting(Stop(frequency_hz=8.2e6)))
    assert simulator.panel.frequency_hz == 8.2e6


def test_what_is_set_by_hand_is_left_alone(simulator, tuned):
    source = tuned(8.2e6, set_by_hand=["agc"])
    source.open()
    next(blocks_of(source, 1))
    assert simulator.panel.agc and not simulator.panel.squelch
