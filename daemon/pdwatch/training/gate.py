"""Choosing the PAPR below which a window is denoised, as the entropy paper does."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pdwatch import features
from pdwatch.features.denoising import PAPR_GATE_DB
from pdwatch.features.extractor import overwrite_denoised
from pdwatch.features.sets import FeatureSet
from pdwatch.training.progress import Progress
from pdwatch.training.recipes import Examples, Fit
from pdwatch.training.scores import cross_validate

GATES_DB = tuple(float(gate_db) for gate_db in range(10, 21))


@dataclass(frozen=True, slots=True)
class BothWays:
    """Describes a window by its PAPR, its features as heard and its features denoised.

    That gives the features under every gate for the price of denoising once.
    """

    feature_set: FeatureSet
    highest_gate_db: float = max(GATES_DB)

    def __call__(self, rows: NDArray[np.float32]) -> NDArray[np.float64]:
        heard = self.feature_set.extract(rows).features
        denoised = heard.copy()
        overwrite_denoised(self.feature_set, rows, self.highest_gate_db, denoised)
        return np.column_stack([[features.papr_db(row) for row in rows], heard, denoised])


def at_gate(both: Examples, gate_db: float | None) -> Examples:
    """From examples that `BothWays` described, those that an `Extractor` with this gate gives."""
    heard, denoised = np.split(both.features[:, 1:], 2, axis=1)
    chosen = heard if gate_db is None else np.where(both.features[:, :1] < gate_db, denoised, heard)
    return Examples(chosen, both.labels, both.groups)


def search_gate(
    fit: Fit, both: Examples, folds: list[NDArray[np.bool_]], seed: int, progress: Progress
) -> tuple[float, dict[float, float]]:
    """The best gate, and the balanced accuracy of each. Of equals, the nearest to the paper's wins."""
    by_denoised: dict[int, float] = {}
    merits = {}
    for gate_db in progress.track(GATES_DB, "Searching for the gate"):
        denoised = int((both.features[:, 0] < gate_db).sum())
        if denoised not in by_denoised:
            by_denoised[denoised] = cross_validate(fit, at_gate(both, gate_db), folds, seed).balanced_accuracy
        merits[gate_db] = by_denoised[denoised]
    return max(merits, key=lambda gate_db: (merits[gate_db], -abs(gate_db - PAPR_GATE_DB))), merits
