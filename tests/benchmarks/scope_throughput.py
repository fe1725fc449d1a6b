"""Captures a second from `pdwatch simulate scope`, in another process, and the driver's share of a core."""

import contextlib
import subprocess
import time
import warnings

import pyvicp
from lecroyutils.data import LecroyScopeData

from pdwatch_drivers.lecroy.scope import LeCroyScope
from pdwatch_drivers.lecroy.settings import ScopeSettings
from tests.benchmarks.timing import print_table
from tests.scope.bench import pulses_in
from tests.support import PDWATCH

PULSE_RATE_HZ = 50_000
SPAN_S = 4


def measure(take):
    """`take()` gives the segments and the live time of one arming."""
    for _ in range(10):
        take()
    start_s, cpu_s, segments, live_s = time.perf_counter(), time.process_time(), 0, 0.0
    while (spent_s := time.perf_counter() - start_s) < SPAN_S:
        count, armed_s = take()
        segments, live_s = segments + count, live_s + armed_s
    cpu_us = 1e6 * (time.process_time() - cpu_s) / segments
    return [f"{segments / spent_s:,.0f}", f"{cpu_us:.1f}", f"{segments / live_s:,.0f}" if live_s else "-"]


def ours(resource, **settings):
    def take():
        reading = driver.read()
        return pulses_in([reading]), reading.armed_s

    with contextlib.closing(LeCroyScope(ScopeSettings(resource=resource, **settings))) as driver:
        driver.open()
        return measure(take)


def peer(resource):
    """A bare loop with no checks, on the setup that the driver has left."""

    def take():
        client.send(b"ARM;WAIT;C1:WF? ALL")
        return LecroyScopeData(bytes(client.receive())).subarray_count, 0.0

    with contextlib.closing(pyvicp.Client(resource.split("::")[1])) as client:
        return measure(take)


def main():
    warnings.simplefilter("ignore")
    command = [*PDWATCH, "simulate", "scope", "--signal", "cavity", "--pulse-rate", str(PULSE_RATE_HZ)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as served:
        try:
            resource = served.stdout.readline().strip()
            rows = [
                ["pdwatch, sequences of 200", *ours(resource)],
                ["pyvicp and lecroyutils, sequences of 200", *peer(resource)],
                ["pdwatch, with a reference channel", *ours(resource, reference_channel=2)],
                ["pdwatch, single captures", *ours(resource, segments=1)],
            ]
        finally:
            served.terminate()
    header = ["Client", "Captures a second", "Client's CPU a capture (µs)", "Pulse rate found (Hz)"]
    print_table(
        f"Captures of 1,002 points from the simulated scope, at {PULSE_RATE_HZ:,} pulses a second",
        header,
        rows,
    )


if __name__ == "__main__":
    main()
