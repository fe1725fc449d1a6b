from collections import Counter

import numpy as np
import pytest
from typer.testing import CliRunner

import pdwatch.cli.uhf_paper  # noqa: F401
from pdwatch.cli.app import app
from pdwatch.errors import PdwatchError
from pdwatch.training.papers import bagging_paper
from pdwatch.training.progress import Progress
from pdwatch.training.scores import grouped_folds
from pdwatch.training.shipped.uhf_simulation import held_out_batches


def write_folder(root, each):
    for rows, label, _ in held_out_batches(1, 0, kinds=("floating", "surface"), each=each):
        (root / label).mkdir(parents=True)
        for number, row in enumerate(rows):
            np.save(root / label / f"{number}.npy", row)
    return root


def test_the_simulated_set_and_its_split_are_the_papers():
    examples = bagging_paper.simulated_examples(0)
    assert examples.features.shape == (600, 32)
    folds = grouped_folds(examples, bagging_paper.FOLDS)
    assert [list(Counter(examples.labels[held]).values()) for held in folds] == [[30] * 4] * 5


def test_the_command_prints_both_tables_with_intervals_and_draws_the_features(tmp_path, brief):
    folder, plot = write_folder(tmp_path / "tank", 10), tmp_path / "features.svg"
    arguments = ["reproduce", "bagging-paper", folder, "--rate=5e9", "--no-simulated", "--plot", plot]
    printed = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout
    (average,) = (line for line in printed.splitlines() if "all classes" in line)
    # Wilson's interval for 20 of 20.
    assert "100.0 (83.9 to 100.0)" in average
    assert average.count(" to ") == 6
    assert "Table 3" in printed
    assert printed.count("within sampling noise") == 2
    assert "floating" in plot.read_text()


def test_a_folder_too_small_for_the_tables_is_refused(tmp_path):
    with pytest.raises(PdwatchError, match="10 files of each"):
        bagging_paper.folder_examples(write_folder(tmp_path, 4), 5e9, Progress())
