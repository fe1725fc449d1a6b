"""Labelled recordings in, a model file out."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pdwatch.training.estimators.bagging import ImprovedBaggingClassifier

__all__ = ["ImprovedBaggingClassifier"]


def __getattr__(name: str) -> Any:
    # On first use, so that the dashboard can file recordings without loading scikit-learn.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pdwatch.training.estimators.bagging import ImprovedBaggingClassifier

    return ImprovedBaggingClassifier
