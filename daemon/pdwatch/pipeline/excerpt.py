"""The part of a long record that a display shows."""

import numpy as np
from numpy.typing import NDArray

EXCERPT_POINTS = 4000


def around_peak(record: NDArray[np.float32]) -> NDArray[np.float32]:
    start = min(int(np.abs(record).argmax()) - EXCERPT_POINTS // 4, len(record) - EXCERPT_POINTS)
    return record[max(0, start) :][:EXCERPT_POINTS]
