"""The feature sets that a model can name. Each module here defines one, as `FEATURE_SET`."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

import numpy as np
from numpy.typing import NDArray

from pdwatch.errors import ModelError
from pdwatch.labels import Signal


@dataclass(frozen=True, slots=True)
class Extraction:
    """What was found in some windows or segments. Each array has a row for each."""

    features: NDArray[np.float64]
    """The model's input. Always finite."""
    measures: dict[str, NDArray[np.float64]]
    """Physical figures that go out with the label, named with their unit. NaN where there is none."""
    pulse_heights: NDArray[np.float32] | None = None
    """Shaped like the windows: the height of the pulse that peaks at each sample, otherwise 0."""


@dataclass(frozen=True, slots=True)
class FeatureSet:
    name: str
    version: int
    """A stored model names this. Once released, the values of a version never change."""
    signal: Signal
    names: tuple[str, ...]
    extract: Callable[[NDArray[np.float32]], Extraction]
    """Takes C-contiguous finite rows."""


def feature_set(name: str) -> FeatureSet:
    known = sorted(module.name for module in pkgutil.iter_modules(__path__))
    if name not in known:
        raise ModelError(f"this release has no feature set {name!r}; it has {', '.join(known)}")
    found: FeatureSet = import_module(f"{__name__}.{name}").FEATURE_SET
    return found
