import numpy as np
import pytest
import soundfile

from pdwatch.pipeline.triggers.phase import Phase, PhaseTracker
from pdwatch.pipeline.triggers.rate import PulseRate
from pdwatch_drivers.simulated import uhf
from tests.uhf.captures import EPOCH_S, armings, capture_of


def track(times_s, segments, seed=0, **options):
    """What was said of each pulse that the scope caught, and its true time."""
    tracker, phases, caught_s = PhaseTracker(), [], []
    for capture, true_s in armings(times_s, segments, np.random.default_rng(seed), **options):
        phases += tracker.phases(capture)
        caught_s += true_s.tolist()
    return phases, np.array(caught_s)


def pulses(kind, rate_hz, seconds, mains_hz=50.0, seed=1):
    return uhf.trigger_times(kind, 0, seconds, rate_hz, np.random.default_rng(seed), mains_hz)


def last_third(phases):
    return phases[2 * len(phases) // 3 :]


def errors_deg(phases, times_s, mains_hz):
    found = np.array([phase.phase_deg for phase in last_third(phases)])
    return (found - 360 * mains_hz * last_third(times_s) + 180) % 360 - 180


def in_a_file(times_s, **fields):
    return PhaseTracker().phases(
        capture_of(np.zeros((len(times_s), 1)), offsets_s=times_s - times_s[0], **fields)
    )


MODES = [(1, 1, 100), (1, 20, 130), (20, 1, 12), (20, 10, 12), (300, 1, 8), (300, 100, 5), (5000, 100, 2)]
"""Pulses a second, segments a capture, seconds."""


@pytest.mark.parametrize(("kind", "mains_hz"), [("cavity", 49.6), ("surface", 60.3), ("corona", 50.2)])
@pytest.mark.parametrize(("rate_hz", "segments", "seconds"), MODES)
def test_discharges_are_locked(kind, mains_hz, rate_hz, segments, seconds):
    phases, _ = track(pulses(kind, rate_hz, seconds, mains_hz), segments)
    assert {(phase.locked, phase.reference) for phase in last_third(phases)} == {(True, "relative")}
    assert phases[-1].mains_hz == pytest.approx(mains_hz, abs=0.1)


@pytest.mark.parametrize(("rate_hz", "segments", "seconds"), MODES)
def test_random_pulses_are_not(rate_hz, segments, seconds):
    phases, _ = track(pulses("noise", rate_hz, 1.5 * seconds), segments)
    assert not any(phase.locked for phase in phases)
    assert phases[-1] == Phase(None, None, False, None)


@pytest.mark.parametrize("segments", [1, 2, 10])
@pytest.mark.parametrize("rate_hz", [1, 7, 10, 20, 25, 100 / 3, 40, 45, 53, 70, 97, 110, 130, 217, 1030])
def test_periodic_sources_off_the_mains_are_not(rate_hz, segments):
    times_s = np.arange(0, min(50 + 150 * segments / rate_hz, 6 + 60 * segments / rate_hz, 110), 1 / rate_hz)
    phases, _ = track(times_s + np.random.default_rng(0).normal(0, 2e-5, len(times_s)), segments)
    assert phases
    assert not any(phase.locked for phase in phases)


def test_a_slow_train_among_random_pulses_is_not():
    times_s = np.sort(np.concatenate([np.arange(0, 20, 0.1), pulses("noise", 8, 20)]))
    assert in_a_file(times_s)[-1].locked is False


def test_a_burst_counts_as_one_event():
    rng = np.random.default_rng(0)
    times_s = np.sort((pulses("noise", 4, 19)[:, np.newaxis] + rng.uniform(0, 0.001, 30)).ravel())
    assert in_a_file(times_s)[-1].locked is False


def test_the_beat_of_a_swamped_scope_is_not_the_mains():
    phases, _ = track(pulses("noise", 20_000, 6), 1, dead_s=(0.0199, 0.0200), jitter_s=1e-4)
    assert {phase.locked for phase in phases} == {None}


@pytest.mark.parametrize("dead_s", [0.015, 0.0175])
def test_nor_is_the_loose_rhythm_of_a_busy_one(dead_s):
    phases, _ = track(pulses("noise", 300, 40), 1, dead_s=(dead_s, dead_s), jitter_s=1e-6)
    assert {phase.locked for phase in phases} == {None, False}


def test_a_recording_in_a_loop_is_no_evidence():
    tracker, offsets_s = PhaseTracker(), pulses("noise", 20, 1)
    capture = {"volts": np.zeros((len(offsets_s), 1)), "offsets_s": offsets_s - offsets_s[0], "armed_s": 1}
    assert not any(
        tracker.phases(capture_of(time_s=EPOCH_S + turn, **capture))[0].locked for turn in range(60)
    )


def test_locking_is_found_under_twice_as_much_interference():
    times_s = np.sort(np.concatenate([pulses("cavity", 10, 19), pulses("noise", 20, 19)]))
    assert in_a_file(times_s)[-1].locked


def test_even_trains_in_each_half_cycle_and_pulses_in_one_half_are_locked():
    starts_s = np.arange(0, 2, 1 / 100.2) + np.random.default_rng(0).normal(0, 2e-4, 201)
    assert in_a_file((starts_s[:, np.newaxis] + 3e-4 * np.arange(10)).ravel())[-1].locked
    broad_s = np.arange(0, 5, 1 / 59.9) + np.random.default_rng(0).normal(0, 0.0025, 300)
    assert in_a_file(np.sort(broad_s))[-1].mains_hz == pytest.approx(59.9, abs=0.05)


def test_a_lock_ends_when_the_pulses_change():
    phases, times_s = track(np.concatenate([pulses("cavity", 10, 20), 20 + pulses("noise", 10, 70)]), 20)
    assert phases[np.searchsorted(times_s, 18)].locked
    assert phases[-1].locked is False


def test_one_pulse_a_second_locks_to_a_drifting_grid():
    cycles = 50 * pulses("cavity", 1, 90)
    phases, times_s = track((np.sqrt(50**2 + 2 * 0.002 * cycles) - 50) / 0.002, 1)
    assert {phase.locked for phase in last_third(phases)} == {True}
    assert phases[-1].mains_hz == pytest.approx(50 + 0.002 * times_s[-1], abs=0.04)


def test_one_pulse_a_second_locks_to_a_real_grid(shared_data):
    mains, rate_hz = soundfile.read(shared_data / "mains" / "030.wav")
    rising = np.flatnonzero((mains[:-1] < 0) & (mains[1:] >= 0))
    crossings_s = (rising + mains[rising] / (mains[rising] - mains[rising + 1])) / rate_hz
    cycles = 50 * pulses("cavity", 1, min(len(crossings_s) / 50 - 1, 300))
    phases, times_s = track(np.interp(cycles, np.arange(len(crossings_s)), crossings_s), 1)
    settled = [phase.locked for phase, time_s in zip(phases, times_s, strict=True) if time_s > 60]
    assert len(settled) > 20
    assert np.mean([locked is True for locked in settled]) > 0.7


@pytest.mark.parametrize("offsets_s", [[np.nan] * 3, [0, 2, 1], [0, 0, 0], [0, 1e30, 1e300]])
def test_missing_or_damaged_times_give_no_phase(offsets_s):
    assert in_a_file(np.array(offsets_s, float), time_s=EPOCH_S) == [Phase()] * 3


@pytest.mark.parametrize(("segments", "limit_deg"), [(1, 15), (100, 5)])
def test_relative_phase_holds_the_pattern_still(segments, limit_deg):
    phases, times_s = track(pulses("surface", 40, 30, 50.3), segments)
    turned = np.exp(2j * np.radians(errors_deg(phases, times_s, 50.3))).mean()
    assert np.degrees(np.sqrt(-2 * np.log(abs(turned)))) / 2 < limit_deg


@pytest.mark.parametrize("kind", ["cavity", "corona", "noise"])
@pytest.mark.parametrize(("segments", "limit_deg"), [(1, 8), (30, 2)])
def test_a_reference_gives_absolute_phase(kind, segments, limit_deg):
    def reference(times_s):
        """With a level missing now and then."""
        levels_v = np.rint(100 * np.sin(2 * np.pi * 59.8 * times_s)) / 40
        return np.where((times_s * 1e6 % 20 < 1) & (segments > 1), np.nan, levels_v)

    phases, times_s = track(pulses(kind, 30, 10, 59.8), segments, reference=reference)
    assert {phase.reference for phase in last_third(phases)} == {"absolute"}
    assert np.median(np.abs(errors_deg(phases, times_s, 59.8))) < limit_deg
    assert phases[-1].mains_hz == pytest.approx(59.8, abs=0.05)


@pytest.mark.parametrize("noise_v", [0, 0.02])
def test_an_unplugged_reference_is_not_believed(noise_v):
    rng = np.random.default_rng(0)
    phases, _ = track(pulses("corona", 30, 10), 10, reference=lambda at: rng.normal(0.1, noise_v, len(at)))
    assert "absolute" not in {phase.reference for phase in phases}
    assert phases[-1].reference == "relative"


@pytest.mark.parametrize(("rate_hz", "segments"), [(500, 1), (500, 50), (20, 1)])
def test_the_rate_leaves_out_dead_time(rate_hz, segments):
    rate = PulseRate()
    for capture, _ in armings(pulses("noise", rate_hz, 40), segments, np.random.default_rng(0)):
        found_hz = rate.count(segments, capture.armed_s)
    assert found_hz == pytest.approx(rate_hz, rel=0.12)


def test_the_rate_counts_idle_time_and_forgets_a_quiet_day():
    rate = PulseRate()
    assert rate.count(1, 0) is None
    rate.wait(86_400)
    assert rate.count(1, 0.1) < 1e-4
    assert [rate.count(1, 0.1) for _ in range(6)][-1] == pytest.approx(10)
