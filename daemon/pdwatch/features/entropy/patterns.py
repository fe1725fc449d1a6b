"""Ordinal and dispersion patterns and their entropy: for any parameters, and faster for the paper's."""

import math

import numpy as np
from numpy.typing import NDArray

from pdwatch.features.samples import Samples
from pdwatch_drivers.jit import kernel

UPPER_TERCILE = 0.43072729929545744  # Of the standard normal distribution.


@kernel
def ordinal_patterns(x: Samples, scaled: Samples, m: int, delay: int) -> tuple[NDArray[np.int64], Samples]:
    """Each vector's Lehmer code, and m times its variance in `scaled` (equations 20-22 and 25)."""
    count = len(x) - (m - 1) * delay
    codes = np.empty(count, np.int64)
    weights = np.empty(count, np.float64)
    for i in range(count):
        code = 0
        squares = 0.0
        for a in range(m - 1):
            code *= m - a
            for b in range(a + 1, m):
                code += x[i + b * delay] < x[i + a * delay]
                difference = scaled[i + b * delay] - scaled[i + a * delay]
                squares += difference * difference
        codes[i] = code
        weights[i] = squares / m
    return codes, weights


@kernel
def dispersion_patterns(x: Samples, mean: float, sd: float, m: int, delay: int, c: int) -> NDArray[np.int64]:
    """Each vector's classes as the digits of a number in base c (equations 36-38)."""
    codes = np.empty(len(x), np.int64)
    for i in range(len(x)):
        level = int(c * 0.5 * math.erfc((mean - x[i]) / sd / math.sqrt(2)))
        codes[i] = level if level < c else c - 1
    count = len(x) - (m - 1) * delay
    for i in range(count):
        for k in range(1, m):
            codes[i] = codes[i] * c + codes[i + k * delay]
    return codes[:count]


def pattern_entropy(codes: NDArray[np.int64], weights: Samples | None = None) -> float:
    if codes.max() > 4 * len(codes):  # Of m! or c**m patterns, most never occur.
        codes = np.unique(codes, return_inverse=True)[1]
    return _shannon(np.bincount(codes, weights).astype(np.float64))


@kernel
def _shannon(amounts: Samples | tuple[float, ...]) -> float:
    whole = entropy = 0.0
    for amount in amounts:
        whole += amount
    for amount in amounts:
        share = amount / whole
        if share > 0:
            entropy -= share * math.log(share)
    return entropy


@kernel(fastmath={"reassoc"})
def ordinal_entropies_of_three(x: Samples, scaled: Samples) -> tuple[float, float]:
    """Permutation entropy, plain and weighted, for m = 3 and delay 1. Unlike a histogram, sums vectorise."""
    n012 = n021 = n102 = n120 = n201 = n210 = 0
    w012 = w021 = w102 = w120 = w201 = w210 = 0.0
    for i in range(len(x) - 2):
        ab, bc, ac = x[i] <= x[i + 1], x[i + 1] <= x[i + 2], x[i] <= x[i + 2]
        first, second = scaled[i + 1] - scaled[i], scaled[i + 2] - scaled[i + 1]
        weight = first * first + first * second + second * second
        p012, p021, p201 = ab & bc, ac & ~bc, ab & ~ac
        p210, p120, p102 = ~ab & ~bc, ~ac & bc, ~ab & ac
        n012, w012 = n012 + p012, w012 + (weight if p012 else 0.0)
        n021, w021 = n021 + p021, w021 + (weight if p021 else 0.0)
        n102, w102 = n102 + p102, w102 + (weight if p102 else 0.0)
        n120, w120 = n120 + p120, w120 + (weight if p120 else 0.0)
        n201, w201 = n201 + p201, w201 + (weight if p201 else 0.0)
        n210, w210 = n210 + p210, w210 + (weight if p210 else 0.0)
    counts = float(n012), float(n021), float(n102), float(n120), float(n201), float(n210)
    return _shannon(counts), _shannon((w012, w021, w102, w120, w201, w210))


@kernel
def dispersion_entropy_of_pairs(x: Samples, mean: float, sd: float) -> float:
    """For m = 2, c = 3 and delay 1. Two thresholds stand for the normal distribution function."""
    edge = UPPER_TERCILE * sd
    low_low = low_high = high_low = high_high = low_any = high_any = any_low = any_high = 0
    for i in range(len(x) - 1):
        a, b = x[i] - mean, x[i + 1] - mean
        low_any += a < -edge
        high_any += a >= edge
        any_low += b < -edge
        any_high += b >= edge
        low_low += (a < -edge) & (b < -edge)
        low_high += (a < -edge) & (b >= edge)
        high_low += (a >= edge) & (b < -edge)
        high_high += (a >= edge) & (b >= edge)
    counts = np.empty(9, np.float64)
    counts[0], counts[1], counts[2] = low_low, low_any - low_low - low_high, low_high
    counts[6], counts[7], counts[8] = high_low, high_any - high_low - high_high, high_high
    counts[3], counts[5] = any_low - low_low - high_low, any_high - low_high - high_high
    counts[4] = len(x) - 1 - low_any - high_any - counts[3] - counts[5]
    return _shannon(counts)
