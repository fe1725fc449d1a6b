"""Simulated captures to train on, and others to test on. No site is in both."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from pdwatch.features.sets import FeatureSet
from pdwatch.training.recipes import Examples
from pdwatch_drivers.simulated import uhf
from pdwatch_drivers.simulated.uhf.site import FREQUENCIES_HZ

NOISE = "noise"
_CLEAR_OF_NOISE = 4
_TRAINING, _HELD_OUT, _LABORATORY = range(3)
"""Each seeds its own stream of sites."""

Rows = NDArray[np.float32]
Batch = tuple[Rows, str, int]
"""Segments, their label, and their group."""


def examples_of(batches: Iterator[Batch], features: FeatureSet) -> Examples:
    parts = [
        (features.extract(rows).features, np.full(len(rows), label), np.full(len(rows), group))
        for rows, label, group in batches
    ]
    return Examples(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def training_batches(site_numbers: Iterable[int], seed: int, each: int = 3) -> Iterator[Batch]:
    """Every site has a scope set up in its own way, with its own background."""
    for number in site_numbers:
        rng = np.random.default_rng([seed, _TRAINING, number])
        site = uhf.Site.draw(rng) if rng.random() < 0.75 else _unlike_the_papers(rng)
        points = int(rng.choice([500, 700, 1002, 2002, 5002, 20_002], p=[0.15, 0.1, 0.5, 0.15, 0.09, 0.01]))
        trigger_fraction = rng.uniform(0.02, 1 - 250 / points) if rng.random() < 0.6 else rng.uniform(0, 0.3)
        # Were one level usual, height over the noise would stand in for volts, which no site calibrates.
        noise_db = rng.uniform(-15, 7) if rng.random() < 0.85 else rng.uniform(-35, -15)
        noise_v = uhf.NOISE_V * 10 ** (noise_db / 20)
        other_background = rng.random() < 0.3
        full_scale_v = rng.choice([1, 2, 4, 8], p=[0.05, 0.15, 0.7, 0.1])
        eight_bits = rng.random() < 0.85
        # Short bursts of a carrier are the nearest thing to a discharge, so there are more of them.
        for kind in (*uhf.DEFECTS, "interference", "radar", NOISE):
            count = 2 * each if kind == "interference" else each
            volts = uhf.segments(
                kind, count, site, rng, points=points, trigger_fraction=trigger_fraction, noise_v=0
            )
            if kind in uhf.DEFECTS:
                # To learn pulses that are lost in the noise would be to learn to name noise.
                volts = volts[np.abs(volts).max(axis=1) > _CLEAR_OF_NOISE * noise_v]
                if not len(volts):
                    continue
            volts += noise_v * _background(volts.shape, site, rng, other_background)
            volts = uhf.digitise(volts, full_scale_v)[0] if eight_bits else volts
            yield volts, kind if kind in uhf.DEFECTS else NOISE, number


def _unlike_the_papers(rng: np.random.Generator) -> uhf.Site:
    """An enclosure that rings at a few modes, behind a sensor of any band. A discharge there is still one."""
    modes = rng.choice([1, 2, 3, 4, 6, 12, 40])
    centres_hz = rng.uniform(300e6, rng.choice([1e9, 1e9, 1.5e9]), (modes, 1))
    decays_s = np.exp(rng.uniform(np.log(4e-9), np.log(70e-9)) + rng.normal(0, 0.25, (modes, 1)))
    s = 1j * FREQUENCIES_HZ
    shapes = s / (s**2 + s / (np.pi * decays_s) + centres_hz**2)
    weights = rng.uniform(0.4, 1, (4, modes)) * np.exp(2j * np.pi * rng.random((4, modes)))
    sensor = (s / (s + rng.uniform(50e6, 300e6))) ** 3 / (1 + s / rng.uniform(1e9, 3e9)) ** 2
    responses = weights @ shapes * sensor * np.exp(-2 * np.pi * s * 10e-9)
    return uhf.Site((responses / np.abs(responses).max()).astype(np.complex64), 10 ** rng.uniform(-0.3, 0.3))


def _background(shape: tuple[int, ...], site: uhf.Site, rng: np.random.Generator, other: bool) -> Rows:
    """Of unit RMS. White, or else cut off by the scope's bandwidth and with a faint transmitter in it."""
    noise = rng.standard_normal(shape, dtype=np.float32)
    if not other:
        return noise
    frequencies_hz = np.fft.rfftfreq(shape[1], 1 / uhf.RATE_HZ)
    response = (1 + (frequencies_hz / rng.uniform(0.5e9, 2.5e9)) ** 8) ** -0.5
    noise = np.fft.irfft(np.fft.rfft(noise) * response, shape[1]).astype(np.float32)
    transmitter = uhf.segments("broadcast", shape[0], site, rng, points=shape[1], noise_v=0)
    noise += rng.uniform(0, 1) ** 2 * transmitter / transmitter.std(axis=1, keepdims=True)
    return np.asarray(noise / noise.std())


def held_out_batches(
    sites: int,
    seed: int,
    *,
    kinds: tuple[str, ...] = tuple(uhf.DEFECTS),
    each: int = 6,
    points: int = 1002,
    noise_v: float = uhf.NOISE_V,
) -> Iterator[Batch]:
    """Tanks, paths, antennas and cables that no training has seen, at all three voltages."""
    for number in range(sites):
        rng = np.random.default_rng([seed, _HELD_OUT, number])
        site = uhf.Site.draw(rng)
        for kind in kinds:
            volts = uhf.segments(kind, each, site, rng, points=points, noise_v=noise_v)
            yield uhf.digitise(volts)[0], kind if kind in uhf.DEFECTS else NOISE, number


def laboratory_batches(seed: int) -> Iterator[Batch]:
    """The paper's 600 captures: one tank, four defects, three voltages, 50 at each."""
    rng = np.random.default_rng([seed, _LABORATORY])
    site = uhf.Site.draw(rng)
    for kind in uhf.DEFECTS:
        for step in range(3):
            yield uhf.digitise(uhf.segments(kind, 50, site, rng, voltage_step=step))[0], kind, step
