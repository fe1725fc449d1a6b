"""The shipped EMI model, from the simulator alone."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor
from threadpoolctl import threadpool_limits

from pdwatch.features.extractor import Extractor
from pdwatch.features.sets import feature_set
from pdwatch.features.window import RATE_HZ
from pdwatch.labels import RULES, UNKNOWN
from pdwatch.models.classifier import Classifier
from pdwatch.models.file import Model
from pdwatch.training.emi_corpus import simulate_examples
from pdwatch.training.graphs import Graph
from pdwatch.training.networks import Network, Scaling, calibration_error, temperature
from pdwatch.training.packaging import write_model
from pdwatch.training.recipes import Examples
from pdwatch.training.scores import score

CLASSES = tuple(RULES["audio"])
MEMBERS = 3
LAYERS = (160, 80)
PLAN = ((2e-3, 6), (6e-4, 4), (2e-4, 2), (4e-5, 2))
WEIGHT_DECAY = 0.05
SKETCH_LAYERS = (96, 32, 96)
SKETCH_PLAN = ((2e-3, 4), (3e-4, 2))
SKETCH_QUANTILE = 0.999
"""Of known windows, this share is redrawn well enough to count as familiar."""
HELD_OUT = 0.05
MIN_CONFIDENCE = 0.45

Advance = Callable[[int], None]


def fit_shipped(examples: Examples, seed: int, advance: Advance = lambda done: None) -> Classifier:
    """An ensemble with a ninth output for oddities, and an autoencoder that knows only the eight classes.

    Novelty is over 1 where the ninth output is the likelier answer, or the autoencoder cannot redraw the
    features. `advance` is told of each of the `MEMBERS + 1` networks.
    """
    truth = np.array([(*CLASSES, UNKNOWN).index(label) for label in examples.labels.tolist()])
    known, held = truth < len(CLASSES), np.arange(len(truth)) < HELD_OUT * len(truth)
    scaling = Scaling.of(examples.features[known])
    inputs = scaling(examples.features)
    rng = np.random.RandomState(seed)
    members = []
    for _ in range(MEMBERS):
        perceptron = MLPClassifier(LAYERS, alpha=WEIGHT_DECAY, batch_size=256, random_state=rng)
        members.append(Network.fit(perceptron, inputs[~held], truth[~held], PLAN))
        advance(1)
    familiar = inputs[known & ~held]
    autoencoder = MLPRegressor(hidden_layer_sizes=SKETCH_LAYERS, batch_size=256, random_state=rng)
    sketch = Network.fit(autoencoder, familiar, familiar, SKETCH_PLAN)
    advance(1)
    divisor = temperature(np.sum([member(inputs[held]) for member in members], axis=0), truth[held])
    errors = np.square(sketch(inputs[known & held]) - inputs[known & held]).sum(axis=1)

    graph = Graph(inputs.shape[1])
    scaled = scaling.write(graph)
    scores = graph.op("Sum", *(member.write(graph, scaled) for member in members))
    scores = graph.op("Div", scores, graph.constant(divisor))
    class_scores = graph.op("Gather", scores, graph.constant(range(len(CLASSES)), np.int64), axis=1)
    oddness = graph.op(
        "Gather", graph.op("Softmax", scores), graph.constant([len(CLASSES)], np.int64), axis=1
    )
    error = graph.along_rows("ReduceSumSquare", graph.op("Sub", sketch.write(graph, scaled), scaled))
    novelty = graph.op(
        "Max",
        graph.op("Div", oddness, graph.constant(0.5)),
        graph.op("Div", error, graph.constant(np.quantile(errors, SKETCH_QUANTILE))),
    )
    finished = graph.finish(probabilities=graph.op("Softmax", class_scores), novelty=novelty)
    return Classifier(finished, CLASSES, MIN_CONFIDENCE, max_novelty=1.0)


def build_emi_model(
    path: Path,
    windows: int,
    seed: int,
    simulated: Advance = lambda done: None,
    fitted: Advance = lambda done: None,
) -> Model:
    """Simulate `windows` sites, train on them, score a twentieth as many others, and write the file."""
    extractor = Extractor(feature_set("emi"))
    # One thread, since the order of a sum would otherwise depend on the number of cores.
    with threadpool_limits(1):
        examples = simulate_examples(extractor, windows, 2 * seed, simulated)
        classifier = fit_shipped(examples, seed, fitted)
    unseen = simulate_examples(extractor, windows // 20, 2 * seed + 1)
    unseen = unseen.take(unseen.labels != UNKNOWN)
    labels, confidences = map(np.array, classifier.classify(unseen.features))
    named = labels != UNKNOWN
    scores = {
        "method": "one window from each of some unseen simulated sites, with mixtures and bad recorders",
        **score(unseen.labels, labels).as_dict(),
        "calibration_error": round(
            calibration_error(confidences[named], (labels == unseen.labels)[named]), 6
        ),
    }
    return write_model(
        path,
        classifier,
        unseen,
        name="emi",
        recipe="emi",
        origin="simulation",
        extractor=extractor,
        rate_hz=RATE_HZ,
        rules=RULES["audio"],
        scores=scores,
    )
