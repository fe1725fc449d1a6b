"""Files saved by real scopes."""

import json

import numpy as np
import pytest

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.waveforms import trc
from pdwatch_drivers.waveforms.files import read_waveform


def test_every_file_matches_its_expected_values(shared_data):
    folder = shared_data / "scope-files"
    expected = json.loads((folder / "expected.json").read_text())
    assert {path.name for path in folder.iterdir()} == {*expected, "expected.json"}
    for name, facts in expected.items():
        if "mean" not in facts:
            with pytest.raises(SourceError, match=r"truncated.*804,346 bytes and holds 346"):
                read_waveform(folder / name)
            continue
        waveform = read_waveform(folder / name)
        volts = waveform.volts
        assert volts.shape == (facts["segments"], facts["points_per_segment"]), name
        assert waveform.interval_s == pytest.approx(facts["sample_interval"], rel=1e-9, abs=0), name
        found = [*volts[0, :3], volts.min(), volts.max(), volts.mean(dtype=np.float64)]
        wanted = [*facts["first_3_volts"], facts["min"], facts["max"], facts["mean"]]
        float32_step = float(np.spacing(np.abs(volts).max()))
        assert found == pytest.approx(wanted, rel=1e-6, abs=float32_step), name
        if "template" in facts:
            described = trc.find_traces((folder / name).read_bytes())[0].descriptor
            assert described.start_s == facts["horiz_offset"], name
            assert "{}-{:02}-{:02}T{:02}:{:02}:{:012.9f}".format(*described.stamp) == facts["trigger_time"]
            assert waveform.clipped.any() == (facts["code_min"] == -32768 or facts["code_max"] == 32512), name


def test_sequences_keep_their_trigger_times(shared_data):
    text = read_waveform(shared_data / "scope-files" / "lecroy_ws4054hd_seq2.csv")
    assert text.trigger_offsets_s.tolist() == [0, 0.000999964]
    path = shared_data / "scope-files" / "wr64xia_seq20.trc"
    stored = np.frombuffer(path.read_bytes(), "<f8", 40, 11 + 346)[::2]
    assert np.array_equal(read_waveform(path).trigger_offsets_s, stored)


def test_the_rate_is_the_nominal_one(shared_data):
    assert read_waveform(shared_data / "scope-files" / "wr104xia_5gs_pos.trc").capture().rate_hz == 5e9


def test_other_channels(shared_data):
    waveform = read_waveform(shared_data / "scope-files" / "rigol_ds1054z_4ch.csv", channel=2)
    assert (waveform.channels, waveform.volts[0, 0]) == (4, np.float32(0.96))


def test_tables_and_columns_without_a_heading(shared_data):
    for path in sorted(shared_data.glob("pulses/*/waveform.csv")):
        assert np.array_equal(read_waveform(path, 1e8).volts, np.loadtxt(path).astype(np.float32))
    for path in sorted(shared_data.glob("scope-4defect/*/*.txt"))[::20]:
        assert np.array_equal(read_waveform(path, 1e6).volts[0], np.loadtxt(path).astype(np.float32))
