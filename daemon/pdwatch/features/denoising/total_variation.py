"""Exact one-dimensional total-variation denoising: the x that minimises |y - x|² / 2 + weight |Dx|₁.

The dual, the running sum of y - x, stays within ±weight and is at that bound wherever x jumps. Condat's
direct method (2013) follows it from the left, but rescans after every jump, which takes quadratic time on
smooth signals. So a long piece is first cut: where a constant x would push the dual furthest past its bound,
the true dual is at the bound, and the two sides are independent.
"""

import numpy as np

from pdwatch.features.lanes import fill, largest, load, where
from pdwatch.features.samples import Samples
from pdwatch_drivers.jit import kernel

LANES = 8
RAMP = np.arange(1.0, LANES + 1)
SHORT = 16  # A piece up to this long is not cut.
MAX_DEPTH = 40  # Lopsided cuts mean frequent jumps, on which Condat's method is linear.


@kernel
def denoise_total_variation(y: Samples, weight: float, x: Samples) -> None:
    """Write the solution to x."""
    n = len(y)
    sums = np.empty(n + 1 + LANES, np.float64)
    for i in range(LANES):
        sums[i] = sums[n + 1 + i] = 0
    running = 0.0
    for i in range(n):
        running += y[i]
        sums[i + 1] = running

    # A stack of the pieces' right ends, the dual at each, and how many cuts made the piece.
    stops, depths = np.empty(MAX_DEPTH + 1, np.int64), np.empty(MAX_DEPTH + 1, np.int64)
    duals = np.empty(MAX_DEPTH + 1, np.float64)
    top = start = 0
    dual = 0.0
    stops[0], duals[0], depths[0] = n, 0.0, 0
    while top >= 0:
        stop = stops[top]
        if stop - start <= SHORT or depths[top] == MAX_DEPTH:
            _condat(y, weight, x, start, stop, dual, duals[top])
        else:
            base = sums[start] - dual
            level = (sums[stop] - duals[top] - base) / (stop - start)
            steps = load(RAMP, 0, LANES)
            furthest = furthest_at = fill(0.0, LANES)
            for i in range(start + 1, stop, LANES):
                excursion = load(sums, i, LANES) - (steps * level + base)
                excursion = where(steps <= stop - start - 1, excursion * excursion, 0.0)
                nearer = excursion <= furthest
                furthest, furthest_at = where(nearer, furthest, excursion), where(nearer, furthest_at, steps)
                steps = steps + LANES
            peak = largest(furthest)
            if peak > weight * weight:
                length = largest(where(fill(peak, LANES) <= furthest, furthest_at, 0.0))
                cut = start + int(length)
                depths[top] += 1
                top += 1
                stops[top], depths[top] = cut, depths[top - 1]
                duals[top] = weight if sums[cut] > length * level + base else -weight
                continue
            for i in range(np.uint64(start), np.uint64(stop)):
                x[i] = level
        start, dual = stop, duals[top]
        top -= 1


@kernel
def _condat(y: Samples, weight: float, x: Samples, start: int, stop: int, dual: float, final: float) -> None:
    """Solve `x[start:stop]`, given the dual before it and at its end."""
    while start < stop:
        # The least and greatest value that the run from `start` can take, the dual that each leads to, and
        # where the run ends if the next one lies below, or above.
        low, high = y[np.uint64(start)] + dual - weight, y[np.uint64(start)] + dual + weight
        low_dual, high_dual = weight, -weight
        low_stop = high_stop = k = start + 1
        while k < stop:
            low_dual += y[np.uint64(k)] - low
            high_dual += y[np.uint64(k)] - high
            if low_dual < -weight or high_dual > weight:
                break
            k += 1
            if low_dual >= weight:
                low += (low_dual - weight) / (k - start)
                low_dual, low_stop = weight, k
            if high_dual <= -weight:
                high += (high_dual + weight) / (k - start)
                high_dual, high_stop = -weight, k
        if low_dual < (-weight if k < stop else final):
            level, end, dual = low, low_stop, weight
        elif high_dual > (weight if k < stop else final):
            level, end, dual = high, high_stop, -weight
        else:
            level, end = low + (low_dual - final) / (stop - start), stop
        while start < end:
            x[np.uint64(start)] = level
            start += 1
