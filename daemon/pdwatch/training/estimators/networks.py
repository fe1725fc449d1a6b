"""Small neural networks: fitting them, calibrating them, and writing them into a graph."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from pdwatch.training.estimators.graphs import Graph

Matrix = NDArray[np.float32]

LEAST_SPREAD = 1e-3
MAX_DEVIATIONS = 6.0
"""Inputs are held within this, so that one wild feature cannot buy confidence."""

_thread_pools = cache(ThreadpoolController)


@dataclass(frozen=True)
class Scaling:
    means: Matrix
    gains: Matrix

    @classmethod
    def of(cls, features: NDArray[np.floating]) -> Self:
        spreads = np.maximum(features.std(axis=0, dtype=np.float64), LEAST_SPREAD)
        return cls(
            features.mean(axis=0, dtype=np.float64).astype(np.float32), (1 / spreads).astype(np.float32)
        )

    def __call__(self, features: NDArray[np.floating]) -> Matrix:
        scaled = (features.astype(np.float32) - self.means) * self.gains
        return np.asarray(np.clip(scaled, -MAX_DEVIATIONS, MAX_DEVIATIONS))

    def write(self, graph: Graph) -> str:
        centred = graph.op("Sub", "features", graph.constant(self.means))
        scaled = graph.op("Mul", centred, graph.constant(self.gains))
        return graph.op("Clip", scaled, graph.constant(-MAX_DEVIATIONS), graph.constant(MAX_DEVIATIONS))


@dataclass(frozen=True)
class Network:
    """Rectified layers, and a last one that is linear."""

    layers: tuple[tuple[Matrix, Matrix], ...]

    @classmethod
    def fit(
        cls, perceptron: Any, inputs: Matrix, targets: NDArray[Any], plan: Sequence[tuple[float, int]]
    ) -> Self:
        """Train a scikit-learn perceptron through a `plan` of learning rates, each with its epochs."""
        for rate, epochs in plan:
            perceptron.set_params(
                learning_rate_init=rate, max_iter=epochs, n_iter_no_change=10**6, warm_start=True
            )
            # One thread, since the order of a sum would otherwise depend on the number of cores.
            with _thread_pools().limit(limits=1), warnings.catch_warnings():
                # The plan ends the training, not a tolerance.
                warnings.simplefilter("ignore", ConvergenceWarning)
                perceptron.fit(inputs, targets)
            # Weights of dead units decay until they are subnormal, and those are very slow to multiply.
            for weights in perceptron.coefs_:
                weights[np.abs(weights) < 1e-8] = 0
        layers = list(zip(perceptron.coefs_, perceptron.intercepts_, strict=True))
        if perceptron.out_activation_ == "logistic":
            # Two classes get a single score. Against a score of zero, its softmax is the same.
            weights, biases = layers[-1]
            layers[-1] = np.pad(weights, ((0, 0), (1, 0))), np.pad(biases, (1, 0))
        return cls(tuple(layers))

    def __call__(self, values: Matrix) -> Matrix:
        with _thread_pools().limit(limits=1):
            for depth, (weights, biases) in enumerate(self.layers):
                values = (np.maximum(values, 0) if depth else values) @ weights + biases
        return values

    def write(self, graph: Graph, values: str) -> str:
        for depth, (weights, biases) in enumerate(self.layers):
            values = graph.op("Relu", values) if depth else values
            values = graph.op("Gemm", values, graph.constant(weights), graph.constant(biases))
        return values


def temperature(scores: NDArray[np.floating], truth: NDArray[np.intp]) -> float:
    """The divisor of held-out `scores` that makes their softmax likeliest.

    Each row counts as wrong with a chance of 1 in n + 2, as in Platt's method, so that a few rows which
    are all right do not call for certainty.
    """
    doubt = 1 / (len(truth) + 2)
    targets = np.full(scores.shape, doubt / (scores.shape[1] - 1))
    targets[np.arange(len(truth)), truth] = 1 - doubt
    best = minimize_scalar(
        lambda log_t: -(targets * log_softmax(scores / np.exp(log_t), axis=1)).sum(),
        bounds=(-5, 5),
        method="bounded",
    )
    return float(np.exp(best.x))


def calibration_error(confidences: NDArray[np.floating], right: NDArray[np.bool_], bins: int = 10) -> float:
    """The expected gap between confidence and accuracy, over equal bins of confidence."""
    which = np.minimum((confidences * bins).astype(np.intp), bins - 1)
    return float(np.abs(np.bincount(which, confidences - right)).sum() / len(confidences))
