import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from pdwatch.training import ImprovedBaggingClassifier
from pdwatch.training.estimators.bagging import equal_width_bins, sample_information_entropy
from pdwatch.training.estimators.swarm import particle_swarm, tuned_svm


@parametrize_with_checks([ImprovedBaggingClassifier(n_estimators=5)])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def test_bins_and_entropy_of_a_worked_example():
    features = np.array([[0.0, 7, 10], [1, 7, 20], [2, 7, 30], [10, 7, 40]])
    assert equal_width_bins(features, 2).T.tolist() == [[0, 0, 0, 1], [0, 0, 0, 0], [0, 0, 1, 1]]
    common, rare, half = -0.75 * np.log(0.75), -0.25 * np.log(0.25), -0.5 * np.log(0.5)
    assert sample_information_entropy(features, 2) == pytest.approx([common + half] * 3 + [rare + half])


@pytest.mark.parametrize("weighting", ["entropy", "uniform"])
def test_samples_are_drawn_by_their_weight_within_each_class(weighting):
    features, labels = np.random.default_rng(0).exponential(size=(40, 1)), np.repeat(["a", "b"], [30, 10])
    bagging = ImprovedBaggingClassifier(
        DummyClassifier(), 20, max_samples=5000, weighting=weighting, random_state=0
    )
    counts = np.bincount(np.concatenate(bagging.fit(features, labels).estimators_samples_))
    weights = sample_information_entropy(features, 10) if weighting == "entropy" else np.ones(40)
    for own in (labels == "a", labels == "b"):
        assert counts[own] == pytest.approx(100_000 * weights[own] / weights[own].sum(), rel=0.1)


def test_the_papers_rounds_around_any_classifier():
    features = np.random.default_rng(0).normal(size=(240, 3)) + np.repeat([0, 5], 120)[:, np.newaxis]
    labels = np.repeat(["x", "y"], 120)
    bagging = ImprovedBaggingClassifier(KNeighborsClassifier(), bootstrap=False).fit(features, labels)
    assert [len(set(rows)) for rows in bagging.estimators_samples_] == [100] * 20
    assert bagging.predict([[0, 0, 0], [5, 5, 5]]).tolist() == ["x", "y"]


@pytest.mark.parametrize(
    "wrong",
    [{"n_estimators": 0}, {"n_bins": 2.5}, {"max_samples": 1.5}, {"max_samples": 0}, {"weighting": "?"}],
)
def test_wrong_parameters_are_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        ImprovedBaggingClassifier(**wrong).fit([[0], [1]], [0, 1])


def test_the_swarm_finds_a_peak_and_keeps_to_its_box():
    best = particle_swarm(
        lambda at: -np.square(at - [1.5, 9]).sum(), np.full(2, -5), np.full(2, 5), 0, steps=40
    )
    assert best == pytest.approx([1.5, 5], abs=0.05)


def test_the_swarm_finds_the_narrow_kernel_that_a_chequerboard_needs():
    features = np.random.default_rng(0).uniform(0, 3, (500, 2))
    labels = np.floor(features).sum(axis=1) % 2
    machine = tuned_svm(features[:200], labels[:200], 0).fit(features[:200], labels[:200])
    assert machine.score(features[200:], labels[200:]) > 0.85
