"""How far an input lies from everything in training, and how far is too far."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import kmeans_plusplus

from pdwatch.models.classifier import Classifier
from pdwatch.training.estimators.graphs import Graph
from pdwatch.training.recipes import Examples

PROTOTYPES_PER_CLASS = 24
MAX_ROWS_PER_CLASS = 2000
# In standard deviations. Without a cap, one feature that hardly varied in training would decide alone.
MAX_DEVIATION = 8.0


def with_novelty(
    classifier: Classifier,
    examples: Examples,
    seed: int = 0,
    *,
    margin: float = 2.0,
    min_limit: float = 2.0,
    scale: NDArray[np.float64] | None = None,
) -> Classifier:
    """Add a `novelty` output, and the limit above which the answer is `unknown`.

    Novelty is the root-mean-square distance to the nearest of some training rows, each feature in
    its standard deviation over all classes. The limit is `margin` times the distance within which
    99.5 % of the training rows lie. It is at least `min_limit`, because a few recordings from one
    sensor say little of how the next will differ. The rows of `scale`, if given, set the standard deviations.
    """
    sample = examples.thin(MAX_ROWS_PER_CLASS, seed)
    rows = sample.features
    # A feature that never varied has no scale, and the classifier cannot have learnt from it.
    spread = (rows if scale is None else scale).std(axis=0)
    gains = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6 * np.abs(rows).max(axis=0))
    centre = rows.mean(axis=0)
    standard = (rows - centre) * gains
    prototypes = np.concatenate(
        [_prototypes(standard[sample.labels == label], seed) for label in np.unique(sample.labels)]
    )
    # The nearest prototype has the largest x.p - |p|²/2, which takes one matrix product.
    halves = (prototypes**2).sum(axis=1) / 2

    graph = Graph(rows.shape[1])
    scaled = graph.op("Mul", graph.op("Sub", "features", graph.constant(centre)), graph.constant(gains))
    stored = graph.constant(prototypes)
    closeness = graph.op("Gemm", scaled, stored, graph.constant(-halves), transB=1)
    nearest = graph.op("Gather", stored, graph.op("ArgMax", closeness, axis=1, keepdims=0))
    squares = graph.op("Pow", graph.op("Sub", scaled, nearest), graph.constant(2))
    capped = graph.op("Min", squares, graph.constant(MAX_DEVIATION**2))
    novelty = graph.op("Sqrt", graph.along_rows("ReduceMean", capped))
    extended = graph.finish(probabilities=graph.include(classifier)["probabilities"], novelty=novelty)

    deviations = standard - prototypes[(standard @ prototypes.T - halves).argmax(axis=1)]
    usual = np.quantile(np.sqrt(np.minimum(deviations**2, MAX_DEVIATION**2).mean(axis=1)), 0.995)
    return replace(classifier, graph=extended, max_novelty=round(max(margin * float(usual), min_limit), 4))


def _prototypes(rows: NDArray[np.float64], seed: int) -> NDArray[np.float64]:
    """Rows that are spread over a class, its outskirts included."""
    chosen = kmeans_plusplus(rows, min(PROTOTYPES_PER_CLASS, len(rows)), random_state=seed)[1]
    return rows[np.asarray(chosen, dtype=np.intp)]
