"""How well a classifier does, and cross-validation that keeps a group's rows together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdwatch.labels import UNKNOWN, Rule
from pdwatch.models.classifier import Classifier
from pdwatch.training.recipes import MIN_ROWS, Examples, Fit

FOLDS = 5
BATCH_ROWS = 1024

Labels = Sequence[str] | NDArray[np.str_]


@dataclass(frozen=True)
class Scores:
    """Every figure is a share from 0 to 1. `unknown` counts as wrong.

    Precision, recall and F-measure are means over the true classes, which count alike.
    """

    classes: tuple[str, ...]
    """The true classes: the rows of `confusion`."""
    answers: tuple[str, ...]
    """Its columns: the true classes, then any other label that was given."""
    confusion: NDArray[np.int64]

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def recalls(self) -> NDArray[np.float64]:
        return np.asarray(self.confusion.diagonal() / self.confusion.sum(axis=1))

    @property
    def precisions(self) -> NDArray[np.float64]:
        """0 for a class that was never given as the answer."""
        return np.asarray(self.confusion.diagonal() / np.maximum(self._given, 1))

    @property
    def f_measures(self) -> NDArray[np.float64]:
        return np.asarray(2 * self.confusion.diagonal() / (self._given + self.confusion.sum(axis=1)))

    @property
    def _given(self) -> NDArray[np.int64]:
        return np.asarray(self.confusion.sum(axis=0)[: len(self.classes)])

    @property
    def precision(self) -> float:
        return float(self.precisions.mean())

    @property
    def recall(self) -> float:
        return float(self.recalls.mean())

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall, by its other name."""
        return self.recall

    @property
    def f_measure(self) -> float:
        return float(self.f_measures.mean())

    def as_dict(self) -> dict[str, Any]:
        """For JSON and for a manifest."""
        overall = "accuracy", "balanced_accuracy", "precision", "recall", "f_measure"
        return {
            "count": int(self.confusion.sum()),
            **{name: round(getattr(self, name), 6) for name in overall},
            "classes": {
                label: {
                    "count": int(self.confusion[row].sum()),
                    "precision": round(float(self.precisions[row]), 6) if self._given[row] else None,
                    "recall": round(float(self.recalls[row]), 6),
                    "f_measure": round(float(self.f_measures[row]), 6),
                }
                for row, label in enumerate(self.classes)
            },
            "confusion": {
                label: dict(zip(self.answers, counts, strict=True))
                for label, counts in zip(self.classes, self.confusion.tolist(), strict=True)
            },
        }


def score(truth: Labels, predicted: Labels) -> Scores:
    classes, rows = np.unique(truth, return_inverse=True)
    given, columns = np.unique(predicted, return_inverse=True)
    others = sorted(set(given.tolist()) - set(classes.tolist()), key=lambda name: (name == UNKNOWN, name))
    answers = (*classes.tolist(), *others)
    confusion = np.zeros((len(classes), len(answers)), dtype=np.int64)
    np.add.at(confusion, (rows, np.array([answers.index(name) for name in given])[columns]), 1)
    return Scores(tuple(classes.tolist()), answers, confusion)


def alarm_shares(scores: Scores, rules: Mapping[str, Rule]) -> dict[str, float | None]:
    """Of the faults, and of the harmless rows, the share whose answer feeds an alarm.

    A share of no rows is None. This compares models whose classes have different names.
    """
    alarming = [rules.get(answer) in ("arcing", "discharge") for answer in scores.answers]
    shares = {}
    for name, kinds in ("faults_found", ("arcing", "discharge")), ("false_alarms", ("harmless",)):
        counts = scores.confusion[[rules.get(label) in kinds for label in scores.classes]]
        shares[name] = round(float(counts[:, alarming].sum() / counts.sum()), 6) if counts.size else None
    return shares


def predict(classifier: Classifier, features: NDArray[np.float64]) -> list[str]:
    """In batches, as a graph's working memory grows with its input."""
    starts = range(0, len(features), BATCH_ROWS)
    return [label for at in starts for label in classifier.classify(features[at : at + BATCH_ROWS])[0]]


def grouped_folds(
    examples: Examples, folds: int = FOLDS, seed: int = 0, *, keep: int = MIN_ROWS
) -> list[NDArray[np.bool_]]:
    """The rows to hold out in each of up to `folds` folds, with each class spread as evenly as it can be.

    No group is parted, and every fold leaves `keep` rows of every class to learn from. So a group that
    holds the whole of a class is in no fold, and the list is empty if that is true of all groups.
    """
    groups = np.unique(examples.groups, return_inverse=True)[1]
    labels = np.unique(examples.labels, return_inverse=True)[1]
    counts = np.zeros((groups.max() + 1, labels.max() + 1), dtype=np.int64)
    np.add.at(counts, (groups, labels), 1)
    totals = counts.sum(axis=0)
    shares = counts / totals
    folds = min(folds, int((counts > 0).sum(axis=0).max()))
    held = np.zeros((folds, len(totals)), dtype=np.int64)
    fold_of = np.full(len(counts), -1)
    shuffled = np.random.default_rng(seed).permutation(len(counts))
    for group in shuffled[np.argsort(-shares[shuffled].max(axis=1), kind="stable")]:
        allowed = np.flatnonzero((held + counts[group] <= np.maximum(totals - keep, 0)).all(axis=1))
        if len(allowed):
            overlap = (held[allowed] / totals) @ shares[group]
            fold_of[group] = allowed[np.lexsort((held[allowed].sum(axis=1), overlap))[0]]
            held[fold_of[group]] += counts[group]
    return [fold_of[groups] == fold for fold in range(folds) if held[fold].any()]


def tested_classes(examples: Examples, folds: Sequence[NDArray[np.bool_]]) -> set[str]:
    return {label for held in folds for label in np.unique(examples.labels[held]).tolist()}


def cross_validate(fit: Fit, examples: Examples, folds: Iterable[NDArray[np.bool_]], seed: int = 0) -> Scores:
    """Score each fold by a classifier that `fit` made from the other rows. There must be a fold."""
    truth: list[str] = []
    predicted: list[str] = []
    for held in folds:
        truth += examples.labels[held].tolist()
        predicted += predict(fit(examples.take(~held), seed), examples.features[held])
    return score(truth, predicted)
