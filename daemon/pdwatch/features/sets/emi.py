"""The default features of audio: the paper's four entropies, and what an expert hears."""

import numpy as np
from numpy.typing import NDArray

from pdwatch.features import hearing
from pdwatch.features.entropy import entropies
from pdwatch.features.sets import Extraction, FeatureSet


def _extract(windows: NDArray[np.float32]) -> Extraction:
    heard = hearing.hear(windows)
    features = np.concatenate((entropies(windows), heard.features), axis=1)
    return Extraction(features, heard.measures, heard.pulse_heights)


FEATURE_SET = FeatureSet("emi", 1, "audio", (*hearing.ENTROPY_NAMES, *hearing.NAMES), _extract)
