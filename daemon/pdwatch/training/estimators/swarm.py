"""Particle swarm optimisation, and the RBF SVM that it tunes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

PARTICLES = 10
STEPS = 8
# Clerc and Kennedy's constriction values.
INERTIA = 0.7298
PULL = 1.4962
SEARCH_BOX = np.log10([[0.1, 1.0], [1000.0, 40.0]])
"""The corners of the search in C and σ, for standardised features."""
FOLDS = 3

Point = NDArray[np.float64]


def particle_swarm(
    merit: Callable[[Point], float], low: Point, high: Point, seed: int, *, steps: int = STEPS
) -> Point:
    """The best point found in a box. One particle starts in the middle, and wins any tie."""
    rng = np.random.default_rng(seed)
    places = rng.uniform(low, high, (PARTICLES, len(low)))
    places[0] = (low + high) / 2
    speeds = rng.uniform(low - places, high - places) / 2
    bests, best_merits = places.copy(), np.array([merit(place) for place in places])
    for _ in range(steps):
        own, shared = PULL * rng.random((2, *places.shape))
        speeds = INERTIA * speeds + own * (bests - places) + shared * (bests[best_merits.argmax()] - places)
        places = np.clip(places + speeds, low, high)
        merits = np.array([merit(place) for place in places])
        better = merits > best_merits
        bests[better], best_merits[better] = places[better], merits[better]
    return np.asarray(bests[best_merits.argmax()])


def tuned_svm(features: NDArray[np.float64], labels: NDArray[np.str_], seed: int) -> Any:
    """An unfitted SVM with the kernel exp(-d²/σ²), and the C and σ that cross-validate best."""
    codes = np.unique(labels, return_inverse=True)[1]
    squares = euclidean_distances(StandardScaler().fit_transform(features), squared=True)
    splitter = StratifiedKFold(min(FOLDS, int(np.bincount(codes).min())), shuffle=True, random_state=seed)
    folds = [
        (squares[np.ix_(taught, taught)], codes[taught], squares[np.ix_(held, taught)], codes[held])
        for taught, held in splitter.split(features, codes)
    ]

    def right_answers(point: Point) -> float:
        penalty, sigma = 10**point
        right = 0
        for within, taught, across, truth in folds:
            machine = SVC(kernel="precomputed", C=penalty).fit(np.exp(-within / sigma**2), taught)
            right += int(np.sum(machine.predict(np.exp(-across / sigma**2)) == truth))
        return right

    penalty, sigma = 10 ** particle_swarm(right_answers, SEARCH_BOX[0], SEARCH_BOX[1], seed)
    return make_pipeline(StandardScaler(), SVC(C=float(penalty), gamma=float(sigma**-2)))
