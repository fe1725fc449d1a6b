"""From a fitted classifier to a model file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np

from pdwatch.features.extractor import Extractor
from pdwatch.labels import Rule
from pdwatch.models.classifier import Classifier
from pdwatch.models.file import Model, save_model
from pdwatch.models.manifest import Manifest
from pdwatch.training.recipes import Examples

TEST_VECTORS = 16


def write_model(
    path: Path,
    classifier: Classifier,
    examples: Examples,
    *,
    name: str,
    recipe: str,
    origin: Literal["simulation", "recordings", "adapted"],
    extractor: Extractor,
    rate_hz: float,
    rules: Mapping[str, Rule],
    scores: Mapping[str, Any],
) -> Model:
    """Save `classifier`, with some of `examples` as its test vectors."""
    rows = np.linspace(0, len(examples.features) - 1, TEST_VECTORS).astype(np.intp)
    test_features = examples.features[rows].astype(np.float32)
    manifest = Manifest(
        name=name,
        recipe=recipe,
        origin=origin,
        signal=extractor.feature_set.signal,
        rate_hz=rate_hz,
        feature_set=extractor.feature_set.name,
        feature_version=extractor.feature_set.version,
        feature_names=extractor.feature_set.names,
        denoise_below_db=extractor.denoise_below_db,
        classes=classifier.classes,
        rules={label: rules[label] for label in classifier.classes if label in rules},
        min_confidence=classifier.min_confidence,
        max_novelty=classifier.max_novelty,
        scores=dict(scores),
        test_features=test_features.tolist(),
        test_probabilities=classifier.probabilities(test_features).tolist(),
    )
    return save_model(path, manifest, classifier.graph)
