"""Trials of the alarm rules and the shipped model on signals. Each returns what it saw."""

import math
from collections import Counter
from functools import partial

import numpy as np

from pdwatch.config.rules import RuleSettings
from pdwatch.config.sources import SimulatedSource
from pdwatch.features.window import RATE_HZ
from pdwatch.messages import unix_time
from pdwatch.pipeline.fitting import Models
from pdwatch.service.rehearsal import rehearse
from pdwatch.service.wiring import Tap, Wiring
from pdwatch_drivers.simulated.emi import sites
from pdwatch_drivers.simulated.emi.receiver import play
from pdwatch_drivers.source import Block

DISCHARGES = "pd", "arcing", "micro_sparking", "corona"
HARMLESS = "exciter", "data_modulation", "process_noise", "random_noise"
MODELS = Models()


class Playback:
    """A source that gives `seconds` of the audio in `parts`."""

    def __init__(self, parts, seconds):
        self._parts, self._left, self._time_s = iter(parts), round(seconds * RATE_HZ), 0.0

    def open(self):
        pass

    close = open

    def read(self):
        if self._left <= 0:
            return None
        samples = next(self._parts)[: self._left]
        self._left -= len(samples)
        self._time_s += len(samples) / RATE_HZ
        return Block(samples[:, None], RATE_HZ, self._time_s)


def listen(seconds, parts=None, second_opinion=True, **simulation):
    """The alarm events, each with its `at_s`, and the count of each label."""
    source = SimulatedSource(name="trial", driver="simulated", speed=math.inf, **simulation)
    wiring = Wiring(Playback(parts or play(source), seconds), "audio", (Tap(source),), simulated=True)
    events = []

    def keep(message):
        if message["type"] == "alarm":
            events.append({**message, "at_s": unix_time(message["time"])})

    monitor = rehearse(wiring, MODELS.for_alarms("audio"), RuleSettings(second_opinion=second_opinion), keep)
    return events, monitor.labels


def raised(events, *rules):
    return [event for event in events if event["event"] == "raised" and (not rules or event["rule"] in rules)]


def at_any_site(label, seconds, rng, second_opinion=True):
    """A site drawn from the whole range of receivers, sensors and audio chains."""
    site = sites.draw_site(rng)
    parts = (sites.record(site, label, 10, rng) for _ in range(math.ceil(seconds / 10)))
    return listen(seconds, parts, second_opinion)


def healthy_plant(seed, seconds, second_opinion=True):
    """Even seeds: a plain receiver, with changing mixtures and switching clicks. Odd seeds: any site."""
    rng = np.random.default_rng([909, seed])
    if seed % 2:
        return at_any_site(HARMLESS[seed // 2 % 4], seconds, rng, second_opinion)
    scenario = [
        {
            "at_s": at_s,
            "labels": [label for label in HARMLESS[:3] if rng.random() < 0.5],
            "gain_db": rng.uniform(-15, 3),
            "clicks_per_minute": rng.choice([0, 2, 20, 120]),
        }
        for at_s in range(0, seconds, 150)
    ]
    mains_hz = rng.choice([49.9, 50, 60, 60.1])
    return listen(seconds, None, second_opinion, seed=900_000 + seed, mains_hz=mains_hz, scenario=scenario)


def healthy_hours(hours, stretch_s=600, run=map, first_seed=0):
    """`run` may be a pool's map."""
    events, labels = [], Counter()
    seeds = range(first_seed, first_seed + round(hours * 3600 / stretch_s))
    for seed, (more, heard) in zip(seeds, run(partial(healthy_plant, seconds=stretch_s), seeds), strict=True):
        events += [{**event, "seed": seed} for event in raised(more)]
        labels += heard
    return events, labels


def fault_at_any_site(seed):
    """What comes of a fault that may be weak, or heard through an odd receiver."""

    def rules(seconds, second_opinion=True):
        rng = np.random.default_rng([808, seed])
        events, _ = at_any_site(DISCHARGES[seed % 4], seconds, rng, second_opinion)
        return {event["rule"] for event in raised(events)}

    faults = {"arcing", "discharge", "overload"}
    if rules(90) & faults:
        return "within 90 s"
    if (later := rules(600)) & faults:
        return "within 10 min"
    outcome = "as unknown" if "unknown" in later else "missed"
    return f"{outcome}, by the second opinion" if rules(600, second_opinion=False) & faults else outcome


def onset(label, beneath, seed, seconds=120):
    """The alarms raised when `label` sets in, with `at_s` counted from then."""
    background = ["exciter"] if beneath else []
    scenario = [{"labels": background}, {"at_s": 70, "labels": [*background, label]}]
    events, _ = listen(70 + seconds, seed=800_000 + seed, mains_hz=(50, 60)[seed % 2], scenario=scenario)
    return [{**event, "at_s": event["at_s"] - 70} for event in raised(events)]


def intermittent_arcing(seed, background="exciter"):
    scenario = [{"labels": [background]}, {"at_s": 56, "labels": [background, "arcing"]}]
    return raised(listen(600, seed=700_000 + seed, scenario=scenario, repeat_s=60)[0])


def unplugged_during_alarm(seed):
    scenario = [{"labels": ["pd"]}, {"at_s": 90, "unplugged": True}]
    return listen(90 + 720, seed=600_000 + seed, scenario=scenario)[0]
