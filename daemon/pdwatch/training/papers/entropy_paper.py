"""The experiments of Mitiche et al., Entropy 2018, 20(8), 549, on simulated sites."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pdwatch.features.denoising import PAPR_GATE_DB
from pdwatch.features.sets import feature_set
from pdwatch.pipeline.files import map_in_order
from pdwatch.training.gate import BothWays, at_gate
from pdwatch.training.progress import Progress
from pdwatch.training.recipes import Examples, Recipe
from pdwatch.training.recipes.entropy import RECIPES
from pdwatch.training.scores import Scores, cross_validate, grouped_folds
from pdwatch.training.simulation import PAPER, SimulatedSite

# Its Table 1.
SITE_CLASSES = {
    1: ("pd", "random_noise", "process_noise"),
    2: ("micro_sparking", "data_modulation", "random_noise", "pd", "arcing"),
    3: ("pd", "exciter"),
    4: ("pd", "exciter"),
    5: ("random_noise", "data_modulation", "pd"),
    6: ("random_noise", "data_modulation", "exciter", "pd", "micro_sparking"),
    7: ("process_noise", "exciter", "pd"),
    8: ("pd", "exciter"),
    9: ("process_noise", "exciter", "pd"),
    10: ("pd", "exciter"),
}
DENOISED_SITES = (1, 2, 5, 7)
OTHER_SITES = 80
WINDOWS_AT_OTHER_SITES = 3

Experiment = int | Literal["pooled", "each_site_held_out", "other_sites"]
"""A number is that site by itself."""
ACROSS_SITES: tuple[Experiment, ...] = ("pooled", "each_site_held_out", "other_sites")

# Its Tables 2 to 4, for the SVM and the forest: accuracy in per cent, precision, recall and F-measure.
PUBLISHED: dict[tuple[Experiment, bool], tuple[tuple[float, ...], tuple[float, ...]]] = {
    (1, False): ((91, 0.91, 0.91, 0.91), (89, 0.90, 0.89, 0.90)),
    (2, False): ((75, 0.72, 0.76, 0.74), (79, 0.84, 0.79, 0.81)),
    (3, False): ((91,), (92,)),
    (4, False): ((100,), (100,)),
    (5, False): ((96, 0.96, 0.97, 0.96), (97, 0.97, 0.96, 0.96)),
    (6, False): ((99,), (98,)),
    (7, False): ((100, 1, 1, 1), (72, 0.85, 0.72, 0.78)),
    (8, False): ((99,), (100,)),
    (9, False): ((100,), (99,)),
    (10, False): ((100,), (100,)),
    (1, True): ((95, 0.96, 0.98, 0.97), (98, 0.98, 0.98, 0.98)),
    (2, True): ((90, 0.85, 0.90, 0.87), (84, 0.87, 0.84, 0.85)),
    (5, True): ((100, 1, 1, 1), (100, 1, 1, 1)),
    (7, True): ((100, 1, 1, 1), (100, 1, 1, 1)),
    ("pooled", False): ((77, 0.83, 0.77, 0.78), (73, 0.77, 0.73, 0.72)),
    ("pooled", True): ((91, 0.91, 0.91, 0.91), (66, 0.79, 0.66, 0.65)),
}


@dataclass(frozen=True, slots=True)
class Outcome:
    experiment: Experiment
    denoised: bool
    recipe: str
    scores: Scores
    published: tuple[float, ...]
    """As much of accuracy, precision, recall and F-measure as the paper gives."""


def reproduce(windows: int, folds: int, seed: int, progress: Progress) -> list[Outcome]:
    """With `windows` of each class at each site. For each experiment the SVM comes first, then the forest."""
    classes = sorted({label for labels in SITE_CLASSES.values() for label in labels})
    heard = [(number, label, windows) for number, labels in SITE_CLASSES.items() for label in labels]
    heard += [
        (101 + other, label, WINDOWS_AT_OTHER_SITES) for other in range(OTHER_SITES) for label in classes
    ]
    both = _simulate(heard, seed, progress)

    trials: list[tuple[Experiment, bool]] = [(number, False) for number in SITE_CLASSES]
    trials += [(number, True) for number in DENOISED_SITES]
    trials += product(ACROSS_SITES, (False, True))
    outcomes = []
    for (experiment, denoised), column in progress.track(list(product(trials, (0, 1))), "Cross-validating"):
        recipe = RECIPES[column]
        scores = _run(experiment, recipe, at_gate(both, PAPR_GATE_DB if denoised else None), folds, seed)
        published = PUBLISHED.get((experiment, denoised), ((), ()))[column]
        outcomes.append(Outcome(experiment, denoised, recipe.name, scores, published))
    return outcomes


def _simulate(heard: Sequence[tuple[int, str, int]], seed: int, progress: Progress) -> Examples:
    """From each site's number, class and count of windows. The number becomes the group."""
    describe = BothWays(feature_set("entropy"), PAPR_GATE_DB)

    def features(job: tuple[int, str, int]) -> NDArray[np.float64]:
        number, label, count = job
        return describe(SimulatedSite(PAPER, seed, number).windows(label, count))

    rows = np.concatenate(list(map_in_order(features, progress.track(heard, "Simulating and denoising"))))
    numbers, labels, counts = zip(*heard, strict=True)
    return Examples(rows, np.repeat(labels, counts), np.repeat(numbers, counts))


def _run(experiment: Experiment, recipe: Recipe, examples: Examples, folds: int, seed: int) -> Scores:
    of_paper = np.isin(examples.groups, list(SITE_CLASSES))
    if experiment == "other_sites":
        return cross_validate(recipe.fit, examples, [of_paper], seed)
    chosen = examples.take(examples.groups == experiment if isinstance(experiment, int) else of_paper)
    if experiment == "each_site_held_out":
        return cross_validate(recipe.fit, chosen, [chosen.groups == number for number in SITE_CLASSES], seed)
    # The paper deals single windows into folds, so neighbours in one recording fall on both sides.
    dealt = Examples(chosen.features, chosen.labels, np.arange(len(chosen.labels)))
    return cross_validate(recipe.fit, dealt, grouped_folds(dealt, folds, seed), seed)
