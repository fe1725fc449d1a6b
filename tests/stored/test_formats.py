"""What a site stored with an earlier format still opens. Each numbered folder was written by its version.

Never change such a folder: add the next one, with only the formats that changed. Signals are simulated.
"""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from pdwatch.models.file import load_model
from pdwatch.models.opinion import summarise, traits
from tests.service.harness import Site
from tests.support import json_lines, pdwatch

STORED = Path(__file__).parent
each_version = pytest.mark.parametrize(
    "stored", sorted(path.parent for path in STORED.glob("*/journal.sqlite")), ids=lambda folder: folder.name
)


@each_version
@pytest.mark.parametrize(
    ("signal", "model", "results"),
    [("evidence", "audio.pdmodel", "evidence.jsonl"), ("captures.trc", "captures.pdmodel", "captures.jsonl")],
)
def test_a_stored_model_sees_the_same_features_in_a_stored_signal(stored, signal, model, results):
    now = json_lines(pdwatch("classify", stored / signal, "--model", stored / model, "--json").stdout)
    for line, then in zip(now, json_lines((stored / results).read_text()), strict=True):
        assert (line["label"], line["model"]) == (then["label"], then["model"])
        # Sums are ordered differently on another processor.
        assert line["features"] == pytest.approx(then["features"], rel=1e-2, abs=1e-2)


def test_a_stored_second_opinion_gets_the_same_summary_of_a_stored_signal():
    model = load_model(STORED / "2" / "audio.pdmodel")
    audio, _ = soundfile.read(next(STORED.glob("1/evidence/*/signal.wav")), dtype="float32")
    found = model.extractor(audio.reshape(-1, 4000))
    summary = summarise(
        traits(found), model.classifier.probabilities(found.features), np.array([False, True])
    )
    assert summary == pytest.approx(model.manifest.opinion.test_summaries[0], rel=1e-2, abs=1e-2)


@each_version
def test_the_service_takes_up_a_stored_configuration_journal_and_evidence(stored, tmp_path):
    site = Site(tmp_path, "")
    shutil.copytree(stored, tmp_path, dirs_exist_ok=True)
    shutil.copy(next(tmp_path.glob("evidence/*/signal.wav")), tmp_path / "pd.wav")
    site.config.write_text(re.sub(r'tcp://[^"]+', site.address, site.config.read_text()))
    with site:
        site.wait_for_health(label="pd")
        (alarm,) = site.snapshot()["alarms"]
    assert (alarm["id"], alarm["state"], alarm["note"]) == (1, "acknowledged", "Known since March")
    day = alarm["raised"][:10]
    site.command("report", "--from", day, "--to", day, "--zone", "UTC", "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Known since March" in page
    assert "missing" not in page
