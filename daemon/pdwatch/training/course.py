"""Training on a labelled folder: prepare its examples, cross-validate, fit and write."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdwatch.errors import PdwatchError, UsageError
from pdwatch.features.extractor import Extractor
from pdwatch.features.sets import feature_set
from pdwatch.labels import Rule, Signal
from pdwatch.models.file import Model
from pdwatch.pipeline.fitting import Models
from pdwatch.training.gate import BothWays, at_gate, search_gate
from pdwatch.training.labelled.folders import LabelledFolder
from pdwatch.training.labelled.naming import place
from pdwatch.training.labelled.reading import Material, read_material
from pdwatch.training.packaging import write_model
from pdwatch.training.progress import Progress
from pdwatch.training.recipes import MIN_ROWS, Fit, Recipe, recipes
from pdwatch.training.scores import FOLDS, Scores, cross_validate, grouped_folds, tested_classes

DEFAULT_RECIPES: dict[Signal, str] = {"audio": "emi", "captures": "uhf"}
ADAPTED = "adapted"
# Denoising costs over ten times what the entropies do, and the recipes learn little from more.
DENOISED_WINDOWS = 12_000
GATE_SEARCH_FOLDS = 3


@dataclass(frozen=True, slots=True)
class Method:
    recipe: str | None = None
    """None is the default for the folder's signal."""
    gate_db: float | None = None
    search_gate: bool = False
    adapt: bool = False
    rules: Mapping[str, Rule] = field(default_factory=dict)
    """As the user gave them."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.search_gate and self.gate_db is not None:
            raise UsageError("give either --gate-db or --search-gate")
        if self.adapt and (self.recipe or self.denoises):
            raise UsageError(
                "--adapt keeps the shipped model's method, so it takes no recipe and no denoising"
            )
        if self.recipe is not None:
            find_recipe(self.recipe)

    @property
    def denoises(self) -> bool:
        return self.search_gate or self.gate_db is not None


@dataclass(frozen=True, slots=True)
class Course:
    """All that a model will be made from."""

    recipe: str
    fit: Fit
    material: Material
    extractor: Extractor
    rate_hz: float
    rules: dict[str, Rule]
    seed: int
    gate_scores: dict[float, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Validation:
    scores: Scores
    held_out: str
    """What no fold parted: `sites` or `recordings`."""
    folds: int

    def as_dict(self) -> dict[str, Any]:
        return {"held_out": self.held_out, "folds": self.folds, **self.scores.as_dict()}


def find_recipe(name: str) -> Recipe:
    known = recipes()
    if name.lower() not in known:
        raise UsageError(f"there is no recipe {name!r}; choose from {', '.join(known)}")
    return known[name.lower()]


def prepare(folder: LabelledFolder, method: Method, progress: Progress) -> Course:
    if method.adapt:
        return _prepare_adaptation(folder, method, progress)
    recipe = find_recipe(method.recipe or DEFAULT_RECIPES[folder.signal])
    features = feature_set(recipe.feature_set)
    first = folder.recordings[0]
    if features.signal != folder.signal:
        raise UsageError(
            f"recipe {recipe.name} learns from {features.signal}, and {first.path}, at a rate of "
            f"{first.rate_hz:g} Hz, counts as {folder.signal}"
        )
    if method.denoises and folder.signal != "audio":
        raise UsageError(f"only audio is denoised, and {first.path} is a capture")
    if len(folder.classes) < 2:
        raise PdwatchError(
            f"{folder.root} holds only one class, {first.label}, and a model needs at least two; "
            "add another, or use --adapt to teach it to the shipped model"
        )
    rules, rate_hz = place(folder.classes, method.rules), folder.own_rate_hz()
    _note_bandwidths(folder, rate_hz, progress)

    extractor = Extractor(features, method.gate_db)
    per_class = max(DENOISED_WINDOWS // len(folder.classes), MIN_ROWS) if method.denoises else None
    describe = BothWays(features) if method.search_gate else lambda rows: extractor(rows).features
    material = read_material(folder, describe, rate_hz, progress, per_class=per_class)
    label, count = Counter(material.examples.labels.tolist()).most_common()[-1]
    if count < MIN_ROWS:
        raise PdwatchError(f"{folder.root}: {label} has {count} usable example, and a class needs {MIN_ROWS}")
    course = Course(recipe.name, recipe.fit, material, extractor, rate_hz, rules, method.seed)
    return _with_best_gate(course, recipe.quick_fit or recipe.fit, progress) if method.search_gate else course


def validate(course: Course, progress: Progress) -> Validation | None:
    """None if there are too few recordings."""
    material = course.material
    folds, held_out = _folds(material, FOLDS, course.seed)
    if not folds:
        return None
    if material.sites is not None and held_out != "sites":
        progress.note("too few sites to hold whole sites out, so only recordings are kept apart")
    examples = material.grouped(by_site=held_out == "sites")
    scores = cross_validate(course.fit, examples, progress.track(folds, "Cross-validating"), course.seed)
    if untested := sorted(set(examples.labels.tolist()) - set(scores.classes)):
        progress.note(f"too few {held_out} to test {', '.join(untested)}: the scores leave them out")
    return Validation(scores, held_out, len(folds))


def finish(course: Course, validation: Validation | None, path: Path, name: str, progress: Progress) -> Model:
    """Fit to every example, and write the model to `path`."""
    material = course.material
    examples = material.grouped(by_site=validation is not None and validation.held_out == "sites")
    (classifier,) = [course.fit(examples, seed) for seed in progress.track([course.seed], "Training")]
    scores = {
        "examples": dict(sorted(Counter(examples.labels.tolist()).items())),
        "cross_validation": validation and validation.as_dict(),
        "gate_search": {f"{gate_db:g}": round(merit, 6) for gate_db, merit in course.gate_scores.items()},
        "recordings": material.digests,
    }
    return write_model(
        path,
        classifier,
        examples,
        name=name,
        recipe=course.recipe,
        origin="adapted" if course.recipe == ADAPTED else "recordings",
        extractor=course.extractor,
        rate_hz=course.rate_hz,
        rules=course.rules,
        scores={key: value for key, value in scores.items() if value},
    )


def _folds(material: Material, count: int, seed: int) -> tuple[list[NDArray[np.bool_]], str]:
    """By site if that can be done, otherwise by recording. Testing one class of several shows nothing."""
    examples = material.examples
    needed = min(2, len(np.unique(examples.labels)))
    for held_out, groups in ("sites", material.sites), ("recordings", examples.groups):
        if groups is not None:
            folds = grouped_folds(replace(examples, groups=groups), count, seed)
            if len(tested_classes(examples, folds)) >= needed:
                return folds, held_out
    return [], "recordings"


def _with_best_gate(course: Course, fit: Fit, progress: Progress) -> Course:
    both = course.material.examples
    folds, _ = _folds(course.material, GATE_SEARCH_FOLDS, course.seed)
    if not folds:
        raise PdwatchError(
            "too few recordings to search for a gate; add a second of each class, or use --denoise"
        )
    gate_db, merits = search_gate(fit, both, folds, course.seed, progress)
    return replace(
        course,
        material=replace(course.material, examples=at_gate(both, gate_db)),
        extractor=replace(course.extractor, denoise_below_db=gate_db),
        gate_scores=merits,
    )


def _prepare_adaptation(folder: LabelledFolder, method: Method, progress: Progress) -> Course:
    from pdwatch.training.adaptation import Adaptation
    from pdwatch.training.rehearsal import rehearse

    base = Models().for_signal(folder.signal)
    rules = place(sorted({*base.manifest.classes, *folder.classes}), method.rules)
    rate_hz = base.manifest.rate_hz
    material = read_material(folder, lambda rows: base.extractor(rows).features, rate_hz, progress)
    rehearsal = rehearse(base, folder, rules, method.seed, progress)
    fit = Adaptation(base.classifier, rehearsal).fit
    return Course(ADAPTED, fit, material, base.extractor, rate_hz, rules, method.seed)


def _note_bandwidths(folder: LabelledFolder, rate_hz: float, progress: Progress) -> None:
    """Resampling cannot give back what a lower rate left out, and a model would learn the difference."""
    if folder.signal != "audio":
        return
    for label in folder.classes:
        fastest = max((one for one in folder.recordings if one.label == label), key=lambda one: one.rate_hz)
        others_hz = min(one.rate_hz for one in folder.recordings if one.label != label)
        if fastest.rate_hz < 0.8 * min(others_hz, rate_hz):
            progress.note(
                f"only {label} is recorded at a rate as low as {fastest.rate_hz:g} Hz ({fastest.path}), "
                "so the model may know it by its recorder rather than its sound"
            )
