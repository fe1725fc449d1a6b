"""How far an input lies from everything in training, and how far is too far."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import kmeans_plusplus

from pdwatch.models.classifier import Classifier
from pdwatch.training.graphs import Graph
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
    classes = [rows[sample.labels == label] for label in np.unique(sample.labels)]
    # A feature that never varied has no scale, and the classifier cannot have learnt from it.
    spread = (rows if scale is None else scale).std(axis=0)
    gains = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6 * np.abs(rows).max(axis=0))
    prototypes = np.concatenate([_prototypes(own * gains, seed) for own in classes])

    graph = Graph(rows.shape[1])
    scaled = graph.op("Unsqueeze", graph.op("Mul", "features", graph.constant(gains)), _axis(graph, 1))
    deviations = graph.op("Sub", scaled, graph.constant(prototypes))
    capped = graph.op("Clip", deviations, graph.constant(-MAX_DEVIATION), graph.constant(MAX_DEVIATION))
    squares = graph.op("ReduceSumSquare", capped, _axis(graph, 2), keepdims=0)
    mean_square = graph.op("Div", graph.along_rows("ReduceMin", squares), graph.constant(rows.shape[1]))
    novelty = graph.op("Sqrt", mean_square)
    extended = graph.finish(probabilities=graph.include(classifier)["probabilities"], novelty=novelty)

    usual = np.quantile(_distances(rows * gains, prototypes), 0.995)
    return replace(classifier, graph=extended, max_novelty=round(max(margin * float(usual), min_limit), 4))


def _axis(graph: Graph, axis: int) -> str:
    return graph.constant([axis], np.int64)


def _prototypes(rows: NDArray[np.float64], seed: int) -> NDArray[np.float64]:
    """Rows that are spread over a class, its outskirts included."""
    chosen = kmeans_plusplus(rows, min(PROTOTYPES_PER_CLASS, len(rows)), random_state=seed)[1]
    return rows[np.asarray(chosen, dtype=np.intp)]


def _distances(rows: NDArray[np.float64], prototypes: NDArray[np.float64]) -> NDArray[np.float64]:
    squares = [np.minimum((rows - one) ** 2, MAX_DEVIATION**2).mean(axis=1) for one in prototypes]
    return np.asarray(np.sqrt(np.min(squares, axis=0)))
