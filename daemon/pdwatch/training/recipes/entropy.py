"""The two classifiers of Mitiche et al., Entropy 2018, 20(8), 549, on the four entropies."""

import warnings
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
from pdwatch.training.estimators.graphs import export, forest_vote
from pdwatch.training.estimators.novelty import with_novelty
from pdwatch.training.recipes import Examples, Recipe
from pdwatch.training.scores import grouped_folds, score

# The first of equally good settings wins, so the milder ones lead.
SVM_GRID = (
    {"kernel": ["rbf"], "C": [1, 10, 100, 1000], "gamma": [0.1, 0.5, 2.5]},
    {"kernel": ["linear"], "C": [1, 10, 100]},
    {"kernel": ["poly"], "C": [1, 10], "degree": [2, 3], "gamma": [0.25], "coef0": [1]},
)
SEARCH_FOLDS = 3
TREES = 500
DEPTH = 5

# An SVM's cost grows with the square of its rows, and four features are soon learnt.
SEARCH_ROWS = 900
SVM_ROWS = 4000
FOREST_ROWS = 4000
MAX_SOLVER_STEPS = 50_000


def fit_svm(examples: Examples, seed: int) -> Classifier:
    """One machine for each pair of classes, with probabilities calibrated on their votes and margins."""
    sample = _thin(examples, SVM_ROWS, seed)
    smallest_class = int(np.unique(sample.labels, return_counts=True)[1].min())
    folds = StratifiedKFold(min(3, smallest_class), shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        # A setting that does not converge on overlapping classes is judged as it stands.
        warnings.simplefilter("ignore", ConvergenceWarning)
        machine = _machine(search_svm(_thin(sample, SEARCH_ROWS, seed), seed))
        calibrated = CalibratedClassifierCV(machine, cv=folds, ensemble=False)
        pipeline = make_pipeline(StandardScaler(), calibrated).fit(sample.features, sample.labels)
    return with_novelty(export(pipeline, sample.features), examples, seed)


def search_svm(examples: Examples, seed: int) -> dict[str, Any]:
    """The kernel and parameters with the best balanced accuracy on held-out groups."""
    folds = grouped_folds(examples, SEARCH_FOLDS, seed, keep=1)
    if not folds or set(examples.labels[np.any(folds, axis=0)]) != set(examples.labels):
        single_rows = Examples(examples.features, examples.labels, np.arange(len(examples.labels)))
        folds = grouped_folds(single_rows, SEARCH_FOLDS, seed, keep=1)
    scaled, labels = StandardScaler().fit_transform(examples.features), examples.labels

    def merit(setting: dict[str, Any]) -> float:
        given = [_machine(setting).fit(scaled[~held], labels[~held]).predict(scaled[held]) for held in folds]
        return score(np.concatenate([labels[held] for held in folds]), np.concatenate(given)).recall

    best: dict[str, Any] = max(ParameterGrid(SVM_GRID), key=merit)
    return best


def fit_forest(examples: Examples, seed: int) -> Classifier:
    sample = _thin(examples, FOREST_ROWS, seed)
    forest = RandomForestClassifier(TREES, criterion="entropy", max_depth=DEPTH, random_state=seed)
    return with_novelty(forest_vote(forest.fit(sample.features, sample.labels)), examples, seed)


def _machine(setting: dict[str, Any]) -> Any:
    return SVC(**setting, class_weight="balanced", max_iter=MAX_SOLVER_STEPS)


def _thin(examples: Examples, rows: int, seed: int) -> Examples:
    return examples.thin(max(2, rows // len(np.unique(examples.labels))), seed)


RECIPES = (
    Recipe(
        "entropy-svm", "Four entropies and a one-against-one SVM, found by grid search", "entropy", fit_svm
    ),
    Recipe("entropy-forest", "Four entropies and the vote of 500 trees of depth 5", "entropy", fit_forest),
)
