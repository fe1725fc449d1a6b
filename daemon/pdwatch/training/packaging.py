"""From a fitted classifier to a model file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pdwatch.features.extractor import Extractor
from pdwatch.labels import Rule
from pdwatch.models.classifier import Classifier
from pdwatch.models.file import Model, save_model
from pdwatch.models.manifest import Manifest, OpinionManifest
from pdwatch.models.opinion import SecondOpinion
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
    opinion: tuple[SecondOpinion, NDArray[np.float32]] | None = None,
) -> Model:
    """Save `classifier`, with some of `examples` as its test vectors. `opinion` brings its own."""
    test_features = _test_rows(examples.features)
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
        opinion=_describe(*opinion) if opinion else None,
    )
    return save_model(path, manifest, classifier.graph, opinion[0].classifier.graph if opinion else b"")


def _describe(opinion: SecondOpinion, summaries: NDArray[np.float32]) -> OpinionManifest:
    test_summaries = _test_rows(summaries)
    return OpinionManifest(
        min_log_odds=opinion.min_log_odds,
        test_summaries=test_summaries.tolist(),
        test_log_odds=opinion.log_odds(test_summaries).tolist(),
    )


def _test_rows(rows: NDArray[np.floating]) -> NDArray[np.float32]:
    return rows[np.linspace(0, len(rows) - 1, TEST_VECTORS).astype(np.intp)].astype(np.float32)
