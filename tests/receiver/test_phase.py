from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr

from pdwatch.pipeline.audio import AudioAnalyser
from pdwatch.pipeline.pattern import count_pulses
from pdwatch.pipeline.phase.reference import Reference
from pdwatch_drivers.source import Block
from tests.receiver.drift import Mains, analyse, dwelling, phase_errors_deg, play
from tests.support import json_lines, pdwatch


def references(results):
    return [result.measures["phase_reference"] for result in results]


def test_phase_holds_for_ten_minutes_of_real_drift(model, shared_data):
    mains = Mains.recorded(shared_data / "mains" / "030.wav")
    blocks = list(play(mains, {"pd": 24}, 600))
    for reference, kind, limit_deg in (Reference(1), "absolute", 2), (None, "relative", 10):
        results = analyse(model, blocks, reference)
        assert references(results).count(kind) > 0.98 * 3600
        assert np.abs(phase_errors_deg(results, mains)).max() < limit_deg


@pytest.mark.parametrize(("label", "mains_hz"), [("pd", 60), ("exciter", 50), ("micro_sparking", 50)])
def test_a_relative_pattern_stays_still_from_dwell_to_dwell(model, label, mains_hz):
    mains = Mains.wandering(100, mains_hz)
    results = analyse(model, dwelling(play(mains, {label: 28}, 100), 6, 12))
    assert set(references(results[42:])) <= {"relative", None}
    assert references(results).count("relative") > 0.75 * len(results)
    assert np.abs(phase_errors_deg(results, mains)).max() < 10


def test_the_pattern_is_found_again_after_samples_are_lost_unnoticed(model):
    blocks = list(play(Mains.wandering(20), {"pd": 28}, 20))
    blocks[10] = replace(blocks[10], samples=blocks[10].samples[120:])
    results = analyse(model, blocks)
    before, after = (
        count_pulses(r.pulses for r in part).sum(axis=0) for part in (results[:60], results[63:])
    )
    assert np.corrcoef(before, after)[0, 1] > 0.8
    assert before.max() > 2.5 * before.mean()


def test_a_spell_of_arcing_does_not_turn_the_pattern(model):
    mains = Mains.wandering(30)
    results = analyse(
        model, play(mains, lambda s: {"pd": 26, **({"arcing": 34} if 10 <= s < 14 else {})}, 30)
    )
    assert set(references(results[-60:])) == {"relative"}
    assert np.abs(phase_errors_deg(results, mains)[-60:]).max() < 10


@pytest.mark.parametrize(("seed", "exciter_db", "pd_db"), [(4, 30, 24), (3, 20, 36)])
def test_pd_that_sets_in_beneath_an_exciter_does_not_move_the_origin(model, seed, exciter_db, pd_db):
    def levels_db(second):
        return {"exciter": exciter_db, **({"pd": pd_db} if second >= 15 else {})}

    mains = Mains.wandering(30, seed=seed)
    results = analyse(model, play(mains, levels_db, 30, seed))
    assert set(references(results[30:])) == {"relative"}
    assert np.abs(phase_errors_deg(results, mains)).max() < 10


@pytest.mark.parametrize("levels_db", [{}, {"data_modulation": 30}])
def test_what_does_not_keep_to_the_mains_gets_no_phase(model, levels_db):
    results = analyse(model, play(Mains.wandering(20), levels_db, 20))
    assert set(references(results)) == {None}
    assert all(result.pulses is None for result in results)


@pytest.mark.parametrize("mains_hz", [47.5, 50, 60, 61.5])
def test_a_reference_at_another_rate_places_a_pulse_at_its_angle(model, mains_hz):
    times_s = np.arange(2 * 24_000) / 24_000
    audio = np.random.default_rng(0).normal(0, 1e-3, len(times_s))
    audio[np.round((np.arange(1, 90) + 40 / 360) / mains_hz * 24_000).astype(int)] += 0.3
    square = 0.5 * np.tanh(5 * np.sin(2 * np.pi * mains_hz * times_s))
    both = soxr.resample(np.column_stack((square, audio)).astype(np.float32), 24_000, 44_100)
    analyser = AudioAnalyser(model, column=1, reference=Reference(0, shift_deg=30))
    results = [result for part in np.array_split(both, 31) for result in analyser.feed(Block(part, 44_100))]
    pulses = np.concatenate([result.pulses for result in results])
    assert pulses[pulses[:, 1] > 0.1, 0] == pytest.approx(70, abs=1)


def test_a_reference_stays_in_step_across_gaps_and_changes_of_rate(model):
    mains, blocks = Mains.wandering(8), []
    for block, rate_hz in zip(play(mains, {"pd": 28}, 8), [24_000, 48_000, 44_100, 8_000] * 2, strict=True):
        samples = soxr.resample(block.samples, 24_000, rate_hz)
        blocks.append(Block(samples[: rate_hz // 20], rate_hz, block.time_s - 0.95, gap=True))
        blocks.append(Block(samples[rate_hz // 10 :], rate_hz, block.time_s, gap=True))
    results = analyse(model, blocks, Reference(1))
    assert len(results) >= 35 and set(references(results)) == {"absolute"}
    assert np.abs(phase_errors_deg(results, mains)).max() < 1


@pytest.mark.parametrize("lead_off", [lambda x: 0 * x, lambda x: 1e-3 * x, lambda x: np.nan * x])
def test_a_reference_that_is_lost_is_never_called_absolute(model, lead_off):
    blocks = list(play(Mains.wandering(10), {"pd": 28}, 10))
    for block in blocks[2:]:
        block.samples[:, 1] = lead_off(block.samples[:, 1])
    kinds = references(analyse(model, blocks, Reference(1)))
    assert set(kinds[:12]) == {"absolute"}
    assert "absolute" not in kinds[12:]
    assert kinds[-1] == "relative"


def test_overlapping_windows_count_each_pulse_once_and_read_the_same_quasi_peak(model):
    blocks = list(play(Mains.wandering(4), {"exciter": 30}, 4))
    counts, levels_db = [], []
    for hop in 4000, 1000:
        analyser = AudioAnalyser(model, hop, reference=Reference(1))
        results = [result for block in blocks for result in analyser.feed(block)]
        assert results[0].measures["quasi_peak_relative_db"] is None
        counts.append(sum(len(result.pulses) for result in results))
        levels_db.append(results[-1].measures["quasi_peak_relative_db"])
    assert counts[1] == pytest.approx(counts[0], rel=0.03)
    assert levels_db[1] == pytest.approx(levels_db[0], abs=0.5)


def test_a_replayed_file_gets_tracked_phase_by_default(tmp_path):
    audio = np.concatenate([block.samples[:, 0] for block in play(Mains.wandering(8), {"pd": 28}, 8)])
    soundfile.write(tmp_path / "pd.wav", audio, 24_000, "FLOAT")
    messages = json_lines(pdwatch("replay", tmp_path / "pd.wav", "--json").stdout)
    assert [each for each in messages if each["type"] == "window"][-1]["phase_reference"] == "relative"
