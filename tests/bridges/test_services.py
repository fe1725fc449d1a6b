"""The bridges of real services."""

import signal
from contextlib import ExitStack

import pytest

from pdwatch.feed.commands import send_command
from pdwatch.messages import cursor
from tests.bridges.peers import (
    Mosquitto,
    Watch,
    Webhook,
    fetch,
    mute_peer,
    places,
    recipient,
    registers,
    values,
)
from tests.bridges.plant import recurring_arcing
from tests.service.harness import QUICK_RULES, Site, free_port, simulated_source
from tests.support import wait_for

SECRET = "hunter2-hunter2"


@pytest.mark.debian("mosquitto")
def test_three_sites_through_an_outage_of_their_broker(tmp_path):
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(tmp_path))
        watch = stack.enter_context(Watch("--broker", broker.url, "--json"))
        wait_for(lambda: "connected" in watch.text)
        sites = {
            name: stack.enter_context(Site(tmp_path / name, broker.table(name) + recurring_arcing()))
            for name in ("north", "south", "west")
        }
        wait_for(lambda: all(watch.seen(site=name, online=True) for name in sites))

        # The view comes back last, so that the broker cannot have kept the events for it.
        watch.process.send_signal(signal.SIGSTOP)
        broker.stop()
        stopped = {name: site.snapshot()["seq"] for name, site in sites.items()}
        for name, site in sites.items():
            wait_for(
                lambda n=name, s=site: any(e["event"] == "raised" for e in s.events()[stopped[n] :]), 120
            )
            send_command(site.state_dir, "acknowledge", id=site.wait_for_alarm(rule="arcing")["id"])
        broker.start()
        for name, site in sites.items():
            wait_for(lambda n=name, s=site: places(s.state_dir, "mqtt")["delivered"][1] > stopped[n] + 1)
        watch.process.send_signal(signal.SIGCONT)

        for name, site in sites.items():
            last = site.events()[-1]
            wait_for(lambda n=name, seq=last["seq"]: watch.seen(site=n, type="alarm", seq=seq))
            seen = watch.seen(site=name, type="alarm")
            assert seen == [{**event, "site": name} for event in site.events()[: len(seen)]]
            assert cursor(seen[-1]) >= cursor(last)
        assert not watch.seen(type="gap")

        wait_for(lambda: all(watch.seen(site=name, type="site")[-1]["online"] for name in sites))
        sites["south"].stop(signal.SIGKILL)
        wait_for(lambda: watch.seen(site="south", type="site")[-1]["reason"] == "its connection was lost")
        with Watch("--broker", broker.url) as late:
            wait_for(lambda: "south            SILENT: its connection was lost" in late.text)
            wait_for(lambda: "north            online" in late.text)


@pytest.mark.debian("mbpoll")
def test_hung_peers_a_frozen_service_and_a_dead_one(tmp_path):
    modbus, prometheus = free_port(), free_port()
    with mute_peer() as mute, Webhook() as drill, Webhook() as duty:
        hung = f"127.0.0.1:{mute.getsockname()[1]}"
        toml = f"""
            [modbus]
            listen = "127.0.0.1:{modbus}"
            [prometheus]
            listen = "127.0.0.1:{prometheus}"
            [mqtt]
            broker = "mqtt://{hung}"
            site = "north"
            username = "north"
            password = "{SECRET}"
            {recipient("hung", f"json://north:{SECRET}@{hung}/?rto=600", "simulated = true")}
            {recipient("drill", drill.url, "simulated = true")}
            {recipient("duty", duty.url)}
        """
        source = simulated_source(scenario='[{ labels = ["arcing"] }]', speed=2)
        with Site(tmp_path, toml + QUICK_RULES + source) as site:
            site.wait_for_alarm(rule="arcing")
            wait_for(lambda: any("SIMULATED north: high priority" in post["title"] for post in drill.posts))
            wait_for(lambda: (words := registers(modbus, 100)) and (words[10] & 0x8001, words[12]) == (1, 2))
            words = registers(modbus, 100)
            assert (words[5] & 1, words[6] & 0xFF) == (1, 0)
            wait_for(lambda: values(fetch(prometheus, "/metrics"), "pdwatch_alarms", rule="arcing"))
            assert values(fetch(prometheus, "/metrics"), "pdwatch_results_total", label="arcing")[0] > 0
            assert SECRET not in f"{site.snapshot()} {site.events()} {fetch(prometheus, '/metrics')}"

            site.process.send_signal(signal.SIGSTOP)
            frozen = wait_for(lambda: (words := registers(modbus, 100))[2] == 1 and words)
            assert (frozen[4], frozen[10] & 0x8001, frozen[12]) == (1, 0x8001, 0xFFFF)
            wait_for(lambda: values(fetch(prometheus, "/metrics"), "pdwatch_up") == [0])
            assert registers(modbus, 100)[1] == frozen[1]
            site.process.send_signal(signal.SIGCONT)
            wait_for(lambda: registers(modbus, 100).get(2) == 0)

            site.stop(signal.SIGKILL)
            wait_for(lambda: not registers(modbus) and not fetch(prometheus, "/metrics"))
    assert duty.tries == 0
    assert SECRET not in site.log
    assert "Traceback" not in site.log
