"""Turns a caller's signal into the one array type that the entropy and denoising kernels take."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pdwatch.features.lanes import fill, load, total
from pdwatch_drivers.jit import kernel

Samples = NDArray[np.float64]

SAFE_EXPONENT = 200  # Within 2**±200, sums of squares neither overflow nor vanish.


def as_samples(x: ArrayLike) -> Samples:
    """One signal as contiguous, writable float64: the caller's own array, if it is that already."""
    array = np.asarray(x)
    if array.dtype.kind not in "fiub":
        raise ValueError(f"the signal must hold real numbers, not {array.dtype}")
    if array.ndim != 1:
        raise ValueError(f"the signal must have one dimension, not the shape {array.shape}")
    if not len(array):
        raise ValueError("the signal is empty")
    return array.astype(np.float64, order="C", copy=not array.flags.behaved)


def in_safe_range(x: Samples) -> tuple[Samples, int]:
    """The signal divided by 2**exponent, which is exact, and that exponent. Refuses NaN and infinity."""
    peak = _peak(x.view(np.int64))
    if not math.isfinite(peak):
        index = np.argmin(np.isfinite(x))
        raise ValueError(f"the signal must be finite, but sample {index} is {x[index]}")
    exponent = math.frexp(peak)[1]
    return (x, 0) if abs(exponent) < SAFE_EXPONENT else (np.ldexp(x, -exponent), exponent)


@kernel
def _peak(bits: NDArray[np.int64]) -> float:
    # As integers, magnitudes keep their order, NaN is above them all, and the loop vectorises.
    peak = 0
    for i in range(len(bits)):
        magnitude = bits[i] & 0x7FFF_FFFF_FFFF_FFFF
        peak = magnitude if magnitude > peak else peak
    return np.int64(peak).view(np.float64)


@kernel
def mean_and_sd(x: Samples) -> tuple[float, float]:
    """`x.mean()` and `x.std()` to the last bit, which can decide a match or a class on quantised input."""
    # A literal False and True would compile the sum twice.
    mean = _pairwise_sum(x, 0.0, np.bool_(False)) / len(x)
    return mean, math.sqrt(_pairwise_sum(x, mean, np.bool_(True)) / len(x))


@kernel
def _pairwise_sum(x: Samples, centre: float, squared: np.bool_) -> float:
    """Of `x - centre` or its square, in NumPy's order: by halves down to 128, then in eight lanes."""
    right_lengths, left_sums = np.empty(64, np.int64), np.empty(64, np.float64)
    depth = start = 0
    length = len(x)
    while True:
        while length > 128:
            right_lengths[depth] = length - length // 16 * 8
            length -= right_lengths[depth]
            depth += 1
        stop = start + length
        sums = fill(0.0, 8)
        for i in range(start, stop - 7, 8):
            terms = load(x, i, 8) - centre
            sums = sums + (terms * terms if squared else terms)
        part: float = total(sums)
        for i in range(stop - length % 8, stop):
            term = x[i] - centre
            part += term * term if squared else term
        while depth and not right_lengths[depth - 1]:
            depth -= 1
            part += left_sums[depth]
        if not depth:
            return part
        start, length = stop, right_lengths[depth - 1]
        left_sums[depth - 1], right_lengths[depth - 1] = part, 0
