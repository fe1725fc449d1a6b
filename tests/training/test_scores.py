import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.ensemble import ExtraTreesClassifier

from pdwatch.training.estimators.graphs import forest_vote
from pdwatch.training.recipes import MIN_ROWS, Examples
from pdwatch.training.scores import alarm_shares, cross_validate, grouped_folds, score
from tests.training.sounds import blobs


def test_figures_equal_scikit_learns_with_unknown_counted_wrong():
    rng = np.random.default_rng(0)
    truth = rng.choice(["a", "b", "c"], 300, p=[0.6, 0.3, 0.1])
    answers = np.where(rng.random(300) < 0.6, truth, rng.choice(["a", "b", "z", "unknown"], 300))
    scores = score(truth, answers)
    expected = metrics.precision_recall_fscore_support(
        truth, answers, labels=["a", "b", "c"], average="macro"
    )
    assert (scores.precision, scores.recall, scores.f_measure) == pytest.approx(expected[:3])
    assert scores.accuracy == metrics.accuracy_score(truth, answers)
    assert scores.answers == ("a", "b", "c", "z", "unknown")
    matrix = metrics.confusion_matrix(truth, answers, labels=scores.answers)
    np.testing.assert_array_equal(scores.confusion, matrix[:3])


def test_a_class_never_answered_has_no_precision():
    assert score(["a", "b"], ["a", "a"]).as_dict()["classes"]["b"]["precision"] is None


def test_alarm_shares_go_by_rule_and_not_by_name():
    scores = score(["void"] * 4 + ["healthy"] * 2, ["pd", "arcing", "unknown", "exciter", "pd", "unknown"])
    rules = {"void": "discharge", "pd": "discharge", "arcing": "arcing", "exciter": "harmless"}
    assert alarm_shares(scores, rules) == {"faults_found": 0.5, "false_alarms": None}
    assert alarm_shares(scores, rules | {"healthy": "harmless"})["false_alarms"] == 0.5


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 8)), min_size=1, max_size=60))
def test_folds_part_no_group_and_starve_no_class(rows):
    labels, groups = map(np.array, zip(*rows, strict=True))
    folds = grouped_folds(Examples(np.zeros((len(rows), 1)), labels, groups))
    assert np.all(np.sum(folds, axis=0) <= 1)
    for held in folds:
        assert not set(groups[held]) & set(groups[~held])
        assert all((labels[~held] == label).sum() >= MIN_ROWS for label in labels[held])


def test_folds_spread_each_class_and_test_every_row():
    examples = blobs(classes=3, rows=300)
    folds = grouped_folds(examples)
    assert [np.unique(examples.labels[held], return_counts=True)[1].tolist() for held in folds] == [
        [20] * 3
    ] * 5


def test_a_classifier_that_only_recognises_recordings_scores_by_chance():
    rng = np.random.default_rng(0)
    groups = np.arange(400) // 10
    features = rng.normal(size=(40, 4))[groups] + rng.normal(0, 0.01, (400, 4))
    labels = np.array(["a", "b"])[groups % 2]

    def fit(examples, seed):
        return forest_vote(ExtraTreesClassifier(5, random_state=seed).fit(examples.features, examples.labels))

    dealt, grouped = Examples(features, labels, np.arange(400)), Examples(features, labels, groups)
    assert cross_validate(fit, dealt, grouped_folds(dealt)).accuracy > 0.95
    assert cross_validate(fit, grouped, grouped_folds(grouped)).accuracy < 0.7
