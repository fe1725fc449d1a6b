"""Labelled folders as users really keep them."""

import os
import shutil

import numpy as np
import pytest
import soundfile

from pdwatch.errors import ModelError
from pdwatch.models.file import load_model
from pdwatch.pipeline.fitting import Models
from pdwatch.training.labelled.naming import plain_rule
from tests.training.sounds import sound, write_class


def counts(done):
    return {name: own["count"] for name, own in done.lines[0]["cross_validation"]["classes"].items()}


CLEAN = {"pd": 12, "random_noise": 12}


def test_other_spellings_and_stray_files_give_the_same_model(train, folder):
    clean = train(folder).lines[0]
    (folder / "pd").rename(folder / "PD")
    (folder / "random_noise").rename(folder / "Random Noise")
    (folder / "PD/2.wav").rename(folder / "PD/2 près du stator.WAV")
    (folder / "PD/._0.wav").write_bytes(b"\0\5\26\7")
    (folder / "PD/notes.txt").write_text("Recorded at the neutral, on Tuesday.\n")
    (folder / "PD/photo.jpg").write_bytes(b"\xff\xd8")
    (folder / "README.md").write_text("Labels")
    write_class(folder / ".trash", "tone")
    done = train(folder)
    assert done.lines[0] == clean
    assert "notes.txt" in done.err and "photo.jpg" in done.err
    assert ".trash" not in done.err and "._0" not in done.err


def test_two_spellings_are_one_class_and_own_names_stay(train, folder):
    write_class(folder / "micro-sparking", "tone", [0, 1])
    write_class(folder / "MicroSparking", "tone", [2])
    (folder / "pd").rename(folder / "Surface Discharge")
    (folder / "random_noise").rename(folder / "no_discharge")
    done = train(folder)
    assert counts(done) == {"Surface Discharge": 12, "micro_sparking": 12, "no_discharge": 12}
    rules = {"Surface Discharge": "discharge", "micro_sparking": "discharge", "no_discharge": "harmless"}
    assert done.lines[0]["rules"] == rules


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        *[(name, "harmless") for name in ("No PD", "no-discharge", "Healthy", "noise")],
        *[(name, "discharge") for name in ("Void", "surface", "Partial Discharge", "free_particle")],
        ("ARC", "arcing"),
        *[(name, None) for name in ("no corona", "not healthy", "pd?", "spark", "other", "class 1")],
    ],
)
def test_only_names_that_leave_no_doubt_have_a_rule(name, rule):
    assert plain_rule(name) == rule


def test_a_class_with_no_rule_is_named_and_the_service_refuses_it_until_it_has_one(train, folder, tmp_path):
    (folder / "pd").rename(folder / "Bay 4")
    assert "--rule 'Bay 4=RULE'" in train(folder).err
    with pytest.raises(ModelError, match="Bay 4"):
        Models().for_alarms("audio", tmp_path / "site.pdmodel")
    assert "could not place" not in train(folder, "--rule", "bay_4=Arcing").err
    assert Models().for_alarms("audio", tmp_path / "site.pdmodel").manifest.rules["Bay 4"] == "arcing"


@pytest.mark.parametrize("rule", ["pd", "pd=loud", "=arcing", "corona=arcing"])
def test_a_wrong_rule_is_a_wrong_call(train, folder, rule):
    assert "--rule" in train(folder, "--rule", rule, expect=2).err


def test_a_name_that_is_not_utf8_is_still_a_class(train, folder):
    (folder / "pd").rename(folder / os.fsdecode(b"d\xe9charge"))
    assert "d\ufffdcharge" in train(folder).lines[0]["classes"]


def test_what_has_no_class_is_left_out_by_name(train, folder):
    (folder / "corona").mkdir()
    write_class(folder / "Unknown", "tone")
    write_class(folder, "tone", [7])
    done = train(folder)
    assert counts(done) == CLEAN
    assert f"{folder / 'corona'}: the folder is empty" in done.err
    assert "Unknown/0.wav" in done.err and "7.wav" in done.err


def test_unusable_recordings_are_left_out_with_their_cause(train, folder):
    (folder / "pd/broken.wav").write_bytes(b"RIFF" + bytes(40))
    soundfile.write(folder / "pd/short.wav", sound("pulses", 8)[:900], 24_000)
    soundfile.write(folder / "pd/flat.wav", np.zeros(8000), 24_000)
    soundfile.write(folder / "pd/right.wav", np.column_stack([np.zeros(16_000), sound("pulses", 9)]), 24_000)
    done = train(folder)
    assert counts(done) == CLEAN
    for told in "broken.wav: ", "short.wav: ", "flat.wav: it is silent", "try --channel 2":
        assert told in done.err


def test_a_truncated_file_is_not_learnt_from_a_channel_that_only_hisses(train, folder):
    path, pulses = folder / "pd/right.wav", sound("pulses", 9)
    hiss = np.random.default_rng(0).integers(-1, 2, len(pulses)) / 32_768
    soundfile.write(path, np.column_stack([hiss, pulses]), 24_000)
    path.write_bytes(path.read_bytes()[:40_000])
    assert "try --channel 2" in train(folder, expect=1).err


@pytest.mark.parametrize("silent", [False, True])
def test_a_class_with_nothing_usable_stops_the_training(train, folder, silent):
    (folder / "arcing").mkdir()
    if silent:
        soundfile.write(folder / "arcing/a.wav", np.zeros(8000), 24_000)
    else:
        (folder / "arcing/a.wav").write_bytes(b"not audio")
    done = train(folder, expect=1)
    assert "arcing/a.wav" in done.err and "arcing" in done.err.splitlines()[-1]


def test_filed_by_site_no_class_drops_out_unsaid(train, folder, tmp_path):
    north = shutil.copytree(folder, tmp_path / "in/north")
    (north / "arcing").mkdir()
    assert f"{north / 'arcing'}: the folder is empty" in train(tmp_path / "in").err
    (north / "arcing/a.wav").write_bytes(b"not audio")
    assert "no recording of arcing can be read" in train(tmp_path / "in", expect=1).err


def test_one_class_is_refused_with_the_way_out(train, folder):
    shutil.rmtree(folder / "random_noise")
    done = train(folder, expect=1)
    assert "only one class, pd" in done.err and "--adapt" in done.err


def test_a_folder_with_no_classes_is_refused_with_the_layout(train, folder):
    assert "folder named after it" in train(folder / "pd", expect=1).err
    assert "no such folder" in train(folder / "missing", expect=2).err


def test_an_archive_filed_by_day_is_not_taken_for_classes(train, folder):
    for day in range(63):
        shutil.copytree(folder / "pd", folder / f"day {day}")
    assert "65 class folders, over the limit of 64" in train(folder, expect=1).err


def test_a_copy_counts_once_and_may_not_be_in_two_classes(train, folder):
    soundfile.write(folder / "pd/copy.flac", *soundfile.read(folder / "pd/1.wav", dtype="int16"))
    done = train(folder)
    assert counts(done) == CLEAN
    assert f"copy.flac: a duplicate of {folder / 'pd/1.wav'}" in done.err
    (folder / "pd/copy.flac").rename(folder / "random_noise/copy.flac")
    assert f"random_noise/copy.flac is a duplicate of {folder / 'pd/1.wav'}" in train(folder, expect=1).err


def test_audio_at_mixed_rates_is_resampled(train, folder, tmp_path):
    write_class(folder / "pd", "pulses", [5], rate_hz=48_000)
    write_class(folder / "data_modulation", "tone", rate_hz=12_000)
    done = train(folder)
    assert counts(done) == {"pd": 16, "random_noise": 12, "data_modulation": 12}
    assert "only data_modulation is recorded at a rate as low as 12000 Hz" in done.err
    assert load_model(tmp_path / "site.pdmodel").manifest.rate_hz == 24_000


def test_audio_mixed_with_captures_is_refused(train, folder):
    np.save(folder / "pd/scope.npy", sound("pulses", 0))
    done = train(folder, "--rate", "5e9", expect=1)
    assert "0.wav is audio" in done.err and "scope.npy is a capture" in done.err


@pytest.mark.parametrize("layout", ["{label}/{site}", "{site}/{label}"])
def test_named_sites_are_held_out_whole(train, tmp_path, layout):
    """The sites disagree, so a model can be right only about a site that it has seen."""
    for seed, (site, pd, noise) in enumerate([("north", "pulses", "tone"), ("south", "tone", "pulses")]):
        for label, kind in ("pd", pd), ("random_noise", noise):
            write_class(tmp_path / "in" / layout.format(label=label, site=site), kind, [seed, seed + 2])
    scores = train(tmp_path / "in").lines[0]["cross_validation"]
    assert (scores["held_out"], scores["folds"], scores["count"], scores["accuracy"]) == ("sites", 2, 32, 0)


def test_one_site_falls_back_to_recordings_and_says_so(train, tmp_path):
    write_class(tmp_path / "in/pd/north", "pulses")
    write_class(tmp_path / "in/random_noise/north", "hiss")
    done = train(tmp_path / "in")
    assert done.lines[0]["cross_validation"]["held_out"] == "recordings"
    assert "too few sites" in done.err


def test_too_few_recordings_are_said_and_still_train(train, run, folder, tmp_path):
    write_class(folder / "exciter", "tone", [0])
    done = train(folder)
    assert "too few recordings to test exciter" in done.err
    assert counts(done) == CLEAN and "exciter" in done.lines[0]["classes"]

    for path in folder.glob("*/[12].wav"):
        path.unlink()
    done = train(folder)
    assert "too few recordings to cross-validate" in done.err
    assert done.lines[0]["cross_validation"] is None
    assert load_model(tmp_path / "site.pdmodel").id == done.lines[0]["model"]
    assert "too few recordings" in run("evaluate", folder, "--recipe", "entropy-svm", expect=1).err
