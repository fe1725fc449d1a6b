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


def spliced(label, pattern, seconds):
    """Noise, with `label` in the windows that are `x` in the repeated pattern."""
    chosen = np.resize([mark == "x" for mark in pattern], 6 * seconds).repeat(4000)
    return np.where(chosen, audio(seconds, label), audio(seconds, "random_noise"))


@pytest.mark.parametrize(("seed", "mistaken_for"), [(141, "arcing"), (381, "arcing"), (185, "pd")])
def test_a_healthy_source_that_passes_for_a_fault_raises_only_the_low_alarm(seed, mistaken_for):
    alone, _ = signals.healthy_plant(seed, 90, second_opinion=False)
    assert [event["label"] for event in alone] == [mistaken_for]
    (event,), _ = signals.healthy_plant(seed, 330)
    assert (event["rule"], event["label"], event["priority"]) == ("unknown", "unknown", "low")


@pytest.mark.parametrize("hop", [4000, 1000])
def test_only_what_is_usual_for_the_source_is_open_to_dispute(hop):
    def share(label, pattern):
        results = AudioAnalyser(sceptic(), hop).feed(Block(spliced(label, pattern, 24)[:, None], 24_000))
        return np.mean(
            [each.measures["disputed"] for each in results if each.label == label and each.offset_s > 12]
        )

    assert share("arcing", "xx......") == 1
    assert share("arcing", "." * 96 + "x" * 24) < 0.2
    assert share("arcing", "x") == share("pd", "x" * 10 + "..") == 0


def test_each_frequency_and_each_model_has_a_context_of_its_own():
    analyser, quiet, noisy = AudioAnalyser(sceptic()), Tuning(1e6), Tuning(2e6)
    disputed(analyser, spliced("pd", "x.", 10), quiet)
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
