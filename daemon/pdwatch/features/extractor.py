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
            overwrite_denoised(self.feature_set, rows, self.denoise_below_db, found.features)
        return found


def overwrite_denoised(
    feature_set: FeatureSet, rows: NDArray[np.float32], gate_db: float, values: NDArray[np.float64]
) -> None:
    """In `values`, give each row whose PAPR is under the gate the features that it has after ALIF-TV."""
    for index, row in enumerate(rows):
        if features.papr_db(row) < gate_db:
            denoised = features.alif_tv(row).astype(np.float32)
            values[index] = feature_set.extract(denoised[np.newaxis]).features[0]
