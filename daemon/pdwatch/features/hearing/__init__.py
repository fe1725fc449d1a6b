"""Everything that is heard in audio windows: physical features, and the figures that go out with a label."""

import math
from typing import NamedTuple

import numpy as np

from pdwatch.features.hearing import mains, pulses, texture
from pdwatch.features.hearing.views import Samples, Values, views_of
from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES

ENTROPY_NAMES = (
    "permutation_entropy",
    "weighted_permutation_entropy",
    "sample_entropy",
    "dispersion_entropy",
)
NAMES = (*mains.NAMES, *pulses.NAMES, *texture.NAMES)
MEASURES = ("level_dbfs", "peak_dbfs", "floor_dbfs", "pulse_rate_hz", "mains_hz")

NOISE_OVER_QUIET = 1.8
"""The RMS of a 9 kHz receiver's noise, over that of its fast part in the quietest blocks."""
LOWEST_FLOOR = 1e-4
"""Of the window's own level, for audio that is digitally flat between its pulses."""


class Heard(NamedTuple):
    features: Values
    measures: dict[str, Values]
    pulse_heights: Samples


def hear(windows: Samples) -> Heard:
    """`NAMES` and `MEASURES` of each row."""
    if windows.shape[1:] != (WINDOW_SAMPLES,):
        raise ValueError(f"windows must be rows of {WINDOW_SAMPLES} samples, not of shape {windows.shape}")
    windows = np.require(windows, np.float32, ("C", "W"))
    features = np.zeros((len(windows), len(NAMES)))
    measures = np.empty((len(MEASURES), len(windows)))
    heights = np.zeros(windows.shape, np.float32)
    pulses_from, texture_from = len(mains.NAMES), len(mains.NAMES) + len(pulses.NAMES)
    for row in range(len(windows)):
        views, out = views_of(windows[row]), features[row]
        mains_hz, locked = mains.describe_rhythm(views, out[:pulses_from])
        peak, count = pulses.describe_pulses(views, mains_hz, out[pulses_from:texture_from], heights[row])
        texture.describe_texture(views, out[texture_from:])
        floor = min(1.0, max(LOWEST_FLOOR, NOISE_OVER_QUIET * math.sqrt(views.quiet_power)))
        measures[:, row] = (
            _dbfs(views.deviation),
            _dbfs(views.deviation * max(peak, floor)),
            _dbfs(views.deviation * floor),
            count * RATE_HZ / WINDOW_SAMPLES,
            mains_hz if locked else math.nan,
        )
    return Heard(features, dict(zip(MEASURES, measures, strict=True)), heights)


def _dbfs(level: float) -> float:
    return 20 * math.log10(level) if level > 0 else math.nan
