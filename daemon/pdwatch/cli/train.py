"""`train` and `evaluate`: a labelled folder in, a model or its scores out."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pdwatch.cli.app import MODELS, Channel, Json, Rate, Seed, app, complain, positive, print_json
from pdwatch.cli.training_output import percent, print_classes, print_summary, showing_progress
from pdwatch.errors import PdwatchError, UsageError

if TYPE_CHECKING:
    from pdwatch.models.file import Model
    from pdwatch.training.comparison import Trial
    from pdwatch.training.course import Course, Method, Validation

TOO_FEW = "too few recordings to cross-validate: each class needs one to hold out, and two examples besides"

Folder = Annotated[
    Path,
    typer.Argument(metavar="DIR", help="Holds <label>/<recordings>, or <label>/<site>/<recordings>."),
]
RecipeName = Annotated[
    str | None,
    typer.Option(
        "--recipe",
        metavar="NAME",
        help="See `pdwatch model recipes`. Default: emi for audio, uhf for captures.",
    ),
]
Denoise = Annotated[bool, typer.Option("--denoise", help="Apply ALIF-TV to windows with a PAPR under 15 dB.")]
Gate = Annotated[
    float | None, typer.Option("--gate-db", metavar="DB", callback=positive, help="Denoise under this PAPR.")
]
SearchGate = Annotated[
    bool, typer.Option("--search-gate", help="Denoise under the best gate of 10 to 20 dB.")
]
Adapt = Annotated[
    bool,
    typer.Option(
        "--adapt", help="Teach these recordings to the shipped model, which keeps its other classes."
    ),
]
Rules = Annotated[
    list[str] | None,
    typer.Option(
        "--rule", metavar="NAME=RULE", help="The alarm rule of a class: arcing, discharge or harmless."
    ),
]
Plot = Annotated[
    Path | None, typer.Option("--plot", metavar="FILE", help="Draw the scores in a .png, .svg or .pdf file.")
]


@app.command(rich_help_panel=MODELS)
def train(
    directory: Folder,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The model to write. One that exists is kept beside it.")
    ],
    recipe: RecipeName = None,
    rate: Rate = None,
    channel: Channel = None,
    adapt: Adapt = False,
    rule: Rules = None,
    denoise: Denoise = False,
    gate_db: Gate = None,
    search_gate: SearchGate = False,
    plot: Plot = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Make a model from labelled recordings, and cross-validate it."""
    from pdwatch.training.course import finish, prepare, validate
    from pdwatch.training.labelled.folders import survey
    from pdwatch.training.replacing import previous_of, replacing

    method = _method(recipe, denoise, gate_db, search_gate, adapt, rule, seed)
    _check_plot(plot)
    with replacing(out) as draft, showing_progress() as progress:
        course = prepare(survey(directory, rate, channel, progress), method, progress)
        validation = validate(course, progress)
        model = finish(course, validation, draft, _text(out.stem), progress)

    scores = validation and _cross_validated(course, validation)
    if as_json:
        facts = model.manifest.model_dump(
            include={"recipe", "classes", "rules", "rate_hz", "denoise_below_db"}
        )
        print_json({"file": _text(out), "model": model.id, **facts, "cross_validation": scores})
    else:
        if validation and scores:
            _print_results({_title(course, validation): scores})
        print(f"Wrote {_text(out)}: model {model.id}, of {', '.join(model.manifest.classes)}.")
        if previous_of(out).exists():
            print(f"To go back to the one before: pdwatch model rollback {shlex.quote(_text(out))}")
    if not validation:
        complain(f"{TOO_FEW}. The model is written but not tested" + ", and nothing is drawn" * bool(plot))
    _advise(model, adapt)
    if plot and validation:
        from pdwatch.training.plots import draw_confusions

        draw_confusions(plot, {_title(course, validation): validation.scores})


@app.command(rich_help_panel=MODELS)
def evaluate(
    directory: Folder,
    model: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Score this model. Repeat it to compare several."),
    ] = None,
    config: Annotated[
        Path | None, typer.Option("--config", "-c", help="Also score the models that this service runs.")
    ] = None,
    shipped: Annotated[bool, typer.Option("--shipped", help="Also score the shipped model.")] = False,
    recipe: RecipeName = None,
    rate: Rate = None,
    channel: Channel = None,
    adapt: Adapt = False,
    rule: Rules = None,
    denoise: Denoise = False,
    gate_db: Gate = None,
    search_gate: SearchGate = False,
    plot: Plot = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Score models on labelled recordings, side by side. With no model named, cross-validate a recipe."""
    from pdwatch.models.file import SHIPPED, load_model
    from pdwatch.training.comparison import running_models, try_models
    from pdwatch.training.course import prepare, validate
    from pdwatch.training.labelled.folders import survey

    method = _method(recipe, denoise, gate_db, search_gate, adapt, rule, seed)
    named = bool(model or config or shipped)
    if named and method.denoises and not recipe:
        raise UsageError("a model's file says whether it denoises; the denoising options go with --recipe")
    _check_plot(plot)
    models = {_text(path): load_model(path) for path in model or ()}
    results, panels = {}, {}
    with showing_progress() as progress:
        folder = survey(directory, rate, channel, progress)
        if config:
            models |= running_models(config, folder.signal)
        if shipped:
            models["shipped"] = load_model(SHIPPED[folder.signal])
        trials = try_models(folder, models, method.rules, progress) if named else {}
        if recipe or adapt or not named:
            course = prepare(folder, method, progress)
            if not (validation := validate(course, progress)):
                raise PdwatchError(TOO_FEW)
            title = _title(course, validation)
            results[title], panels[title] = _cross_validated(course, validation), validation.scores
    for title, trial in trials.items():
        results[title], panels[title] = {"name": title, **trial.as_dict()}, trial.scores
        if trial.trained_on:
            complain(_flattery(title, trial))
    if as_json:
        for scores in results.values():
            print_json(scores)
    else:
        _print_results(results)
    if plot:
        from pdwatch.training.plots import draw_confusions

        draw_confusions(plot, panels)


def _method(
    recipe: str | None,
    denoise: bool,
    gate_db: float | None,
    search_gate: bool,
    adapt: bool,
    rules: list[str] | None,
    seed: int,
) -> "Method":
    from pdwatch.features.denoising import PAPR_GATE_DB
    from pdwatch.training.course import Method
    from pdwatch.training.labelled.naming import parse_rules

    if denoise and gate_db is None and not search_gate:
        gate_db = PAPR_GATE_DB
    return Method(recipe, gate_db, search_gate, adapt, parse_rules(rules or ()), seed)


def _check_plot(path: Path | None) -> None:
    if path:
        from pdwatch.training.plots import check_plot_path

        check_plot_path(path)


def _text(name: str | Path) -> str:
    return os.fsencode(name).decode(errors="replace")


def _title(course: "Course", validation: "Validation") -> str:
    gate_db = course.extractor.denoise_below_db
    denoising = "" if gate_db is None else f", denoised under {gate_db:g} dB"
    return f"{course.recipe}{denoising}, {validation.held_out} held out in {validation.folds} folds"


def _cross_validated(course: "Course", validation: "Validation") -> dict[str, Any]:
    from pdwatch.training.scores import alarm_shares

    facts = {"recipe": course.recipe, "denoise_below_db": course.extractor.denoise_below_db}
    return facts | validation.as_dict() | alarm_shares(validation.scores, course.rules)


def _print_results(results: dict[str, dict[str, Any]]) -> None:
    for title, scores in results.items():
        print(f"{title}\n")
        print_classes(scores)
    print_summary(results)


def _flattery(title: str, trial: "Trial") -> str:
    text = f"{title} was trained on {trial.trained_on} of these {trial.recordings} recordings"
    text += ", which flatters it"
    if held := trial.model.manifest.scores.get("cross_validation"):
        return f"{text}; with {held['held_out']} held out its accuracy was {percent(held['accuracy'])}"
    return text


def _advise(model: "Model", adapted: bool) -> None:
    manifest = model.manifest
    if unplaced := manifest.unplaced_classes:
        options = " ".join(f"--rule {shlex.quote(f'{name}=RULE')}" for name in unplaced)
        complain(
            f"could not place {', '.join(unplaced)} under an alarm rule. `classify` takes this model, but "
            f"the service refuses it. Train again with {options}, where RULE is arcing, discharge or harmless"
        )
        return
    rules = set(manifest.rules.values())
    lacks = {"harmless": "is harmless", "discharge": "is a discharge"}
    if manifest.signal == "audio":
        lacks["arcing"] = "is arcing"
    if not adapted and (missing := [text for rule, text in lacks.items() if rule not in rules]):
        complain(
            f"this model knows only its own classes, and none of them {' or '.join(missing)}; "
            "--adapt would keep the shipped model's classes as well"
        )
    if adapted and model.manifest.signal == "audio":
        complain(
            "an adapted model has no second opinion, so teach it every healthy source that is ever "
            "named a discharge"
        )
