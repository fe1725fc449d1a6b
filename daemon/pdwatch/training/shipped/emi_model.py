"""The shipped EMI model, from the simulator alone."""

from pathlib import Path

import numpy as np
from joblib import delayed
from sklearn.neural_network import MLPClassifier, MLPRegressor

from pdwatch.features.extractor import Extractor
from pdwatch.features.sets import feature_set
from pdwatch.features.window import RATE_HZ
from pdwatch.labels import RULES, UNKNOWN
from pdwatch.models.classifier import Classifier
from pdwatch.models.file import Model
from pdwatch.training.estimators.graphs import Graph
from pdwatch.training.estimators.networks import Network, Scaling, calibration_error, temperature
from pdwatch.training.packaging import write_model
from pdwatch.training.progress import Progress
from pdwatch.training.recipes import Examples
from pdwatch.training.scores import score
from pdwatch.training.shipped.cores import run_jobs
from pdwatch.training.shipped.emi_corpus import simulate_examples
from pdwatch.training.shipped.emi_episodes import FAULTS, simulate_episodes
from pdwatch.training.shipped.emi_opinion import fit_opinion

CLASSES = tuple(RULES["audio"])
HARMLESS = np.flatnonzero(~FAULTS).tolist()
MEMBERS = 3
LAYERS = (256, 128, 64)
PLAN = ((1.5e-3, 10), (5e-4, 6), (1.5e-4, 3), (3e-5, 2))
WEIGHT_DECAY = 0.025
SKETCH_LAYERS = (96, 32, 96)
SKETCH_PLAN = ((2e-3, 4), (3e-4, 2))
SKETCH_QUANTILE = 0.999
"""Of harmless windows, this share is redrawn well enough to count as familiar."""
DISCHARGE_SKETCH_QUANTILE = 0.995
"""The same for discharges. Their limit is the tighter, since a stranger taken for one raises an alarm."""
HELD_OUT = 0.05
MIN_CONFIDENCE = 0.3
MAX_DOUBT = 0.35
"""A discharge is named only while all other answers together are less likely than this."""
OPINION_SITES = 0.75
"""Sites that are tried for the second opinion, for each one that the networks learn from."""


def fit_shipped(examples: Examples, seed: int, progress: Progress) -> Classifier:
    """An ensemble with a ninth output for oddities, and an autoencoder that knows only the eight classes.

    Novelty is over 1 where the ninth output is the likelier answer, the autoencoder cannot redraw the
    features, or the answer would be a doubtful discharge.
    """
    truth = np.array([(*CLASSES, UNKNOWN).index(label) for label in examples.labels.tolist()])
    known, held = truth < len(CLASSES), np.arange(len(truth)) < HELD_OUT * len(truth)
    scaling = Scaling.of(examples.features[known])
    inputs = scaling(examples.features)
    *seeds, last_seed = np.random.SeedSequence(seed).generate_state(MEMBERS + 1).tolist()
    learnt, familiar = inputs[~held], inputs[known & ~held]
    perceptrons = [
        MLPClassifier(LAYERS, alpha=WEIGHT_DECAY, batch_size=256, random_state=one) for one in seeds
    ]
    autoencoder = MLPRegressor(hidden_layer_sizes=SKETCH_LAYERS, batch_size=256, random_state=last_seed)
    jobs = [delayed(Network.fit)(perceptron, learnt, truth[~held], PLAN) for perceptron in perceptrons]
    jobs.append(delayed(Network.fit)(autoencoder, familiar, familiar, SKETCH_PLAN))
    *members, sketch = run_jobs(jobs, len(truth), progress, "Training networks")
    divisor = temperature(np.sum([member(inputs[held]) for member in members], axis=0), truth[held])
    errors = np.square(sketch(inputs[known & held]) - inputs[known & held]).sum(axis=1)

    harmless = np.isin(truth[known & held], HARMLESS)
    max_errors = (
        np.quantile(errors[harmless], SKETCH_QUANTILE),
        np.quantile(errors[~harmless], DISCHARGE_SKETCH_QUANTILE),
    )
    graph = _write(scaling, members, divisor, sketch, *map(float, max_errors))
    return Classifier(graph, CLASSES, MIN_CONFIDENCE, max_novelty=1.0)


def _write(
    scaling: Scaling,
    members: list[Network],
    divisor: float,
    sketch: Network,
    max_error: float,
    max_discharge_error: float,
) -> bytes:
    graph = Graph(len(scaling.means))

    def columns(values: str, wanted: list[int]) -> str:
        return graph.op("Gather", values, graph.constant(wanted, np.int64), axis=1)

    def over(values: str, limit: float) -> str:
        return graph.op("Div", values, graph.constant(limit))

    scaled = scaling.write(graph)
    scores = over(graph.op("Sum", *(member.write(graph, scaled) for member in members)), divisor)
    chances = graph.op("Softmax", scores)
    harmless_chances = columns(chances, HARMLESS)
    oddness = columns(chances, [len(CLASSES)])
    outdone = graph.op("Less", *(graph.along_rows("ReduceMax", part) for part in (harmless_chances, chances)))
    doubt = graph.op("Add", graph.along_rows("ReduceSum", harmless_chances), oddness)
    error = graph.along_rows("ReduceSumSquare", graph.op("Sub", sketch.write(graph, scaled), scaled))
    as_discharge = graph.op("Max", over(doubt, MAX_DOUBT), over(error, max_discharge_error))
    novelty = graph.op(
        "Max", over(oddness, 0.5), graph.op("Where", outdone, as_discharge, over(error, max_error))
    )
    probabilities = graph.op("Softmax", columns(scores, list(range(len(CLASSES)))))
    return graph.finish(probabilities=probabilities, novelty=novelty)


def build_emi_model(path: Path, windows: int, seed: int, progress: Progress) -> Model:
    """Train on `windows` simulated sites, score on others, fit the second opinion on yet others, and save."""
    extractor = Extractor(feature_set("emi"))
    classifier = fit_shipped(simulate_examples(extractor, windows, 2 * seed, progress), seed, progress)
    unseen = simulate_examples(extractor, windows // 40, 2 * seed + 1, Progress())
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
    episodes = simulate_episodes(extractor, classifier, round(OPINION_SITES * windows), seed, progress)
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
        opinion=fit_opinion(episodes, seed),
    )
