"""The default recipe for a site's audio."""

from dataclasses import replace

from sklearn.ensemble import ExtraTreesClassifier

from pdwatch.models.classifier import Classifier
from pdwatch.training.graphs import forest_vote
from pdwatch.training.novelty import with_novelty
from pdwatch.training.recipes import Examples, Recipe


def _fit(examples: Examples, seed: int) -> Classifier:
    sample = examples.thin(1500, seed)
    forest = ExtraTreesClassifier(200, random_state=seed).fit(sample.features, sample.labels)
    return with_novelty(replace(forest_vote(forest)), examples, seed)


RECIPES = (Recipe("emi", "Entropies, mains rhythm, pulses, bursts and tones", "emi", _fit),)
