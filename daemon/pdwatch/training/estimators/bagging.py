"""The improved bagging algorithm of Energies 2011, 4(7), 1087."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data


def equal_width_bins(features: NDArray[np.float64], bins: int) -> NDArray[np.intp]:
    """The bin of each value, from 0, where each column's range is cut evenly."""
    ranges = np.ptp(features, axis=0)
    places = (features - features.min(axis=0)) / np.where(ranges > 0, ranges, 1)
    return np.asarray(np.minimum(places * bins, bins - 1), np.intp)


def sample_information_entropy(features: NDArray[np.float64], bins: int) -> NDArray[np.float64]:
    """For each row, the sum over its features of -p ln p, where p is the share of rows in the same bin."""
    cells = equal_width_bins(features, bins) + bins * np.arange(features.shape[1])
    shares = np.bincount(cells.ravel())[cells] / len(features)
    return np.asarray(-(shares * np.log(shares)).sum(axis=1))


class ImprovedBaggingClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Bagging in which a sample's chance of being drawn follows its information entropy.

    Each member learns from its own draw within each class, and the members vote.

    Parameters
    ----------
    estimator : classifier, default=None
        Any scikit-learn classifier. None is a decision tree.
    n_estimators : int, default=20
        Rounds of drawing and training.
    max_samples : int or float, default=50/120
        Samples drawn from each class in a round: a count, or a share of the class.
    n_bins : int, default=10
        Equal-width bins for each feature.
    weighting : {"entropy", "uniform"}, default="entropy"
        "uniform" is plain bagging.
    bootstrap : bool, default=True
        Whether a round may draw a sample more than once.
    random_state : int, RandomState or None, default=None
        Seeds the draws and the members.

    Attributes
    ----------
    estimators_ : list
        The members. They predict indices into `classes_`.
    estimators_samples_ : list of arrays
        The rows that each member learnt from.
    sample_entropy_ : array
        The information entropy of each training sample.
    sample_probability_ : array
        Each sample's share of the weight of all samples.
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 20,
        *,
        max_samples: float = 50 / 120,
        n_bins: int = 10,
        weighting: str = "entropy",
        bootstrap: bool = True,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.n_bins = n_bins
        self.weighting = weighting
        self.bootstrap = bootstrap
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._check_parameters()
        features, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self.sample_entropy_ = sample_information_entropy(features, self.n_bins)
        # The entropies are all 0 if no feature varies, and otherwise all above it.
        by_entropy = self.weighting == "entropy" and self.sample_entropy_.any()
        weights = self.sample_entropy_ if by_entropy else np.ones(len(codes))
        self.sample_probability_ = weights / weights.sum()

        rng = check_random_state(self.random_state)
        classes = [np.flatnonzero(codes == code) for code in range(len(self.classes_))]
        self.estimators_samples_ = [
            np.concatenate([self._draw(rows, rng) for rows in classes]) for _ in range(self.n_estimators)
        ]
        self.estimators_ = [
            self._member(rng).fit(features[rows], codes[rows]) for rows in self.estimators_samples_
        ]
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Each class's share of the votes."""
        check_is_fitted(self)
        features = validate_data(self, X, dtype=np.float64, reset=False)
        votes = np.zeros((len(features), len(self.classes_)))
        for member in self.estimators_:
            votes[np.arange(len(features)), member.predict(features).astype(np.intp)] += 1
        return votes / len(self.estimators_)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class with most votes. A tie goes to the earlier class."""
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def _check_parameters(self) -> None:
        for name in ("n_estimators", "n_bins"):
            if not (isinstance(value := getattr(self, name), Integral) and int(value) >= 1):
                raise ValueError(f"{name} must be a whole number from 1, not {value!r}")
        size: Any = self.max_samples
        if not (isinstance(size, Real) and float(size) > 0 and (isinstance(size, Integral) or size <= 1)):
            raise ValueError(f"max_samples must be a count from 1 or a share in (0, 1], not {size!r}")
        if self.weighting not in ("entropy", "uniform"):
            raise ValueError(f"weighting must be 'entropy' or 'uniform', not {self.weighting!r}")

    def _draw(self, rows: NDArray[np.intp], rng: np.random.RandomState) -> NDArray[np.intp]:
        size: Any = self.max_samples
        count = int(size) if isinstance(size, Integral) else max(round(size * len(rows)), 1)
        weights = self.sample_probability_[rows]
        count = count if self.bootstrap else min(count, len(rows))
        return np.asarray(rng.choice(rows, count, replace=self.bootstrap, p=weights / weights.sum()))

    def _member(self, rng: np.random.RandomState) -> Any:
        member = DecisionTreeClassifier() if self.estimator is None else clone(self.estimator)
        seeded = [name for name in member.get_params() if name.split("__")[-1] == "random_state"]
        return member.set_params(**{name: rng.randint(2**31 - 1) for name in seeded})
