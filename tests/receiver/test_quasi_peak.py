"""The pulse response of CISPR 16-1-1, through the simulated receiver's own filter and meter."""

import math

import numpy as np
import pytest

from pdwatch_drivers.quasi_peak import BAND_B, BAND_C, QuasiPeak
from pdwatch_drivers.simulated.emi.ether import Emitter
from pdwatch_drivers.simulated.receiver.front_end import FrontEnd, Panel
from pdwatch_drivers.simulated.receiver.plant import Plant

PANELS = {
    "B": Panel(frequency_hz=1e6, mode="AM", bandwidth_hz=9_000),
    "C": Panel(frequency_hz=50e6, mode="AM", bandwidth_hz=120_000),
}
# The rise in dB that pulses at each rate need to read as those at 100 Hz do, and its limit. 0 is one pulse.
TABLE = {
    "B": {1000: (-4.5, 1), 20: (6.5, 1), 10: (10, 1.5), 2: (20.5, 2), 1: (22.5, 2), 0: (23.5, 2)},
    "C": {1000: (-8, 1), 20: (9, 1), 10: (14, 1.5), 2: (26, 2), 1: (28.5, 2), 0: (31.5, 2)},
}


class PulseGenerator(Plant):
    def __init__(self, rate_hz):
        super().__init__([])
        self._rate_hz = rate_hz or 1e-3

    def heard(self, *_):
        def emit(ether):
            times_s = ether.ticks(self._rate_hz) / self._rate_hz + 1e-4
            ether.pulses(times_s, np.full(len(times_s), 1e5))

        return [(Emitter(emit, 100), 1.0)]


def reading_db(band, rate_hz):
    front_end = FrontEnd(PulseGenerator(rate_hz))
    front_end.set(PANELS[band])
    front_end.render(4 * 24_000)
    return front_end.level_dbuv


@pytest.mark.parametrize("band", TABLE)
def test_every_point_of_the_pulse_table_is_met(band):
    at_100_hz = reading_db(band, 100)
    rises_db = {rate_hz: round(at_100_hz - reading_db(band, rate_hz), 1) for rate_hz in TABLE[band]}
    print(band, rises_db)
    assert rises_db == {rate_hz: pytest.approx(db, abs=limit) for rate_hz, (db, limit) in TABLE[band].items()}


@pytest.mark.parametrize(("band", "rate_hz"), [(BAND_B, 24_000), (BAND_B, 96_000), (BAND_C, 240_000)])
def test_a_steady_carrier_reads_its_own_level(band, rate_hz):
    assert QuasiPeak(band, rate_hz).read(np.full(3 * rate_hz, 0.25)) == pytest.approx(0.25, rel=0.005)


def test_audio_reads_alike_upside_down_and_with_an_offset():
    audio = np.zeros(48_000, np.float32)
    audio[::240] = 0.1
    readings = [QuasiPeak(BAND_B, 24_000).read_audio(each) for each in (audio, 0.3 - audio, 2 * audio)]
    assert [20 * math.log10(each / readings[0]) for each in readings] == pytest.approx([0, 0, 6.02], abs=0.05)
