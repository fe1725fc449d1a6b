import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pdwatch.errors import ModelError
from pdwatch.training.estimators.graphs import export, forest_vote, majority_vote
from pdwatch.training.estimators.novelty import with_novelty
from pdwatch.training.recipes import Examples, entropy, recipes
from pdwatch.training.scores import predict, score
from tests.training.sounds import blobs


def logistic(examples):
    return make_pipeline(StandardScaler(), LogisticRegression()).fit(examples.features, examples.labels)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_graph_gives_the_probabilities_of_its_estimator(classes):
    examples = blobs(classes, apart=1)
    estimator = logistic(examples)
    fresh = blobs(classes, apart=1, seed=1).features
    found = export(estimator, examples.features).probabilities(fresh)
    np.testing.assert_allclose(found, estimator.predict_proba(fresh), atol=1e-5)


def test_a_graph_that_disagrees_with_its_estimator_is_refused():
    examples = blobs()
    estimator = LogisticRegression().fit(examples.features, examples.labels)
    estimator.predict_proba = lambda rows: np.full((len(rows), 3), 1 / 3)
    with pytest.raises(ModelError, match="does not give the answers"):
        export(estimator, examples.features)


@pytest.mark.parametrize("by_index", [False, True])
def test_members_vote_even_if_one_lacks_a_class(by_index):
    examples = blobs(apart=1)
    names, indices = np.unique(examples.labels, return_inverse=True)
    targets = indices if by_index else examples.labels
    parts = slice(0, None, 2), slice(1, None, 2), slice(40, None)
    members = [SVC().fit(examples.features[part], targets[part]) for part in parts]
    votes = [member.predict(examples.features)[:, np.newaxis] == np.unique(targets) for member in members]
    found = majority_vote(members, names).probabilities(examples.features)
    np.testing.assert_allclose(found, np.mean(votes, axis=0), atol=1e-6)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_forest_counts_votes_and_does_not_average_leaves(classes):
    examples = blobs(classes, apart=0.5)
    forest = RandomForestClassifier(25, max_depth=2, random_state=0).fit(examples.features, examples.labels)
    votes = [
        tree.predict(examples.features)[:, np.newaxis] == np.arange(classes) for tree in forest.estimators_
    ]
    found = forest_vote(forest).probabilities(examples.features)
    np.testing.assert_allclose(found, np.mean(votes, axis=0), atol=1e-6)
    assert np.abs(found - forest.predict_proba(examples.features)).max() > 0.1


def test_strange_input_is_unknown_and_a_modest_shift_is_not():
    examples = blobs(features=12)
    examples.features[:, 0] = 0.5
    examples.features[:, 1] = np.random.default_rng(0).normal(0, 1e-3, 120)
    classifier = export(logistic(blobs(features=12)), examples.features)
    guarded = with_novelty(classifier, examples)
    shifted = examples.features + 1.5
    shifted[:, 1] = 0.004
    assert "unknown" not in predict(guarded, shifted)
    assert set(predict(guarded, examples.features + 40)) == {"unknown"}
    np.testing.assert_array_equal(guarded.probabilities(shifted), classifier.probabilities(shifted))


@pytest.mark.parametrize("name", ["entropy-svm", "entropy-forest"])
def test_a_recipe_learns_and_gives_the_same_bytes_twice(name):
    fit = recipes()[name].fit
    classifier = fit(blobs(), 3)
    fresh = blobs(seed=1)
    assert score(fresh.labels, predict(classifier, fresh.features)).accuracy > 0.95
    assert fit(blobs(), 3).graph == classifier.graph


@pytest.mark.parametrize("name", ["entropy-svm", "entropy-forest"])
def test_a_recipe_takes_two_rows_of_one_recording_a_class(name, small_recipes):
    examples = blobs(2, rows=4, apart=20)
    assert predict(recipes()[name].fit(examples, 0), examples.features) == ["a", "a", "b", "b"]


def test_the_grid_search_leaves_the_linear_kernel_for_a_ring(monkeypatch):
    monkeypatch.setattr(entropy, "SVM_GRID", entropy.SVM_GRID[1::-1])
    points = np.random.default_rng(0).normal(size=(150, 2))
    ring = Examples(points, np.where(np.hypot(*points.T) > 1.1, "out", "in"), np.arange(150) // 10)
    assert entropy.search_svm(ring, 0)["kernel"] == "rbf"
    assert entropy.search_svm(blobs(apart=9), 0)["kernel"] == "linear"
