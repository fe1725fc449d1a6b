"""`model`: what a model file says, switching one in, going back to the one before, and the recipes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pdwatch.cli.app import MODELS, Json, app, print_json
from pdwatch.cli.training_output import percent, print_table

if TYPE_CHECKING:
    from pdwatch.models.file import Model

model_commands = typer.Typer(
    help="Look at a model, switch it in, or go back to the one before.", no_args_is_help=True
)
app.add_typer(model_commands, name="model", rich_help_panel=MODELS)

RELOAD = "A running service takes it up at `systemctl reload pdwatch`, or on SIGHUP."
ORIGINS = {
    "simulation": "simulated signals only",
    "recordings": "labelled recordings",
    "adapted": "the shipped model, adapted to labelled recordings",
}


@model_commands.command()
def show(
    file: Annotated[Path | None, typer.Argument(help="The default is both shipped models.")] = None,
    as_json: Json = False,
) -> None:
    """Check a model, and say what it takes, what it gives and how it scored."""
    from pdwatch.models.file import SHIPPED, load_model

    for path in [file] if file else SHIPPED.values():
        model = load_model(path)
        if as_json:
            print_json(
                {
                    "model": model.id,
                    **model.manifest.model_dump(exclude={"test_features", "test_probabilities"}),
                }
            )
        else:
            _describe(model)


@model_commands.command()
def install(
    new: Annotated[Path, typer.Argument(help="The model to switch in.")],
    running: Annotated[Path, typer.Argument(help="The file that the configuration names as `model`.")],
) -> None:
    """Switch a model in, and keep the one before it for `rollback`."""
    from pdwatch.training import replacing

    print(f"{running} is now model {replacing.install(new, running).id}.")
    print(RELOAD)


@model_commands.command()
def rollback(
    file: Annotated[Path, typer.Argument(help="A model that `install` or `train` replaced.")],
) -> None:
    """Swap a model with the one that it replaced. Doing it again swaps them back."""
    from pdwatch.training.replacing import previous_of, roll_back

    model = roll_back(file)
    print(f"{file} is model {model.id} again, and the other is kept as {previous_of(file).name}.")
    print(RELOAD)


@model_commands.command()
def recipes() -> None:
    """List the ways to train."""
    from pdwatch.features.sets import feature_set
    from pdwatch.training.recipes import recipes as known

    for recipe in known().values():
        print(f"{recipe.name:16}{feature_set(recipe.feature_set).signal:10}{recipe.summary}")


def _describe(model: "Model") -> None:
    manifest = model.manifest
    gate_db = manifest.denoise_below_db
    count = len(manifest.feature_names)
    doubts = []
    if manifest.max_novelty is not None:
        doubts.append("the input is unlike any in training")
    if manifest.min_confidence:
        doubts.append(f"no class is {percent(manifest.min_confidence)} probable")
    facts = {
        "Model": model.id,
        "Takes": f"{manifest.signal} at {manifest.rate_hz:,.0f} samples a second",
        "Learnt from": f"{ORIGINS[manifest.origin]} (recipe {manifest.recipe})",
        "Features": f"{manifest.feature_set} version {manifest.feature_version}, {count} values",
        "Denoising": "none" if gate_db is None else f"ALIF-TV where the PAPR is under {gate_db:g} dB",
        "Says unknown": f"when {', or '.join(doubts)}" if doubts else "never",
    }
    for name, scores in manifest.scores.items():
        if isinstance(scores, dict) and "balanced_accuracy" in scores:
            held = f", {scores['held_out']} held out" if "held_out" in scores else ""
            facts[name.replace("_", " ").capitalize()] = (
                f"accuracy {percent(scores['accuracy'])}, "
                f"balanced {percent(scores['balanced_accuracy'])}{held}"
            )
    width = max(map(len, facts)) + 2
    print(*(f"{name:{width}}{text}" for name, text in facts.items()), sep="\n", end="\n\n")
    print_table(
        ["Class", "Alarm rule"],
        (
            [name, manifest.rules.get(name, "none: the service refuses this model")]
            for name in manifest.classes
        ),
        words=2,
    )
