"""Audio makes an EMI model, and captures a UHF model at their own rate."""

import shutil

import numpy as np
import pytest

from pdwatch.training.simulation import SimulatedSite


@pytest.fixture
def captures(tmp_path):
    for label in "corona", "floating":
        (tmp_path / "in" / label).mkdir(parents=True)
        for take in range(2):
            np.save(
                tmp_path / "in" / label / f"{take}.npy", SimulatedSite(0, 0, 0).capture(label, 10, take).volts
            )
    return tmp_path / "in"


def test_captures_train_at_their_own_rate_and_no_other_is_taken(run, captures, folder, tmp_path):
    model = tmp_path / "site.pdmodel"
    assert "--rate" in run("train", captures, "--out", model, expect=1).err
    (made,) = run("train", captures, "--out", model, "--rate", 2e6, "--json").lines
    assert (made["recipe"], made["rate_hz"], made["cross_validation"]["count"]) == ("uhf", 2e6, 40)
    assert run("evaluate", captures, "--model", model, "--rate", 2e6, "--json").lines[0]["accuracy"] > 0.9
    assert "does not fit" in run("evaluate", captures, "--model", model, "--rate", 5e9, expect=1).err
    assert "classifies captures, not audio" in run("evaluate", folder, "--model", model, expect=1).err
    assert "learns from captures" in run("train", folder, "--out", model, "--recipe", "uhf", expect=2).err
    assert "only audio" in run("train", captures, "--out", model, "--rate", 2e6, "--denoise", expect=2).err


def test_captures_at_mixed_rates_are_refused_by_name(run, captures, tmp_path):
    run("simulate", "recordings", captures, "--captures", 2, "--sites", 1, "--takes", 1, "--label", "cavity")
    done = run("train", captures, "--out", tmp_path / "site.pdmodel", "--rate", 1e9, expect=1)
    assert "mixed sample rates" in done.err and "take-1.trc is at 5e+09 Hz" in done.err


def test_real_audio_is_learnt_from_its_earlier_recordings(run, shared_data, tmp_path):
    for source in (shared_data / "acoustic").iterdir():
        paths = sorted(source.iterdir())
        for name, half in ("earlier", paths[: len(paths) // 2]), ("later", paths[len(paths) // 2 :]):
            (tmp_path / name / source.name).mkdir(parents=True)
            for path in half:
                shutil.copy(path, tmp_path / name / source.name)
    done = run("train", tmp_path / "earlier", "--out", tmp_path / "site.pdmodel", "--json")
    assert done.lines[0]["recipe"] == "emi" and "could not place" not in done.err
    (scores,) = run("evaluate", tmp_path / "later", "--model", tmp_path / "site.pdmodel", "--json").lines
    assert scores["accuracy"] >= 0.97
