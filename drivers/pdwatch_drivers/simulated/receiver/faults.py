"""What can go wrong with the simulated receiver."""

from enum import StrEnum


class Fault(StrEnum):
    UNPLUG = "unplug"
    """The pty closes. Mending opens another, which the link then names, on a receiver that was reset."""
    SILENCE = "silence"
    GARBAGE = "garbage"
    LATE = "late"
    """Every reply is held back for longer than a driver waits by default."""
    REFUSE = "refuse"
    """Every setting is a settings conflict."""
    KNOB = "knob"
    """Someone tunes it to the broadcast station, once."""
