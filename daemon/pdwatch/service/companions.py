"""The dashboard and the bridges: what would keep them from starting, and saying when one is down."""

import time
from itertools import combinations
from typing import Any

from pdwatch.alarms.health import Finding
from pdwatch.config import Config
from pdwatch.config.feed import feed_addresses
from pdwatch.config.section import Address
from pdwatch.errors import PdwatchError, UsageError
from pdwatch.service.child import run_companion
from pdwatch.service.process import ChildProcess
from pdwatch.service.supervisor import Supervisor
from pdwatch.store.slots import remembered_slots

# One failure is mended by the restart that follows it.
_FAILURES_TO_REPORT = 2
_RECOVERY_S = 10.0


class Companion(Supervisor):
    def __init__(self, name: str, module: str, config: Config) -> None:
        """The module is named, not imported: it is a client like any other."""
        job = f"{module}:serve", config
        child = ChildProcess(run_companion, job, quiet=False, start_deadline_s=60, deadline_s=15)
        super().__init__(name, child)
        self.finding: Finding | None = None
        self._failures = 0
        self._alive_since_s: float | None = None

    def take(self, kind: str, value: Any) -> None:
        if self._alive_since_s is None:
            self._alive_since_s = time.monotonic()
        elif time.monotonic() - self._alive_since_s >= _RECOVERY_S:
            self.finding, self._failures = None, 0

    def failed(self, cause: str) -> None:
        self._alive_since_s = None
        self._failures += 1
        if self._failures >= _FAILURES_TO_REPORT:
            what = self.name if self.name == "dashboard" else f"{self.name} bridge"
            text = f"the {what} keeps failing: {cause}"
            self.finding = Finding("maintenance_required", f"{self.name}_down", text)


def companions(config: Config) -> list[Companion]:
    modules = {"dashboard": "pdwatch.web.server"} if config.web.enabled else {}
    modules |= {name: f"pdwatch.bridges.{name}" for name in config.bridge_names}
    return [Companion(name, module, config) for name, module in modules.items()]


def companion_problems(config: Config) -> list[tuple[str, str]]:
    """What is wrong with their settings: whose fault it is, and the fault with its remedy."""
    problems = [("bridge", problem) for problem in config.bridge_problems()]
    try:
        if config.web.enabled:
            config.web.check_certificate()
    except UsageError as error:
        problems.append(("dashboard", str(error)))
    try:
        if "modbus" in config.bridge_names:
            remembered_slots(config)
    except UsageError as error:
        problems.append(("bridge", str(error)))
    except PdwatchError:
        pass  # a damaged file must not stop monitoring, and shows as the bridge's finding
    return problems


def listeners(config: Config) -> dict[str, Address]:
    """Every address that the service and its companions open."""
    publish, snapshot = feed_addresses(config.feed.publish, config.feed.snapshot)
    addresses = {"feed": publish, "snapshots": snapshot}
    if config.web.enabled:
        addresses["dashboard"] = config.web.address
    for subject, table in ("Modbus", config.modbus), ("Prometheus", config.prometheus):
        if table and table.listen:
            addresses[subject] = Address.parse(table.listen)
    return addresses


def shared_ports(config: Config) -> list[str]:
    return [
        f"{first} and {second} are both set to port {one.port}; give one of them another"
        for (first, one), (second, other) in combinations(listeners(config).items(), 2)
        if one.overlaps(other)
    ]
