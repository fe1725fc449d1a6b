import shutil
from dataclasses import replace

import numpy as np
import pytest

from pdwatch import features
from pdwatch.features.extractor import Extractor
from pdwatch.features.sets import feature_set
from pdwatch.models.file import SHIPPED, load_model, save_model
from pdwatch.training import course
from pdwatch.training.gate import GATES_DB, BothWays, at_gate, search_gate
from pdwatch.training.papers import entropy_paper
from pdwatch.training.progress import Progress
from pdwatch.training.recipes import Examples, recipes
from pdwatch.training.scores import grouped_folds
from tests.signals import audio, write_wav
from tests.support import json_lines, pdwatch
from tests.training.sounds import sound, write_class


def test_a_model_trained_by_the_command_classifies_new_recordings(folder, tmp_path):
    model, plot = tmp_path / "site.pdmodel", tmp_path / "scores.png"
    (folder / "pd").rename(folder / "$x_$")
    done = pdwatch("train", folder, "--out", model, "--recipe", "entropy-svm", "--plot", plot)
    for shown in "Accuracy", "Precision", "Recall", "F-measure", "Confusion matrix", "100.0 %":
        assert shown in done.stdout
    assert "Extracting features" in done.stderr
    assert plot.read_bytes().startswith(b"\x89PNG")
    write_class(tmp_path / "later", "pulses", [10])
    results = json_lines(pdwatch("classify", tmp_path / "later", "--model", model, "--json").stdout)
    assert [result["label"] for result in results] == ["$x_$"] * 4


def test_the_model_before_is_kept_and_one_command_swaps_it_back(train, run, folder, tmp_path):
    model = tmp_path / "site.pdmodel"
    first = train(folder).lines[0]["model"]
    for path in model, ".":
        assert "no earlier model" in run("model", "rollback", path, expect=1).err
    model.chmod(0o640)
    second = train(folder, "--seed", 1).lines[0]["model"]
    assert train(folder, "--seed", 1).lines[0]["model"] == second != first
    for expected in first, second:
        assert expected in run("model", "rollback", model).out
        assert load_model(model).id == expected
    assert model.stat().st_mode & 0o777 == 0o640

    (tmp_path / "site.pdmodel.previous").write_bytes(b"damaged")
    run("model", "rollback", model, expect=1)
    assert load_model(model).id == second


def test_going_back_from_the_first_installed_model_gives_the_shipped_one(train, run, folder, tmp_path):
    new, running = tmp_path / "site.pdmodel", tmp_path / "running.pdmodel"
    good = train(folder).lines[0]["model"]
    run("model", "install", new, running)
    assert "classifies captures" in run("model", "install", SHIPPED["captures"], running, expect=1).err
    (folder / "pd").rename(folder / "Bay 4")
    train(folder)
    assert "Bay 4" in run("model", "install", new, running, expect=1).err
    assert load_model(running).id == good
    run("model", "rollback", running)
    assert load_model(running).id == load_model(SHIPPED["audio"]).id


def test_a_failed_training_leaves_both_models_as_they_were(train, folder, tmp_path, monkeypatch):
    def files():
        return {path.name: path.is_file() and path.read_bytes() for path in tmp_path.iterdir()}

    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    train(folder)
    train(folder, "--seed", 1)
    before = files()
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", disk_full)
        assert "No space left" in train(folder, "--seed", 2, expect=1).err
    shutil.rmtree(folder / "pd")
    train(folder, expect=1)
    assert files() == before


@pytest.mark.parametrize(
    ("options", "cause", "status"),
    [
        (["--recipe", "magic"], "entropy-svm", 2),
        (["--gate-db", "12", "--search-gate"], "either", 2),
        (["--adapt"], "no recipe", 2),
        (["--plot", "scores.docx"], ".png", 2),
        (["--plot", "scores.pgf"], ".png", 2),
        (["--rule", "pd=arcing", "--rule", "PD=harmless"], "two rules", 2),
        (["--out", "."], "not a file", 2),
        (["--out", "missing/site.pdmodel"], "cannot write missing/site.pdmodel", 2),
    ],
)
def test_a_wrong_call_is_refused_before_the_work(
    train, folder, options, cause, status, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    done = train(folder, *options, expect=status)
    assert cause in done.err and "Extracting" not in done.err


def test_a_model_never_replaces_another_kind_of_file(run, tmp_path):
    (tmp_path / "site.toml").write_text("version = 1")
    for command in ("model", "install", SHIPPED["audio"]), ("reproduce", "uhf-model", "--sites", 40, "--out"):
        assert "not a model" in run(*command, tmp_path / "site.toml", expect=2).err
    assert (tmp_path / "site.toml").read_text() == "version = 1"


def test_one_model_places_the_classes_of_the_other_in_a_comparison(train, run, tmp_path):
    for seed in range(2):
        write_wav(tmp_path / "own" / "Cooling fan" / f"{seed}.wav", audio(2, "pd", seed=seed))
        write_wav(tmp_path / "own" / "arcing" / f"{seed}.wav", audio(2, "arcing", seed=seed))
    train(tmp_path / "own", "--rule", "Cooling fan=harmless")
    done = run("evaluate", tmp_path / "own", "--model", tmp_path / "site.pdmodel", "--shipped", "--json")
    assert [round(line["false_alarms"]) for line in done.lines] == [0, 1]


def test_evaluate_compares_a_new_model_with_the_running_one(train, run, folder, tmp_path):
    new, running = tmp_path / "site.pdmodel", tmp_path / "running.pdmodel"
    train(folder, "--out", running)
    write_class(folder / "exciter", "tone")
    train(folder)
    config = tmp_path / "pdwatch.toml"
    config.write_text('[[source]]\nname = "generator-1"\ndriver = "simulated"\nmodel = "running.pdmodel"\n')
    for label, kind in ("PD", "pulses"), ("Exciter", "tone"):
        write_class(tmp_path / "later" / label, kind, [10, 11])

    done = run("evaluate", tmp_path / "later", "--model", new, "--config", config, "--json")
    assert [(line["model"], line["accuracy"], line["trained_on"]) for line in done.lines] == [
        (load_model(new).id, 1.0, 0),
        (load_model(running).id, 0.5, 0),
    ]
    assert "has no class exciter" in done.err and "flatters" not in done.err

    done = run("evaluate", folder, "--model", new, "--config", config)
    assert "running on generator-1" in done.out.strip().split("\n\n")[-1]
    assert "trained on 9 of these 9 recordings" in done.err and "trained on 6 of these 9" in done.err


def test_a_rule_given_to_evaluate_counts_and_a_mistyped_one_is_refused(run, folder):
    (folder / "pd").rename(folder / "Bay 4")
    (scores,) = run("evaluate", folder, "--shipped", "--rule", "bay_4=discharge", "--json").lines
    assert scores["faults_found"] is not None
    assert "bay_5" in run("evaluate", folder, "--shipped", "--rule", "bay_5=discharge", expect=2).err


def test_evaluate_without_a_model_cross_validates_as_train_does(train, run, folder):
    (scores,) = run("evaluate", folder, "--recipe", "entropy-forest", "--json").lines
    assert scores == train(folder).lines[0]["cross_validation"]
    assert (scores["held_out"], scores["folds"], scores["count"]) == ("recordings", 3, 24)


@pytest.mark.parametrize(
    ("change", "cause"), [({"rate_hz": 48_000}, "48000 Hz"), ({"feature_version": 99}, "version 99")]
)
def test_evaluate_refuses_a_model_that_does_not_fit(train, run, folder, tmp_path, monkeypatch, change, cause):
    train(folder)
    model = load_model(tmp_path / "site.pdmodel")
    with monkeypatch.context() as patch:
        patch.setattr("pdwatch.models.file._assemble", lambda *_: None)
        save_model(tmp_path / "other", model.manifest.model_copy(update=change), model.classifier.graph)
    assert cause in run("evaluate", folder, "--model", tmp_path / "other", expect=1).err


def test_a_model_says_whether_it_denoises_and_classify_follows_it(train, run, folder, tmp_path):
    model, recording = tmp_path / "site.pdmodel", folder / "random_noise/0.wav"
    seen = []
    for options, gate_db in ([], None), (["--gate-db", 5], 5), (["--denoise"], 15):
        assert train(folder, *options).lines[0]["denoise_below_db"] == gate_db
        results = run("classify", recording, "--model", model, "--json").lines
        assert {result["label"] for result in results} == {"random_noise"}
        seen.append(results[0]["features"])
    assert seen[0] == seen[1] != seen[2]
    shown = run("model", "show", model).out
    assert "PAPR is under 15 dB" in shown and "recordings held out" in shown and "harmless" in shown


def test_the_gate_search_denoises_each_window_once_and_long_folders_are_thinned(
    train, folder, tmp_path, monkeypatch
):
    calls, alif_tv = [], features.alif_tv
    monkeypatch.setattr(features, "alif_tv", lambda row: calls.append(row.tobytes()) or alif_tv(row))
    monkeypatch.setattr(course, "DENOISED_WINDOWS", 12)
    train(folder, "--search-gate")
    manifest = load_model(tmp_path / "site.pdmodel").manifest
    assert manifest.scores["examples"] == {"pd": 6, "random_noise": 6}
    assert len(calls) == len(set(calls)) >= 6
    assert list(manifest.scores["gate_search"]) == [str(gate_db) for gate_db in range(10, 21)]
    assert manifest.denoise_below_db in GATES_DB


@pytest.mark.parametrize("gate_db", [None, 10.0, 15.0, 20.0])
def test_the_search_sees_the_features_that_the_service_will(gate_db):
    rows = np.float32([sound(kind, 0, windows=1) for kind in ("tone", "hiss", "pulses")])
    entropy = feature_set("entropy")
    both = Examples(BothWays(entropy)(rows), np.array(list("abc")), np.arange(3))
    np.testing.assert_array_equal(at_gate(both, gate_db).features, Extractor(entropy, gate_db)(rows).features)


@pytest.mark.parametrize("recipe", ["entropy-svm", "entropy-forest"])
def test_the_search_finds_the_only_good_gate(recipe):
    """Windows at 11.5 dB show their class only denoised, and those at 12.5 dB only as heard."""
    index = np.arange(160)
    is_b, noisy, noise = index % 2, index // 2 % 2, np.random.default_rng(0).normal(5, 1, (2, 160))
    heard, denoised = np.where(noisy, noise[0], is_b), np.where(noisy, is_b, noise[1])
    both = Examples(np.column_stack([12.5 - noisy, heard, denoised]), np.array(["a", "b"])[is_b], index // 8)
    gate_db, merits = search_gate(recipes()[recipe].quick_fit, both, grouped_folds(both, 2), 0, Progress())
    assert gate_db == 12 and merits[12] == 1 > merits[15]


def test_simulated_recordings_are_seeded_and_overwrite_nothing(run, tmp_path):
    def simulate(name, *options, expect=0):
        run(
            "simulate", "recordings", tmp_path / name, "--sites", 2, "--seconds", 0.5, *options, expect=expect
        )
        return {
            path.relative_to(tmp_path / name): path.read_bytes() for path in (tmp_path / name).rglob("*.wav")
        }

    first = simulate("a")
    assert len(set(first.values())) == 8 * 2 * 2
    assert simulate("b", "--label", "PD").items() < first.items()
    assert not set(simulate("c", "--seed", 1).values()) & set(first.values())
    assert simulate("a", "--takes", 3, expect=2) == first
    assert not simulate("d", "--label", "cavity", expect=2)


def test_the_paper_is_reproduced_table_by_table(run, small_recipes, monkeypatch):
    monkeypatch.setattr(entropy_paper, "OTHER_SITES", 1)
    # The SVM's export is most of the time, and other tests cover it.
    forest = recipes()["entropy-forest"]
    monkeypatch.setattr(entropy_paper, "RECIPES", (replace(forest, name="first"), forest))
    outcomes = entropy_paper.reproduce(4, 2, 0, Progress())
    found = {(one.experiment, one.denoised): one for one in outcomes if one.recipe == "first"}
    assert set(entropy_paper.PUBLISHED) < set(found)
    assert found[2, True].scores.classes == (
        "arcing",
        "data_modulation",
        "micro_sparking",
        "pd",
        "random_noise",
    )
    for experiment in entropy_paper.ACROSS_SITES:
        assert found[experiment, False].scores.confusion.sum() == 30 * 4
    held_out = found["each_site_held_out", False].scores
    assert held_out.recalls[held_out.classes.index("arcing")] == 0, "only site 2 has arcing"
    assert held_out.accuracy < found["pooled", False].scores.accuracy

    monkeypatch.setattr(entropy_paper, "reproduce", lambda *_: outcomes)
    pooled = f"{100 * found['pooled', True].scores.accuracy:.0f}"
    assert f"{pooled} / {pooled} (91 / 66)" in run("reproduce", "entropy-paper").out
