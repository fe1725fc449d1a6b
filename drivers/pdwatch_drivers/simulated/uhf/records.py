"""Whole records as a scope would hold them, and the times at which they trigger it."""

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.simulated.uhf.defects import DEFECTS, discharges, draw_phases_deg
from pdwatch_drivers.simulated.uhf.interference import SHAPES, interference
from pdwatch_drivers.simulated.uhf.site import RATE_HZ, Site

NOISE_V = 0.03
"""The paper's background, which we take as an RMS value: the harder reading."""
INTERFERENCE = tuple(SHAPES)
KINDS = (*DEFECTS, *INTERFERENCE, "interference", "noise")


def segments(
    kind: str,
    count: int,
    site: Site,
    rng: np.random.Generator,
    *,
    points: int = 1002,
    trigger_fraction: float = 0.2,
    noise_v: float = NOISE_V,
    rate_hz: float = RATE_HZ,
    voltage_step: int | None = None,
    phases_deg: NDArray[np.float64] | None = None,
) -> NDArray[np.float32]:
    """Volts at the scope's input, a row a segment, with the trigger `trigger_fraction` of the way along.

    `interference` mixes every kind of it. A defect is at its test voltage `voltage_step` (0, 1 or 2; a
    mixture by default), and its pulses' heights and polarities follow `phases_deg` if that is given.
    """
    if kind not in KINDS:
        raise ValueError(f"no signal is called {kind!r}; there are {', '.join(KINDS)}")
    volts = rng.standard_normal((count, points), dtype=np.float32)
    volts *= noise_v
    trigger = round(trigger_fraction * points)
    if kind in DEFECTS:
        defect = DEFECTS[kind]
        steps = rng.integers(3, size=count) if voltage_step is None else np.full(count, voltage_step)
        if phases_deg is None:
            phases_deg = draw_phases_deg(defect, count, rng)
        pulses = discharges(defect, site, np.array(defect.test_kv, float)[steps], phases_deg, rng, rate_hz)
        sizes = np.abs(pulses)
        starts = trigger - (sizes >= 0.4 * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
        for row, pulse, start in zip(volts, pulses, starts.tolist(), strict=True):
            part = row[max(start, 0) : max(start + len(pulse), 0)]
            part += pulse[max(-start, 0) :][: len(part)]
    elif kind != "noise":
        time_s = (np.arange(points) - trigger) / rate_hz
        kinds = rng.choice(INTERFERENCE, count) if kind == "interference" else np.full(count, kind)
        for name in np.unique(kinds):
            chosen = kinds == name
            volts[chosen] += interference(name, time_s, int(chosen.sum()), rng)
    return volts


def digitise(
    volts: NDArray[np.float32], full_scale_v: float = 4.0
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Through an 8-bit converter that spans ±`full_scale_v`. Also says which rows touch its limits."""
    step_v = np.float32(full_scale_v / 128)
    codes = np.clip(np.rint(volts / step_v), -128, 127)
    return codes * step_v, (codes.min(axis=-1) == -128) | (codes.max(axis=-1) == 127)


def trigger_times(
    kind: str,
    start_s: float,
    end_s: float,
    pulse_rate_hz: float,
    rng: np.random.Generator,
    mains_hz: float = 50.0,
) -> NDArray[np.float64]:
    """A Poisson process from `start_s` up to `end_s`, in order. The mains phase is 0 at time 0.

    A defect's pulses keep to its phase pattern, and all else ignores the mains.
    """
    if kind not in DEFECTS:
        return np.sort(rng.uniform(start_s, end_s, rng.poisson(pulse_rate_hz * (end_s - start_s))))
    first, last = int(np.floor(start_s * mains_hz)), int(np.floor(end_s * mains_hz))
    count = rng.poisson(pulse_rate_hz * (last + 1 - first) / mains_hz)
    cycles = rng.integers(first, last + 1, count) + draw_phases_deg(DEFECTS[kind], count, rng) / 360
    times_s = np.sort(cycles / mains_hz)
    return times_s[(times_s >= start_s) & (times_s < end_s)]
