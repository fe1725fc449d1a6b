"""Progress and scores, as the commands that train and evaluate show them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from pdwatch.cli.app import complain, progress_bar
from pdwatch.training.progress import Progress

if TYPE_CHECKING:
    import rich.progress

Step = TypeVar("Step")

MEASURES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f_measure": "F-measure",
    "faults_found": "Faults called a fault",
    "false_alarms": "Harmless called a fault",
}


class _Bars(Progress):
    def __init__(self, bars: "rich.progress.Progress") -> None:
        self._bars = bars
        self._said: set[str] = set()

    def note(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            complain(text)

    def track(self, steps: Sequence[Step], description: str) -> Iterable[Step]:
        task = self._bars.add_task(description, total=len(steps))
        for step in steps:
            yield step
            self._bars.advance(task)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    with progress_bar() as bars:
        yield _Bars(bars)


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]], *, words: int = 1) -> None:
    """Aligned, and valid Markdown. The first `words` columns hold text, and the others numbers."""
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * (width - 1) + ("-" if at < words else ":") for at, width in enumerate(widths)])
    for row in cells:
        padded = (f"{cell:{'<' if at < words else '>'}{widths[at]}}" for at, cell in enumerate(row))
        print("|", " | ".join(padded), "|")
    print()


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f} %"


def print_summary(columns: dict[str, dict[str, Any]]) -> None:
    """Sets of scores, as `Scores.as_dict` gives them, side by side under their titles."""
    rows = [
        [title, *(percent(scores.get(key)) for scores in columns.values())]
        for key, title in MEASURES.items()
        if any(scores.get(key) is not None for scores in columns.values())
    ]
    print_table(["", *columns], rows)


def print_classes(scores: dict[str, Any]) -> None:
    """Each class's figures, and the confusion matrix."""
    measures = "precision", "recall", "f_measure"
    print_table(
        ["Class", "Examples", *(MEASURES[key] for key in measures)],
        (
            [name, own["count"], *(percent(own[key]) for key in measures)]
            for name, own in scores["classes"].items()
        ),
    )
    confusion = scores["confusion"]
    print("Confusion matrix: a row for each true class, a column for each answer\n")
    print_table(
        ["", *next(iter(confusion.values()))], ([name, *row.values()] for name, row in confusion.items())
    )
