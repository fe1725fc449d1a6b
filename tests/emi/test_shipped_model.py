"""Short versions of tests/benchmarks/emi_accuracy.py, on other seeds."""

from functools import cache

import numpy as np
import pytest

from pdwatch.labels import UNKNOWN
from pdwatch.training.estimators.networks import calibration_error
from tests.emi import trials
from tests.emi.plain_simulator import CLASSES, strange_sounds
from tests.emi.trials import DISCHARGES, answers, discharge_share, file_labels, majority, streamed

SITES = 80
TRUTH = np.repeat(CLASSES, SITES)


@cache
def plain():
    return np.concatenate([trials.plain_windows(label, SITES, seed=7) for label in CLASSES])


def test_it_holds_on_a_separately_written_simulator():
    right = answers(plain())[0] == TRUTH
    assert right.mean() >= 0.96
    assert right.reshape(len(CLASSES), -1).mean(axis=1).min() >= 0.9


@pytest.mark.parametrize(
    "change",
    [
        lambda x: trials.through_rate(x, 8000),
        lambda x: trials.through_rate(x, 6000),
        lambda x: trials.quantised(x, 8),
    ],
    ids=["8 kHz", "6 kHz", "8 counts"],
)
def test_poor_recordings_keep_their_labels(change):
    labels = answers(change(plain()))[0]
    assert np.mean(labels == TRUTH) >= 0.9
    assert discharge_share(labels[~np.isin(TRUTH, DISCHARGES)]) <= 0.02


def test_gain_offset_and_polarity_change_no_label():
    assert np.mean(answers(0.1 - 0.01 * plain())[0] == answers(plain())[0]) > 0.99


def test_confidence_is_calibrated_on_unseen_sites():
    labels, confidences = answers(
        np.concatenate([trials.wide_windows(label, 2 * SITES, 7) for label in CLASSES])
    )
    named, right = labels != UNKNOWN, labels == np.repeat(CLASSES, 2 * SITES)
    assert right.mean() > 0.93
    assert calibration_error(confidences[named], right[named]) < 0.03


@pytest.mark.parametrize("label", CLASSES)
def test_the_simulated_receiver_is_heard_clearly_with_any_seed(label):
    for seed in range(12):
        assert np.mean(answers(streamed([label], 2, seed, (50, 60)[seed % 2]))[0] == label) > 0.7, seed


@pytest.mark.parametrize("label", DISCHARGES)
def test_a_discharge_is_named_beneath_exciter_pulses(label):
    for seed in range(12):
        assert majority(answers(streamed([label, "exciter"], 2, seed))[0]) == label, seed


@pytest.mark.parametrize(
    "others", [["data_modulation"], ["process_noise"], ["data_modulation", "process_noise"]]
)
def test_healthy_sources_together_hold_no_discharge_label(others):
    for seed in range(20):
        windows = streamed(["exciter", *others], 4, seed, (50, 60)[seed % 2], clicks_per_minute=60)
        assert discharge_share(answers(windows)[0]) < 0.2, seed


def test_strange_sounds_are_unknown_and_never_a_discharge():
    labels = answers(np.concatenate(list(strange_sounds(np.random.default_rng(7), 12).values())))[0]
    assert discharge_share(labels) == 0
    assert np.mean(labels == UNKNOWN) > 0.8


def test_gap_discharge_is_unknown_and_does_not_pass_for_healthy():
    labels = answers(trials.plain_windows("gap_discharge", 60, seed=7))[0]
    assert majority(labels) == UNKNOWN
    assert np.isin(labels, [UNKNOWN, *DISCHARGES]).mean() > 0.95


def test_real_pulse_trains_and_acoustic_discharges(shared_data):
    corona, surface = (
        file_labels([shared_data / "pulse-trains" / f"{name}.wav"]) for name in ("corona", "surface")
    )
    assert (majority(corona), majority(surface)) == ("corona", "pd")
    heard = [path for path in shared_data.glob("acoustic/*/*.wav") if path.parent.name != "no_discharge"]
    assert discharge_share([*corona, *surface, *file_labels(heard)]) >= 0.95


def test_real_heterodyne_audio(shared_data):
    labels = file_labels(shared_data.glob("ultrasound/discharge/*"), from_s=trials.ULTRASOUND_SILENCE_S)
    assert discharge_share(labels) >= 0.8


@pytest.mark.parametrize(
    ("pattern", "most"),
    [("radio/*.wav", 0.002), ("ultrasound/mechanical/*", 0.05), ("acoustic/no_discharge/*.wav", 0.2)],
)
def test_real_harmless_recordings(shared_data, pattern, most):
    assert discharge_share(file_labels(shared_data.glob(pattern))) <= most
