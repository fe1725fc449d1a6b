"""Scoring finished models on a labelled folder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pdwatch.errors import ModelError
from pdwatch.features.extractor import Extractor
from pdwatch.labels import Rule
from pdwatch.models.file import Model
from pdwatch.pipeline.fitting import check_fit
from pdwatch.training.labelled.folders import LabelledFolder
from pdwatch.training.labelled.naming import class_names
from pdwatch.training.labelled.reading import Material, read_material
from pdwatch.training.progress import Progress
from pdwatch.training.scores import Scores, predict, score


@dataclass(frozen=True, slots=True)
class Trial:
    scores: Scores
    recordings: int
    trained_on: int
    """How many of the recordings the model learnt from."""


def try_models(folder: LabelledFolder, models: Sequence[Model], progress: Progress) -> Iterator[Trial]:
    for model in models:
        try:
            check_fit(model, folder.signal)
        except ModelError as error:
            first = folder.recordings[0]
            raise ModelError(f"{first.path}, at a rate of {first.rate_hz:g} Hz: {error}") from error
    materials: dict[tuple[Extractor, float], Material] = {}
    for model in models:
        key = model.extractor, model.manifest.rate_hz
        if key not in materials:
            materials[key] = _read(folder, *key, progress)
        examples, digests = materials[key].examples, materials[key].digests
        spelt = class_names(folder.classes, model.manifest.classes)
        if strange := [name for name in spelt.values() if name not in model.manifest.classes]:
            progress.note(f"model {model.id} has no class {', '.join(strange)}, so it cannot get those right")
        answers = predict(model.classifier, examples.features)
        scores = score([spelt[label] for label in examples.labels.tolist()], answers)
        yield Trial(
            scores, len(digests), len(set(digests) & set(model.manifest.scores.get("recordings", ())))
        )


def alarm_shares(scores: Scores, rules: Mapping[str, Rule]) -> dict[str, float | None]:
    """Of the faults, and of the harmless rows, the share whose answer feeds an alarm.

    A share of no rows is None. This compares models whose classes have different names.
    """
    alarming = [rules.get(answer) in ("arcing", "discharge") for answer in scores.answers]
    shares = {}
    for name, kinds in ("faults_found", ("arcing", "discharge")), ("false_alarms", ("harmless",)):
        counts = scores.confusion[[rules.get(label) in kinds for label in scores.classes]]
        shares[name] = round(float(counts[:, alarming].sum() / counts.sum()), 6) if counts.size else None
    return shares


def _read(folder: LabelledFolder, extractor: Extractor, rate_hz: float, progress: Progress) -> Material:
    return read_material(folder, lambda rows: extractor(rows).features, rate_hz, progress)
