import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pdwatch.features import entropies
from pdwatch.features.sets import feature_set
from tests.emi.plain_simulator import CLASSES
from tests.emi.trials import plain_windows, streamed

EMI = feature_set("emi")
T = np.arange(4000) / 24000


def extract(windows):
    return EMI.extract(np.atleast_2d(windows).astype(np.float32))


def pulse_train(rate_hz, height, first=30):
    train = np.zeros(4000)
    train[np.arange(first, 3990, 24000 / rate_hz).astype(int)] = height
    return np.convolve(train, [0.2, 0.7, 1, 0.7, 0.2], "same")


def noise(level, seed=0):
    return np.random.default_rng(seed).normal(0, level, 4000)


def test_both_sets_give_the_same_entropies_and_measures():
    windows = plain_windows("pd", 3)
    full, paper = extract(windows), feature_set("entropy").extract(windows)
    assert feature_set("entropy").names == EMI.names[:4]
    assert full.features.shape == (3, len(set(EMI.names)))
    np.testing.assert_array_equal(paper.features, entropies(windows))
    np.testing.assert_array_equal(paper.features, full.features[:, :4])
    np.testing.assert_equal(paper.measures, full.measures)
    assert list(full.measures) == ["level_dbfs", "peak_dbfs", "floor_dbfs", "pulse_rate_hz", "mains_hz"]


def test_every_feature_is_filled_and_a_row_does_not_depend_on_its_neighbours():
    windows = np.concatenate([plain_windows(label, 4) for label in CLASSES])
    features = extract(windows).features
    assert features.std(axis=0).min() > 1e-3
    np.testing.assert_array_equal(features[5], extract(windows[5]).features[0])


@pytest.mark.parametrize(("gain", "offset"), [(-1, 0), (2.0**-20, 0), (2.0**20, 0), (1, 0.25), (-0.5, -1)])
def test_features_ignore_gain_offset_and_polarity(gain, offset):
    windows = np.concatenate([plain_windows(label, 3) for label in CLASSES])
    before, after = extract(windows).features, extract(windows * gain + offset).features
    np.testing.assert_allclose(after[:, 4:], before[:, 4:], atol=2e-3)
    # Permutation entropy breaks ties by time, which inversion does not mirror.
    np.testing.assert_allclose(after[:, :4], before[:, :4], atol=0.1)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(arrays(np.float32, 4000, elements=st.floats(width=32, allow_nan=False, allow_infinity=False)))
def test_any_finite_window_gives_finite_features(window):
    found = extract(window)
    assert np.isfinite(found.features).all() and np.isfinite(found.pulse_heights).all()
    assert not any(np.isinf(values).any() for values in found.measures.values())


@pytest.mark.parametrize("window", [T, (-1.0) ** np.arange(4000), T > 0.1, np.sin(2 * np.pi * 6000 * T)])
def test_noiseless_shapes_give_finite_features(window):
    assert np.isfinite(extract(window).features).all()


def test_a_flat_window_has_no_level():
    measures = extract(np.full(4000, 0.3)).measures
    assert measures.pop("pulse_rate_hz") == 0
    assert np.isnan(list(measures.values())).all()


def test_a_window_of_another_length_is_refused():
    with pytest.raises(ValueError, match="4000 samples"):
        extract(np.ones(100))


@pytest.mark.parametrize("polarity", [1, -1])
def test_measures_of_a_known_pulse_train(polarity):
    window = polarity * (pulse_train(120, 0.1) + noise(1e-4)) + 0.2
    found = extract(window)
    measures = {name: values[0] for name, values in found.measures.items()}
    assert measures["level_dbfs"] == pytest.approx(20 * np.log10(window.std()), abs=0.01)
    assert measures["peak_dbfs"] == pytest.approx(-20, abs=0.2)
    assert measures["floor_dbfs"] == pytest.approx(-80, abs=4)
    assert measures["pulse_rate_hz"] == 120
    assert measures["mains_hz"] == pytest.approx(60, abs=0.05)
    np.testing.assert_array_equal(np.flatnonzero(found.pulse_heights), np.arange(30, 4000, 200))
    np.testing.assert_allclose(found.pulse_heights[0, 30::200], 0.1, rtol=0.02)


def test_hum_and_two_clicks_leave_the_peak_alone():
    window = pulse_train(100, 0.01) + noise(1e-4) + 0.003 * np.sin(2 * np.pi * 50 * T)
    window[[1000, 3000]] = 0.9
    assert extract(window).measures["peak_dbfs"] == pytest.approx(-40, abs=0.5)


def test_the_peak_follows_a_discharge_beneath_a_louder_exciter():
    comb = pulse_train(300, 0.5, first=10) + noise(1e-4)
    assert extract(comb).measures["peak_dbfs"] == pytest.approx(-6, abs=0.3)
    measures = extract(comb + pulse_train(100, 0.05, first=50)).measures
    assert measures["peak_dbfs"] == pytest.approx(-26, abs=0.3)
    assert measures["pulse_rate_hz"] == pytest.approx(100, abs=6)


@pytest.mark.parametrize("label", ["pd", "micro_sparking", "corona", "exciter"])
@pytest.mark.parametrize("mains_hz", [49.2, 50.0, 59.8, 60.7])
def test_a_steady_source_gives_the_mains_frequency_and_a_steady_peak(label, mains_hz):
    measures = extract(streamed([label], 4, seed=2, mains_hz=mains_hz)).measures
    assert np.isfinite(measures["mains_hz"]).mean() > 0.9
    assert np.nanmedian(measures["mains_hz"]) == pytest.approx(mains_hz, abs=0.1)
    assert measures["peak_dbfs"].std() < 1.5


def test_noise_is_not_locked_has_no_pulses_and_is_its_own_floor():
    measures = extract(streamed([], 60, seed=0)).measures
    assert np.isfinite(measures["mains_hz"]).mean() < 0.01
    assert measures["pulse_rate_hz"].mean() < 2
    assert np.median(measures["level_dbfs"] - measures["floor_dbfs"]) < 1


def test_the_floor_stays_under_pulses_and_collapses_when_unplugged():
    quiet, busy, unplugged = (
        np.median(extract(streamed(labels, 2, seed=1, unplugged=off)).measures["floor_dbfs"])
        for labels, off in (([], False), (["pd"], False), (["pd"], True))
    )
    assert busy == pytest.approx(quiet, abs=2)
    assert unplugged < quiet - 20
