"""Tables 2 and 3 and Figures 12 and 13 of the bagging paper, with intervals."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import stats

from pdwatch.errors import PdwatchError, UsageError
from pdwatch.features.packets import BANDS, packet_features
from pdwatch.features.sets import feature_set
from pdwatch.training.labelled.folders import survey
from pdwatch.training.labelled.reading import read_material
from pdwatch.training.progress import Progress
from pdwatch.training.recipes import Examples
from pdwatch.training.recipes.uhf_paper import BAGGINGS, LEARNERS, learner, train
from pdwatch.training.scores import grouped_folds
from pdwatch.training.shipped.uhf_simulation import examples_of, laboratory_batches

FOLDS = 5
"""With 150 captures a class, each fold is the paper's split of 120 and 30."""
PARTS, PARTS_IN_A_SET = 6, 4
MIN_RECORDINGS = 10
MAX_ROWS_PER_CLASS = 600
AVERAGE = "all classes"
SIMULATED = "Simulated tank"

Method = tuple[str, str]
METHODS: tuple[Method, ...] = tuple((name, bagging) for name in LEARNERS for bagging in BAGGINGS)
PUBLISHED_ACCURACY = {
    "cavity": (96.66, 95.04, 94.81, 96.90, 95.70, 95.67),
    "surface": (93.85, 91.11, 90.33, 94.89, 92.78, 91.87),
    "corona": (94.57, 93.99, 93.11, 98.27, 96.00, 95.33),
    "floating": (93.14, 91.19, 90.67, 93.92, 93.64, 92.83),
    AVERAGE: (94.56, 92.83, 92.23, 96.00, 94.53, 93.93),
}
PUBLISHED_DEVIATION = (0.1652, 0.5957, 1.2215, 0.2718, 0.3950, 1.0681)
"""Both are in the order of `METHODS`."""


@dataclass(frozen=True, slots=True)
class Estimate:
    """In per cent, with its 95 % interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Reproduction:
    accuracy: dict[str, list[Estimate]]
    """Table 2: for each class and then `AVERAGE`, in the order of `METHODS`."""
    deviation: list[Estimate]
    """Table 3, in the same order."""
    gain: dict[str, Estimate]
    """Of improved over plain bagging, for each learner."""


def simulated_examples(seed: int) -> Examples:
    examples = examples_of(laboratory_batches(seed), feature_set("packets"))
    return replace(examples, groups=np.arange(len(examples.labels)))


def folder_examples(root: Path, rate_hz: float | None, progress: Progress) -> Examples:
    folder = survey(root, rate_hz, None, progress)
    if folder.signal != "captures":
        raise UsageError(f"{root} holds audio, and the bagging paper is about a scope's captures")
    examples = read_material(
        folder, packet_features, folder.own_rate_hz(), progress, per_class=MAX_ROWS_PER_CLASS
    ).examples
    fewest = min(len(set(examples.groups[examples.labels == label])) for label in folder.classes)
    if fewest < MIN_RECORDINGS or len(folder.classes) < 2:
        raise PdwatchError(
            f"{root}: the tables need two classes or more, with {MIN_RECORDINGS} files of each"
        )
    return examples


def reproduce(examples: Examples, seed: int, progress: Progress) -> Reproduction:
    """Table 2 tests every capture once. Table 3 learns from six subsets of one fold's training set."""
    folds = grouped_folds(examples, FOLDS, seed)
    right = np.zeros((len(METHODS), len(examples.labels)), bool)
    for held in progress.track(folds, "Table 2"):
        right[:, held] = _right_answers(examples.take(~held), examples.take(held), seed)
    right, labels = right[:, np.any(folds, axis=0)], examples.labels[np.any(folds, axis=0)]
    rows = {label: labels == label for label in np.unique(labels).tolist()} | {
        AVERAGE: np.ones(len(labels), bool)
    }

    pool, tested = examples.take(~folds[0]), examples.take(folds[0])
    parts = np.array(grouped_folds(pool, PARTS, seed))
    sets = [np.roll(parts, -first, axis=0)[:PARTS_IN_A_SET].max(axis=0) for first in range(PARTS)]
    accuracies = [
        _right_answers(pool.take(own), tested, seed).mean(axis=1) for own in progress.track(sets, "Table 3")
    ]
    return Reproduction(
        {name: [_share(answers[own]) for answers in right] for name, own in rows.items()},
        [_deviation(column) for column in np.transpose(accuracies)],
        {name: _gain(*(right[METHODS.index((name, way))] for way in ("iba", "ba"))) for name in LEARNERS},
    )


def _right_answers(taught: Examples, tested: Examples, seed: int) -> NDArray[np.bool_]:
    """A row for each method. The three baggings share their learner's parameters."""
    members = {name: learner(name, taught, seed) for name in LEARNERS}
    fitted = (train(members[name], bagging, taught, seed) for name, bagging in METHODS)
    return np.array([estimator.predict(tested.features) == tested.labels for estimator in fitted])


def _share(right: NDArray[np.bool_]) -> Estimate:
    interval = stats.binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
    return Estimate(100 * float(right.mean()), 100 * float(interval.low), 100 * float(interval.high))


def _deviation(accuracies: NDArray[np.float64]) -> Estimate:
    """By chi-square, which takes the sets as independent. They overlap, so the true interval is wider."""
    freedom, deviation = len(accuracies) - 1, 100 * float(accuracies.std(ddof=1))
    low, high = deviation * np.sqrt(freedom / stats.chi2.ppf([0.975, 0.025], freedom))
    return Estimate(deviation, float(low), float(high))


def _gain(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> Estimate:
    """Agresti and Min's interval for paired shares, which has a width even where the two never differ."""
    wins, losses, count = np.sum(first & ~second) + 0.5, np.sum(second & ~first) + 0.5, len(first) + 2
    middle, error = (wins - losses) / count, np.sqrt(wins + losses - (wins - losses) ** 2 / count) / count
    gain = float(first.mean() - second.mean())
    return Estimate(100 * gain, 100 * float(middle - 1.96 * error), 100 * float(middle + 1.96 * error))


def draw_feature_intervals(path: Path, sets: dict[str, Examples]) -> None:
    """The mean of each feature by class, with its 95 % interval. A column for each set."""
    figure = Figure(figsize=(7 * len(sets), 7), layout="constrained")
    columns = figure.subplots(2, len(sets), sharex=True, squeeze=False).T
    for panels, (title, examples) in zip(columns, sets.items(), strict=True):
        _draw_set(panels, title, examples)
    figure.savefig(path, dpi=120)


def _draw_set(panels: Any, title: str, examples: Examples) -> None:
    classes, bands = np.unique(examples.labels).tolist(), np.arange(1, BANDS + 1)
    for label, shift in zip(classes, np.linspace(-0.2, 0.2, len(classes)), strict=True):
        own = examples.features[examples.labels == label]
        halves = stats.t.ppf(0.975, len(own) - 1) * stats.sem(own)
        for axes, means, errors in zip(
            panels, np.split(own.mean(axis=0), 2), np.split(halves, 2), strict=True
        ):
            axes.errorbar(bands + shift, means, errors, fmt=".-", linewidth=0.6, elinewidth=1.5, capsize=3)
    # Without parse_math=False, dollar signs in a user's names would be read as formulas.
    for text in panels[0].legend(panels[0].containers, classes).get_texts():
        text.set_parse_math(False)
    panels[0].set_title(f"{title}: means with 95 % intervals", parse_math=False)
    panels[0].set(ylabel="Box-counting dimension")
    panels[1].set(xlabel="Band, in rising frequency", ylabel="Energy share", xticks=bands)
