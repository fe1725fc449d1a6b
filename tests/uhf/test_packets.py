import numpy as np
import pytest

from pdwatch.features import packet_features
from pdwatch.features.packets import box_dimension
from tests.uhf.plain_packets import plain_packet_features


def fractional_brownian(hurst, points, rng):
    """Exact, by circulant embedding of the increments' covariance. The graph's dimension is 2 - hurst."""
    lags = np.arange(points + 1.0)
    covariance = (np.abs(lags - 1) ** (2 * hurst) - 2 * lags ** (2 * hurst) + (lags + 1) ** (2 * hurst)) / 2
    spectrum = np.fft.rfft(np.concatenate([covariance, covariance[-2:0:-1]])).real
    return np.fft.irfft(np.sqrt(spectrum) * np.fft.rfft(rng.normal(size=2 * points)))[:points].cumsum()


@pytest.mark.parametrize("points", [500, 501, 513, 1002, 1025, 4096, 10_000, 50_003])
def test_values_equal_the_plain_version(points):
    rng = np.random.default_rng(points)
    at = np.arange(points)
    x = np.rint(rng.normal(size=points) + 40 * np.sin(0.7 * at) * np.exp(-np.abs(at - 200) / 60))
    np.testing.assert_allclose(packet_features(x), plain_packet_features(x), rtol=0, atol=1e-9)


@pytest.mark.parametrize("band", range(16))
def test_bands_are_in_frequency_order(band):
    shares = packet_features(np.sin(np.pi * (band + 0.5) / 32 * np.arange(4000)))[16:]
    assert shares.argmax() == band
    assert shares.sum() == pytest.approx(1)


def test_smooth_curves_have_dimension_one():
    assert box_dimension(np.arange(4096)) == pytest.approx(1)
    assert box_dimension(np.sin(np.linspace(0, 2 * np.pi, 4096))) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("hurst", "bias"), [(0.2, 0.22), (0.5, 0.12), (0.8, 0.06)])
def test_fractional_brownian_paths_have_their_dimension_less_a_known_bias(hurst, bias):
    rng = np.random.default_rng(0)
    found = np.mean([box_dimension(fractional_brownian(hurst, 65_536, rng)) for _ in range(8)])
    assert 2 - hurst - bias < found < 2 - hurst


def test_white_noise_comes_near_dimension_two():
    assert 1.75 < box_dimension(np.random.default_rng(0).normal(size=4096)) < 2


def test_gain_offset_type_and_layout_change_nothing():
    codes = np.random.default_rng(0).integers(-128, 128, (3, 1002))
    expected = np.array([packet_features(row) for row in codes])
    frozen = codes.astype(np.float32)
    frozen.flags.writeable = False
    for same in (
        codes.astype(np.int8),
        codes * 1e-200,
        codes * -1e200,
        codes + 1e6,
        codes.T.copy().T,
        frozen,
    ):
        np.testing.assert_allclose(packet_features(same), expected, atol=1e-9)
    assert packet_features(codes[0].tolist()).shape == (32,)


def test_a_constant_is_smooth_and_has_no_energy():
    assert packet_features(np.full(600, 0.1)).tolist() == [1] * 16 + [0] * 16


@pytest.mark.parametrize("x", [[], np.ones(499), np.ones((2, 2, 600)), [np.nan] * 600, [np.inf] * 600])
def test_bad_input_is_refused(x):
    with pytest.raises(ValueError, match="a record"):
        packet_features(x)
