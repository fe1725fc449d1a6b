"""A plant on a wandering mains, heard through a sound card whose clock is off."""

import math

import numpy as np
import soundfile

from pdwatch.pipeline.audio import AudioAnalyser
from pdwatch_drivers.simulated.emi.chain import Chain, ChainDesign
from pdwatch_drivers.simulated.emi.dice import amplitude
from pdwatch_drivers.simulated.emi.ether import Ether
from pdwatch_drivers.simulated.emi.sites import Site
from pdwatch_drivers.source import Block

RATE_HZ = 24_000


class Mains:
    """Cycles against the sound card's time, from the true times of the rising zero crossings."""

    def __init__(self, crossings_s, nominal_hz=50.0, card_ppm=100):
        self.nominal_hz = nominal_hz
        self._times_s = (crossings_s - crossings_s[0]) * (1 + card_ppm * 1e-6)
        self._cycles = np.arange(len(crossings_s), dtype=float)
        self.length_s = self._times_s[-1]

    @classmethod
    def recorded(cls, path):
        """By the analytic signal of the fundamental, which owes nothing to the code under test."""
        volts, rate_hz = soundfile.read(path)
        bins_hz = np.fft.fftfreq(len(volts), 1 / rate_hz)
        analytic = np.fft.ifft(np.fft.fft(volts) * np.exp(-(((bins_hz - 50) / 8) ** 4)))
        turns = (np.unwrap(np.angle(analytic)) / (2 * np.pi))[int(rate_hz) : -int(rate_hz)]
        cycles = np.arange(math.ceil(turns[0]), turns[-1])
        return cls(np.interp(cycles, turns, np.arange(len(turns)) / rate_hz))

    @classmethod
    def wandering(cls, seconds, nominal_hz=50.0, seed=0):
        """A random walk of 3 mHz in a second, drawn back to nominal over a minute or two."""
        steps = np.random.default_rng(seed).normal(0, 0.003, int(seconds) + 5)
        errors_hz = np.convolve(steps, np.exp(-np.arange(600) / 100))[: len(steps)] + 0.03
        cycles = np.arange(round((seconds + 3) * nominal_hz))
        frequencies_hz = nominal_hz + np.interp(cycles / nominal_hz, np.arange(len(steps)), errors_hz)
        return cls(np.cumsum(1 / frequencies_hz), nominal_hz)

    def cycles(self, times_s):
        return np.interp(times_s, self._times_s, self._cycles)

    def times_s(self, cycles):
        return np.interp(cycles, self._cycles, self._times_s)


class _FollowingEther(Ether):
    """Emitters keep to a steady mains, and their pulses are moved to where the real one has them."""

    def __init__(self, rng, mains):
        super().__init__(rng)
        self._mains = mains

    def ticks(self, rate_hz):
        ends = self._mains.cycles([self.start_s, self.stop_s]) / self._mains.nominal_hz * rate_hz
        return np.arange(*np.ceil(ends).astype(int))

    def pulses(self, times_s, heights, shape=None):
        super().pulses(self._mains.times_s(times_s * self._mains.nominal_hz), heights, shape)


def play(mains, levels_db, seconds, seed=0):
    """Blocks of a second: the audio, and a distorted, noisy reference.

    `levels_db` maps labels to their level over the noise, or is a function of time that does.
    """
    rng = np.random.default_rng(seed)
    site = Site(seed, mains.nominal_hz, ChainDesign(), plain=True)
    ether, chain = _FollowingEther(rng, mains), Chain(site.design, site.mains_hz, rng)
    hiss = rng.normal(0, 0.005, RATE_HZ)
    emitters = {}
    for second in range(int(seconds)):
        heard = []
        for label, level_db in (levels_db(second) if callable(levels_db) else levels_db).items():
            emitter = emitters[label] = emitters.get(label) or site.emitter(label)
            heard.append((emitter, amplitude(level_db - emitter.level_db)))
        audio = chain(ether.render(RATE_HZ, heard))
        angles = (2 * np.pi * (mains.cycles(ether.frame_times_s()) % 1)).astype(np.float32)
        reference = 0.3 * np.sin(angles) + 0.015 * np.sin(3 * angles + 1) + 0.02 + np.roll(hiss, 977 * second)
        yield Block(np.column_stack((audio, reference)).astype(np.float32), RATE_HZ, second + 1.0)


def analyse(model, blocks, reference=None):
    analyser = AudioAnalyser(model, reference=reference)
    return [result for block in blocks for result in analyser.feed(block)]


def phase_errors_deg(results, mains):
    """Of each window that has a phase. Relative phase is taken from where its first two seconds put it."""
    phased = [result for result in results if result.measures["phase_reference"]]
    true_deg = 360 * mains.cycles([result.time_s for result in phased])
    errors = np.exp(1j * np.radians([result.measures["phase_deg"] for result in phased] - true_deg))
    if phased and phased[0].measures["phase_reference"] == "relative":
        errors /= errors[:12].mean()
    return np.degrees(np.angle(errors))


def dwelling(blocks, dwell_s, away_s):
    """As one frequency of a plan hears them."""
    for second, block in enumerate(blocks):
        if (place := second % (dwell_s + away_s)) < dwell_s:
            yield Block(block.samples, block.rate_hz, block.time_s, gap=place == 0)
