"""The default for captures: two voters on the strongest transient, and two on the whole record.

Some defects differ in the shape of a pulse, and others in all that surrounds it. The whole record's
features change with its length, so their voters abstain on a length unlike those in training.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from pdwatch.features.sets.wide import NAMES, POINTS, RECORD, TRANSIENT
from pdwatch.models.classifier import Classifier
from pdwatch.training.estimators.graphs import Graph, forest_vote
from pdwatch.training.estimators.networks import Scaling
from pdwatch.training.estimators.novelty import with_novelty
from pdwatch.training.recipes import Examples, Recipe

MAX_ROWS = 8000
TREES = 100
MAX_LEAVES = 256
SHRINKAGE = 0.1
LENGTH_MARGIN = 1.25
NOVELTY_MARGIN = 1.7
TRANSIENT_LIMIT, RECORD_LIMIT = 1.3, 2.0
"""The least novelty, in standard deviations, that can read as `unknown`."""


def fit_uhf(examples: Examples, seed: int) -> Classifier:
    sample = examples.at_most(MAX_ROWS, seed)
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
        trees = forest_vote(forest.fit(_only(sample.features, TRANSIENT), labels))
        pulse_votes = graph.op("Add", graph.include(trees)["probabilities"], linear_vote(logistic, TRANSIENT))
        record_votes = graph.op("Add", linear_vote(discriminant, RECORD), linear_vote(logistic, RECORD))
    familiar = _is_familiar_length(graph, sample.features[:, POINTS])
    votes = graph.op("Add", pulse_votes, graph.op("Mul", record_votes, familiar))
    record_novelty = graph.op("Mul", _novelty(graph, sample, RECORD, RECORD_LIMIT, seed), familiar)
    finished = graph.finish(
        probabilities=graph.op("Div", votes, graph.along_rows("ReduceSum", votes)),
        novelty=graph.op("Max", _novelty(graph, sample, TRANSIENT, TRANSIENT_LIMIT, seed), record_novelty),
    )
    return Classifier(finished, trees.classes, max_novelty=1.0)


def _only(features: NDArray[np.float64], columns: slice) -> NDArray[np.float64]:
    """Trees and the novelty head ignore a column that never varied."""
    kept = np.zeros_like(features)
    kept[:, columns] = features[:, columns]
    return kept


def _novelty(graph: Graph, sample: Examples, columns: slice, least: float, seed: int) -> str:
    """Of these columns, as a multiple of its limit."""
    bare = Classifier(Graph(len(NAMES)).finish(probabilities="features"), ())
    seen = replace(sample, features=_only(sample.features, columns))
    head = with_novelty(bare, seen, seed, margin=NOVELTY_MARGIN, min_limit=least)
    return graph.op("Div", graph.include(head)["novelty"], graph.constant(head.max_novelty or 1))


def _is_familiar_length(graph: Graph, lengths: NDArray[np.float64]) -> str:
    """1 or 0 for each row."""
    points = graph.op("Gather", "features", graph.constant([POINTS], np.int64), axis=1)
    limits = graph.constant(lengths.min() / LENGTH_MARGIN), graph.constant(lengths.max() * LENGTH_MARGIN)
    within = graph.op("Equal", points, graph.op("Clip", points, *limits))
    return graph.op("Where", within, graph.constant(1), graph.constant(0))


RECIPES = (
    Recipe("uhf", "Trees and linear models on the strongest transient and the whole record", "wide", fit_uhf),
)
