"""Runs the service fast for a long stretch of signal, with alarms coming and going."""

import time

import psutil

from pdwatch.store.retention import folder_bytes
from tests.service.harness import Site, simulated_source

QUOTA_MB = 30


def soak(folder, hours, cycle_s=1200, rules=""):
    """A row for each tenth: hours heard, all processes' memory and open files, disk used, alarm events."""
    scenario = f'[{{ labels = ["exciter", "pd"] }}, {{ at_s = {cycle_s / 6}, labels = ["exciter"] }}]'
    toml = rules + simulated_source(scenario=scenario, speed="inf", extra=f"repeat_s = {cycle_s}")
    rows = []
    with Site(folder, toml, service=f"quota_mb = {QUOTA_MB}") as site:
        for tenth in range(1, 11):
            while (
                heard := sum((now := site.snapshot())["health"][0]["counts"].values()) / 21_600
            ) < hours * tenth / 10:
                time.sleep(0.2)
            processes = [psutil.Process(site.process.pid), *site.children()]
            memory_mb = sum(process.memory_info().rss for process in processes) / 1e6
            files = sum(process.num_fds() for process in processes)
            rows.append((heard, memory_mb, files, folder_bytes(site.state_dir) / 1e6, now["seq"]))
    return rows
