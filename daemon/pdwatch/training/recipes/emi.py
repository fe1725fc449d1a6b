"""The default recipe for a site's audio: a small, calibrated network on the default features."""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier

from pdwatch.features.sets import feature_set
from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES
from pdwatch.models.classifier import Classifier
from pdwatch.training.estimators.graphs import Graph
from pdwatch.training.estimators.networks import Matrix, Network, Scaling, temperature
from pdwatch.training.estimators.novelty import with_novelty
from pdwatch.training.recipes import Examples, Recipe
from pdwatch.training.scores import grouped_folds, tested_classes
from pdwatch_drivers.simulated.emi.sites import CLASSES, draw_site, record

SITES_PER_CLASS = 60
MIN_ROWS, MAX_ROWS = 4000, 16_000
LAYERS = (96,)
PLAN = ((2e-3, 8), (4e-4, 4))
FOLDS = 3
NOVELTY_MARGIN, MIN_NOVELTY_LIMIT = 1.4, 1.35


@cache
def _wide_world() -> NDArray[np.float64]:
    """Features from many simulated sites. They give each feature its scale, and nothing else.

    A few recordings from one sensor would magnify whatever happened not to vary in them, and the
    next sensor differs in just that.
    """
    rng = np.random.default_rng(0)
    seconds = WINDOW_SAMPLES / RATE_HZ
    windows = [record(draw_site(rng), label, seconds, rng) for label in list(CLASSES) * SITES_PER_CLASS]
    return feature_set("emi").extract(np.stack(windows)).features


def _learn(inputs: Matrix, truth: NDArray[np.intp], seed: int) -> Network:
    """From equally many rows of each class. A few rows are repeated, to give the optimiser enough steps."""
    rng = np.random.default_rng(seed)
    classes = int(truth.max()) + 1
    each = min(max(len(truth), MIN_ROWS), MAX_ROWS) // classes
    rows = np.concatenate(
        [np.resize(rng.permutation(np.flatnonzero(truth == k)), each) for k in range(classes)]
    )
    perceptron = MLPClassifier(LAYERS, alpha=0.1, batch_size=128, random_state=seed)
    return Network.fit(perceptron, inputs[rows], truth[rows], PLAN)


def _held_out(examples: Examples, seed: int) -> list[NDArray[np.bool_]]:
    """Whole recordings where every class has some to spare; otherwise, thirds of each class in order."""
    folds = grouped_folds(examples, FOLDS, seed, keep=1)
    if tested_classes(examples, folds) == set(examples.labels):
        return folds
    thirds = np.zeros(len(examples.labels), np.int64)
    for number, label in enumerate(np.unique(examples.labels)):
        own = np.flatnonzero(examples.labels == label)
        thirds[own] = FOLDS * number + FOLDS * np.arange(len(own)) // len(own)
    return grouped_folds(replace(examples, groups=thirds), FOLDS, seed, keep=1)


def _fit(examples: Examples, seed: int) -> Classifier:
    classes, truth = np.unique(examples.labels, return_inverse=True)
    scaling = replace(Scaling.of(_wide_world()), means=examples.features.mean(axis=0).astype(np.float32))
    inputs = scaling(examples.features)
    folds = _held_out(examples, seed)
    scores = [_learn(inputs[~held], truth[~held], seed)(inputs[held]) for held in folds]
    divisor = temperature(np.concatenate(scores), np.concatenate([truth[held] for held in folds]))
    graph = Graph(inputs.shape[1])
    found = _learn(inputs, truth, seed).write(graph, scaling.write(graph))
    probabilities = graph.op("Softmax", graph.op("Div", found, graph.constant(divisor)))
    classifier = Classifier(graph.finish(probabilities=probabilities), tuple(classes.tolist()))
    return with_novelty(
        classifier, examples, seed, margin=NOVELTY_MARGIN, min_limit=MIN_NOVELTY_LIMIT, scale=_wide_world()
    )


RECIPES = (
    Recipe("emi", "A small network on entropies, mains rhythm, pulses, bursts and tones", "emi", _fit),
)
