"""Scoring finished models on a labelled folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pdwatch.config import load_config
from pdwatch.errors import ModelError, UsageError
from pdwatch.features.extractor import Extractor
from pdwatch.labels import Rule, Signal
from pdwatch.models.file import SHIPPED, Model, load_model
from pdwatch.pipeline.fitting import check_fit
from pdwatch.training.labelled.folders import LabelledFolder
from pdwatch.training.labelled.naming import class_names, place
from pdwatch.training.labelled.reading import Material, read_material
from pdwatch.training.progress import Progress
from pdwatch.training.scores import Scores, alarm_shares, predict, score


@dataclass(frozen=True, slots=True)
class Trial:
    model: Model
    scores: Scores
    rules: dict[str, Rule]
    recordings: int
    trained_on: int
    """How many of the recordings the model learnt from."""

    def as_dict(self) -> dict[str, Any]:
        facts = {"model": self.model.id, "recordings": self.recordings, "trained_on": self.trained_on}
        return facts | self.scores.as_dict() | alarm_shares(self.scores, self.rules)


def running_models(config: Path, signal: Signal) -> dict[str, Model]:
    """What a configuration's sources of this signal run, under titles that name the sources."""
    sources: dict[Path, list[str]] = {}
    for source in load_config(config).sources:
        if source.driver == "replay" or (source.driver == "lecroy") == (signal == "captures"):
            sources.setdefault(source.model or SHIPPED[signal], []).append(source.name)
    models = {f"running on {', '.join(names)}": load_model(file) for file, names in sources.items()}
    if fitting := {title: model for title, model in models.items() if model.manifest.signal == signal}:
        return fitting
    raise UsageError(f"no source in {config} delivers {signal}")


def try_models(
    folder: LabelledFolder, models: Mapping[str, Model], given: Mapping[str, Rule], progress: Progress
) -> dict[str, Trial]:
    """Under the models' own titles. `given` holds the user's rules."""
    for model in models.values():
        try:
            check_fit(model, folder.signal)
        except ModelError as error:
            first = folder.recordings[0]
            raise ModelError(f"{first.path}, at a rate of {first.rate_hz:g} Hz: {error}") from error
    classes = sorted({*folder.classes, *(name for one in models.values() for name in one.manifest.classes)})
    # A class that only another model knows is still a fault or harmless.
    known = {name: rule for model in models.values() for name, rule in model.manifest.rules.items()}
    rules = known | place(classes, given)
    materials: dict[tuple[Extractor, float], Material] = {}
    trials = {}
    for title, model in models.items():
        key = model.extractor, model.manifest.rate_hz
        if key not in materials:
            materials[key] = _read(folder, *key, progress)
        scores, digests = _score(model, folder, materials[key], progress), materials[key].digests
        typed = {name: given[spelt] for spelt, name in class_names(given, scores.answers).items()}
        trained_on = len(set(digests) & set(model.manifest.scores.get("recordings", ())))
        trials[title] = Trial(model, scores, rules | model.manifest.rules | typed, len(digests), trained_on)
    return trials


def _score(model: Model, folder: LabelledFolder, material: Material, progress: Progress) -> Scores:
    spelt = class_names(folder.classes, model.manifest.classes)
    if strange := [name for name in spelt.values() if name not in model.manifest.classes]:
        progress.note(f"model {model.id} has no class {', '.join(strange)}, so it cannot get those right")
    truth = [spelt[label] for label in material.examples.labels.tolist()]
    return score(truth, predict(model.classifier, material.examples.features))


def _read(folder: LabelledFolder, extractor: Extractor, rate_hz: float, progress: Progress) -> Material:
    return read_material(folder, lambda rows: extractor(rows).features, rate_hz, progress)
