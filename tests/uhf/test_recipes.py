import re

import numpy as np
import pytest

from pdwatch.features.extractor import Extractor
from pdwatch.features.sets import feature_set
from pdwatch.pipeline.captures import CaptureAnalyser
from pdwatch.training.packaging import write_model
from pdwatch.training.recipes import recipes
from pdwatch.training.recipes.uhf_paper import learner, train
from pdwatch.training.scores import predict
from pdwatch.training.shipped.uhf_simulation import examples_of, held_out_batches
from pdwatch_drivers.simulated import uhf
from tests.support import json_lines, pdwatch
from tests.uhf.captures import capture_of

pytestmark = pytest.mark.usefixtures("brief")

PAPERS = [f"uhf-{name}-{bagging}" for name in ("bpnn", "svm") for bagging in ("iba", "ba", "nba")]
TWO = ("floating", "surface")


def one_site(features, **options):
    return examples_of(held_out_batches(1, 0, **options), feature_set(features))


@pytest.mark.parametrize("name", ["uhf", *PAPERS])
def test_each_recipe_makes_a_model_that_the_service_runs(name, tmp_path):
    recipe = recipes()[name]
    examples = one_site(recipe.feature_set, each=24)
    model = write_model(
        tmp_path / "site.pdmodel",
        recipe.fit(examples, 0),
        examples,
        name="site",
        recipe=name,
        origin="recordings",
        extractor=Extractor(feature_set(recipe.feature_set)),
        rate_hz=uhf.RATE_HZ,
        rules={},
        scores={},
    )
    later = list(held_out_batches(1, 0, each=25))[1:]
    results = [(CaptureAnalyser(model).feed(capture_of(rows)), label) for rows, label, _ in later]
    assert np.mean([result.label == label for own, label in results for result in own]) > 0.85
    assert results[0][0][0].measures["peak_v"] > 0.1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["uhf", "uhf-svm-nba", "uhf-svm-iba", "uhf-bpnn-nba"])
def test_two_classes_of_two_records_are_enough(name):
    recipe = recipes()[name]
    examples = one_site(recipe.feature_set, kinds=TWO, each=2)
    assert predict(recipe.fit(examples, 0), examples.features) == examples.labels.tolist()


def test_the_exported_vote_is_the_estimators():
    examples = one_site("packets", each=8, noise_v=0.2)
    estimator = train(learner("bpnn", examples, 0), "iba", examples, 0)
    assert [weights.shape for weights in estimator.estimators_[0][-1].coefs_] == [(32, 64), (64, 4)]
    votes = recipes()["uhf-bpnn-iba"].fit(examples, 0).probabilities(examples.features)
    np.testing.assert_allclose(votes, estimator.predict_proba(examples.features), atol=1e-6)


def test_a_site_model_holds_at_another_record_length_and_knows_what_it_has_not_seen():
    classifier = recipes()["uhf"].fit(one_site("wide", each=30), 0)
    longer = one_site("wide", each=15, points=20_000)
    assert np.mean(predict(classifier, longer.features) == longer.labels) > 0.85
    others = one_site("wide", kinds=("noise", "sine", "step", "clock", "laser"))
    assert set(predict(classifier, others.features)) == {"unknown"}


def test_training_on_real_records_names_the_later_ones(shared_data, tmp_path):
    for folder in (shared_data / "scope-4defect").iterdir():
        files = sorted(folder.iterdir(), key=lambda path: int(re.sub(r"\D", "", path.stem)))
        for at, path in enumerate(files):
            place = tmp_path / ("early" if at < len(files) / 2 else "late") / folder.name
            place.mkdir(parents=True, exist_ok=True)
            (place / path.name).symlink_to(path)
    model = tmp_path / "site.pdmodel"
    pdwatch("train", tmp_path / "early", "--out", model, "--rate", "1e6")
    lines = json_lines(
        pdwatch("classify", tmp_path / "late", "--model", model, "--rate", "1e6", "--json").stdout
    )
    assert len(lines) == 65
    assert np.mean([line["label"] == line["file"].split("/")[-2] for line in lines]) >= 0.98
