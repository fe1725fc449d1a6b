import numpy as np
import pytest

from pdwatch.models.file import load_model
from pdwatch.pipeline.captures import CaptureAnalyser
from pdwatch.training.progress import Progress
from pdwatch.training.scores import predict
from pdwatch.training.shipped.uhf_model import build_uhf_model
from pdwatch.training.shipped.uhf_simulation import examples_of, held_out_batches
from pdwatch_drivers.simulated import uhf
from pdwatch_drivers.waveforms.files import read_waveform
from tests.support import json_lines, pdwatch
from tests.uhf.captures import capture_of
from tests.uhf.strangers import DISCHARGES, HARMLESS, strangers


def answers(model, sites, **conditions):
    examples = examples_of(held_out_batches(sites, 7, **conditions), model.extractor.feature_set)
    return np.array(predict(model.classifier, examples.features)), examples.labels


def share_named(model, records):
    analyser = CaptureAnalyser(model)
    return np.mean([analyser.feed(capture_of(x))[0].label in uhf.DEFECTS for x in records])


def test_it_says_where_it_comes_from(shipped):
    assert (shipped.manifest.origin, shipped.manifest.rate_hz) == ("simulation", 5e9)
    assert set(shipped.manifest.classes) == {*uhf.DEFECTS, "noise"}
    assert not shipped.manifest.unplaced_classes


def test_accuracy_on_held_out_sites_falls_as_noise_rises(shipped):
    scores = [
        np.mean(np.equal(*answers(shipped, 100, noise_v=noise_v))) for noise_v in (0.03, 0.06, 0.1, 0.3)
    ]
    assert scores[0] > 0.85
    assert scores == sorted(scores, reverse=True)
    assert scores[-1] < 0.5


@pytest.mark.parametrize(("points", "sites"), [(500, 60), (1002, 60), (20_000, 20), (2_000_000, 1)])
def test_discharges_are_told_from_the_rest_at_any_length(shipped, points, sites):
    labels, truth = answers(
        shipped, sites, kinds=(*uhf.DEFECTS, "interference", "noise"), each=1, points=points
    )
    assert np.mean(np.isin(labels, list(uhf.DEFECTS)) == (truth != "noise")) > 0.98


def test_gain_offset_and_polarity_change_no_answer(shipped):
    volts = np.concatenate([rows for rows, _, _ in held_out_batches(4, 7)])
    expected = shipped.classifier.probabilities(shipped.extractor(volts).features)
    for same in (volts * 1e-4, volts * -1000, volts + 5):
        found = shipped.classifier.probabilities(shipped.extractor(same).features)
        np.testing.assert_allclose(found, expected, atol=0.01)


@pytest.mark.parametrize("name", HARMLESS)
def test_bench_signals_get_no_defects_name(shipped, name):
    assert share_named(shipped, strangers(HARMLESS[name], 40)) == 0


@pytest.mark.parametrize("name", DISCHARGES)
def test_textbook_discharges_get_one(shipped, name):
    assert share_named(shipped, strangers(DISCHARGES[name], 60)) > 0.9


@pytest.mark.parametrize(
    "name", ["wr104xia_5gs_pos.trc", "wr104xia_5gs_zoom.trc", "lecroy_wr104xia_5gs_comma.txt"]
)
def test_real_traces_and_their_parts_get_no_defects_name(shipped, shared_data, name):
    capture = read_waveform(shared_data / "scope-files" / name).capture()
    assert [result.label for result in CaptureAnalyser(shipped).feed(capture)] in (["noise"], ["unknown"])
    assert share_named(shipped, capture.volts[0, :50_000].reshape(-1, 1000)) == 0


def test_the_command_rebuilds_the_same_model_from_a_seed_and_leaves_the_shipped_one(tmp_path):
    (line,) = json_lines(pdwatch("reproduce", "uhf-model", "--sites=40", "--json", cwd=tmp_path).stdout)
    assert (
        line["model"]
        == load_model(tmp_path / "uhf.pdmodel").id
        == build_uhf_model(tmp_path / "b", 40, 0, Progress()).id
    )
