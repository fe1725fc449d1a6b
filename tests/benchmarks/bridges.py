"""How soon an alarm reaches each bridge's peer, what hung peers cost, and the fleet view under load."""

import json
import statistics
import tempfile
import threading
import time
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import numpy as np
import soundfile
from pymodbus.client import ModbusTcpClient

from pdwatch.bridges.following import Picture
from pdwatch.bridges.mqtt import Publisher
from pdwatch.bridges.registers import BLOCK, RULE_BITS, Offset
from pdwatch.config.bridges import MqttSettings
from pdwatch.features.window import RATE_HZ
from pdwatch.messages import cursor, unix_time
from pdwatch_drivers.simulated.emi.receiver import AUDIO_RATE_HZ, play
from pdwatch_drivers.simulated.scenario import SimulationSettings
from tests.benchmarks.timing import print_table
from tests.bridges.peers import (
    Listener,
    Mailbox,
    Mosquitto,
    Watch,
    Webhook,
    fetch,
    mute_peer,
    recipient,
    registers,
    values,
)
from tests.bridges.plant import Script, health, now, recurring_arcing
from tests.service.harness import Site, Subscriber, free_port
from tests.support import wait_for

ALARMS = 6
SITES = 200
POLL_S = 0.02
EAGER = "simulated = true\nburst = 1000"


def row(name, delays_s):
    return [name, len(delays_s), *(f"{1000 * f(delays_s):.0f}" for f in (statistics.median, max))]


def rising_edges(read, stopping):
    """Polls in a thread, and notes each time that `read()` turns true."""
    times_s = []

    def poll():
        before = True
        while not stopping.wait(POLL_S):
            if (level := read()) and not before:
                times_s.append(time.time())
            before = level

    threading.Thread(target=poll, daemon=True).start()
    return times_s


def servers():
    ports = free_port(), free_port()
    return *ports, '[modbus]\nlisten = "127.0.0.1:{}"\n[prometheus]\nlisten = "127.0.0.1:{}"\n'.format(*ports)


def alarm_delays(folder):
    with ExitStack() as stack:
        broker, hook, box, mute = map(
            stack.enter_context, (Mosquitto(folder), Webhook(), Mailbox(), mute_peer())
        )
        modbus, prometheus, toml = servers()
        toml += broker.table("north") + recipient("hook", hook.url, EAGER) + recipient("mail", box.url, EAGER)
        toml += recipient("hung", f"json://127.0.0.1:{mute.getsockname()[1]}/?rto=600", EAGER)
        watch = stack.enter_context(Watch("--broker", broker.url, "--json", "--topic", "alarm"))
        site = stack.enter_context(Site(folder / "alarms", toml + recurring_arcing()))
        wait_for(lambda: hook.posts and box.mails and watch.seen(online=True) and registers(modbus))
        client, stopping = stack.enter_context(ModbusTcpClient("127.0.0.1", port=modbus)), threading.Event()
        stack.callback(time.sleep, 5 * POLL_S)
        stack.callback(stopping.set)

        def bit():
            words = client.read_holding_registers(BLOCK + Offset.SIMULATED_ALARMS).registers
            return words[0] & RULE_BITS["arcing"]

        def gauge():
            return values(fetch(prometheus, "/metrics"), "pdwatch_alarm_active", rule="arcing") == [1]

        arrivals_s = {
            "Plain ZeroMQ subscriber": [],
            f"Modbus, polled every {1000 * POLL_S:g} ms": rising_edges(bit, stopping),
            f"Prometheus, scraped every {1000 * POLL_S:g} ms": rising_edges(gauge, stopping),
            "Webhook": hook.times_s,
            "E-mail": box.times_s,
        }
        raised_s = []
        with Subscriber(site.address, "alarm.") as feed:
            while feed.receive()[1]["event"] != "cleared":
                pass
            while len(raised_s) < ALARMS:
                if (event := feed.receive()[1])["event"] == "raised":
                    arrivals_s["Plain ZeroMQ subscriber"].append(time.time())
                    raised_s.append(unix_time(event["time"]))
        time.sleep(2)
        lines = zip(watch.times_s, watch.lines, strict=False)
        arrivals_s["MQTT, to the fleet view"] = [at_s for at_s, line in lines if '"event":"raised"' in line]
    rows = [
        row(name, [min(at_s for at_s in times_s if at_s > start_s) - start_s for start_s in raised_s])
        for name, times_s in arrivals_s.items()
    ]
    title = "From an alarm's raising to its peer, with one further recipient hung (target 1000 ms)"
    print_table(title, ["Peer", "Alarms", "Median ms", "Worst ms"], rows)


def window_delays(folder):
    rows = []
    with mute_peer() as mute:
        hung = f"127.0.0.1:{mute.getsockname()[1]}"
        toml = f'{servers()[2]}[mqtt]\nsite = "north"\nbroker = "mqtt://{hung}"\n'
        toml += recipient("hung", f"json://{hung}/?rto=600", EAGER)
        # A replay, whose stamps keep to the clock.
        audio = islice(play(SimulationSettings(scenario=[{"labels": ["arcing"]}])), 4)
        soundfile.write(folder / "arcing.wav", np.concatenate(list(audio)), AUDIO_RATE_HZ, "FLOAT")
        source = '[rules.arcing]\nspan_s = 2\n[[source]]\nname = "generator"\ndriver = "replay"\n'
        source += 'files = ["../arcing.wav"]\nloop = true\n'
        for name, tables in ("No bridges", ""), ("All four, with broker and webhook hung", toml):
            with Site(folder / f"windows{len(rows)}", tables + source) as site:
                site.wait_for_alarm(rule="arcing")
                with Subscriber(site.address, "window.") as feed:
                    starts_s = (unix_time(feed.receive()[1]["time"]) for _ in range(40))
                    rows.append(row(name, [-start_s - 4000 / RATE_HZ + time.time() for start_s in starts_s]))
    print_table(
        "From a window's last sample to the feed", ["Service", "Windows", "Median ms", "Worst ms"], rows
    )


class StandIn(Script):
    """What a `Publisher` needs of a service with three sources."""

    @property
    def head(self):
        return self.board.epoch, self.board.seq

    def beat(self):
        sources = {name: health(name) for name in ("generator", "cable", "transformer")}
        self.picture = Picture(sources, tuple(self.events[-1:]), 0, time.monotonic(), connected=True)

    def events_after(self, after):
        return [event for event in self.events if cursor(event) > after]


def fleet_delays(folder):
    with (
        Mosquitto(folder) as broker,
        Watch("--broker", broker.url, "--json") as watch,
        Listener(broker.port, "+/+/alarm/#") as plain,
    ):
        plain_s = []
        plain.client.on_message = lambda _client, _data, received: plain_s.append(
            time.time() - unix_time(json.loads(received.payload)["time"])
        )
        wait_for(lambda: "connected" in watch.text)
        sites = [StandIn() for _ in range(SITES)]
        publishers = [
            Publisher(MqttSettings(broker=broker.url, site=f"site-{number}"), site, (1, 0))
            for number, site in enumerate(sites)
        ]

        def each_second(act):
            end_s = time.monotonic() + 1
            for site, publisher in zip(sites, publishers, strict=True):
                act(site)
                site.beat()
                publisher.step()
            while time.monotonic() < end_s:
                time.sleep(0.1)
                for publisher in publishers:
                    publisher.step()

        while len(watch.seen(online=True)) < SITES:
            each_second(lambda _: None)
        each_second(StandIn.raise_alarm)
        for step in range(1, 10):
            each_second(lambda site, step=step: site.board.escalate(site.board.find(1), step, now()))
        wait_for(lambda: min(len(plain_s), len(watch.seen(type="alarm"))) >= 10 * SITES)
        assert not watch.seen(type="gap") + watch.seen(online=False)
        lines = [
            (at_s, line) for at_s, line in zip(watch.times_s, watch.lines, strict=False) if line[0] == "{"
        ]
        events = [(at_s, fields) for at_s, line in lines if (fields := json.loads(line))["type"] == "alarm"]
        for number in range(SITES):
            assert [each["seq"] for _, each in events if each["site"] == f"site-{number}"] == list(
                range(1, 11)
            )
        view_s = [at_s - unix_time(event["time"]) for at_s, event in events]
    title = f"{SITES} publishers, all with an alarm event at the same moment every second (target 1000 ms)"
    rows = [row("Plain paho subscriber, events only", plain_s), row("`pdwatch watch --broker`", view_s)]
    print_table(title, ["Reader", "Events", "Median ms", "Worst ms"], rows)


def main():
    with tempfile.TemporaryDirectory() as folder:
        for measure in alarm_delays, window_delays, fleet_delays:
            measure(Path(folder))


if __name__ == "__main__":
    main()
