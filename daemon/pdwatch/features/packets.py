"""The UHF paper's 32 features: a fractal dimension and an energy share for 16 wavelet-packet bands.

The record, less its mean, is split five times with the db4 wavelet and mirrored ends. Each of the
lower 16 of the 32 bands is rebuilt alone at full length, and measured.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pdwatch_drivers.jit import kernel

LEVELS = 5
BANDS = 16
MIN_POINTS = 500
NAMES = tuple(f"{name}_{band:02}" for name in ("dimension", "energy") for band in range(1, BANDS + 1))

_LOW = np.array(
    [
        -0.010597401785069032,
        0.0328830116668852,
        0.030841381835560764,
        -0.18703481171909309,
        -0.027983769416859854,
        0.6308807679298589,
        0.7148465705529157,
        0.2303778133088965,
    ]
)
_FILTERS = np.array([_LOW, _LOW[::-1] * [-1, 1, -1, 1, -1, 1, -1, 1]])
"""db4's low and high analysis filters."""
_TAPS = len(_LOW)
_NARROWEST_BOX = 4
_ROUNDING = 1e-9
"""A range that fills its boxes exactly must not spill into another by rounding."""

Signal = NDArray[np.float64]


def packet_features(x: ArrayLike) -> NDArray[np.float64]:
    """The dimensions of bands 1 to 16 in rising frequency, then their shares of the energy in those bands.

    A 2-D array gives a row for each row. Gain and offset change nothing. A constant record has
    dimensions of 1 and shares of 0.
    """
    rows = _checked(x)
    features = np.empty((len(rows), 2 * BANDS))
    for row, out in zip(rows, features, strict=True):
        _measure_bands(_normalised(row), out)
    return features[0] if np.ndim(x) == 1 else features


def box_dimension(x: ArrayLike) -> float:
    """The improved differential box-counting dimension of a signal: 1 if smooth, towards 2 if rough."""
    (row,) = _checked(x)
    return _dimension(_normalised(row), np.empty((4, len(row) // _NARROWEST_BOX)))


def _checked(x: ArrayLike) -> NDArray[np.generic]:
    rows = np.atleast_2d(x)
    if rows.ndim > 2 or rows.shape[1] < MIN_POINTS:
        raise ValueError(f"a record needs at least {MIN_POINTS} points in a row; the shape is {np.shape(x)}")
    if not np.isfinite(rows).all():
        raise ValueError("a record must hold only finite numbers")
    return rows


def _normalised(row: NDArray[np.generic]) -> Signal:
    signal = row.astype(np.float64)
    _normalise(signal)
    return signal


@kernel(fastmath=True)
def _normalise(signal: Signal) -> None:
    """To zero mean and about unit size, so that no square overflows and a constant is exactly 0."""
    first, size, total = signal[0], 0.0, 0.0
    for i in range(len(signal)):
        signal[i] -= first
        size = max(size, abs(signal[i]))
        total += signal[i]
    mean, scale = total / len(signal), 1 / size if size > 0 else 0.0
    for i in range(len(signal)):
        signal[i] = (signal[i] - mean) * scale


@kernel(fastmath=True)
def _measure_bands(signal: Signal, out: Signal) -> None:
    points = len(signal)
    lengths = np.empty(LEVELS + 1, np.int64)
    lengths[0] = points
    for level in range(LEVELS):
        lengths[level + 1] = (lengths[level] + _TAPS - 1) // 2
    # The nodes on the way from the root to the present band, which shares most of them with the last.
    path = np.empty((LEVELS, lengths[1]))
    work = np.empty((2, points + 2 * _TAPS))
    extremes = np.empty((4, points // _NARROWEST_BOX))
    total = 0.0
    for band in range(BANDS):
        # Each high-pass step mirrors the spectrum, so frequency order is the Gray code of node order.
        node = band ^ (band >> 1)
        for level in range(LEVELS):
            below = LEVELS - 1 - level
            if band % (1 << below) == 0:
                parent = signal if level == 0 else path[level - 1][: lengths[level]]
                _split(parent, _FILTERS[(node >> below) & 1], work[0], path[level][: lengths[level + 1]])
        rebuilt = path[LEVELS - 1][: lengths[LEVELS]]
        for level in range(LEVELS - 1, -1, -1):
            _rebuild(rebuilt, _FILTERS[(node >> (LEVELS - 1 - level)) & 1], work[level & 1])
            rebuilt = work[level & 1][: lengths[level]]
        energy = 0.0
        for i in range(points):
            energy += rebuilt[i] * rebuilt[i]
        out[band], out[BANDS + band] = _dimension(rebuilt, extremes), energy
        total += energy
    if total > 0:
        for band in range(BANDS):
            out[BANDS + band] /= total


@kernel(fastmath=True)
def _split(parent: Signal, taps: Signal, padded: Signal, child: Signal) -> None:
    points, edge = len(parent), _TAPS - 2
    for i in range(edge):
        padded[i] = parent[edge - 1 - i]
    for i in range(points):
        padded[edge + i] = parent[i]
    for i in range(edge + 1):
        padded[edge + points + i] = parent[points - 1 - i]
    for i in range(len(child)):
        total = 0.0
        for k in range(_TAPS):
            total += taps[_TAPS - 1 - k] * padded[2 * i + k]
        child[i] = total


@kernel(fastmath=True)
def _rebuild(child: Signal, taps: Signal, parent: Signal) -> None:
    """One inverse step, with the other child at zero."""
    t0, t1, t2, t3, t4, t5, t6, t7 = taps[0], taps[1], taps[2], taps[3], taps[4], taps[5], taps[6], taps[7]
    for i in range(len(child) - 3):
        a, b, c, d = child[i], child[i + 1], child[i + 2], child[i + 3]
        parent[2 * i] = t1 * a + t3 * b + t5 * c + t7 * d
        parent[2 * i + 1] = t0 * a + t2 * b + t4 * c + t6 * d


@kernel(fastmath=True)
def _dimension(signal: Signal, extremes: NDArray[np.float64]) -> float:
    """The slope of log count on log 1/width, for square boxes on the graph scaled to a square.

    Neighbouring columns share their edge sample, and each column's boxes stack from its own minimum.
    """
    steps = len(signal) - 1
    columns = steps // _NARROWEST_BOX
    lows, highs, next_lows, next_highs = extremes[0], extremes[1], extremes[2], extremes[3]
    for i in range(columns):
        a, b, c = signal[4 * i], signal[4 * i + 1], signal[4 * i + 2]
        d, e = signal[4 * i + 3], signal[4 * i + 4]
        lows[i] = min(min(min(a, b), min(c, d)), e)
        highs[i] = max(max(max(a, b), max(c, d)), e)
    low = high = signal[steps]
    for i in range(columns):
        low, high = min(low, lows[i]), max(high, highs[i])
    for i in range(4 * columns, steps):
        low, high = min(low, signal[i]), max(high, signal[i])
    if high == low:
        return 1.0
    width, sizes, sum_y, sum_xy = _NARROWEST_BOX, 0, 0.0, 0.0
    while columns >= 4:
        boxes_per_unit = steps / (width * (high - low))
        count = 0.0
        for i in range(columns):
            count += max(np.ceil((highs[i] - lows[i]) * boxes_per_unit - _ROUNDING), 1.0)
        # The last part column is left out, and the count scaled up for it.
        y = np.log2(count * steps / (columns * width))
        sum_y, sum_xy = sum_y + y, sum_xy + sizes * y
        width, sizes, columns = 2 * width, sizes + 1, columns // 2
        for i in range(columns):
            next_lows[i] = min(lows[2 * i], lows[2 * i + 1])
            next_highs[i] = max(highs[2 * i], highs[2 * i + 1])
        lows, highs, next_lows, next_highs = next_lows, next_highs, lows, highs
    return (sum_y * (sizes - 1) / 2 - sum_xy) * 12 / (sizes * (sizes * sizes - 1))
