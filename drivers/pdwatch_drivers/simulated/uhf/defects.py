"""The four defects in oil: the current of each discharge, and when in the mains cycle it comes.

The order of the rise times and the phase patterns follow general practice. The numbers are ours:
no measured set was at hand to fit them to.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.simulated.uhf.site import FREQUENCIES_HZ, RATE_HZ, RESPONSE_POINTS, Site

TRIGGER_LEVEL_V = 0.15
"""Five times the background. No pulse is made smaller, as a scope would not have caught it."""


@dataclass(frozen=True, slots=True)
class Cluster:
    """Discharges around one phase, where 0 is the voltage's rising zero crossing."""

    centre_deg: float
    spread_deg: float
    share: float
    height: float = 1.0


@dataclass(frozen=True, slots=True)
class Defect:
    inception_kv: float
    test_kv: tuple[float, float, float]
    rise_ns: tuple[float, float]
    fall_ns: tuple[float, float]
    strokes: tuple[int, int]
    """Current pulses in one discharge, both limits included."""
    stroke_gap_ns: tuple[float, float]
    peak_v: float
    """Typical at the scope, at the middle voltage."""
    peak_spread_db: float
    arch: float
    """How much lower the pulses are towards a cluster's edges. 0 is a flat band."""
    clusters: tuple[Cluster, Cluster]


DEFECTS = {
    "cavity": Defect(
        5.8, (7, 8, 9), (0.8, 1.3), (2, 5), (1, 1), (0, 0), 0.9, 2.5, 0.1,
        (Cluster(40, 22, 0.5), Cluster(220, 22, 0.5)),
    ),
    "surface": Defect(
        5.0, (6, 7, 8), (1.8, 3.5), (5, 15), (1, 5), (8, 30), 0.8, 4.0, 0.15,
        (Cluster(65, 20, 0.4, 1.2), Cluster(245, 20, 0.6, 0.85)),
    ),
    "corona": Defect(
        7.5, (9, 10, 11), (0.4, 0.7), (0.3, 1), (1, 2), (3, 12), 0.35, 2.5, 0.05,
        (Cluster(90, 9, 0.35, 1.15), Cluster(270, 9, 0.65, 0.9)),
    ),
    "floating": Defect(
        4.2, (5, 6, 7), (0.15, 0.35), (1, 3), (1, 1), (0, 0), 1.9, 0.7, 0.0,
        (Cluster(45, 24, 0.5), Cluster(225, 24, 0.5)),
    ),
}  # fmt: skip


def draw_phases_deg(defect: Defect, count: int, rng: np.random.Generator) -> NDArray[np.float64]:
    first, second = defect.clusters
    in_first = rng.random(count) < first.share
    centre_deg = np.where(in_first, first.centre_deg, second.centre_deg)
    return rng.normal(centre_deg, np.where(in_first, first.spread_deg, second.spread_deg)) % 360


def discharges(
    defect: Defect,
    site: Site,
    kv: NDArray[np.float64],
    phases_deg: NDArray[np.float64],
    rng: np.random.Generator,
    rate_hz: float,
) -> NDArray[np.float32]:
    """A row of volts for each phase: the pulse alone, without noise, over the site's response time."""
    count = len(phases_deg)
    wander = 0.2 * rng.standard_normal((count, len(site.responses)), dtype=np.float32)
    wander[:, 0] = 1
    spectra = _radiation(defect, kv, rng) * (wander @ site.responses)
    pulses = np.fft.irfft(spectra, max(2, round(RESPONSE_POINTS * rate_hz / RATE_HZ)))
    peaks_v = np.maximum(site.gain * _heights_v(defect, kv, phases_deg, rng), TRIGGER_LEVEL_V)
    polarity = np.where(np.cos(np.radians(phases_deg - defect.clusters[0].centre_deg)) > 0, 1, -1)
    pulses *= (polarity * peaks_v / np.maximum(np.abs(pulses).max(axis=1), 1e-30))[:, np.newaxis]
    return pulses.astype(np.float32, copy=False)


def _radiation(defect: Defect, kv: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.complex64]:
    """The spectrum of the current's slope: three poles for its rise and one for its fall."""
    count = len(kv)
    s = (2e-9j * np.pi * FREQUENCIES_HZ).astype(np.complex64)
    # Three equal poles rise from 10 to 90 % in 4.22 time constants. A stronger field is a little faster.
    rise_ns = rng.uniform(*defect.rise_ns, count) * (defect.test_kv[1] / kv) ** 0.3 / 4.22
    fall_ns = rng.uniform(*defect.fall_ns, count)
    edge = 1 + s * rise_ns.astype(np.float32)[:, np.newaxis]
    spectra = s / (edge * edge * edge * (1 + s * fall_ns.astype(np.float32)[:, np.newaxis]))
    fewest, most = defect.strokes
    if most > 1:
        heights = rng.uniform(0.3, 1, (count, most))
        heights[:, 0] = 1
        heights *= np.arange(most) < rng.integers(fewest, most + 1, (count, 1))
        gaps_ns = rng.uniform(*defect.stroke_gap_ns, (count, most))
        gaps_ns[:, 0] = 0
        trains = np.zeros((count, RESPONSE_POINTS), np.float32)
        np.put_along_axis(trains, (gaps_ns.cumsum(axis=1) * 1e-9 * RATE_HZ).astype(np.intp), heights, axis=1)
        spectra *= np.fft.rfft(trains)
    return np.asarray(spectra, np.complex64)


def _heights_v(
    defect: Defect, kv: NDArray[np.float64], phases_deg: NDArray[np.float64], rng: np.random.Generator
) -> NDArray[np.float64]:
    centres_deg, spreads_deg, heights = np.array(
        [(cluster.centre_deg, cluster.spread_deg, cluster.height) for cluster in defect.clusters]
    ).T
    distances_deg = np.abs((phases_deg[:, np.newaxis] - centres_deg + 180) % 360 - 180)
    nearest = distances_deg.argmin(axis=1)
    arch = np.exp(-defect.arch * (distances_deg.min(axis=1) / spreads_deg[nearest]) ** 2)
    stress = ((kv - defect.inception_kv) / (defect.test_kv[1] - defect.inception_kv)) ** 0.4
    scatter = 10 ** (rng.normal(0, defect.peak_spread_db, len(kv)) / 20)
    return np.asarray(defect.peak_v * heights[nearest] * arch * stress * scatter)
