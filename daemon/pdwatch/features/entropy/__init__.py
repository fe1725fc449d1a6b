"""The four entropies of Mitiche et al. (2018), in nats and not normalised, with the paper's parameters.

Each takes a signal of real numbers and raises ValueError if it is empty or not finite. A signal that is
constant, or too short for the parameters, has entropy 0.
"""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from pdwatch.features.entropy import patterns
from pdwatch.features.entropy.matches import count_matches
from pdwatch.features.samples import Samples, as_samples, in_safe_range, mean_and_sd

MAX_ORDINAL_M = 20  # 20! is the last factorial within 64 bits.
MAX_TEMPLATE_M = 32
MAX_TEMPLATE_SAMPLES = 10_000_000  # Sample entropy takes quadratic time: minutes at this length.


def permutation_entropy(x: ArrayLike, m: int = 3, delay: int = 1) -> float:
    """Equation 24, over the ordinal patterns of m samples. Of equal samples, the earlier ranks lower."""
    x = as_samples(x)
    return _ordinal(x, in_safe_range(x)[0], m, _whole("delay", delay, 1))[0]


def weighted_permutation_entropy(x: ArrayLike, m: int = 3, delay: int = 1) -> float:
    """Equation 28: permutation entropy with each pattern weighted by the variance of its samples."""
    x = as_samples(x)
    return _ordinal(x, in_safe_range(x)[0], m, _whole("delay", delay, 1))[1]


def sample_entropy(
    x: ArrayLike, m: int = 2, delay: int = 1, r: float = 0.2, *, tolerance: float | None = None
) -> float:
    """Equation 35. Samples match if they differ by at most r population standard deviations.

    `tolerance` gives that distance in the signal's own units instead. If no templates of m + 1 samples match,
    the result is the largest that the length allows: the logarithm of the number of pairs.
    """
    x = as_samples(x)
    scaled, _ = in_safe_range(x)
    delay = _whole("delay", delay, 1)
    if tolerance is not None:
        return _sample(x, m, delay, _distance("tolerance", tolerance))
    return _sample(scaled, m, delay, _distance("r", r) * mean_and_sd(scaled)[1])


def dispersion_entropy(x: ArrayLike, m: int = 2, delay: int = 1, c: int = 3) -> float:
    """Equation 40, over patterns of m samples, each in one of c classes of the normal distribution."""
    scaled, _ = in_safe_range(as_samples(x))
    return _dispersion(scaled, *mean_and_sd(scaled), m, _whole("delay", delay, 1), c)


def entropies(
    x: ArrayLike,
    m: int | tuple[int, int, int, int] = (3, 3, 2, 2),
    delay: int = 1,
    r: float = 0.2,
    c: int = 3,
) -> Samples:
    """PE, WPE, SE and DE of a signal, or a row of them for each row of a 2-D array.

    `m` is one number for all four, or one for each.
    """
    x = np.asarray(x)
    if x.ndim not in (1, 2):
        raise ValueError(f"expected a signal, or a 2-D array with a signal in each row, not shape {x.shape}")
    each_m = tuple(m) if isinstance(m, tuple | list) else (m,) * 4
    if len(each_m) != 4:
        raise ValueError(f"m must be one number, or four for PE, WPE, SE and DE, not {m!r}")
    delay, r = _whole("delay", delay, 1), _distance("r", r)
    if x.ndim == 1:
        return np.array(_four(as_samples(x), each_m, delay, r, c))
    rows = np.empty((len(x), 4))
    for index, row in enumerate(x):
        try:
            rows[index] = _four(as_samples(row), each_m, delay, r, c)
        except ValueError as error:
            raise ValueError(f"row {index}: {error}") from None
    return rows


def _four(x: Samples, m: tuple[int, ...], delay: int, r: float, c: int) -> tuple[float, float, float, float]:
    scaled, _ = in_safe_range(x)
    mean, sd = mean_and_sd(scaled)
    plain, weighted = _ordinal(x, scaled, m[0], delay)
    if m[1] != m[0]:
        weighted = _ordinal(x, scaled, m[1], delay)[1]
    return (
        plain,
        weighted,
        _sample(scaled, m[2], delay, r * sd),
        _dispersion(scaled, mean, sd, m[3], delay, c),
    )


def _ordinal(x: Samples, scaled: Samples, m: int, delay: int) -> tuple[float, float]:
    m = _whole("m", m, 2, MAX_ORDINAL_M)
    if len(x) <= (m - 1) * delay:
        return 0.0, 0.0
    if m == 3 and delay == 1:
        return patterns.ordinal_entropies_of_three(x, scaled)
    codes, weights = patterns.ordinal_patterns(x, scaled, m, delay)
    return patterns.pattern_entropy(codes), patterns.pattern_entropy(codes, weights)


def _sample(x: Samples, m: int, delay: int, tolerance: float) -> float:
    m = _whole("m", m, 1, MAX_TEMPLATE_M)
    if len(x) > MAX_TEMPLATE_SAMPLES:
        raise ValueError(f"sample entropy takes at most {MAX_TEMPLATE_SAMPLES} samples, not {len(x)}")
    templates = len(x) - m * delay
    if templates < 2:
        return 0.0
    shorter, longer = count_matches(x, m, delay, tolerance)
    return math.log(shorter / longer if longer else templates * (templates - 1) / 2)


def _dispersion(x: Samples, mean: float, sd: float, m: int, delay: int, c: int) -> float:
    m, c = _whole("m", m, 1, 62), _whole("c", c, 2)
    if c**m > 2**62:
        raise ValueError(f"c = {c} and m = {m} give more than 2**62 patterns")
    if len(x) <= (m - 1) * delay or sd == 0:
        return 0.0
    if m == 2 and delay == 1 and c == 3:
        return patterns.dispersion_entropy_of_pairs(x, mean, sd)
    return patterns.pattern_entropy(patterns.dispersion_patterns(x, mean, sd, m, delay, c))


def _whole(name: str, value: int, least: int, most: int = 2**31) -> int:
    if not (type(value) is int or isinstance(value, np.integer)) or not least <= value <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most}, not {value!r}")
    return int(value)


def _distance(name: str, value: float) -> float:
    if not isinstance(value, float | Real) or not 0 <= value < math.inf:
        raise ValueError(f"{name} must be a finite number, 0 or more, not {value!r}")
    return float(value)
