"""The entropy paper's features: four numbers a window."""

import numpy as np
from numpy.typing import NDArray

from pdwatch.features import hearing
from pdwatch.features.entropy import entropies
from pdwatch.features.sets import Extraction, FeatureSet


def _extract(windows: NDArray[np.float32]) -> Extraction:
    # Entropies hold no severity, so the alarms need the same measures as with any other model.
    heard = hearing.hear(windows)
    return Extraction(entropies(windows), heard.measures, heard.pulse_heights)


FEATURE_SET = FeatureSet("entropy", 1, "audio", hearing.ENTROPY_NAMES, _extract)
