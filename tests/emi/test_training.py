import numpy as np
import pytest

from pdwatch.features.sets import feature_set
from pdwatch.labels import UNKNOWN
from pdwatch.models.file import load_model
from pdwatch.training.estimators.networks import calibration_error, temperature
from pdwatch.training.progress import Progress
from pdwatch.training.recipes import Examples, recipes
from pdwatch.training.shipped.emi_model import build_emi_model
from tests.emi import trials
from tests.emi.plain_simulator import CLASSES, strange_sounds
from tests.support import pdwatch


def features(windows):
    return feature_set("emi").extract(windows).features


def examples(labels, count, seed, one_recording=False):
    rows = features(np.concatenate([trials.plain_windows(label, count, seed) for label in labels]))
    groups = np.arange(len(rows)) // (count if one_recording else 1)
    return Examples(rows, np.repeat(labels, count), groups)


@pytest.mark.parametrize("one_recording", [False, True])
def test_the_recipe_learns_two_classes_from_a_dozen_windows(one_recording):
    classifier = recipes()["emi"].fit(examples(["pd", "random_noise"], 12, 1, one_recording), 0)
    unseen = examples(["pd", "random_noise"], 40, 2)
    labels, confidences = classifier.classify(unseen.features)
    assert np.mean(labels == unseen.labels) >= 0.95
    assert 0.8 < np.mean(confidences) < 0.995
    assert set(
        classifier.classify(features(strange_sounds(np.random.default_rng(0), 4)["square wave"]))[0]
    ) == {UNKNOWN}


def test_the_recipe_takes_two_windows_a_class_and_repeats_itself():
    few = examples(["exciter", "corona", "arcing"], 2, 1, one_recording=True)
    classifier = recipes()["emi"].fit(few, 3)
    assert classifier.classify(few.features)[0] == few.labels.tolist()
    assert classifier.graph == recipes()["emi"].fit(few, 3).graph


def test_the_recipe_is_calibrated():
    classifier = recipes()["emi"].fit(examples(CLASSES, 25, 1), 0)
    unseen = examples(CLASSES, 50, 2)
    labels, confidences = map(np.array, classifier.classify(unseen.features))
    named = labels != UNKNOWN
    assert np.mean(labels == unseen.labels) > 0.9
    assert calibration_error(confidences[named], (labels == unseen.labels)[named]) < 0.05


def test_temperature_recovers_a_known_overconfidence():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 2, (5000, 4))
    truth = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    assert temperature(3 * scores, truth) == pytest.approx(3, rel=0.05)


def test_calibration_error_of_a_known_case():
    confidences, right = np.array([0.95, 0.95, 0.55, 0.55]), np.array([True, False, True, False])
    assert calibration_error(confidences, right) == pytest.approx((0.45 + 0.05) / 2)


def test_training_on_real_recordings_holds_on_later_ones(shared_data, tmp_path):
    model, later = trials.trained_on_earlier(shared_data / "acoustic", tmp_path)
    assert (
        np.mean([got == name for name, files in later.items() for got in trials.file_labels(files, model)])
        >= 0.98
    )


def test_the_command_rebuilds_the_same_model_from_the_same_seed(tmp_path):
    done = pdwatch("reproduce", "emi-model", "--windows", 1500, "--seed", 4, "--out", tmp_path / "a.pdmodel")
    model = build_emi_model(tmp_path / "b.pdmodel", 1500, 4, Progress())
    assert model.id in done.stdout
    assert (tmp_path / "a.pdmodel").read_bytes() == (tmp_path / "b.pdmodel").read_bytes()
    assert load_model(tmp_path / "a.pdmodel").manifest.scores["accuracy"] > 0.5


def test_the_command_refuses_a_missing_folder_before_it_works(tmp_path):
    done = pdwatch("reproduce", "emi-model", "--out", tmp_path / "absent" / "a.pdmodel", expect=2)
    assert "absent" in done.stderr
