import json
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from pdwatch.features import (
    alif_tv,
    dispersion_entropy,
    entropies,
    permutation_entropy,
    sample_entropy,
    weighted_permutation_entropy,
)
from tests.features import entropy_equations as equations
from tests.features import processors

FOUR = [permutation_entropy, weighted_permutation_entropy, sample_entropy, dispersion_entropy]
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def exactly(expected):
    return pytest.approx(expected, abs=1e-11, rel=0)


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


@st.composite
def quantised(draw):
    levels = draw(st.lists(st.integers(-4, 4), min_size=1, max_size=60))
    step = draw(st.sampled_from([1, 0.1, 1 / 3, 2**-15]))
    return np.array(levels) * step + draw(st.sampled_from([0, 0.7, -1e9]))


signals = quantised() | st.lists(st.floats(-(2.0**100), 2.0**100, width=32), min_size=1, max_size=60)
delays = st.integers(1, 4)


@seeded
@given(signals)
def test_defaults_follow_the_equations(x):
    assert entropies(x) == exactly(equations.four(x))
    assert [entropy(x) for entropy in FOUR] == list(entropies(x))


@seeded
@given(signals, st.sampled_from([2, 3, 4, 7, 20]), delays)
def test_permutation_entropies_follow_the_equations(x, m, delay):
    assert permutation_entropy(x, m, delay) == exactly(equations.permutation(x, m, delay))
    assert weighted_permutation_entropy(x, m, delay) == exactly(equations.weighted_permutation(x, m, delay))


@seeded
@given(signals, st.integers(1, 3), delays, st.sampled_from([0, 0.2, 0.5, 1, 2, 100]))
def test_sample_entropy_follows_the_equations(x, m, delay, r):
    assert sample_entropy(x, m, delay, r) == exactly(equations.sample(x, m, delay, r))


@seeded
@given(signals, st.sampled_from([1, 2, 3, 12]), delays, st.integers(2, 9))
def test_dispersion_entropy_follows_the_equations(x, m, delay, c):
    assert dispersion_entropy(x, m, delay, c) == exactly(equations.dispersion(x, m, delay, c))


@pytest.mark.parametrize("n", [127, 128, 129, 504, 505, 506, 507, 1010, 1011, 4033, 4034, 4035, 4600])
def test_templates_at_the_edges_of_strips_and_blocks_count_once(n):
    x = np.round(2 * noise(n, n))
    assert sample_entropy(x, r=0.6) == exactly(equations.sample(x, r=0.6))


@pytest.mark.parametrize(("m", "delay", "n"), [(1, 2, 1100), (3, 7, 4300), (2, 400, 1300), (32, 1, 1100)])
def test_long_templates_and_delays_across_blocks(m, delay, n):
    x = np.sin(np.arange(n) / 5) + 0.05 * noise(n)
    assert sample_entropy(x, m, delay) == exactly(equations.sample(x, m, delay))


@pytest.mark.parametrize("tolerance", [0.1, 0.2, 0.3, 0.7])
def test_a_distance_equal_to_the_tolerance_is_judged_by_the_rounded_difference(tolerance):
    x = np.random.default_rng(1).integers(-12, 12, 700) * 0.1
    a, b = np.meshgrid(x, x)
    assert np.any((a - b <= tolerance) != (a <= b + tolerance))
    assert sample_entropy(x, tolerance=tolerance) == exactly(equations.sample(x, tolerance=tolerance))


def test_a_distance_of_exactly_r_standard_deviations_matches():
    x = np.random.default_rng(2).permutation([-1.0, 1.0] * 50)
    assert sample_entropy(x, r=2) == 0
    assert sample_entropy(x, r=np.nextafter(2, 0)) > 0.6


def test_the_standard_deviation_is_numpys_to_the_last_bit():
    for n in [*range(40, 300, 7), 4000]:
        x = np.random.default_rng(n).integers(0, 5, n) * 0.1
        r = 0.1 / x.std()
        assert sample_entropy(x, r=r) == sample_entropy(x, tolerance=r * x.std())


def test_samples_that_differ_in_their_last_bits_alone():
    x = 1 + np.random.default_rng(3).integers(0, 200, 900) * 2.0**-52
    assert entropies(x) == exactly(equations.four(x))


@pytest.mark.parametrize("kind", ["noise", "walk", "pulses"])
def test_defaults_agree_with_the_public_packages(kind):
    import antropy
    import EntropyHub
    import ordpy

    x = {"noise": noise(1500), "walk": noise(1500).cumsum(), "pulses": noise(1500) ** 5}[kind]
    plain, weighted, sample, dispersion = entropies(x)
    assert plain == exactly(antropy.perm_entropy(x) * math.log(2))
    assert plain == exactly(ordpy.permutation_entropy(x, base="e", normalized=False))
    assert weighted == exactly(ordpy.weighted_permutation_entropy(x, base="e", normalized=False))
    assert sample == exactly(antropy.sample_entropy(x))
    assert sample == exactly(EntropyHub.SampEn(x)[0][2])
    assert dispersion == exactly(EntropyHub.DispEn(x)[0])


def test_parameters_mean_what_they_do_in_the_public_packages():
    import EntropyHub
    import ordpy

    x = noise(900)
    expected = [
        ordpy.permutation_entropy(x, dx=5, taux=2, base="e", normalized=False),
        ordpy.weighted_permutation_entropy(x, dx=4, taux=2, base="e", normalized=False),
        EntropyHub.SampEn(x, m=3, tau=2, r=0.4 * x.std())[0][3],
        EntropyHub.DispEn(x, m=3, tau=2, c=6)[0],
    ]
    assert entropies(x, m=(5, 4, 3, 3), delay=2, r=0.4, c=6) == exactly(expected)


@pytest.mark.parametrize("name", ["pulse-trains/corona.wav", "radio/ft8_test_01.wav"])
def test_real_recordings_follow_the_equations(shared_data, name):
    x, _ = soundfile.read(shared_data / name, start=8000, frames=4000)
    assert entropies(x) == exactly(equations.four(x))


def test_a_long_signal_gives_the_count_that_its_symbols_imply():
    x = np.random.default_rng(4).integers(0, 4, 40_000)
    pairs = 4 * x[:-2] + x[1:-1]
    shorter, longer = (
        sum(math.comb(k, 2) for k in np.bincount(codes)) for codes in (pairs, 4 * pairs + x[2:])
    )
    assert sample_entropy(x) == exactly(math.log(shorter / longer))


@pytest.mark.parametrize("x", [[0.1] * 4000, [0] * 50, [1e308] * 9, [3.0]])
def test_constant_input_has_no_entropy(x):
    assert list(entropies(x)) == [0, 0, 0, 0]


def test_no_match_gives_the_largest_value_that_the_length_allows():
    assert sample_entropy(np.arange(10), r=0.01) == math.log(28)
    assert sample_entropy([0, 0, 0, 9]) == 0  # One pair.


@pytest.mark.parametrize("exponent", [-1074, -600, -199, 199, 600, 1016])
def test_scale_makes_no_difference(exponent):
    x = np.round(30 * noise(500)).clip(-127, 127)
    assert entropies(np.ldexp(x, exponent)) == exactly(entropies(x))


def test_tiny_samples_beside_a_huge_one_keep_their_order():
    x = np.append(1e-300 * noise(100), 1e300)
    assert permutation_entropy(x) == exactly(equations.permutation(x))


def test_any_array_of_the_same_numbers_gives_the_same_result_and_is_left_alone():
    x = np.round(3000 * noise(600))
    expected = entropies(x).tolist()
    frozen = np.frombuffer(x.tobytes())
    unaligned = np.frombuffer(bytearray(b"." + x.tobytes()), offset=1)
    kinds = [x.astype(kind) for kind in ("i2", "i8", "f4", ">f8")]
    for same in [x.tolist(), frozen, unaligned, np.repeat(x, 2)[::2], x[::-1].copy()[::-1], *kinds]:
        assert entropies(same).tolist() == expected
    assert np.array_equal(x, frozen)


def test_rows_and_threads_are_independent():
    x = noise((12, 4000)).astype(np.float32)
    with ThreadPoolExecutor(4) as pool:
        expected = list(pool.map(entropies, x))
    assert np.array_equal(entropies(x), expected)
    assert np.array_equal(entropies(np.asfortranarray(x)), expected)
    assert entropies(x[:0]).shape == (0, 4)


@pytest.mark.parametrize("entropy", [*FOUR, entropies])
@pytest.mark.parametrize(
    ("x", "cause"),
    [
        ([1, 2, np.nan, 4], "sample 2 is nan"),
        ([-np.inf], "sample 0 is -inf"),
        ([], "empty"),
        ([1j, 2], "real numbers"),
        (["1", "2"], "real numbers"),
        ([1, None], "real numbers"),
        (3.0, "shape"),
        (np.zeros((2, 2, 9)), "shape"),
    ],
)
def test_bad_signals_are_refused(entropy, x, cause):
    with pytest.raises(ValueError, match=cause):
        entropy(x)


def test_the_bad_row_is_named():
    with pytest.raises(ValueError, match=r"row 1: .* sample 2 is inf"):
        entropies([[1, 2, 3], [1, 2, np.inf]])


@pytest.mark.parametrize(
    ("entropy", "name", "values"),
    [
        (permutation_entropy, "m", [1, 21, 2.5, "3", None]),
        (weighted_permutation_entropy, "delay", [0, -1, 1.5, True]),
        (sample_entropy, "m", [0, 33]),
        (sample_entropy, "r", [-0.1, np.nan, np.inf, "0.2"]),
        (sample_entropy, "tolerance", [-1, np.nan]),
        (dispersion_entropy, "c", [1, 2.5]),
        (dispersion_entropy, "m", [0, 40]),
        (entropies, "m", [(3, 3), 1]),
    ],
)
def test_bad_parameters_are_refused(entropy, name, values):
    for value in values:
        with pytest.raises(ValueError, match=rf"\b{name} (must|=)"):
            entropy([1, 2], **{name: value})


@pytest.mark.parametrize("processor", ["haswell", "generic"])
def test_older_processors_give_the_same_results(processor, tmp_path):
    if processor == "haswell" and not processors.has_avx2():
        pytest.skip("this processor has no AVX2")
    x = np.array([noise(4200), np.round(3 * noise(4200)), noise(4200) ** 5])
    np.save(tmp_path / "x.npy", x)
    script = (
        "import numpy; from pdwatch.features import alif_tv, entropies, sample_entropy;"
        "x = numpy.load('x.npy');"
        "print([entropies(x).tolist(), sample_entropy(x[1], delay=5), alif_tv(x[0]).tolist()])"
    )
    environment = processors.environment(processor, tmp_path)
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    features, delayed, denoised = json.loads(printed)
    assert np.array(features) == exactly(entropies(x))
    assert delayed == exactly(sample_entropy(x[1], delay=5))
    assert denoised == pytest.approx(alif_tv(x[0]), abs=1e-7)
