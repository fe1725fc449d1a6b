"""The driver against a healthy simulated scope, over real VICP."""

import subprocess
import sys
import time

import numpy as np
import pytest
import pyvisa
from pydantic import ValidationError

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.lecroy.settings import ScopeSettings
from pdwatch_drivers.lecroy.timing import LiveTime, SequencePlan
from pdwatch_drivers.simulated.scope.acquisition import REFERENCE_PEAK_V
from pdwatch_drivers.simulated.scope.faults import Fault, Quirks
from pdwatch_drivers.simulated.scope.feeds import Pulses, Replay
from pdwatch_drivers.source import Capture, Idle
from tests.scope.bench import connected, pulses_in, read_pulses, read_until


def test_the_scope_is_set_up_without_discovery(monkeypatch):
    monkeypatch.delattr(pyvisa.ResourceManager, "list_resources")
    settings = {"channel": 3, "volts_per_division": 0.5, "offset_v": 0.25, "points": 2000, "sample_bits": 16}
    with connected(Pulses("cavity", 500), trigger_level_v=-0.2, trigger_slope="negative", **settings) as (
        scope,
        driver,
    ):
        capture = read_pulses(driver, 1)[-1]
        panel = scope.instrument.panel
        assert driver.simulated
    channel = panel.channels["C3"]
    assert (channel.coupling, channel.division_v, channel.offset_v) == ("D50", 0.5, 0.25)
    assert (panel.source, channel.level_v, channel.slope, panel.size) == ("C3", -0.2, "NEG", "WORD")
    assert (capture.volts.shape, capture.rate_hz) == ((1, 2502), 5e9)
    assert abs(capture.volts.mean()) < 0.02
    assert 400 < np.argmax(np.abs(capture.volts[0]) > 0.18) < 700


def test_a_quiet_plant_is_idle_and_its_floor_is_checked():
    with connected(Pulses(None), floor_check_s=1.5) as (scope, driver):
        readings = read_until(driver, lambda readings: isinstance(readings[-1], Capture))
        assert {type(each) for each in readings[:-1]} == {Idle}
        assert readings[-1].forced and readings[-1].volts.std() == pytest.approx(0.031, rel=0.2)
        assert sum(each.armed_s for each in readings) == pytest.approx(
            scope.instrument.acquisition.live_s, rel=0.3
        )
        scope.inject(Fault.UNPLUG)
        unplugged = read_until(driver, lambda readings: isinstance(readings[-1], Capture))[-1]
        assert unplugged.forced and unplugged.volts.std() < 0.01


def test_a_scope_that_is_forced_at_its_panel_gives_no_pulse():
    with connected(Pulses(None)) as (scope, driver):
        scope.inject(Fault.PANEL_SINGLE)
        assert driver.read().forced


def test_sequences_carry_every_trigger_with_its_time_and_reference():
    with connected(Pulses("floating", 3000), reference_channel=2, segments=100) as (scope, driver):
        before_s = time.time()
        readings = read_pulses(driver, 1000)
        assert pulses_in(readings) == scope.instrument.acquisition.triggers
    last = readings[-1]
    assert last.volts.shape == (100, 1002)
    assert last.trigger_offsets_s[0] == 0 and (np.diff(last.trigger_offsets_s) > 0).all()
    assert before_s - 1 < readings[0].time_s < last.time_s < time.time()
    angles = 2 * np.pi * 50 * last.trigger_offsets_s
    sines = np.column_stack([np.sin(angles), np.cos(angles)])
    weights = np.linalg.lstsq(sines, last.reference_volts)[0]
    assert np.hypot(*weights) == pytest.approx(REFERENCE_PEAK_V, rel=0.01)
    assert np.abs(sines @ weights - last.reference_volts).max() < 0.01


def test_clipping_is_marked_and_a_clipped_reference_is_no_number():
    settings = {"volts_per_division": 0.2, "reference_channel": 2, "reference_volts_per_division": 0.5}
    with connected(Pulses("cavity", 3000), **settings) as (_, driver):
        last = read_pulses(driver, 150)[-1]
    at_limits = (last.volts.min(axis=1) <= -0.7999) | (last.volts.max(axis=1) >= 0.7937)
    assert last.clipped.any() and np.array_equal(last.clipped, at_limits)
    assert np.isnan(last.reference_volts).any() and np.nanmax(np.abs(last.reference_volts)) < 2


def test_dead_time_is_left_out_of_the_live_time():
    with connected(Pulses("interference", 2000), Quirks(arming_s=0.05), segments=50) as (scope, driver):
        readings = []
        for _ in range(20):
            readings.append(driver.read())
            time.sleep(0.08)
        live_s = scope.instrument.acquisition.live_s
    assert sum(each.armed_s for each in readings) == pytest.approx(live_s, abs=0.6)


def bursts(count):
    """Of so many pulses, 30 ms apart, every few seconds."""
    volts = np.zeros((count, 1002), np.float32)
    volts[:, 200] = 1
    return Replay([Capture(volts, 5e9, np.arange(count) * 0.03, np.zeros(count, bool))], 0.5)


@pytest.mark.parametrize("quirks", [Quirks(), Quirks(unfilled="unpadded", reports_segments=False)])
def test_sparse_pulses_do_not_wait_for_a_sequence_to_fill(quirks):
    with connected(bursts(5), quirks, sequence_s=1) as (scope, driver):
        readings = read_pulses(driver, 9)
        acquisition = scope.instrument.acquisition
        assert len(readings) < 25 and pulses_in(readings) == acquisition.triggers
        assert sum(each.armed_s for each in readings) == pytest.approx(acquisition.live_s, abs=0.6)
    for capture in (each for each in readings if isinstance(each, Capture)):
        assert (capture.volts[:, 200] == 1).all()


@pytest.mark.parametrize("reports_segments", [True, False])
def test_sparse_pulses_are_seen_on_a_scope_that_discards_unfilled_sequences(reports_segments):
    quirks = Quirks(unfilled="discarded", reports_segments=reports_segments)
    with connected(bursts(3), quirks, sequence_s=1) as (_, driver):
        captures = [each for each in read_pulses(driver, 2) if isinstance(each, Capture)]
    times_s = [each.time_s for each in captures]
    assert len(set(times_s)) == len(times_s)


def test_the_plan_grows_with_the_rate_and_trusts_only_what_it_has_seen():
    plan = SequencePlan(200, 2)
    sizes = []
    for _ in range(4):
        plan.took(plan.segments, plan.segments / 50)
        sizes.append(plan.segments)
    assert sizes == [8, 32, 32, 32]
    plan.took_nothing(lost=True)
    plan.took(1, 1.0)
    assert plan.segments == 1
    plan.took(1, 0.01)
    plan.took(3, 2.0)
    assert plan.segments == 200


def test_live_time_follows_the_scopes_clock_and_survives_its_being_set():
    live = LiveTime()
    live.arm(10.0)
    assert live.place(500.0, 0, 10.1, forced=True) == pytest.approx(10.0)
    live.arm(20.0)
    # The reply is 0.4 s late, which is no live time.
    assert live.place(510.2, 0.3, 21.0) == pytest.approx(20.2)
    assert live.count_to(20.5) == pytest.approx(0.5)
    live.arm(25.0)
    assert [live.count_to_reply(26.1), live.count_to_reply(27.1)] == pytest.approx([1, 1])
    live.arm(30.0)
    assert live.place(4120.0, 0.3, 30.6) == pytest.approx(30.2)
    live.arm(40.0)
    assert live.place(4129.9, 0.1, 41.0) == pytest.approx(40.1)


def test_a_scope_with_little_memory_gets_shorter_sequences():
    with connected(Pulses("floating", 5000), Quirks(max_segments=20)) as (_, driver):
        assert len(read_pulses(driver, 100)[-1].volts) == 20


def test_the_trigger_level_is_honoured():
    with connected(Pulses("corona", 200), trigger_level_v=3.0) as (_, driver):
        assert isinstance(driver.read(), Idle)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"volts_per_division": 5}, "does not take volts_per_division = 5"),
        ({"rate_hz": 2e10}, r"samples at 5e\+09 Hz, and rate_hz is 2e\+10"),
        ({"reference_channel": 7}, "refuses C7:TRA ON"),
    ],
)
def test_settings_that_the_scope_does_not_take_are_named(settings, cause):
    with pytest.raises(SourceError, match=cause), connected(Pulses(None), **settings):
        pass


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"resource": "192.0.2.7"}, "VICP::"),
        ({"resource": "TCPIP?*::INSTR"}, "one instrument"),
        ({"resource": "VICP::192.0.2.7,1861::INSTR"}, "leave the port out"),
        ({"reference_channel": 1}, "must differ"),
        ({"trigger_level_v": 5}, "off the screen"),
        ({"points": 1_000_000}, "points times segments"),
        ({"rate_hz": 1000}, "0.2 s"),
        ({"offset_v": float("nan")}, "finite"),
    ],
)
def test_settings_that_cannot_work(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        ScopeSettings(**{"resource": "VICP::192.0.2.7::INSTR"} | settings)


def test_settings_are_light_to_import():
    code = "import sys, pdwatch_drivers.lecroy.settings; assert not {'numpy', 'pyvisa'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
