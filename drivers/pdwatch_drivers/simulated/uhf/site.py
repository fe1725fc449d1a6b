"""What lies between a discharge and the scope: the path, the tank, the antenna and the cable.

A site is drawn without knowledge of the defect, so it tells a classifier nothing of the class.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

RATE_HZ = 5e9
RESPONSE_POINTS = 2048
"""410 ns, by which time the slowest tank has rung down by 60 dB."""
FREQUENCIES_HZ = np.fft.rfftfreq(RESPONSE_POINTS, 1 / RATE_HZ)

_ARRIVAL_POINTS = 64
_PASS_BANDS_HZ = ((340e6, 440e6), (540e6, 680e6), (800e6, 950e6))
"""Where the centre of each of the antenna's three bands may lie."""


@dataclass(frozen=True, slots=True)
class Site:
    responses: NDArray[np.complex64]
    """At `FREQUENCIES_HZ`. The first row is the defect's own place; the rest are how it changes nearby."""
    gain: float
    """Of the path, against a typical one."""

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        chain = _path(rng) * _antenna(rng) * _cable(rng)
        return cls((_tank(rng) * chain).astype(np.complex64), float(10 ** (rng.uniform(-4, 4) / 20)))


def _tank(rng: np.random.Generator) -> NDArray[np.complex128]:
    """A direct ray, then echoes that grow denser and die away."""
    time_s = np.arange(RESPONSE_POINTS - _ARRIVAL_POINTS) / RATE_HZ
    decay_s = np.exp(rng.uniform(np.log(12e-9), np.log(55e-9)))
    density = np.minimum(0.03 + (time_s / rng.uniform(8e-9, 25e-9)) ** 2, 1)
    shape = (4, len(time_s))
    echoes = rng.standard_normal(shape) * (rng.random(shape) < density) / np.sqrt(density)
    echoes *= np.exp(-time_s / decay_s)
    echoes /= np.linalg.norm(echoes, axis=1, keepdims=True)
    echoes[0, 0] += rng.choice([-1, 1]) * rng.uniform(0.1, 0.7)
    return np.fft.rfft(np.pad(echoes, ((0, 0), (_ARRIVAL_POINTS, 0))))


def _path(rng: np.random.Generator) -> NDArray[np.complex128]:
    """Windings and barriers in the way take off the high frequencies."""
    corner_hz = np.exp(rng.uniform(np.log(0.7e9), np.log(5e9)))
    return np.asarray(1 / (1 + 1j * FREQUENCIES_HZ / corner_hz))


def _antenna(rng: np.random.Generator) -> NDArray[np.complex128]:
    s = 1j * FREQUENCIES_HZ
    bands = np.zeros_like(s)
    for number, limits_hz in enumerate(_PASS_BANDS_HZ):
        centre_hz, width_hz = rng.uniform(*limits_hz), rng.uniform(60e6, 130e6)
        gain = (-1) ** number * 10 ** (rng.uniform(-2, 2) / 20)
        bands += gain * s * width_hz / (s**2 + s * width_hz + centre_hz**2)
    low, high = s / 250e6, s / 1.2e9
    return np.asarray(bands * low**2 / (low**2 + 1.414 * low + 1) / (high**2 + 1.414 * high + 1))


def _cable(rng: np.random.Generator) -> NDArray[np.complex128]:
    """4 to 15 m of coaxial cable with skin loss of 0.25 dB/m at 1 GHz."""
    nepers = rng.uniform(4, 15) * 0.25 / 8.686
    return np.exp(-nepers * (1 + 1j) * np.sqrt(FREQUENCIES_HZ / 1e9))
