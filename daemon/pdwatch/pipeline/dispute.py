"""Asks for a model's second opinion where a discharge is named among windows that are not."""

import math
import statistics
from collections import deque
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pdwatch.features.window import WINDOW_SAMPLES
from pdwatch.models.file import Model
from pdwatch.models.opinion import CONTEXT_WINDOWS, summarise

# A fault that fills this share of the context is beyond dispute, so that a plain one never depends on how
# well the simulator knew its sensor. Drives pass for arcing in more windows than they do for the rest.
_STEADY_SHARE = {"arcing": 0.95, "discharge": 0.75}
# What is usual for a source is judged on the contexts before this one: 36 s.
_USUAL_CONTEXTS = 9


class _Earlier(NamedTuple):
    traits: NDArray[np.float32]
    log_odds: float | None


class Disputer:
    """Of one source at one tuning."""

    def __init__(self, model: Model, hop: int = WINDOW_SAMPLES) -> None:
        assert model.opinion is not None
        self.model, self._opinion = model, model.opinion
        rules = model.manifest.rules
        self._steady_shares = {
            name: _STEADY_SHARE[rule] for name, rule in rules.items() if rule != "harmless"
        }
        self._faults = np.isin(model.classifier.classes, list(self._steady_shares))
        self._earlier: deque[_Earlier] = deque(maxlen=CONTEXT_WINDOWS - 1)
        self._named: deque[bool] = deque(maxlen=(1 + _USUAL_CONTEXTS) * CONTEXT_WINDOWS - 1)
        self._hop, self._fresh_samples = hop, WINDOW_SAMPLES

    def disputes(self, label: str, traits: NDArray[np.float32]) -> bool:
        """Takes every window that has a label, in turn."""
        named, earlier = label in self._steady_shares, self._earlier
        log_odds, disputed = None, False
        if named and self._is_open_to_doubt(label):
            log_odds = self._ask(np.stack([*(each.traits for each in earlier), traits]))
            before = [each.log_odds for each in earlier if each.log_odds is not None]
            disputed = statistics.fmean([*before, log_odds]) < self._opinion.min_log_odds
        # Windows that overlap would make the context short.
        if self._fresh_samples >= WINDOW_SAMPLES:
            earlier.append(_Earlier(traits, log_odds))
            self._named.appendleft(named)
            self._fresh_samples = 0
        self._fresh_samples += self._hop
        return disputed

    def _is_open_to_doubt(self, label: str) -> bool:
        """A healthy source misleads at a steady rate. A burst over that rate is not its doing."""
        now = 1 + sum(islice(self._named, CONTEXT_WINDOWS - 1))
        if now >= self._steady_shares[label] * (1 + len(self._earlier)):
            return False
        older = list(self._named)[CONTEXT_WINDOWS - 1 :]
        before = [sum(older[k : k + CONTEXT_WINDOWS]) for k in range(0, len(older), CONTEXT_WINDOWS)]
        # The median is blind to earlier bursts, and the latest count follows a drive that has just started.
        usual = max(statistics.median(before), before[0]) if before else 0
        return now <= 1 + usual + 3 * math.sqrt(usual)

    def _ask(self, context: NDArray[np.float32]) -> float:
        probabilities = self.model.classifier.probabilities(
            context[:, : len(self.model.manifest.feature_names)]
        )
        return float(self._opinion.log_odds(summarise(context, probabilities, self._faults)[np.newaxis])[0])
