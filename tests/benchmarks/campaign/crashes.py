"""Kills a service at random moments while alarms are raised, acknowledged and followed."""

import random
import signal
import sqlite3
import threading
import time
from contextlib import closing, suppress

import numpy as np
import psutil

from pdwatch.feed import FeedError
from pdwatch.feed.commands import send_command
from pdwatch.messages import cursor
from tests.service.harness import Site, Subscriber
from tests.signals import audio, write_wav
from tests.support import wait_for


def busy_site(folder, **options):
    """Its alarm is raised and cleared several times a second."""
    write_wav(folder / "fault.wav", np.concatenate([audio(2, "pd"), audio(4)]))
    toml = """
    [rules]
    clear_s = 1
    floor_drop_db = 100
    discharge = { span_s = 1 }
    [evidence]
    before_s = 1
    after_s = 0
    [[source]]
    name = "generator"
    driver = "replay"
    files = ["fault.wav"]
    loop = true
    speed = 40
    """
    return Site(folder, toml, **options)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def kill_repeatedly(folder, kills):
    """Asserts that nothing published or confirmed is lost, and that each client gets every event once."""
    site, chance = busy_site(folder), random.Random(5)
    published, confirmed, followed = [], [], []
    done = threading.Event()

    def follow():
        with site.client(topics=["alarm."], after=(0, 0)) as client:
            while not done.is_set():
                if (message := client.receive(0.1)) and message["type"] == "alarm":
                    followed.append(message)

    def acknowledge():
        while not done.wait(0.02):
            with suppress(FeedError, OSError):
                if followed and followed[-1]["state"] in ("unacknowledged", "returned"):
                    order = {"id": followed[-1]["id"], "timeout_s": 0.5}
                    confirmed.append(send_command(site.state_dir, "acknowledge", **order)["event"])

    with (
        site,
        Subscriber(site.address, "alarm.") as subscriber,
        site.client(topics=["alarm."], after=(0, 0)) as stalled,
    ):
        stalled_got = [stalled.receive(0)]
        threads = [threading.Thread(target=work, daemon=True) for work in (follow, acknowledge)]
        for thread in threads:
            thread.start()
        try:
            for _ in range(kills):
                while not published or published[-1]["epoch"] != site.snapshot()["epoch"]:
                    published.append(subscriber.receive()[1])
                children = site.children()
                time.sleep(chance.uniform(0, 0.5))
                site.stop(signal.SIGKILL)
                wait_for(lambda children=children: all(map(is_gone, children)), 10)
                published += subscriber.drain()
                site.start()
            with closing(sqlite3.connect(site.state_dir / "journal.sqlite")) as database:
                assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            wait_for(lambda: confirmed)
            head = cursor(site.snapshot())
            wait_for(lambda: followed and followed[-1]["seq"] >= head[1])
        finally:
            done.set()
            for thread in threads:
                thread.join()
        with site.client(topics=["alarm."], after=(0, 0)) as late:
            late_got = _events_up_to(late, head, [])
        stalled_got = _events_up_to(stalled, head, stalled_got)

    journal = {event["seq"]: event for event in late_got}
    assert [event["seq"] for event in late_got] == list(range(1, head[1] + 1))
    assert all(journal[event["seq"]] == event for event in published + confirmed if event["seq"] <= head[1])
    assert followed[: len(late_got)] == late_got
    assert stalled_got == late_got
    return {"events": len(late_got), "seen published": len(published), "acknowledgements": len(confirmed)}


def _events_up_to(client, head, messages):
    events = [message for message in messages if message and message["type"] == "alarm"]
    end_s = time.monotonic() + 120
    while not events or events[-1]["seq"] < head[1]:
        assert time.monotonic() < end_s
        if (message := client.receive()) and message["type"] == "alarm":
            events.append(message)
    return events
