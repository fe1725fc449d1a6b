import numpy as np
import pytest

from pdwatch_drivers.simulated import uhf


def simulate(kind, count=100, seed=0, **options):
    rng = np.random.default_rng(seed)
    return uhf.segments(kind, count, uhf.Site.draw(rng), rng, **options)


@pytest.mark.parametrize("kind", uhf.KINDS)
def test_every_kind_is_seeded_and_takes_any_length_and_trigger_position(kind):
    for points, trigger_fraction in ((2, 0.5), (500, 0), (501, 1), (20_000, 0.5)):
        volts = simulate(kind, 3, points=points, trigger_fraction=trigger_fraction)
        assert (volts.shape, volts.dtype) == ((3, points), np.float32)
        assert np.isfinite(volts).all()
    assert np.array_equal(simulate(kind, 3), simulate(kind, 3))
    assert not np.array_equal(simulate(kind, 3), simulate(kind, 3, seed=1))


@pytest.mark.parametrize("kind", uhf.DEFECTS)
def test_a_discharge_starts_at_the_trigger_and_lies_in_the_antennas_range(kind):
    volts = simulate(kind, noise_v=0, trigger_fraction=0.4)
    sizes = np.abs(volts)
    assert set((sizes >= 0.4 * sizes.max(axis=1, keepdims=True)).argmax(axis=1)) == {401}
    power, frequencies_hz = np.abs(np.fft.rfft(volts)) ** 2, np.fft.rfftfreq(1002, 1 / uhf.RATE_HZ)
    assert power[:, (frequencies_hz > 250e6) & (frequencies_hz < 1.1e9)].sum() > 0.9 * power.sum()


def test_higher_voltage_gives_larger_pulses():
    peaks_v = [np.abs(simulate("cavity", voltage_step=step)).max(axis=1).mean() for step in range(3)]
    assert peaks_v[0] < peaks_v[1] < peaks_v[2]


def test_the_background_is_30_mv_and_the_converter_has_8_bits():
    assert simulate("noise").std() == pytest.approx(0.03, rel=0.02)
    volts, clipped = uhf.digitise(np.float32([np.linspace(-2, 2, 5000), np.linspace(-0.9, 0.9, 5000)]), 1)
    assert len(np.unique(volts)) == 256
    assert clipped.tolist() == [True, False]


@pytest.mark.parametrize(
    ("kind", "centre_deg"), [("cavity", 40), ("surface", 65), ("corona", 90), ("radar", None)]
)
def test_trigger_times_keep_their_rate_and_pattern_across_short_spans(kind, centre_deg):
    rng = np.random.default_rng(0)
    edges_s = np.linspace(0, 10, 1300)
    times_s = np.concatenate(
        [uhf.trigger_times(kind, *edges_s[at : at + 2], 400, rng, 59.9) for at in range(len(edges_s) - 1)]
    )
    assert (np.diff(times_s) >= 0).all()
    assert len(times_s) == pytest.approx(4000, rel=0.06)
    mean = np.exp(4j * np.pi * 59.9 * times_s).mean()
    if centre_deg is None:
        assert abs(mean) < 0.05
    else:
        assert np.angle(mean, deg=True) % 360 / 2 == pytest.approx(centre_deg, abs=3)
