"""A second opinion on a window that is named a discharge, from the seconds that led up to it.

One burst from a gated drive can sound just like an arc. Four seconds of them, all alike, do not.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pdwatch.features.sets import Extraction
from pdwatch.models.classifier import Classifier

CONTEXT_WINDOWS = 24
LEVELS = ("level_dbfs", "peak_dbfs", "floor_dbfs")
VERDICTS = ("harmless", "discharge")
# No one window, however clear, may decide for all those around it.
_LEAST_LOG_ODDS, _MOST_LOG_ODDS = -6.0, 12.0


def traits(found: Extraction) -> NDArray[np.float32]:
    """What is remembered of each window: its features, then its `LEVELS`."""
    levels = np.array([found.measures[name] for name in LEVELS])
    return np.concatenate([found.features, levels.T], axis=1, dtype=np.float32)


def summarise(
    context: NDArray[np.float32], probabilities: NDArray[np.float32], faults: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """The second opinion's input, which is free of gain.

    `context` has the `traits` of some windows, with the one in question last. `probabilities` are the
    first opinion's, and `faults` marks its columns that feed an alarm.
    """
    chance = np.clip(probabilities[:, faults].sum(axis=1), 1e-4, 1 - 1e-4)
    rows = np.column_stack([np.log(chance / (1 - chance)), probabilities, context])
    mean, free = rows.mean(axis=0), -len(LEVELS)
    louder_db = rows[-1, free:] - mean[free:]
    parts = rows[-1, :free], mean[:free], rows.std(axis=0), louder_db, [np.log(len(rows))]
    return np.concatenate(parts, dtype=np.float32)


@dataclass(frozen=True)
class SecondOpinion:
    classifier: Classifier
    """From summaries to `VERDICTS`."""
    min_log_odds: float
    """A discharge that is less likely than this is disputed."""

    def log_odds(self, summaries: NDArray[np.floating]) -> NDArray[np.float32]:
        harmless, discharge = np.log(self.classifier.probabilities(summaries) + np.float32(1e-12)).T
        return np.asarray(np.clip(discharge - harmless, _LEAST_LOG_ODDS, _MOST_LOG_ODDS))
