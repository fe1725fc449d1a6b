"""Captures as a live scope would deliver them, with its dead time and the host's rough clock."""

import numpy as np

from pdwatch_drivers.simulated import uhf
from pdwatch_drivers.source import Capture

EPOCH_S = 1.8e9


def capture_of(volts, rate_hz=uhf.RATE_HZ, offsets_s=None, clipped=None, **fields):
    volts = np.atleast_2d(np.asarray(volts, np.float32))
    offsets_s = np.full(len(volts), np.nan) if offsets_s is None else np.asarray(offsets_s, float)
    clipped = np.zeros(len(volts), bool) if clipped is None else np.asarray(clipped)
    return Capture(volts, rate_hz, offsets_s, clipped, **fields)


def armings(times_s, segments, rng, dead_s=(0.02, 0.04), jitter_s=0.0005, reference=None, volts=None):
    """Yield each capture with the true times of its triggers. Pulses in the dead time are lost."""
    armed_at_s = 0.0
    while len(caught_s := times_s[np.searchsorted(times_s, armed_at_s) :][:segments]) == segments:
        yield (
            capture_of(
                np.zeros((segments, 1)) if volts is None else volts(caught_s),
                offsets_s=caught_s - caught_s[0],
                time_s=EPOCH_S + caught_s[0] + rng.normal(0, jitter_s),
                armed_s=caught_s[-1] - armed_at_s,
                reference_volts=reference and reference(caught_s),
            ),
            caught_s,
        )
        armed_at_s = caught_s[-1] + rng.uniform(*dead_s)


def live_captures(kind, pulse_rate_hz, segments, seconds=200, seed=0):
    rng = np.random.default_rng(seed)
    site = uhf.Site.draw(rng)

    def volts(times_s):
        return uhf.digitise(uhf.segments(kind, len(times_s), site, rng, phases_deg=times_s * 50 % 1 * 360))[0]

    times_s = uhf.trigger_times(kind, 0, seconds, pulse_rate_hz, rng)
    return (capture for capture, _ in armings(times_s, segments, rng, volts=volts))
