"""The four entropies of Mitiche et al. (2018): natural logarithm, not normalised, the paper's parameters."""

import math

import numpy as np
from numpy.typing import ArrayLike

from pdwatch.features import patterns
from pdwatch.features.matches import count_matches
from pdwatch.features.samples import Samples, as_samples, in_safe_range


def permutation_entropy(x: ArrayLike, m: int = 3, delay: int = 1) -> float:
    return _ordinal(x, m, delay)[0]


def weighted_permutation_entropy(x: ArrayLike, m: int = 3, delay: int = 1) -> float:
    return _ordinal(x, m, delay)[1]


def _ordinal(x: ArrayLike, m: int, delay: int) -> tuple[float, float]:
    x = as_samples(x)
    scaled, _ = in_safe_range(x)
    if len(x) <= (m - 1) * delay:
        return 0.0, 0.0
    if (m, delay) == (3, 1):
        return patterns.ordinal_entropies_of_three(x, scaled)
    codes, weights = patterns.ordinal_patterns(x, scaled, m, delay)
    return patterns.pattern_entropy(codes), patterns.pattern_entropy(codes, weights)


def sample_entropy(x: ArrayLike, m: int = 2, delay: int = 1, r: float = 0.2) -> float:
    x, _ = in_safe_range(as_samples(x))
    templates = len(x) - m * delay
    if templates < 2:
        return 0.0
    shorter, longer = count_matches(x, m, delay, r * x.std())
    return math.log(shorter / longer if longer else templates * (templates - 1) / 2)


def dispersion_entropy(x: ArrayLike, m: int = 2, delay: int = 1, c: int = 3) -> float:
    x, _ = in_safe_range(as_samples(x))
    mean, sd = x.mean(), x.std()
    if len(x) <= (m - 1) * delay or sd == 0:
        return 0.0
    if (m, delay, c) == (2, 1, 3):
        return patterns.dispersion_entropy_of_pairs(x, mean, sd)
    return patterns.pattern_entropy(patterns.dispersion_patterns(x, mean, sd, m, delay, c))


def entropies(x: ArrayLike) -> Samples:
    """PE, WPE, SE and DE of a signal, or a row of them for each row of a 2-D array."""
    x = np.asarray(x)
    if x.ndim == 2:
        return np.array([entropies(row) for row in x]).reshape(-1, 4)
    x = as_samples(x)
    return np.array([*_ordinal(x, 3, 1), sample_entropy(x), dispersion_entropy(x)])
