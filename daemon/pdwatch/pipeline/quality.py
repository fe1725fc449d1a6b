"""Whether a stretch of audio can be judged."""

import numpy as np
from numpy.typing import NDArray

from pdwatch.pipeline.result import Quality
from pdwatch_drivers.jit import kernel
from pdwatch_drivers.source import RAIL

# The square of anything larger overflows a float32.
MAX_MAGNITUDE = 1e18
# A recording scaled to its peak touches full scale once or twice without having clipped.
_CLIPPED_SAMPLES = 3
_OVERLOADED_SHARE = 0.75


def assess(samples: NDArray[np.float32]) -> Quality:
    """Give it the samples as they arrived: resampling rounds off flat tops and spreads a NaN."""
    unusable, changes, at_rail, past_full_scale = _count(samples)
    if unusable:
        return "non_finite"
    if not changes:
        return "silent"
    # Floating-point audio that passes full scale was never held to it.
    if past_full_scale or at_rail < _CLIPPED_SAMPLES:
        return "ok"
    return "overloaded" if at_rail > _OVERLOADED_SHARE * len(samples) else "clipped"


@kernel
def _count(samples: NDArray[np.float32]) -> tuple[int, int, int, int]:
    unusable = changes = at_rail = past_full_scale = 0
    for index in range(len(samples)):
        magnitude = abs(samples[index])
        unusable += not magnitude < np.float32(MAX_MAGNITUDE)
        changes += samples[index] != samples[0]
        at_rail += magnitude >= np.float32(RAIL)
        past_full_scale += magnitude > np.float32(1.0)
    return unusable, changes, at_rail, past_full_scale
