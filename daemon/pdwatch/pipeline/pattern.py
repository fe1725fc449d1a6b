"""The phase-resolved pattern: pulses counted by mains phase and height."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

PHASE_BINS = 72
HEIGHT_BINS = 65
LOWEST_DB = -110.0
"""Of full scale for audio, of a volt for captures. Heights beyond either end count in the end bin."""
HEIGHT_STEP_DB = 2.0


def count_pulses(pulses: Iterable[NDArray[np.float32] | None]) -> NDArray[np.int64] | None:
    """A row a height and a column a phase, from `Result.pulses`. None where no pulse has a phase."""
    parts = [part for part in pulses if part is not None and len(part)]
    if not parts:
        return None
    rows = np.concatenate(parts)
    phases_deg, heights = rows[np.isfinite(rows).all(axis=1) & (rows[:, 1] > 0)].T
    columns = (phases_deg * (PHASE_BINS / 360)).astype(np.intp) % PHASE_BINS
    steps = (20 * np.log10(heights) - LOWEST_DB) / HEIGHT_STEP_DB
    levels = np.clip(steps, 0, HEIGHT_BINS - 1).astype(np.intp)
    counts = np.bincount(levels * PHASE_BINS + columns, minlength=HEIGHT_BINS * PHASE_BINS)
    return counts.reshape(HEIGHT_BINS, PHASE_BINS) if len(columns) else None


def pattern_cells(counts: NDArray[np.int64] | None) -> list[list[float]]:
    """For JSON: the middle of each occupied bin in degrees and dB, and its count."""
    if counts is None:
        return []
    return [
        [
            (column + 0.5) * 360 / PHASE_BINS,
            LOWEST_DB + (level + 0.5) * HEIGHT_STEP_DB,
            int(counts[level, column]),
        ]
        for level, column in np.argwhere(counts).tolist()
    ]
