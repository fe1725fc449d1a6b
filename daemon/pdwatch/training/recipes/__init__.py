"""Ways to make a classifier. Each module here lists its own in `RECIPES`."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pdwatch.models.classifier import Classifier

MIN_ROWS = 2
"""The fewest examples of a class that a recipe is given."""


@dataclass(frozen=True, slots=True)
class Examples:
    """Labelled windows or segments. Each array has a row for each."""

    features: NDArray[np.float64]
    labels: NDArray[np.str_]
    groups: NDArray[np.int64]
    """Rows of one recording, or of one site, share a number. No split may part them."""

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> Self:
        return type(self)(self.features[rows], self.labels[rows], self.groups[rows])

    def thin(self, per_class: int, seed: int) -> Self:
        """At most `per_class` rows of each class, drawn at random."""
        rng = np.random.default_rng(seed)
        own_rows = (np.flatnonzero(self.labels == label) for label in np.unique(self.labels))
        return self.take(np.sort(np.concatenate([rng.permutation(own)[:per_class] for own in own_rows])))

    def at_most(self, rows: int, seed: int) -> Self:
        """As `thin`, with `rows` shared equally among the classes."""
        return self.thin(max(MIN_ROWS, rows // len(np.unique(self.labels))), seed)


Fit = Callable[[Examples, int], Classifier]
"""Takes the examples and a seed."""


@dataclass(frozen=True, slots=True)
class Recipe:
    name: str
    summary: str
    feature_set: str
    fit: Fit
    quick_fit: Fit | None = None
    """Stands in for a slow `fit` where many sets of examples are only to be ranked."""


def recipes() -> dict[str, Recipe]:
    modules = (import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return {recipe.name: recipe for module in modules for recipe in module.RECIPES}
