import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

from pdwatch.features import alif, alif_tv, entropies, papr_db
from pdwatch.features.denoising import PAPR_GATE_DB, minimise
from pdwatch.features.denoising.total_variation import denoise_total_variation

TIME = np.arange(4000)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def noise(n=4000, seed=0):
    return np.random.default_rng(seed).normal(size=n)


def pulses(height, width):
    return height * np.exp(-0.5 * ((TIME % 240 - 120) / width) ** 2)


def penalty(size, lambdas):
    """The sum of lambda phi(w; 1 / lambda), for `size` = |w|."""
    scale = lambdas[:, None]
    return np.sum(2 * scale**2 / 3**0.5 * (np.arctan((1 + 2 * size / scale) / 3**0.5) - np.pi / 6))


def objective(w, rows, lambdas, beta):
    variation = np.abs(np.diff(w.sum(axis=0) + rows[-1])).sum()
    return 0.5 * np.sum((rows[:-1] - w) ** 2) + penalty(np.abs(w), lambdas) + beta * variation


def papers_parameters(x, rows):
    sigma = np.median(np.abs(x - np.median(x))) / 0.6745
    return (
        2.5 * 0.95 * sigma / 2 ** (np.arange(1, len(rows)) / 2),
        0.05 * math.sqrt(len(x)) * sigma / 4,
        sigma,
    )


def test_papr_of_known_signals():
    assert papr_db(np.sin(2 * np.pi * TIME / 40) + 7) == pytest.approx(10 * math.log10(2))
    assert papr_db(TIME % 2) == 0
    assert papr_db(-1e300 * (TIME == 5)) == pytest.approx(10 * math.log10(3999))
    assert papr_db([0.1] * 4000) == papr_db([3]) == 0


def test_the_gate_lies_between_noise_and_clear_pulses():
    assert papr_db(noise()) < PAPR_GATE_DB < papr_db(noise() + pulses(10, 1))


def assert_is_the_total_variation_minimum(y, weight):
    """These conditions on the dual are necessary and sufficient."""
    x = np.full_like(y, np.nan)
    denoise_total_variation(y, weight, x)
    dual, jumps = np.cumsum(y - x), np.diff(x)
    rounding = 1e-11 * (np.abs(y).sum() + weight) + 1e-300
    assert abs(dual[-1]) <= rounding
    assert np.all(np.abs(dual) <= weight + rounding)
    assert np.all(np.abs(dual[:-1] + weight * np.sign(jumps))[np.abs(jumps) > rounding] <= rounding)


@seeded
@given(
    st.lists(st.integers(-3, 3) | st.floats(-10, 10, width=32), min_size=1, max_size=120),
    st.sampled_from([0.0, 0.01, 0.5, 1.0, 3.0, 1000.0]),
)
def test_the_total_variation_step_is_exact(y, weight):
    assert_is_the_total_variation_minimum(np.array(y, float), weight)


@pytest.mark.parametrize("weight", [0.0, 0.1, 1.0, 6.0, 200.0])
def test_the_total_variation_step_is_exact_on_whole_windows(weight):
    for y in noise(), noise().cumsum(), np.sin(TIME / 300), (-1.0) ** TIME * TIME, np.round(noise(3997)):
        assert_is_the_total_variation_minimum(y, weight)


def test_the_objective_falls_and_the_default_stop_is_near_its_minimum():
    x = noise() + pulses(5, 2)
    rows = alif(x)
    lambdas, beta, sigma = papers_parameters(x, rows)
    solutions = [minimise(rows, lambdas, beta, 0, iterations) for iterations in (1, 2, 5, 10, 30, 1000)]
    values = [objective(w, rows, lambdas, beta) for w in [rows[:-1], *(w for w, _ in solutions)]]
    assert np.all(np.diff(values) < 0)
    w, signal = solutions[-1]
    assert np.std(w.sum(axis=0) + rows[-1] - signal) < 1e-3 * sigma
    assert np.sqrt(np.mean((alif_tv(x) - signal) ** 2)) < 0.01 * sigma


@pytest.mark.parametrize("seed", range(3))
def test_the_solver_reaches_the_minimum_of_a_general_optimiser(seed):
    k, n = 3, 10
    rows, lambdas, beta = 2 * noise((k + 1, n), seed), np.array([1.7, 1.2, 0.8]), 0.4

    # Smooth, with W = up - down and a bound on each difference of B(W) as further variables.
    def parts(v):
        return v[: k * n].reshape(k, n), v[k * n : 2 * k * n].reshape(k, n), v[2 * k * n :]

    def smooth_objective(v):
        up, down, bound = parts(v)
        fit = 0.5 * np.sum((rows[:-1] - up + down) ** 2)
        return fit + penalty(up, lambdas) + penalty(down, lambdas) + beta * bound.sum()

    def slack(v):
        up, down, bound = parts(v)
        jumps = np.diff((up - down).sum(axis=0) + rows[-1])
        return np.concatenate([bound - jumps, bound + jumps])

    start = np.zeros(2 * k * n + n - 1)
    found = optimize.minimize(
        smooth_objective,
        start,
        method="SLSQP",
        bounds=[(0, None)] * len(start),
        constraints={"type": "ineq", "fun": slack},
        options={"ftol": 1e-12, "maxiter": 500},
    )
    up, down, _ = parts(found.x)
    w, _ = minimise(rows, lambdas, beta, 0, 5000)
    assert objective(w, rows, lambdas, beta) == pytest.approx(found.fun, abs=1e-6)
    assert w == pytest.approx(up - down, abs=5e-3)
    assert 0 < np.count_nonzero(w) < w.size


@pytest.mark.parametrize(
    ("height", "width", "eta"), [(10, 1.15, 0.95), (5, 4, 0.95), (3, 12, 0.95), (5, 1.15, 0.99)]
)
def test_pulses_in_noise_gain_signal_to_noise_ratio(height, width, eta):
    clean = pulses(height, width)
    error = np.mean((alif_tv(clean + noise(), eta) - clean) ** 2)
    assert error < 0.5 * np.mean(noise() ** 2)
    assert error < 0.75 * clean.var()  # On sparse pulses, a flat line would pass the first check.


def test_a_known_sigma_saves_a_tone_that_the_papers_estimate_erases():
    tone = np.sin(TIME / 4)
    x = tone + 0.1 * noise()
    assert np.std(alif_tv(x)) < 0.1 * np.std(tone)
    assert np.std(alif_tv(x, sigma=0.1) - tone) < 0.1


def test_flat_runs_are_exact_so_that_gain_and_offset_leave_the_entropies_alone():
    x = noise() + pulses(5, 2)
    denoised = alif_tv(x)
    assert np.mean(np.diff(denoised) == 0) > 0.5
    for gain, offset in (0.37, 0), (1e-4, 0.5), (1e250, 0), (1e-250, 0):
        moved = alif_tv(gain * x + offset)
        assert (moved - offset) / gain == pytest.approx(denoised, abs=1e-6)
        assert entropies(moved) == pytest.approx(entropies(denoised), abs=1e-6)


@pytest.mark.parametrize(
    "x", [[0.1] * 4000, [4], [1, 5], [1, 5, 2], np.round(0.3 * noise()), TIME % 240 == 0]
)
def test_a_signal_with_no_measurable_noise_is_returned_as_it_is(x):
    assert np.array_equal(alif_tv(x), x)


@seeded
@given(
    st.lists(st.integers(-3, 3), min_size=1, max_size=100)
    | st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=100),
    st.sampled_from([0, 0.5, 0.95, 1]),
    st.sampled_from([None, 0, 1e-310, 1e-200, 1, 1e300]),
)
def test_any_finite_signal_gives_a_bounded_one(x, eta, sigma):
    denoised = alif_tv(x, eta, sigma)
    assert denoised.shape == (len(x),)
    assert np.abs(denoised).max() <= 3 * np.abs(x).max()


def test_quantised_audio_is_denoised_and_left_alone():
    x = np.round(2 * noise())
    assert np.std(alif_tv(x)) < 0.2 * np.std(x)
    assert np.array_equal(x, np.round(2 * noise()))
    assert np.array_equal(alif_tv(x.astype(np.int16)), alif_tv(x))


def test_bad_input_is_refused():
    for function in papr_db, alif_tv:
        with pytest.raises(ValueError, match="sample 1 is inf"):
            function([0, np.inf])
        with pytest.raises(ValueError, match="empty"):
            function([])
    with pytest.raises(ValueError, match="eta"):
        alif_tv([1, 2], eta=1.1)
    with pytest.raises(ValueError, match="sigma"):
        alif_tv([1, 2], sigma=-1)
