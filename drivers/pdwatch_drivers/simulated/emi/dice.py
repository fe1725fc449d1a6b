"""How the character of an emitter or a receiver is drawn."""

import math
from bisect import bisect
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeVar

import numpy as np

Option = TypeVar("Option")


@dataclass(frozen=True, slots=True)
class Dice:
    rng: np.random.Generator
    plain: bool = False
    """Keep to the middle of each range and leave out the hard cases, for a source that is clearly heard."""

    def between(self, low: float, high: float) -> float:
        share = self.rng.random()
        return low + (high - low) * (0.35 + 0.3 * share if self.plain else share)

    def scale(self, low: float, high: float) -> float:
        """Even on a logarithmic axis."""
        return math.exp(self.between(math.log(low), math.log(high)))

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def hard_case(self, probability: float) -> bool:
        return self.chance(probability) and not self.plain

    def pick(self, weights: dict[Option, float]) -> Option:
        totals = list(accumulate(weights.values()))
        return list(weights)[bisect(totals, self.rng.random() * totals[-1])]


def amplitude(level_db: float) -> float:
    return math.pow(10, level_db / 20)
