"""The spectrum and envelope of a record's strongest transient. They suit any record length."""

import numpy as np
from numpy.typing import NDArray

from pdwatch.features.sets import Extraction, FeatureSet
from pdwatch.features.transient import NAMES, find_transients, transient_features, transient_measures


def _extract(rows: NDArray[np.float32]) -> Extraction:
    found = find_transients(rows)
    return Extraction(transient_features(found), transient_measures(found))


FEATURE_SET = FeatureSet("transient", 1, "captures", NAMES, _extract)
