"""The shipped UHF model, from the simulator alone."""

from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from pdwatch.features.extractor import Extractor
from pdwatch.features.sets import feature_set
from pdwatch.labels import RULES
from pdwatch.models.classifier import Classifier
from pdwatch.models.file import Model
from pdwatch.training.estimators.graphs import Graph
from pdwatch.training.estimators.networks import Network, Scaling, temperature
from pdwatch.training.estimators.novelty import with_novelty
from pdwatch.training.packaging import write_model
from pdwatch.training.progress import Progress
from pdwatch.training.recipes import Examples
from pdwatch.training.scores import predict, score
from pdwatch.training.shipped.uhf_simulation import examples_of, held_out_batches, training_batches
from pdwatch_drivers.simulated import uhf

MEMBERS = 3
LAYERS = (128, 64)
PLAN = ((2e-3, 6), (6e-4, 4), (1e-4, 3))
WEIGHT_DECAY = 0.02
NOVELTY_MARGIN = 1.1


def fit_shipped(examples: Examples, seed: int, progress: Progress) -> Classifier:
    """Networks whose summed scores are calibrated on a twentieth of the sites."""
    classes, truth = np.unique(examples.labels, return_inverse=True)
    held = examples.groups % 20 == 0
    scaling = Scaling.of(examples.features)
    inputs = scaling(examples.features)
    rng = np.random.RandomState(seed)
    members = [
        Network.fit(
            MLPClassifier(LAYERS, alpha=WEIGHT_DECAY, batch_size=256, random_state=rng),
            inputs[~held],
            truth[~held],
            PLAN,
        )
        for _ in progress.track(range(MEMBERS), "Training networks")
    ]
    divisor = temperature(np.sum([member(inputs[held]) for member in members], axis=0), truth[held])
    graph = Graph(inputs.shape[1])
    scaled = scaling.write(graph)
    scores = graph.op("Sum", *(member.write(graph, scaled) for member in members))
    probabilities = graph.op("Softmax", graph.op("Div", scores, graph.constant(divisor)))
    classifier = Classifier(graph.finish(probabilities=probabilities), tuple(classes.tolist()))
    return with_novelty(classifier, examples, seed, margin=NOVELTY_MARGIN, min_limit=0)


def build_uhf_model(path: Path, sites: int, seed: int, progress: Progress) -> Model:
    """Train on `sites` simulated sites, score a fortieth as many others, and write the file."""
    features = feature_set("transient")
    # One thread, since the order of a sum would otherwise depend on the number of cores.
    with threadpool_limits(1):
        numbers = progress.track(range(sites), "Simulating sites")
        classifier = fit_shipped(examples_of(training_batches(numbers, seed), features), seed, progress)
    kinds = (*uhf.DEFECTS, "interference")
    unseen = examples_of(held_out_batches(1 + sites // 40, seed, kinds=kinds), features)
    return write_model(
        path,
        classifier,
        unseen,
        name="uhf",
        recipe="uhf-model",
        origin="simulation",
        extractor=Extractor(features),
        rate_hz=uhf.RATE_HZ,
        rules=RULES["captures"],
        scores={
            "method": "defects and interference on simulated sites not in training, at 30 mV of noise",
            **score(unseen.labels, predict(classifier, unseen.features)).as_dict(),
        },
    )
