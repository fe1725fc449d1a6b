"""The Modbus register map. No code or offset here may change without a new `MAP_VERSION`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, IntFlag

from pdwatch.alarms.board import MAINTENANCE
from pdwatch.alarms.health import CODES, PRECEDENCE
from pdwatch.alarms.states import PRIORITIES, SUPPRESSED, UNANSWERED
from pdwatch.bridges.following import Picture, is_sounding
from pdwatch.messages import Message

MAP_VERSION = 1
BLOCK = 100
"""Registers in the site's block, which is number 0, and in each source's."""
MISSING, MISSING_SIGNED = 0xFFFF, 0x8000

RULE_BITS = {"arcing": 1, "discharge": 2, "unknown": 4, "overload": 8, "health": 16, "storage": 32}
STALE_BIT = 0x8000
"""Set in every word of alarm bits that may be out of date, so that none of them reads as all clear."""
CLASSES = {
    "pd": 1,
    "arcing": 2,
    "micro_sparking": 3,
    "corona": 4,
    "cavity": 5,
    "surface": 6,
    "floating": 7,
    "exciter": 20,
    "data_modulation": 21,
    "process_noise": 22,
    "random_noise": 23,
    "noise": 24,
    "unknown": 98,
}
SITE_CLASS = 99
QUALITIES = {"ok": 0, "clipped": 1, "overloaded": 2, "silent": 3, "non_finite": 4}


class Offset(IntEnum):
    VERSION = 0
    HEARTBEAT = 1
    STALE = 2
    DATA_AGE = 3
    HEALTH = 4
    FLAGS = 5
    ALARMS = 6
    UNACKNOWLEDGED = 7
    PRIORITY = 8
    SUPPRESSED = 9
    SIMULATED_ALARMS = 10
    SLOT = 11
    CLASS = 12
    LEVEL = 13
    PULSE_RATE = 14
    QUALITY = 16
    FREQUENCY = 17
    CLASS_NAME = 30
    NAME = 50


class Flag(IntFlag):
    SIMULATED = 1
    MAINTENANCE = 2
    SIMULATION_MODEL = 4
    VACANT = 8


@dataclass(frozen=True)
class RegisterMap:
    slots: Mapping[str, int]
    configured: Collection[str]
    simulated_is_real: bool = False

    @property
    def last_slot(self) -> int:
        return max(self.slots.values(), default=0)

    def block(self, slot: int, picture: Picture, now_s: float) -> list[int]:
        words = [MISSING] * BLOCK
        name = next((name for name, its in self.slots.items() if its == slot), None)
        sources = [source for source in self.configured if slot == 0 or source == name]
        known = [picture.health[source] for source in sources if source in picture.health]
        alarms = [alarm for alarm in picture.alarms if slot == 0 or alarm["source"] == name]
        complete = bool(known) and len(known) == len(sources)
        stale = picture.is_stale(now_s) or not complete
        states = {"failure"} if stale else {health["state"] for health in known}
        words[Offset.VERSION] = MAP_VERSION
        words[Offset.HEARTBEAT] = picture.heartbeats % 0x10000
        words[Offset.STALE] = int(stale)
        ages_s = [health["data_age_s"] for health in known]
        if complete and None not in ages_s and picture.heard_s is not None:
            words[Offset.DATA_AGE] = min(int(max(ages_s) + now_s - picture.heard_s), MISSING - 1)
        words[Offset.HEALTH] = next(
            (CODES[state] for state in PRECEDENCE if state in states), CODES["normal"]
        )
        words[Offset.FLAGS] = _flags(known, alarms) | (0 if sources else Flag.VACANT)
        self._put_alarms(words, alarms, stale)
        words[Offset.SLOT] = slot or self.last_slot
        _put_hearing(words, known[0] if slot and not stale else {})
        words[Offset.NAME :] = _text(name or "", BLOCK - Offset.NAME)
        return words

    def _put_alarms(self, words: list[int], alarms: Sequence[Message], stale: bool) -> None:
        real = [alarm for alarm in alarms if self.simulated_is_real or not alarm["simulated"]]
        chosen = {
            Offset.ALARMS: [alarm for alarm in real if is_sounding(alarm)],
            Offset.UNACKNOWLEDGED: [each for each in real if each["state"] in UNANSWERED],
            Offset.SUPPRESSED: [alarm for alarm in real if alarm["active"] and alarm["state"] in SUPPRESSED],
            Offset.SIMULATED_ALARMS: [alarm for alarm in alarms if alarm["simulated"] and is_sounding(alarm)],
        }
        for offset, some in chosen.items():
            words[offset] = sum({RULE_BITS.get(alarm["rule"], 0) for alarm in some}) | STALE_BIT * stale
        ranks = [1 + PRIORITIES.index(alarm["priority"]) for alarm in chosen[Offset.ALARMS]]
        words[Offset.PRIORITY] = max(ranks, default=MISSING if stale else 0)


def _flags(known: Sequence[Message], alarms: Iterable[Message]) -> int:
    return (
        Flag.SIMULATED * any(health["simulated"] for health in known)
        | Flag.MAINTENANCE * any(alarm["rule"] == MAINTENANCE for alarm in alarms)
        | Flag.SIMULATION_MODEL * any(health["model_origin"] == "simulation" for health in known)
    )


def _put_hearing(words: list[int], health: Message) -> None:
    label, level_db = health.get("label"), health.get("level_db")
    words[Offset.CLASS] = CLASSES.get(label, SITE_CLASS) if label else MISSING
    words[Offset.LEVEL] = (
        MISSING_SIGNED if level_db is None else max(-0x7FFF, min(round(10 * level_db), 0x7FFF)) & 0xFFFF
    )
    words[Offset.PULSE_RATE : Offset.PULSE_RATE + 2] = _long(health.get("pulse_rate_hz"), 10)
    words[Offset.QUALITY] = QUALITIES.get(health.get("quality") or "", MISSING)
    words[Offset.FREQUENCY : Offset.FREQUENCY + 2] = _long(health.get("frequency_hz"), 1)
    words[Offset.CLASS_NAME : Offset.NAME] = _text(label or "", Offset.NAME - Offset.CLASS_NAME)


def _long(value: float | None, scale: int) -> tuple[int, int]:
    """High word first."""
    return (MISSING, MISSING) if value is None else divmod(min(round(scale * value), 0xFFFF_FFFE), 0x10000)


def _text(text: str, registers: int) -> list[int]:
    """UTF-8, cut at a whole character and padded with zeros."""
    data = text.encode()[: 2 * registers].decode(errors="ignore").encode().ljust(2 * registers, b"\0")
    return [int.from_bytes(data[at : at + 2]) for at in range(0, len(data), 2)]
