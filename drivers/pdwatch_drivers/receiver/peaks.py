"""Which frequencies of a spectrum stand out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Levels = NDArray[np.float64]

_MAX_REACH = 4
"""Points either side. Even in steps of one bandwidth, a strong carrier lifts only two."""
_NARROW_PERCENT = 8.0
"""Either side. In long steps the reach is fewer points, or a plant's resonance would seem narrow."""
_SHOULDER_DB = 3.0


class Peak(NamedTuple):
    point: int
    prominence_db: float
    narrow: bool
    """It is a few points wide, as a transmitter is. A discharge is wide."""


def find_peaks(levels_db: Levels, least_db: float, step_percent: float = 1.0) -> list[Peak]:
    """Of levels taken with one bandwidth, among which NaN is passed over.

    Narrow and wide peaks are sought apart, so that a transmitter cannot hide the hump that it stands on.
    The highest wide level is given however little it stands out: a discharge can fill the whole band.
    """
    points = np.flatnonzero(np.isfinite(levels_db))
    if not len(points):
        return []
    levels_db = levels_db[points]
    reach = max(1, round(min(_MAX_REACH, _NARROW_PERCENT / max(step_percent, 1.0))))
    mirrored = np.pad(levels_db, reach, mode="reflect")
    wide_db = np.median(np.lib.stride_tricks.sliding_window_view(mirrored, 2 * reach + 1), axis=1)
    excess_db = levels_db - wide_db
    peaks = [
        Peak(int(points[top]), float(excess_db[top]), narrow=True)
        for top, prominence_db in _prominences(levels_db)
        if min(prominence_db, excess_db[top]) >= least_db
    ]
    # A transmitter's skirts are heard a point further than they show.
    spoilt = np.convolve(excess_db >= least_db, np.ones(3))[1:-1] > 0
    clear = np.flatnonzero(~spoilt)
    for top, prominence_db in _prominences(wide_db[clear]):
        if prominence_db >= least_db or top == wide_db[clear].argmax():
            middle = _middle(wide_db[clear], top, min(_SHOULDER_DB, least_db / 2))
            peaks.append(Peak(int(points[clear[middle]]), prominence_db, narrow=False))
    return sorted({peak.point: peak for peak in peaks}.values())


def _middle(levels_db: Levels, top: int, drop_db: float) -> int:
    """Half way between the shoulders. The very top of a flat hump moves about from sweep to sweep."""
    below = np.flatnonzero(np.concatenate(([True], levels_db < levels_db[top] - drop_db, [True]))) - 1
    return int(below[below < top][-1] + below[below > top][0]) // 2


def _prominences(levels_db: Levels) -> list[tuple[int, float]]:
    """How far each local top stands above the pass that leads to a higher one.

    Unlike SciPy's, a top may lie at either end, as an exciter's does.
    """
    padded = np.concatenate(([-np.inf], levels_db, [-np.inf]))
    found = []
    for top in np.flatnonzero((levels_db > padded[:-2]) & (levels_db >= padded[2:])).tolist():
        passes_db = [levels_db.min()]
        if len(left := np.flatnonzero(levels_db[:top] >= levels_db[top])):
            passes_db.append(levels_db[left[-1] : top].min())
        if len(right := np.flatnonzero(levels_db[top:] > levels_db[top])):
            passes_db.append(levels_db[top : top + right[0]].min())
        found.append((top, float(levels_db[top] - max(passes_db))))
    return found
