"""The six classifiers of the bagging paper, Energies 2011, 4(7), 1087, on the 32 packet features."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pdwatch.models.classifier import Classifier
from pdwatch.training.estimators.bagging import ImprovedBaggingClassifier
from pdwatch.training.estimators.graphs import export, majority_vote
from pdwatch.training.estimators.novelty import with_novelty
from pdwatch.training.estimators.swarm import tuned_svm
from pdwatch.training.recipes import Examples, Recipe

LEARNERS = {"bpnn": "a 32-64-n network", "svm": "an RBF SVM tuned by particle swarm"}
BAGGINGS = {"iba": "improved bagging", "ba": "plain bagging", "nba": "no bagging"}

HIDDEN_UNITS = 64
MAX_ITERATIONS = 200
MAX_ROWS = 2400
SEARCH_ROWS = 600
CALIBRATION_FOLDS = 5


def learner(name: str, examples: Examples, seed: int) -> Any:
    """Unfitted, with its parameters chosen on `examples`."""
    if name == "svm":
        sample = examples.at_most(SEARCH_ROWS, seed)
        return tuned_svm(sample.features, sample.labels, seed)
    network = MLPClassifier(
        (HIDDEN_UNITS,), "tanh", solver="lbfgs", max_iter=MAX_ITERATIONS, random_state=seed
    )
    return make_pipeline(StandardScaler(), network)


def train(member: Any, bagging: str, examples: Examples, seed: int) -> Any:
    estimator = clone(member)
    if bagging != "nba":
        weighting = "entropy" if bagging == "iba" else "uniform"
        estimator = ImprovedBaggingClassifier(estimator, weighting=weighting, random_state=seed)
    with warnings.catch_warnings():
        # As in the paper, a network stops at its last epoch if it has not reached its goal.
        warnings.simplefilter("ignore", ConvergenceWarning)
        # With few records, scikit-learn suspects that so many classes are a regression's targets.
        warnings.filterwarnings("ignore", "The number of unique classes")
        return estimator.fit(examples.features, examples.labels)


def _fit(name: str, bagging: str, examples: Examples, seed: int) -> Classifier:
    sample = examples.at_most(MAX_ROWS, seed)
    member = learner(name, sample, seed)
    classes, counts = np.unique(sample.labels, return_counts=True)
    if (name, bagging) == ("svm", "nba") and counts.min() >= CALIBRATION_FOLDS:
        # A lone SVM has no votes to give it a confidence.
        calibrated = CalibratedClassifierCV(member[-1], cv=CALIBRATION_FOLDS, ensemble=False)
        member = make_pipeline(member[0], calibrated)
    fitted = train(member, bagging, sample, seed)
    if bagging == "nba" and hasattr(fitted, "predict_proba"):
        classifier = export(fitted, sample.features)
    else:
        classifier = majority_vote([fitted] if bagging == "nba" else fitted.estimators_, classes.tolist())
    return with_novelty(classifier, examples, seed)


RECIPES = tuple(
    Recipe(
        f"uhf-{name}-{bagging}", f"32 packet features, {what}, {how}", "packets", partial(_fit, name, bagging)
    )
    for name, what in LEARNERS.items()
    for bagging, how in BAGGINGS.items()
)
