"""The Prometheus metrics. Each label's values come from the configuration, the model or a fixed list."""

from collections import Counter
from collections.abc import Iterator, Sequence

from prometheus_client.core import Metric

from pdwatch.alarms.board import MAINTENANCE
from pdwatch.alarms.health import CODES
from pdwatch.bridges.following import Picture, is_sounding
from pdwatch.messages import Message, unix_time

Sample = tuple[str, dict[str, str], float | None]
"""A sample with no value is left out."""

_RULES = ("arcing", "discharge", "unknown", "overload", "health")
FAMILIES = {
    "up": "1 while the service's heartbeat arrives.",
    "source_info": "The kind of signal, and the model that classifies it.",
    "health": "1 for the source's NAMUR NE 107 state, which is failure while the service is silent.",
    "maintenance": "1 while the source is out of service.",
    "last_data_timestamp_seconds": "When the instrument last answered.",
    "results_total": "Windows or captures, by class or by the quality that forbade one.",
    "class": "1 for the class that is being heard.",
    "level_decibels": "Pulse height, of full scale for audio and of a volt for captures.",
    "pulse_rate_hertz": "Pulses a second.",
    "rule_nearness_ratio": "How near the rule is to firing, at the frequency where it is nearest.",
    "alarm_active": "1 while an alarm of the rule holds and is neither shelved nor out of service.",
    "alarms": "Standing alarms, by priority and state.",
    "overflows_total": "Times that samples were lost.",
    "restarts_total": "Restarts of the source's driver.",
    "analysis_seconds_total": "Time spent classifying.",
}


def metrics(picture: Picture, now_s: float) -> list[Metric]:
    families = {}
    for name, meaning in FAMILIES.items():
        kind = "counter" if name.endswith("_total") else "gauge"
        families[name] = Metric(f"pdwatch_{name.removesuffix('_total')}", meaning, kind)
    for name, labels, value in _samples(picture, picture.is_stale(now_s)):
        if value is not None:
            families[name].add_sample(f"pdwatch_{name}", labels, float(value))
    return list(families.values())


def _samples(picture: Picture, stale: bool) -> Iterator[Sample]:
    yield "up", {}, not stale
    for health in picture.health.values():
        for name, labels, value in _of_source(health, picture.alarms, stale):
            yield name, {**_origin(health), **labels}, value
    alarms = [alarm for alarm in picture.alarms if alarm["rule"] != MAINTENANCE]
    # A zero says that no alarm stands, which a silent service cannot vouch for.
    active = {
        (health["source"], health["simulated"], rule): False
        for health in picture.health.values()
        for rule in _RULES
        if not stale
    }
    active |= {
        (each["source"], each["simulated"], each["rule"]): True for each in alarms if is_sounding(each)
    }
    for (source, simulated, rule), holds in active.items():
        yield "alarm_active", {**_origin({"source": source, "simulated": simulated}), "rule": rule}, holds
    kinds = Counter(
        (*_origin(alarm).items(), *((name, alarm[name]) for name in ("rule", "priority", "state")))
        for alarm in alarms
    )
    for kind, number in kinds.items():
        yield "alarms", dict(kind), number


def _origin(fields: Message) -> dict[str, str]:
    return {"source": fields["source"], "simulated": "true" if fields["simulated"] else "false"}


def _of_source(health: Message, alarms: Sequence[Message], stale: bool) -> Iterator[Sample]:
    yield "source_info", {name: health[name] for name in ("signal", "model", "model_origin")}, 1
    for state in CODES:
        yield "health", {"state": state}, state == ("failure" if stale else health["state"])
    yield "maintenance", {}, any(a["rule"] == MAINTENANCE and _origin(a) == _origin(health) for a in alarms)
    if health["data_age_s"] is not None:
        yield "last_data_timestamp_seconds", {}, unix_time(health["time"]) - health["data_age_s"]
    for label, results in health["counts"].items():
        yield "results_total", {"label": label}, results
    yield "overflows_total", {}, health["overflows"]
    yield "restarts_total", {}, health["restarts"]
    yield "analysis_seconds_total", {}, health["analysis_s"]
    if stale:
        return
    if health["label"]:
        yield "class", {"label": health["label"]}, 1
    yield "level_decibels", {}, health["level_db"]
    yield "pulse_rate_hertz", {}, health["pulse_rate_hz"]
    for rule in _RULES:
        ratios = (each["nearness"] for each in health["rules"] if each["rule"] == rule)
        yield "rule_nearness_ratio", {"rule": rule}, max((r for r in ratios if r is not None), default=None)
