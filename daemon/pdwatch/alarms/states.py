"""The life of an alarm, modelled on ISA-18.2."""

from typing import Literal

State = Literal["normal", "unacknowledged", "acknowledged", "returned", "shelved", "out_of_service"]
"""`returned`: the condition has gone, and nobody has acknowledged that it came."""
UNANSWERED: tuple[State, ...] = ("unacknowledged", "returned")
SUPPRESSED: tuple[State, ...] = ("shelved", "out_of_service")

Trigger = Literal[
    "raise", "escalate", "clear", "acknowledge", "shelve", "suspend", "resume", "lapse", "close"
]
"""Shelving or maintenance ends in `resume` if the condition holds, otherwise in `lapse`."""

TRANSITIONS: dict[Trigger, dict[State, State]] = {
    "raise": {
        "normal": "unacknowledged",
        "returned": "unacknowledged",
        "shelved": "shelved",
        "out_of_service": "out_of_service",
    },
    # Whoever shelved an alarm judged it at its old level.
    "escalate": {
        "unacknowledged": "unacknowledged",
        "acknowledged": "unacknowledged",
        "shelved": "unacknowledged",
        "out_of_service": "out_of_service",
    },
    "clear": {
        "unacknowledged": "returned",
        "acknowledged": "normal",
        "shelved": "shelved",
        "out_of_service": "out_of_service",
    },
    "acknowledge": {"unacknowledged": "acknowledged", "returned": "normal"},
    "shelve": {
        "unacknowledged": "shelved",
        "acknowledged": "shelved",
        "returned": "shelved",
        "shelved": "shelved",
    },
    "suspend": {
        "normal": "out_of_service",
        "returned": "out_of_service",
        "unacknowledged": "out_of_service",
        "acknowledged": "out_of_service",
        "shelved": "out_of_service",
        "out_of_service": "out_of_service",
    },
    "resume": {"shelved": "unacknowledged", "out_of_service": "unacknowledged"},
    "lapse": {"shelved": "normal", "out_of_service": "normal"},
    "close": {
        "unacknowledged": "normal",
        "acknowledged": "normal",
        "returned": "normal",
        "shelved": "normal",
        "out_of_service": "normal",
    },
}

Priority = Literal["low", "medium", "high"]
PRIORITIES: tuple[Priority, ...] = ("low", "medium", "high")
