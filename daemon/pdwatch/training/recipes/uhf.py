"""The default for captures: two voters on the strongest transient, and two on the whole record.

Some defects differ in the shape of a pulse, and others in all that surrounds it. The whole record's
features change with its length, so their voters abstain on a length unlike those in training.
"""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from pdwatch.features.sets.wide import NAMES, POINTS, RECORD, TRANSIENT
from pdwatch.models.classifier import Classifier
from pdwatch.training.graphs import Graph, forest_vote
from pdwatch.training.networks import Scaling
from pdwatch.training.novelty import with_novelty
from pdwatch.training.recipes import Examples, Recipe

MAX_ROWS = 8000
TREES = 100
MAX_LEAVES = 256
SHRINKAGE = 0.1
LENGTH_MARGIN = 1.25


def fit_uhf(examples: Examples, seed: int) -> Classifier:
    sample = examples.thin(max(2, MAX_ROWS // len(np.unique(examples.labels))), seed)
    scaling = Scaling.of(sample.features)
    inputs, labels = scaling(sample.features).astype(np.float64), sample.labels
    classes = len(np.unique(labels))
    graph = Graph(len(NAMES))
    scaled = scaling.write(graph)

    def linear_vote(estimator: Any, columns: slice) -> str:
        estimator.fit(inputs[:, columns], labels)
        # With two classes there is one score, the second's against a first of 0.
        weights, biases = np.zeros((len(NAMES), classes)), np.zeros(classes)
        scored = slice(classes - len(estimator.coef_), None)
        weights[columns, scored], biases[scored] = estimator.coef_.T, estimator.intercept_
        return graph.op("Softmax", graph.op("Gemm", scaled, graph.constant(weights), graph.constant(biases)))

    logistic = LogisticRegression(max_iter=1000, class_weight="balanced")
    discriminant = LinearDiscriminantAnalysis("lsqr", SHRINKAGE, np.full(classes, 1 / classes))
    forest = ExtraTreesClassifier(
        TREES, max_leaf_nodes=MAX_LEAVES, class_weight="balanced", random_state=seed
    )
    with warnings.catch_warnings():
        # With few records, scikit-learn suspects that so many classes are a regression's targets.
        warnings.filterwarnings("ignore", "The number of unique classes")
        trees = forest_vote(forest.fit(_transient_alone(sample.features), labels))
        pulse_votes = graph.op("Add", graph.include(trees)["probabilities"], linear_vote(logistic, TRANSIENT))
        record_votes = graph.op(
            "Add", linear_vote(discriminant, RECORD), linear_vote(logistic, slice(POINTS))
        )
    record_votes = graph.op("Mul", record_votes, _is_familiar_length(graph, sample.features[:, POINTS]))
    votes = graph.op("Add", pulse_votes, record_votes)
    shares = graph.op("Div", votes, graph.along_rows("ReduceSum", votes))
    classifier = Classifier(graph.finish(probabilities=shares), trees.classes)
    return with_novelty(classifier, Examples(_transient_alone(sample.features), labels, sample.groups), seed)


def _transient_alone(features: NDArray[np.float64]) -> NDArray[np.float64]:
    """Trees and the novelty head ignore a column that never varied."""
    kept = np.zeros_like(features)
    kept[:, TRANSIENT] = features[:, TRANSIENT]
    return kept


def _is_familiar_length(graph: Graph, lengths: NDArray[np.float64]) -> str:
    """1 or 0 for each row."""
    points = graph.op("Gather", "features", graph.constant([POINTS], np.int64), axis=1)
    limits = graph.constant(lengths.min() / LENGTH_MARGIN), graph.constant(lengths.max() * LENGTH_MARGIN)
    within = graph.op("Equal", points, graph.op("Clip", points, *limits))
    return graph.op("Where", within, graph.constant(1), graph.constant(0))


RECIPES = (
    Recipe("uhf", "Trees and linear models on the strongest transient and the whole record", "wide", fit_uhf),
)
