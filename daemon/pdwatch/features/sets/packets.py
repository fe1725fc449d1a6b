"""The UHF paper's 32 features, of the whole record."""

import numpy as np
from numpy.typing import NDArray

from pdwatch.features.packets import NAMES, packet_features
from pdwatch.features.sets import Extraction, FeatureSet
from pdwatch.features.transient import find_transients, transient_measures


def _extract(rows: NDArray[np.float32]) -> Extraction:
    return Extraction(packet_features(rows), transient_measures(find_transients(rows)))


FEATURE_SET = FeatureSet("packets", 1, "captures", NAMES, _extract)
