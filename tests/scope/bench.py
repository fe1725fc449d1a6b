"""A driver joined to a simulated scope."""

import contextlib
import time

from pdwatch_drivers.lecroy.scope import LeCroyScope
from pdwatch_drivers.lecroy.settings import ScopeSettings
from pdwatch_drivers.simulated.scope.server import SimulatedScope
from pdwatch_drivers.source import Capture


def driver_for(resource, **settings):
    """Patient, so that a loaded machine is not taken for a fault."""
    return LeCroyScope(ScopeSettings(resource=resource, **{"timeout_s": 30} | settings))


def forget_counts(instrument):
    """A pulse may have got in while the driver was forcing its first captures."""
    instrument.acquisition.triggers = instrument.acquisition.live_s = 0


@contextlib.contextmanager
def connected(feed, quirks=None, **settings):
    """Yields the scope and the open driver, past its first check of the noise floor."""
    with (
        SimulatedScope(feed, quirks) as scope,
        contextlib.closing(driver_for(scope.resource, **settings)) as driver,
    ):
        driver.open()
        assert driver.read().forced
        forget_counts(scope.instrument)
        yield scope, driver


def pulses_in(readings):
    return sum(len(each.volts) for each in readings if isinstance(each, Capture) and not each.forced)


def read_until(driver, done, deadline_s=60):
    readings, end_s = [], time.monotonic() + deadline_s
    while not (readings and done(readings)):
        assert time.monotonic() < end_s, f"not within {deadline_s} s"
        readings.append(driver.read())
    return readings


def read_pulses(driver, count):
    return read_until(driver, lambda readings: pulses_in(readings) >= count)
