import math
import subprocess
import sys
import time

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import stats

from pdwatch.labels import RULES
from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.simulated.emi import sites
from pdwatch_drivers.simulated.emi.chain import Chain, ChainDesign
from pdwatch_drivers.simulated.emi.ether import Emitter, Ether
from pdwatch_drivers.simulated.emi.filters import IfFilter
from pdwatch_drivers.simulated.emi.receiver import SimulatedReceiver
from pdwatch_drivers.simulated.scenario import EmitterName, SimulationSettings, Stage


def filtered(baseband):
    IfFilter(9000, 96_000).apply(baseband)
    return np.abs(baseband)


def received(seconds, **settings):
    receiver = SimulatedReceiver(SimulationSettings(**{"speed": math.inf, **settings}))
    receiver.open()
    blocks = []
    while sum(len(block.samples) for block in blocks) < seconds * 24000:
        blocks.append(receiver.read())
    receiver.close()
    return np.concatenate([block.samples[:, 0] for block in blocks])[: round(seconds * 24000)], blocks


def level_db(audio, from_s, to_s):
    return 20 * np.log10(audio[round(from_s * 24000) : round(to_s * 24000)].std())


def test_every_label_has_an_emitter_that_a_scenario_can_name():
    assert set(sites.CLASSES) == set(RULES["audio"])
    assert set(sites.EMITTERS) == set(EmitterName.__args__)


def test_an_impulse_has_the_shape_of_the_cispr_filter():
    impulse = Emitter(lambda ether: ether.pulses(np.array([0.0]), np.array([1.0])), 0)
    pulse = filtered(Ether(np.random.default_rng(0)).render(240, [(impulse, 1.0)], noise=0))
    assert pulse.max() == pytest.approx(1, abs=0.02)
    assert pulse.argmax() / 96e3 == pytest.approx(102e-6, abs=11e-6)
    assert (pulse > 0.5).sum() / 96e3 == pytest.approx(112e-6, abs=11e-6)


@pytest.mark.parametrize("oversampling", [4, 10])
def test_noise_has_a_rayleigh_envelope_of_level_one(oversampling):
    baseband = Ether(np.random.default_rng(0), oversampling=oversampling).render(48000, [])
    IfFilter(9000, 24000 * oversampling).apply(baseband)
    envelope = np.abs(baseband)
    assert np.mean(envelope**2) == pytest.approx(1, abs=0.05)
    assert envelope.std() / envelope.mean() == pytest.approx(0.523, abs=0.015)
    assert stats.skew(envelope) == pytest.approx(0.63, abs=0.06)


@pytest.mark.parametrize("detector", ["envelope", "product", "fm"])
def test_the_chain_gives_the_same_audio_however_its_input_is_cut(detector):
    design = ChainDesign(detector=detector, beat_hz=4700, low_pass_hz=(5000,), hum=(1, 0.5), agc_decay_s=0.1)
    baseband = Ether(np.random.default_rng(0)).render(6000, [])

    def audio(cuts):
        chain = Chain(design, 50.1, np.random.default_rng(1))
        return np.concatenate([chain(part.copy()) for part in np.split(baseband, cuts)])

    np.testing.assert_allclose(audio([4000]), audio([4000, 4004, 9000, 20000]), atol=1e-7)


@pytest.mark.parametrize("label", sites.EMITTERS)
def test_any_site_records_any_label_and_the_seed_fixes_it(label):
    def recordings():
        rng = np.random.default_rng(3)
        return np.stack([sites.record(sites.draw_site(rng), label, 0.1, rng) for _ in range(40)])

    audio = recordings()
    assert audio.shape == (40, 2400) and audio.dtype == np.float32
    assert np.abs(audio).max() <= 1 and audio.std(axis=1).min() > 0
    np.testing.assert_array_equal(audio, recordings())


@pytest.mark.parametrize(("label", "harmonic"), [("pd", 2), ("corona", 1), ("exciter", 6)])
def test_the_stream_keeps_its_mains_phase_across_blocks_and_stages(label, harmonic):
    scenario = [Stage(at_s=at_s, labels=[label]) for at_s in (0, 0.777, 2.31)]
    audio, _ = received(6, mains_hz=59.9, scenario=scenario)
    lines = (
        (audio * np.exp(-2j * np.pi * harmonic * 59.9 * np.arange(len(audio)) / 24000)).reshape(6, -1).sum(1)
    )
    assert np.abs(np.angle(lines / lines.sum())).max() < 0.2


def test_a_scenario_sets_in_rises_is_unplugged_and_repeats():
    scenario = [
        Stage(at_s=1, labels=["exciter"]),
        Stage(at_s=2, labels=["exciter"], gain_db=12),
        Stage(at_s=3, labels=["exciter"], unplugged=True),
    ]
    audio, _ = received(8, scenario=scenario, repeat_s=4)
    noise, heard, louder, unplugged, *again = (level_db(audio, at_s + 0.2, at_s + 1) for at_s in range(8))
    assert heard > noise + 10
    assert louder - heard == pytest.approx(12, abs=1)
    assert noise - unplugged == pytest.approx(26, abs=1)
    assert again == pytest.approx([noise, heard, louder, unplugged], abs=1)


def test_clicks_are_isolated():
    audio, _ = received(20, scenario=[Stage(clicks_per_minute=60)])
    loud = np.abs(audio).reshape(-1, 400).max(axis=1) > 8 * np.median(np.abs(audio)) / 0.67
    assert 8 <= loud.sum() <= 35


def test_speed_changes_the_pace_and_not_the_audio():
    start_s = time.monotonic()
    paced, blocks = received(1, speed=4)
    assert time.monotonic() - start_s > 0.24
    np.testing.assert_array_equal(paced, received(1)[0])
    assert blocks[0].samples.shape == (9600, 1) and not any(block.gap for block in blocks)
    assert blocks[1].time_s - blocks[0].time_s == pytest.approx(0.4, abs=1e-4)


def test_in_real_time_no_block_is_stamped_in_the_future():
    before_s = time.time()
    _, blocks = received(0.2, speed=1)
    assert before_s < blocks[-1].time_s < time.time() + 0.01


def test_reading_before_opening_is_an_error():
    with pytest.raises(SourceError, match="not open"):
        SimulatedReceiver(SimulationSettings()).read()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"scenario": [{"labels": ["sparks"]}]}, "micro_sparking"),
        ({"scenario": [{"at_s": 5}, {"at_s": 5}]}, "later at_s"),
        ({"scenario": [{"at_s": 5}], "repeat_s": 5}, "repeat_s"),
        ({"scenario": [{"gain_db": math.nan}]}, "finite"),
        ({"mains_hz": 400}, "mains_hz"),
        ({"speed": 0}, "speed"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        SimulationSettings(**settings)


def test_settings_load_without_numpy():
    code = "import sys, pdwatch_drivers.simulated.scenario; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
