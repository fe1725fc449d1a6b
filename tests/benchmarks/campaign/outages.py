"""Takes away what a running service needs, and gives it back. Each returns the seconds to a health alarm."""

import os
import resource
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import numpy as np

from pdwatch.messages import unix_time
from tests.benchmarks.campaign.crashes import busy_site, is_gone
from tests.service.harness import Site, free_port, simulated_source
from tests.service.sound_server import DEVICE, SoundServer
from tests.support import PDWATCH, wait_for

NOISE = np.random.default_rng(0).normal(0, 300, 24_000 * 120)


def _outage(site, cut, mend, rule="health"):
    """The alarm clears 10 s after the recovery; closing it saves that wait."""
    cut_s = time.time()
    cut()
    alarm = site.wait_for_alarm(rule=rule, active=True)
    mend()
    wait_for(lambda: all(health["state"] != "failure" for health in site.snapshot()["health"]))
    site.command("close", alarm["id"], "--reason", "next trial")
    return unix_time(alarm["raised"]) - cut_s


def sound_server(folder):
    """The card is absent at boot, then frozen, then killed."""
    toml = f'[[source]]\nname = "card"\ndriver = "audio"\ndevice = "{DEVICE}"'
    with SoundServer() as server, Site(folder, toml, env=server.env) as site:

        def restart():
            server.start().play(NOISE)

        _outage(site, lambda: None, restart)
        assert "is not connected" in site.log
        return {
            "audio server frozen": _outage(site, server.freeze, lambda: server.freeze(False)),
            "audio server killed": _outage(site, server.kill, restart),
        }


def scope_link(folder):
    """A scope that stops answering with its socket open, as with a cut cable; then one that goes away."""
    host = "127.77.{}.{}".format(*divmod(free_port(), 250))
    scopes = []

    def start():
        scopes.append(
            subprocess.Popen([*PDWATCH, "simulate", "scope", "--host", host], stdout=subprocess.PIPE)
        )
        return scopes[-1].stdout.readline().decode().strip()

    try:
        with Site(folder, f'[[source]]\nname = "scope"\ndriver = "lecroy"\nresource = "{start()}"') as site:
            site.wait_for_health(state="function_check", simulated=True)
            freeze, thaw = (
                lambda how=how: scopes[-1].send_signal(how) for how in (signal.SIGSTOP, signal.SIGCONT)
            )
            return {
                "scope link cut": _outage(site, freeze, thaw),
                "scope switched off": _outage(site, scopes[-1].kill, start),
            }
    finally:
        for scope in scopes:
            scope.kill()
            scope.communicate()


@contextmanager
def _small_disk(folder):
    """Whether `folder` has become a real, small file system. That takes root."""
    folder.mkdir(parents=True)
    mount = ["mount", "-t", "tmpfs", "-o", "size=30m", "tmpfs", folder]
    mounted = os.geteuid() == 0 and subprocess.run(mount, capture_output=True).returncode == 0
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


def disk_full(folder):
    """Alarms go on, say that they are not stored, and are stored afterwards.

    Without root, a limit on the size of files stands in for the full disk.
    """
    with _small_disk(folder / "state") as mounted, busy_site(folder, service="min_free_mb = 5") as site:
        ballast = site.state_dir / "ballast"

        def limit(size):
            resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

        site.wait_for_alarm(rule="discharge")
        cut_s = time.time()
        if mounted:
            with suppress(OSError), ballast.open("wb", buffering=0) as file:
                while file.write(bytes(4096)):
                    pass
        else:
            limit(0)
        alarm = site.wait_for_alarm(rule="storage")
        site.wait_for_health("disk_failed")
        with site.client(topics=["alarm.generator"]) as client:
            unstored = next(event for event in client if event.get("stored") is False)
        ballast.unlink() if mounted else limit(resource.RLIM_INFINITY)
        with site.client() as client:
            after = unstored["epoch"], unstored["seq"] - 1
            wait_for(
                lambda: client.request("events", after=after)["events"][0] == {**unstored, "stored": True}
            )
        return {"disk full" if mounted else "disk refusing writes": unix_time(alarm["raised"]) - cut_s}


def shutdown_s(folder):
    """From SIGTERM to the end of every process, with eight drivers and the dashboard frozen."""
    toml = "".join(simulated_source(f"source-{number}", speed=1) for number in range(8))
    with Site(folder, toml, web=f'listen = "127.0.0.1:{free_port()}"') as site:
        site.wait_for_health(source="source-7", label="pd")
        children = site.children()
        for child in children:
            child.suspend()
        start_s = time.monotonic()
        assert site.stop() == 0
        assert all(map(is_gone, children))
        return time.monotonic() - start_s
