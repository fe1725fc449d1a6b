"""`reproduce entropy-paper`: the paper's tables on simulated sites."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from pdwatch.cli.app import Json, Seed, print_json, reproduce
from pdwatch.cli.training_output import print_table, showing_progress

if TYPE_CHECKING:
    from pdwatch.training.papers.entropy_paper import Outcome

MEASURES = ("Accuracy %", "Precision", "Recall", "F-measure")
HELD_OUT = {"each_site_held_out": "The other nine sites", "other_sites": "80 further sites"}


@reproduce.command("entropy-paper")
def entropy_paper(
    windows: Annotated[int, typer.Option(min=4, max=1000, help="Of each class at each site.")] = 60,
    folds: Annotated[int, typer.Option(min=2, max=20)] = 10,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Tables 2 to 4 of the entropy paper on ten simulated sites, and scores with whole sites held out."""
    from pdwatch.training.papers.entropy_paper import DENOISED_SITES, SITE_CLASSES, reproduce

    with showing_progress() as progress:
        outcomes = reproduce(windows, folds, seed, progress)
    if as_json:
        for one in outcomes:
            facts = {"experiment": one.experiment, "denoised": one.denoised, "recipe": one.recipe}
            print_json({**facts, "simulated": True, "published": one.published, **one.scores.as_dict()})
        return

    def cells(experiment: int | str, denoised: bool) -> list[str]:
        return _cells([one for one in outcomes if (one.experiment, one.denoised) == (experiment, denoised)])

    ways = {False: "raw", True: "denoised"}
    print("SVM / forest on simulated sites, with the paper's figures from real plant in brackets.\n")
    print("### Table 2: each site by itself, without denoising\n")
    print_table(
        ["Site", "Classes", MEASURES[0]],
        ([site, ", ".join(classes), cells(site, False)[0]] for site, classes in SITE_CLASSES.items()),
        words=2,
    )
    print("### Table 3: four sites before and after denoising\n")
    print_table(
        ["Site", *MEASURES],
        (
            [f"{site}, {way}", *cells(site, denoised)]
            for site in DENOISED_SITES
            for denoised, way in ways.items()
        ),
    )
    print("### Table 4: all ten sites pooled\n")
    print_table(["Signal", *MEASURES], ([way, *cells("pooled", denoised)] for denoised, way in ways.items()))
    print("### Not in the paper: the same ten sites, unseen in training\n")
    print_table(
        ["Trained on", *MEASURES],
        (
            [f"{title}, {way}", *cells(experiment, denoised)]
            for experiment, title in HELD_OUT.items()
            for denoised, way in ways.items()
        ),
    )


def _cells(pair: Sequence["Outcome"]) -> list[str]:
    """A cell for each of `MEASURES`."""
    ours = [
        (100 * one.scores.accuracy, one.scores.precision, one.scores.recall, one.scores.f_measure)
        for one in pair
    ]
    cells = []
    for at, form in enumerate((".0f", ".2f", ".2f", ".2f")):
        published = " / ".join(format(one.published[at], form) for one in pair if at < len(one.published))
        cells.append(
            " / ".join(format(figures[at], form) for figures in ours) + f" ({published})" * bool(published)
        )
    return cells
