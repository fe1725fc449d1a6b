import math
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from pdwatch.errors import ModelError
from pdwatch.models.file import SHIPPED, load_model, save_model
from pdwatch.models.opinion import summarise, traits
from pdwatch.pipeline.audio import AudioAnalyser
from pdwatch_drivers.source import Block, Tuning
from tests.benchmarks.campaign import signals
from tests.emi import trials
from tests.signals import audio


def sceptic():
    """The shipped model, with a second opinion that disputes whatever it is asked about."""
    return replace(trials.shipped(), opinion=replace(trials.shipped().opinion, min_log_odds=math.inf))


def disputed(analyser, samples, tuning=None):
    return [
        each.measures["disputed"] for each in analyser.feed(Block(samples[:, None], 24_000, tuning=tuning))
    ]


@pytest.mark.parametrize(
    ("seed", "seconds", "mistaken_for"), [(141, 60, "arcing"), (381, 90, "arcing"), (185, 90, "pd")]
)
def test_a_healthy_source_that_passes_for_a_fault_raises_no_alarm(seed, seconds, mistaken_for):
    alone, _ = signals.healthy_plant(seed, seconds, second_opinion=False)
    assert [event["label"] for event in alone] == [mistaken_for]
    assert signals.healthy_plant(seed, seconds)[0] == []


def test_a_dispute_that_lasts_is_not_health():
    (event,), _ = signals.healthy_plant(141, 310)
    assert (event["rule"], event["label"], event["priority"]) == ("unknown", "unknown", "low")


@pytest.mark.parametrize(("label", "windows"), [("pd", 17), ("arcing", 22)])
@pytest.mark.parametrize("hop", [4000, 1000])
def test_a_fault_that_lasts_four_seconds_is_beyond_dispute(label, windows, hop):
    analyser = AudioAnalyser(sceptic(), hop)
    assert set(disputed(analyser, audio(4, "random_noise"))) == {False}
    verdicts = disputed(analyser, audio(6, label))
    assert sum(verdicts) * hop / 4000 == pytest.approx(windows, abs=1.5)
    assert not any(verdicts[-len(verdicts) // 4 :])


def test_each_frequency_and_each_model_has_a_context_of_its_own():
    analyser, quiet, noisy = AudioAnalyser(sceptic()), Tuning(1e6), Tuning(2e6)
    disputed(analyser, audio(4, "random_noise"), quiet)
    assert not any(disputed(analyser, audio(1, "pd"), noisy))
    assert all(disputed(analyser, audio(1, "pd"), quiet))
    analyser.model = sceptic()
    assert disputed(analyser, audio(1, "pd"), quiet) == [False] * 6
    analyser.model = replace(trials.shipped(), opinion=None)
    assert disputed(analyser, audio(1, "pd"), quiet) == [None] * 6


def test_it_ignores_gain_and_hears_a_window_that_stands_out():
    model, windows = trials.shipped(), audio(2, "arcing").reshape(-1, 4000)

    def summary(gains):
        found = model.extractor(windows * np.float32(gains))
        return summarise(traits(found), model.classifier.probabilities(found.features), np.arange(8) < 4)

    assert summary(1 / 64) == pytest.approx(summary(1), abs=1e-2)
    louder = summary([[1]] * 11 + [[4]]) - summary(1)
    assert louder[-4:-1] == pytest.approx([20 * math.log10(4) * 11 / 12] * 3, abs=1e-2)


def test_a_model_whose_second_opinion_is_missing_or_changed_is_refused(tmp_path):
    model = trials.shipped()
    with zipfile.ZipFile(SHIPPED["audio"]) as whole, zipfile.ZipFile(tmp_path / "cut", "w") as cut:
        for name in "manifest.json", "graph.onnx":
            cut.writestr(name, whole.read(name))
    with pytest.raises(ModelError, match="damaged"):
        load_model(tmp_path / "cut")
    stated = model.manifest.opinion
    other = stated.model_copy(update={"test_log_odds": tuple(each + 1 for each in stated.test_log_odds)})
    graphs = model.classifier.graph, model.opinion.classifier.graph
    with pytest.raises(ModelError, match="test vectors"):
        save_model(tmp_path / "other", model.manifest.model_copy(update={"opinion": other}), *graphs)
