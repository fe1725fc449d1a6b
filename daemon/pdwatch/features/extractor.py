"""From windows or segments to a model's input. Training and the service both go through here."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pdwatch import features
from pdwatch.features.sets import Extraction, FeatureSet


@dataclass(frozen=True, slots=True)
class Extractor:
    feature_set: FeatureSet
    denoise_below_db: float | None = None
    """Rows whose PAPR is lower pass through ALIF-TV first. None never denoises."""

    def __call__(self, rows: NDArray[np.float32]) -> Extraction:
        """The measures are always those of the signal as it was heard."""
        rows = np.ascontiguousarray(rows, dtype=np.float32)
        found = self.feature_set.extract(rows)
        if self.denoise_below_db is not None:
            for index, row in enumerate(rows):
                if features.papr_db(row) < self.denoise_below_db:
                    denoised = features.alif_tv(row).astype(np.float32)
                    found.features[index] = self.feature_set.extract(denoised[np.newaxis]).features[0]
        return found
