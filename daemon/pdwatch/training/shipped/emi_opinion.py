"""The shipped EMI model's second opinion, which learns from the first one's mistakes."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier

from pdwatch.models.classifier import Classifier
from pdwatch.models.opinion import CONTEXT_WINDOWS, VERDICTS, SecondOpinion, summarise
from pdwatch.training.estimators.graphs import Graph
from pdwatch.training.estimators.networks import Network, Scaling
from pdwatch.training.shipped.emi_episodes import FAULTS, Episode

MEMBERS = 3
LAYERS = (128, 32)
PLAN = ((1e-3, 4), (3e-4, 2), (5e-5, 2))
WEIGHT_DECAY = 0.12
ROWS_PER_SITE = 6
MIN_LOG_ODDS = 1.0
"""Above even odds, because these sites have a fault far more often than plant has."""


def _summaries(episode: Episode, rng: np.random.Generator) -> Iterator[NDArray[np.float32]]:
    """Some of its windows that were named a discharge, each after others of the same site."""
    heard, background = episode.heard, episode.background
    both = [heard, background] if background else [heard]
    traits = np.concatenate([each.traits for each in both])
    probabilities = np.concatenate([each.probabilities for each in both])
    named, count = np.flatnonzero(heard.named), len(heard.named)
    for own in rng.choice(named, ROWS_PER_SITE if background else min(2 * ROWS_PER_SITE, 1 + len(named))):
        size = CONTEXT_WINDOWS if rng.random() < 0.85 else rng.integers(2, CONTEXT_WINDOWS)
        others = rng.permutation(np.delete(np.arange(count), own))[: size - 1]
        # A fault that has just set in, or that comes and goes. A clear one is questioned only then.
        if background and rng.random() < (0.7 if episode.clear else 0.25):
            absent = round(len(others) * min(1.0, rng.uniform(0, 1.1)))
            others[:absent] = rng.integers(count, len(traits), absent)
        rows = [*others, own]
        yield summarise(traits[rows], probabilities[rows], FAULTS)


def _examples(
    episodes: Sequence[Episode], rng: np.random.Generator
) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    rows = [(row, each.background is not None) for each in episodes for row in _summaries(each, rng)]
    summaries, faulty = zip(*rows, strict=True)
    return np.stack(summaries), np.array(faulty, np.intp)


def fit_opinion(episodes: Sequence[Episode], seed: int) -> tuple[SecondOpinion, NDArray[np.float32]]:
    """Also gives some of its inputs. Each member draws windows of its own from the episodes."""
    rng = np.random.default_rng(seed)
    summaries, faulty = _examples(episodes, rng)
    scaling, graph = Scaling.of(summaries), Graph(summaries.shape[1])
    scaled, scores = scaling.write(graph), []
    for member in range(MEMBERS):
        if member:
            summaries, faulty = _examples(episodes, rng)
        perceptron = MLPClassifier(
            LAYERS, alpha=WEIGHT_DECAY, batch_size=min(256, len(faulty)), random_state=rng.integers(1 << 31)
        )
        scores.append(Network.fit(perceptron, scaling(summaries), faulty, PLAN).write(graph, scaled))
    probabilities = graph.op("Softmax", graph.op("Mean", *scores))
    return SecondOpinion(
        Classifier(graph.finish(probabilities=probabilities), VERDICTS), MIN_LOG_ODDS
    ), summaries
