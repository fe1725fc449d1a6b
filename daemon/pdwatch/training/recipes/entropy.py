"""The two classifiers of Mitiche et al., Entropy 2018, 20(8), 549, on the four entropies."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ParameterGrid, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pdwatch.models.classifier import Classifier
from pdwatch.training.estimators.graphs import export, forest_vote, majority_vote
from pdwatch.training.estimators.novelty import with_novelty
from pdwatch.training.recipes import Examples, Recipe
from pdwatch.training.scores import grouped_folds, score, tested_classes

# The first of equally good settings wins, so the milder ones lead.
SVM_GRID = (
    {"kernel": ["rbf"], "C": [1, 10, 100, 1000], "gamma": [0.1, 0.5, 2.5]},
    {"kernel": ["linear"], "C": [1, 10, 100]},
    {"kernel": ["poly"], "C": [1, 10], "degree": [2, 3], "gamma": [0.25], "coef0": [1]},
)
SEARCH_FOLDS = 3
TREES = 500
DEPTH = 5
QUICK_SETTING = {"kernel": "rbf", "C": 10, "gamma": 2.5}
QUICK_TREES = 50

# An SVM's cost grows with the square of its rows, and four features are soon learnt.
SEARCH_ROWS = 900
SVM_ROWS = 4000
FOREST_ROWS = 4000
MAX_SOLVER_STEPS = 50_000


def fit_svm(examples: Examples, seed: int) -> Classifier:
    """One machine for each pair of classes, with probabilities calibrated on their votes and margins."""
    sample = examples.at_most(SVM_ROWS, seed)
    smallest_class = int(np.unique(sample.labels, return_counts=True)[1].min())
    folds = StratifiedKFold(min(3, smallest_class), shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        # A setting that does not converge on overlapping classes is judged as it stands.
        warnings.simplefilter("ignore", ConvergenceWarning)
        machine = _machine(search_svm(sample.at_most(SEARCH_ROWS, seed), seed))
        calibrated = CalibratedClassifierCV(machine, cv=folds, ensemble=False)
        pipeline = make_pipeline(StandardScaler(), calibrated).fit(sample.features, sample.labels)
    return with_novelty(export(pipeline, sample.features), examples, seed)


def _quick_svm(examples: Examples, seed: int) -> Classifier:
    """Without the grid search and the calibration, which are nine tenths of the work."""
    sample = examples.at_most(SVM_ROWS, seed)
    pipeline = make_pipeline(StandardScaler(), _machine(QUICK_SETTING)).fit(sample.features, sample.labels)
    return majority_vote([pipeline], pipeline.classes_.tolist())


def search_svm(examples: Examples, seed: int) -> dict[str, Any]:
    """The kernel and parameters with the best balanced accuracy on held-out groups."""
    folds = grouped_folds(examples, SEARCH_FOLDS, seed, keep=1)
    if tested_classes(examples, folds) != set(examples.labels):
        single_rows = Examples(examples.features, examples.labels, np.arange(len(examples.labels)))
        folds = grouped_folds(single_rows, SEARCH_FOLDS, seed, keep=1)
    scaled, labels = StandardScaler().fit_transform(examples.features), examples.labels

    def merit(setting: dict[str, Any]) -> float:
        given = [_machine(setting).fit(scaled[~held], labels[~held]).predict(scaled[held]) for held in folds]
        return score(np.concatenate([labels[held] for held in folds]), np.concatenate(given)).recall

    best: dict[str, Any] = max(ParameterGrid(SVM_GRID), key=merit)
    return best


def fit_forest(examples: Examples, seed: int) -> Classifier:
    return with_novelty(_forest(TREES, examples, seed), examples, seed)


def _forest(trees: int, examples: Examples, seed: int) -> Classifier:
    sample = examples.at_most(FOREST_ROWS, seed)
    forest = RandomForestClassifier(trees, criterion="entropy", max_depth=DEPTH, random_state=seed)
    return forest_vote(forest.fit(sample.features, sample.labels))


def _machine(setting: dict[str, Any]) -> Any:
    return SVC(**setting, class_weight="balanced", max_iter=MAX_SOLVER_STEPS)


RECIPES = (
    Recipe(
        "entropy-svm",
        "Four entropies and a one-against-one SVM, found by grid search",
        "entropy",
        fit_svm,
        _quick_svm,
    ),
    Recipe(
        "entropy-forest",
        "Four entropies and the vote of 500 trees of depth 5",
        "entropy",
        fit_forest,
        partial(_forest, QUICK_TREES),
    ),
)
