"""Adaptive local iterative filtering (ALIF), equations 2-4 of Mitiche et al. (2018).

A component is what remains after a moving average has been subtracted again and again. The average's mask is
a triangle applied twice: a smooth bump whose frequency response is never negative, as the iteration needs.
At each sample the triangle's half-width is the local period, which puts the fastest oscillation there on the
response's first null.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pdwatch.features.lanes import load, store
from pdwatch.features.samples import Samples, as_samples, in_safe_range
from pdwatch_drivers.jit import kernel

MAX_SAMPLES = 1_000_000  # The rounding error of a double running sum grows with the square of the length.
MAX_STEPS = 200
MIN_EXTREMA = 4
MIN_GROWTH = 1.25  # Of the mask from one component to the next, so that the decomposition ends.
FLAT = 1e-8  # A step below this share of the signal's range is rounding, and makes no extremum.
NEIGHBOURS = 12  # The local period is a mean over this many extrema on either side.
LANES = 8


def alif(x: ArrayLike, tolerance: float = 1e-3) -> Samples:
    """The components from fastest to slowest, then the remainder, as rows that sum to the signal.

    A component is done when a step changes less than `tolerance` of its energy.
    """
    if not 0 < tolerance < 1:
        raise ValueError(f"tolerance must be between 0 and 1, not {tolerance!r}")
    x, exponent = in_safe_range(as_samples(x))
    if len(x) > MAX_SAMPLES:
        raise ValueError(f"the signal has {len(x)} samples; decompose at most {MAX_SAMPLES} at a time")
    offset = x.mean()
    remainder = x - offset
    flat = FLAT * np.ptp(remainder)
    widths = np.zeros(len(x))
    rows = []
    while widen_mask(remainder, flat, widths):
        rows.append(extract_component(remainder, widths, float(tolerance)))
    decomposition = np.array([*rows, remainder + offset])
    return np.ldexp(decomposition, exponent) if exponent else decomposition


@kernel
def widen_mask(x: Samples, flat: float, widths: Samples) -> bool:
    """Raise `widths` to the local period of x. False if x is a trend, or the mask spans it already."""
    n = len(x)
    extrema = np.empty(n, np.float64)
    count = direction = moved_at = 0
    for i in range(1, n):
        step = x[np.uint64(i)] - x[np.uint64(i - 1)]
        if abs(step) > flat:
            sign = 1 if step > 0 else -1
            extrema[np.uint64(count)] = 0.5 * (moved_at + i - 1)  # The middle of a plateau.
            count += sign == -direction
            direction, moved_at = sign, i
    if count < MIN_EXTREMA:
        return False

    # Between extrema the period is interpolated; beyond the outer ones it is held.
    widest = n / 2
    can_grow = False
    start, before, period_before = 0, -1.0, 0.0
    for k in range(count + 1):
        if k < count:
            low = k - NEIGHBOURS if k > NEIGHBOURS else 0
            high = k + NEIGHBOURS if k + NEIGHBOURS < count else count - 1
            at, period = extrema[k], 2 * (extrema[high] - extrema[low]) / (high - low)
        else:
            at = n - 1.0
        slope = (period - period_before) / (at - before) if k else 0.0
        stop = int(at) + 1
        for i in range(np.uint64(start), np.uint64(stop)):
            can_grow |= widths[i] < widest
            width, least = period + slope * (i - at), MIN_GROWTH * widths[i]
            width = width if width > least else least
            widths[i] = width if width < widest else widest
        start, before, period_before = stop, at, period
    return can_grow


@kernel(fastmath={"reassoc", "contract"})
def _subtract(component: Samples, average: Samples) -> tuple[float, float]:
    change = energy = 0.0
    for i in range(len(component)):
        change += average[i] * average[i]
        energy += component[i] * component[i]
        component[i] -= average[i]
    return change, energy


@kernel
def extract_component(remainder: Samples, widths: Samples, tolerance: float) -> Samples:
    """Iterate equation 3, take the component out of `remainder`, and return it."""
    n = len(remainder)
    # A triangle of half-width k + f is 1 - f of one of half-width k, and f of one of half-width k + 1.
    inner, outer = np.empty(n + LANES, np.float64), np.empty(n + LANES, np.float64)
    for i in range(n):
        k = np.floor(widths[i])
        f = widths[i] - k
        gain = 1 / (k * k + f * (2 * k + 1))
        inner[i], outer[i] = (1 - f) * gain, f * gain
    for i in range(n, n + LANES):
        inner[i] = outer[i] = 0
    # Along a stretch with one k, the running sums are read as whole vectors.
    stretches = np.empty(n + 1, np.int64)
    count = whole = margin = 0
    for i in range(n):
        if int(widths[i]) != whole:
            whole = int(widths[i])
            margin = whole if whole > margin else margin
            stretches[count] = i
            count += 1
    stretches[count] = n
    margin += 1

    size = n + 2 * margin + 2 * LANES
    padded, sums = np.empty(size, np.float64), np.empty(size + 1, np.float64)
    component = np.empty(n, np.float64)
    for i in range(size):
        padded[i] = sums[i] = 0
    for i in range(n):
        component[i] = remainder[i]
    average = padded[margin:]
    previous_change = np.inf
    for _ in range(MAX_STEPS):
        for i in range(n):
            average[i] = component[i]
        for _ in range(2):
            _apply_triangle(padded, sums, margin, widths, inner, outer, stretches, count)
        change, energy = _subtract(component, average)
        # A varying mask has no proof of convergence, so growth ends the iteration too.
        if change <= tolerance * energy or change > previous_change:
            break
        previous_change = change
    for i in range(n):
        remainder[i] -= component[i]
    return component


@kernel(fastmath={"contract"})
def _apply_triangle(
    padded: Samples,
    sums: Samples,
    margin: int,
    widths: Samples,
    inner: Samples,
    outer: Samples,
    stretches: NDArray[np.int64],
    count: int,
) -> None:
    """In place. A triangle of any width is a second difference of the double running sum."""
    n = len(widths)
    for i in range(margin):  # Mirrored edges.
        padded[np.uint64(margin - 1 - i)] = padded[np.uint64(margin + i)]
        padded[np.uint64(margin + n + i)] = padded[np.uint64(margin + n - 1 - i)]
    once = twice = 0.0
    for pair in range((n + 2 * margin + 1) // 2):  # In pairs, which halves the chain of dependent additions.
        first = once + padded[2 * pair]
        once += padded[2 * pair] + padded[2 * pair + 1]
        sums[2 * pair + 1] = twice + first
        twice += first + once
        sums[2 * pair + 2] = twice
    for stretch in range(count):
        k = int(widths[np.uint64(stretches[stretch])])
        # What a vector writes past the end of its stretch, the next stretch overwrites.
        for i in range(stretches[stretch], stretches[stretch + 1], LANES):
            at = margin + i
            centre = load(sums, at, LANES) * 2.0
            narrow = load(sums, at - k, LANES) + load(sums, at + k, LANES) - centre
            wide = load(sums, at - k - 1, LANES) + load(sums, at + k + 1, LANES) - centre
            store(padded, at, narrow * load(inner, i, LANES) + wide * load(outer, i, LANES))
