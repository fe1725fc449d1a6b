"""Scores as a picture."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from pdwatch.errors import UsageError
from pdwatch.training.scores import Scores

CELL_INCHES = 0.6


def check_plot_path(path: Path) -> None:
    """Refuse now what would otherwise fail after the long work."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf") or path.is_dir():
        raise UsageError(f"cannot draw into {path}: name a file that ends with .png, .svg or .pdf")
    if not path.parent.is_dir():
        raise UsageError(f"cannot draw into {path}: there is no folder {path.parent}")


def draw_confusions(path: Path, panels: Mapping[str, Scores]) -> None:
    """A confusion matrix for each title, shaded by the share of each true class."""
    width = sum(len(scores.answers) * CELL_INCHES + 4 for scores in panels.values())
    height = max(len(scores.classes) for scores in panels.values()) * CELL_INCHES + 2.5
    figure = Figure(figsize=(width, height), layout="constrained")
    for axes, (title, scores) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        shares = scores.confusion / scores.confusion.sum(axis=1, keepdims=True)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for row, counts in enumerate(scores.confusion.tolist()):
            for column, count in enumerate(counts):
                colour = "white" if shares[row, column] > 0.5 else "black" if count else "silver"
                axes.text(column, row, str(count), ha="center", va="center", color=colour)
        # Without parse_math=False, dollar signs in a user's names would be read as formulas.
        rows = [f"{name} ({recall:.0%})" for name, recall in zip(scores.classes, scores.recalls, strict=True)]
        axes.set_yticks(range(len(rows)), rows, parse_math=False)
        axes.set_xticks(range(len(scores.answers)), scores.answers, rotation=45, ha="right", parse_math=False)
        axes.set(xlabel="Answer", ylabel="True class (recall)")
        axes.set_title(
            f"{title}\naccuracy {scores.accuracy:.1%}, precision {scores.precision:.2f}, "
            f"recall {scores.recall:.2f}, F-measure {scores.f_measure:.2f}",
            fontsize="medium",
            parse_math=False,
        )
    figure.savefig(path, dpi=150, bbox_inches="tight")
