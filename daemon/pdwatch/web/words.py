"""How the dashboard and the report name things."""

from pdwatch.labels import DISPUTED, RULES, UNKNOWN, Signal
from pdwatch.training.labelled.naming import PLAIN_RULES, plain_rule

UNUSABLE = {"silent": "Flat input", "non_finite": "Bad samples", "overloaded": "Overloaded"}
"""The qualities under which results with no label are counted."""
_NAMES = {"pd": "PD", "micro_sparking": "Micro-sparking", "noise": "Noise", **UNUSABLE}

LEVEL_UNITS: dict[Signal, str] = {"audio": "dBFS", "captures": "dBV"}
STATES = {
    "unacknowledged": "Unacknowledged",
    "acknowledged": "Acknowledged",
    "returned": "Cleared, unacknowledged",
    "shelved": "Shelved",
    "out_of_service": "Out of service",
    "normal": "Ended",
}
ORIGINS = {
    "simulation": "trained on simulation only",
    "recordings": "trained on labelled recordings",
    "adapted": "trained on simulation, adapted to labelled recordings",
}
KINDS = ("arcing", "discharge", "unknown", "other", "unusable", "harmless")
"""Of labels, the gravest first. `other` is a site's own class, whose name does not tell its rule."""


def label_name(label: str) -> str:
    return _NAMES.get(label) or label[:1].upper() + label[1:].replace("_", " ")


def label_kind(label: str) -> str:
    if label in UNUSABLE:
        return "unusable"
    return UNKNOWN if label in (UNKNOWN, DISPUTED) else plain_rule(label) or "other"


def by_gravity(label: str) -> tuple[int, str]:
    """A key for sorting."""
    return KINDS.index(label_kind(label)), label


def vocabulary() -> dict[str, object]:
    labels = sorted({*RULES["audio"], *RULES["captures"], *UNUSABLE, UNKNOWN, DISPUTED}, key=by_gravity)
    return {
        "labels": {label: {"name": label_name(label), "kind": label_kind(label)} for label in labels},
        "kinds": KINDS,
        "kinds_by_spelling": PLAIN_RULES,
        "level_units": LEVEL_UNITS,
        "states": STATES,
        "origins": ORIGINS,
    }
