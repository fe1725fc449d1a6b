"""`reproduce bagging-paper`: the paper's tables on simulated captures, and on a labelled folder."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pdwatch.cli.app import Json, Rate, Seed, print_json, reproduce
from pdwatch.cli.training_output import print_table, showing_progress
from pdwatch.errors import UsageError

if TYPE_CHECKING:
    from pdwatch.training.papers.bagging_paper import Estimate, Reproduction


@reproduce.command("bagging-paper")
def bagging_paper(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="DIR/<label>/<captures>, as a second data set.")
    ] = None,
    rate_hz: Rate = None,
    simulated: Annotated[bool, typer.Option(help="Run on the 600 simulated captures.")] = True,
    plot: Annotated[Path, typer.Option(help="For each feature's interval.")] = Path("bagging-paper.png"),
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Tables 2 and 3 of the bagging paper with 95 % intervals, and a plot of each feature by class."""
    from pdwatch.training.papers import bagging_paper as paper
    from pdwatch.training.plots import check_plot_path

    if folder is None and not simulated:
        raise UsageError("with --no-simulated, name a folder of captures")
    check_plot_path(plot)
    with showing_progress() as progress:
        sets = {paper.SIMULATED: paper.simulated_examples(seed)} if simulated else {}
        if folder:
            sets[f"{folder.resolve().name}/"] = paper.folder_examples(folder, rate_hz, progress)
        paper.draw_feature_intervals(plot, sets)
        found = {name: paper.reproduce(examples, seed, progress) for name, examples in sets.items()}
    for name, tables in found.items():
        if as_json:
            facts = {"data": name, "simulated": name == paper.SIMULATED, "captures": len(sets[name].labels)}
            print_json({**facts, "methods": ["-".join(method) for method in paper.METHODS], **asdict(tables)})
        else:
            print(f"## {name}: {len(sets[name].labels)} captures\n")
            _print_tables(tables, beside_the_paper=name == paper.SIMULATED)
    if not as_json:
        print(f"Drew each feature's interval by class in {plot}.")


def _print_tables(tables: "Reproduction", *, beside_the_paper: bool) -> None:
    from pdwatch.training.papers.bagging_paper import METHODS, PUBLISHED_ACCURACY, PUBLISHED_DEVIATION

    header = [" ".join(method).upper() for method in METHODS]
    rows = []
    for name, estimates in tables.accuracy.items():
        rows.append([name, *(_cell(one, ".1f") for one in estimates)])
        if beside_the_paper:
            rows.append(["  the paper", *(f"{value:.2f}" for value in PUBLISHED_ACCURACY[name])])
    print("### Table 2: accuracy in %, with 95 % intervals\n")
    print_table(["Class", *header], rows)
    rows = [["deviation", *(_cell(one, ".2f") for one in tables.deviation)]]
    if beside_the_paper:
        rows.append(["  the paper", *(f"{value:.2f}" for value in PUBLISHED_DEVIATION)])
    print("### Table 3: standard deviation of accuracy over six training sets\n")
    print_table(["", *header], rows)
    for name, gain in tables.gain.items():
        verdict = "within" if gain.low <= 0 <= gain.high else "beyond"
        print(f"{name.upper()}: IBA less BA is {_cell(gain, '+.1f')} points, {verdict} sampling noise.")
    print()


def _cell(estimate: "Estimate", form: str) -> str:
    return f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})"
