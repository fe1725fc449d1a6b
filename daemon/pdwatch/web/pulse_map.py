"""Tells the sources of pulses apart by duration and bandwidth, which each source's path sets."""

import numpy as np
from numpy.typing import NDArray

MAX_GROUPS = 6
_CELLS = 64
# In decades. One source's pulses scatter by about this much, however few they are.
_LEAST_BLUR = (0.12, 0.02)
# Two hills are one source unless the pass between them is below this share of the lower.
_PASS = 0.5
_LEAST_SHARE, _LEAST_PULSES = 0.02, 5


def group_pulses(durations_s: NDArray[np.float64], bandwidths_hz: NDArray[np.float64]) -> NDArray[np.intp]:
    """Each pulse's group: the hills of the map's density, from 1 for the widest band. A stray has 0."""
    groups = np.zeros(len(durations_s), np.intp)
    placed = (durations_s > 0) & (bandwidths_hz > 0)
    if placed.sum() < _LEAST_PULSES:
        return groups
    cells, blurs = [], []
    for values, least in zip((durations_s[placed], bandwidths_hz[placed]), _LEAST_BLUR, strict=True):
        decades = np.log10(values)
        axis = np.linspace(decades.min() - least, decades.max() + least, _CELLS)
        cells.append(np.searchsorted(axis, decades))
        # Half of Scott's rule, which is made for a single hill.
        width = max(least, 0.5 * decades.std() * len(decades) ** (-1 / 6))
        blurs.append(np.exp(-0.5 * (np.subtract.outer(axis, axis) / width) ** 2))
    counts = np.zeros((_CELLS, _CELLS))
    np.add.at(counts, tuple(cells), 1)
    hills = _hills(blurs[0] @ counts @ blurs[1])[cells[0], cells[1]]
    sizes = np.bincount(hills)
    sizes[0] = 0
    fullest = np.argsort(-sizes)[:MAX_GROUPS]
    kept = fullest[sizes[fullest] >= max(_LEAST_PULSES, _LEAST_SHARE * len(hills))]
    # By place and not by size, so that a live map's groups keep their numbers.
    numbers = np.zeros(len(sizes), np.intp)
    numbers[sorted(kept, key=lambda hill: -cells[1][hills == hill].mean())] = 1 + np.arange(len(kept))
    groups[placed] = numbers[hills]
    return groups


def _hills(density: NDArray[np.float64]) -> NDArray[np.intp]:
    """Lowers a water level over the map. Each cell that emerges joins its highest neighbour's hill."""
    width = _CELLS + 2
    heights = np.pad(density, 1).ravel()
    height = heights.tolist()
    hill_of, joined, summits = [0] * len(height), [0], [0.0]

    def root(hill: int) -> int:
        while joined[hill] != hill:
            hill = joined[hill]
        return hill

    steps = [row + column for row in (-width, 0, width) for column in (-1, 0, 1)]
    for cell in np.argsort(-heights)[: np.count_nonzero(heights > 0.1)].tolist():
        dry = [cell + step for step in steps if hill_of[cell + step]]
        if not dry:
            hill_of[cell] = len(joined)
            joined.append(len(joined))
            summits.append(height[cell])
            continue
        hill_of[cell] = hill_of[max(dry, key=height.__getitem__)]
        highest, *others = sorted({root(hill_of[each]) for each in dry})
        for other in others:
            if height[cell] >= _PASS * summits[other]:
                joined[other] = highest
    return np.array([root(hill) for hill in hill_of], np.intp).reshape(width, width)[1:-1, 1:-1]
