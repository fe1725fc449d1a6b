import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdwatch.features import alif
from pdwatch.features.denoising.decomposition import MAX_SAMPLES, extract_component, widen_mask

TIME = np.arange(4000)
INSIDE = slice(400, -400)


def noise(n=4000):
    return np.random.default_rng(0).normal(size=n)


def error_share(found, true):
    return np.std((found - true)[INSIDE]) / np.std(true)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(
    st.lists(st.integers(-2, 2), min_size=1, max_size=200)
    | st.lists(st.floats(-1e300, 1e300, allow_subnormal=False), min_size=1, max_size=200)
)
def test_rows_sum_to_the_input(x):
    assert alif(x).sum(axis=0) == pytest.approx(x, rel=0, abs=1e-13 * np.abs(x).max())


def test_a_component_is_equation_3_iterated_with_a_dense_matrix():
    n = 150
    x, widths = noise(n), 2.3 + 30 * np.sin(np.arange(n) / 60) ** 2
    triangle = np.zeros((n, n))
    offsets = np.arange(-n, n + 1)
    mirrored = np.pad(np.arange(n), n, mode="symmetric")
    for i in range(n):
        mask = np.maximum(widths[i] - abs(offsets), 0)
        np.add.at(triangle[i], mirrored[n + i + offsets], mask / mask.sum())
    expected, steps = x, 0
    while True:
        average = triangle @ triangle @ expected
        done = average @ average <= 1e-4 * (expected @ expected)
        expected, steps = expected - average, steps + 1
        if done:
            break
    remainder = x.copy()
    assert steps > 3
    assert extract_component(remainder, widths, 1e-4) == pytest.approx(expected, abs=1e-10)
    assert remainder == pytest.approx(x - expected, abs=1e-10)


def test_two_tones_and_a_trend_come_apart():
    fast, slow, trend = np.sin(TIME / 2), np.sin(TIME / 17), TIME / 2000
    rows = alif(fast + slow + trend)
    assert error_share(rows[0], fast) < 0.02
    assert min(error_share(row, slow) for row in rows) < 0.02
    assert error_share(rows[-1], trend) < 0.1


def test_the_mask_follows_the_local_period():
    period = np.geomspace(10, 80, 4000)
    widths = np.zeros(4000)
    assert widen_mask(np.sin(np.cumsum(2 * np.pi / period)), 0.0, widths)
    assert widths[INSIDE] == pytest.approx(period[INSIDE], rel=0.1)


def test_chirps_that_share_frequencies_come_apart_as_no_fixed_mask_allows():
    phase = np.cumsum(2 * np.pi / np.geomspace(6, 72, 4000))
    fast, slow = np.sin(phase), np.sin(phase / 4)
    assert error_share(alif(fast + slow)[0], fast) < 0.05
    for width in np.geomspace(3, 150, 20):
        assert error_share(extract_component(fast + slow, np.full(4000, width), 1e-3), fast) > 0.3


def test_noise_falls_into_ever_slower_components_and_a_trend():
    rows = alif(noise())
    extrema = [np.count_nonzero(np.diff(np.sign(np.diff(row)))) for row in rows]
    assert 6 <= len(rows) <= 12
    assert extrema == sorted(extrema, reverse=True)
    assert extrema[-1] <= 3


@pytest.mark.parametrize("x", [[2.5], [1, 2], [0, 1, 0, 1], [0.1] * 100, np.arange(100) ** 2])
def test_a_trend_is_its_own_remainder(x):
    assert alif(x) == pytest.approx(np.array([x]))


@pytest.mark.parametrize(
    "x",
    [
        np.round(0.3 * noise()),
        noise() * (TIME > 3000),
        TIME % 240 == 0,
        TIME % 2,
        noise() ** 9,
        noise(200_000),
    ],
    ids=["quantised", "after silence", "impulses", "alternating", "heavy tails", "long"],
)
def test_awkward_signals_give_few_and_bounded_components(x):
    rows = alif(x)
    assert len(rows) <= 25
    assert np.abs(rows).max() <= 2 * np.abs(x).max()
    assert np.allclose(rows.sum(axis=0), x, rtol=0, atol=1e-9)


@pytest.mark.parametrize("exponent", [-900, 900])
def test_scale_carries_through(exponent):
    assert np.array_equal(alif(np.ldexp(noise(500), exponent)), np.ldexp(alif(noise(500)), exponent))


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="sample 1 is nan"):
        alif([0, np.nan])
    with pytest.raises(ValueError, match="tolerance"):
        alif([0, 1], tolerance=0)
    with pytest.raises(ValueError, match="at most"):
        alif(np.zeros(MAX_SAMPLES + 1))
