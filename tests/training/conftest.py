import shutil
import sys
from types import SimpleNamespace

import pytest

from pdwatch.cli import main
from pdwatch.training.recipes import entropy
from tests.support import json_lines
from tests.training.sounds import write_class


@pytest.fixture
def run(monkeypatch, capsys):
    """A command in this process, which saves importing scikit-learn for each."""

    def run(*arguments, expect=0):
        monkeypatch.setattr(sys, "argv", ["pdwatch", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert stop.value.code == expect, err
        return SimpleNamespace(out=out, err=err, lines=json_lines(out) if "--json" in arguments else None)

    return run


@pytest.fixture
def small_recipes(monkeypatch):
    monkeypatch.setattr(entropy, "TREES", 10)
    monkeypatch.setattr(entropy, "SVM_GRID", ({"kernel": ["rbf"], "C": [10]},))


@pytest.fixture
def train(run, small_recipes, tmp_path):
    def train(folder, *options, expect=0):
        common = "--out", tmp_path / "site.pdmodel", "--recipe", "entropy-forest", "--json"
        return run("train", folder, *common, *options, expect=expect)

    return train


@pytest.fixture(scope="session")
def clean_folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("labelled")
    write_class(root / "pd", "pulses")
    write_class(root / "random_noise", "hiss")
    return root


@pytest.fixture
def folder(clean_folder, tmp_path):
    """Three recordings of four windows each, of `pd` and of `random_noise`."""
    return shutil.copytree(clean_folder, tmp_path / "labelled")
