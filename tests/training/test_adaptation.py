"""`--adapt`: the site's word wins on what it recorded, and the shipped model keeps the rest."""

import numpy as np
import pytest
import soundfile

from pdwatch.labels import RULES
from pdwatch.models.file import SHIPPED, load_model
from pdwatch.pipeline.fitting import Models
from pdwatch.training import rehearsal
from pdwatch.training.scores import predict
from pdwatch.training.simulation import RECORDINGS, SimulatedSite
from pdwatch_drivers.simulated.emi import sites
from pdwatch_drivers.simulated.emi.chain import ChainDesign

SITE = sites.Site(11, 50.0, ChainDesign(), plain=True)


def heard(label, seed, windows=12):
    return sites.record(SITE, label, windows / 6, np.random.default_rng(seed)).reshape(windows, -1)


def answers(model, rows):
    return np.array(predict(model.classifier, model.extractor(rows).features))


@pytest.fixture
def adapt(run, tmp_path, monkeypatch):
    monkeypatch.setattr(rehearsal, "SITES", 30)

    def adapt(folder, signal="audio"):
        done = run("train", folder, "--out", tmp_path / "site.pdmodel", "--adapt")
        assert ("no second opinion" in done.err) == (signal == "audio")
        return Models().for_alarms(signal, tmp_path / "site.pdmodel"), load_model(SHIPPED[signal])

    return adapt


def assert_keeps(adapted, shipped, signal, labels):
    for label in labels:
        rows = np.concatenate([SimulatedSite(0, 0, number).rows(signal, label, 2) for number in range(15)])
        right = answers(shipped, rows) == label
        assert right.sum() >= 15
        assert np.mean(answers(adapted, rows)[right] == label) >= 0.9, label


@pytest.mark.parametrize(
    "taught", [{"process_noise": "micro_sparking"}, {"healthy": "random_noise", "Slot Discharge": "pd"}]
)
def test_a_site_teaches_one_or_two_classes_and_loses_none(adapt, tmp_path, taught):
    """In the first case the site has a harmless machine that sounds just like a fault."""
    for name, source in taught.items():
        (tmp_path / "in" / name).mkdir(parents=True)
        for seed in range(2):
            soundfile.write(
                tmp_path / "in" / name / f"{seed}.wav", heard(source, seed).ravel(), 24_000, "PCM_24"
            )
    adapted, shipped = adapt(tmp_path / "in")
    assert adapted.manifest.origin == "adapted"
    assert set(adapted.manifest.classes) == {*RULES["audio"], *taught}

    for name, source in taught.items():
        assert name not in answers(shipped, heard(source, 9))
        assert np.mean(answers(adapted, heard(source, 9)) == name) >= 0.9
    others = sorted(set(RULES["audio"]) - set(taught.values()))
    for label in others:
        here = heard(label, 9)
        right = answers(shipped, here) == label
        assert (answers(adapted, here)[right] == label).all(), label
    assert_keeps(adapted, shipped, "audio", set(others) - set(taught))

    # A fault that starts later is heard over the harmless sound that the model was taught.
    background = heard(next(iter(taught.values())), 10)
    mixed = rehearsal.overlay(heard("arcing", 10), background, np.random.default_rng(0))
    found = answers(shipped, mixed) == "arcing"
    assert found.any() and (answers(adapted, mixed)[found] == "arcing").all()

    strange = shipped.extractor(background).features + 1000
    assert set(predict(adapted.classifier, strange)) == {"unknown"}


def test_teaching_a_class_does_not_replace_what_the_shipped_model_knows_of_it(adapt, run, tmp_path):
    run("simulate", "recordings", tmp_path / "in", "--sites", 1, "--takes", 1, "--seconds", 3)
    assert_keeps(*adapt(tmp_path / "in"), "audio", RULES["audio"])


def test_the_uhf_model_adapts_too(adapt, run, tmp_path):
    run(
        "simulate",
        "recordings",
        tmp_path / "in",
        "--captures",
        30,
        "--sites",
        1,
        "--takes",
        1,
        "--label",
        "floating",
    )
    (tmp_path / "in/floating").rename(tmp_path / "in/free particle")
    adapted, shipped = adapt(tmp_path / "in", "captures")
    later = SimulatedSite(RECORDINGS, 0, 1).capture("floating", 30, take=5).volts
    assert np.mean(answers(adapted, later) == "free particle") >= 0.8
    assert_keeps(adapted, shipped, "captures", ["cavity", "corona", "noise"])
