"""What can go wrong with the simulated scope, and the ways in which real ones may differ."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


class Fault(StrEnum):
    # These spoil the next reply.
    CLOSE = "close"
    RESET = "reset"
    FREEZE = "freeze"
    LATE = "late"
    BAD_HEADER = "bad-header"
    HUGE_BLOCK = "huge-block"
    POWER_CYCLE = "power-cycle"
    # These spoil the next waveform.
    CLOSE_MIDWAY = "close-midway"
    STALL_MIDWAY = "stall-midway"
    TRICKLE = "trickle"
    TRUNCATED = "truncated"
    ABSURD_LENGTH = "absurd-length"
    # These happen once, at the scope itself.
    CALIBRATE = "calibrate"
    OVERLOAD = "overload"
    PANEL_STOP = "panel-stop"
    PANEL_AUTO = "panel-auto"
    PANEL_SINGLE = "panel-single"
    PANEL_LEVEL = "panel-level"
    PANEL_TIME_BASE = "panel-time-base"
    # These last until the scope is mended.
    REFUSE = "refuse"
    HOLD_SLOT = "hold-slot"
    WRONG_INTERFACE = "wrong-interface"
    OTHER_MAKER = "other-maker"
    REPEAT = "repeat"
    UNPLUG = "unplug"


@dataclass(frozen=True, slots=True)
class Quirks:
    """Behaviour that LeCroy's manuals leave open, or that differs between models."""

    unfilled: Literal["padded", "unpadded", "discarded"] = "padded"
    """What becomes of a sequence that is stopped before it fills."""
    reports_segments: bool = True
    """Whether each segment of a sequence sets its bit in INR."""
    second_client: Literal["refused", "ignored"] = "refused"
    numbers_replies: bool = True
    """Firmware from before June 2003 gives every block the number 0."""
    block_bytes: int = 65536
    last_block: Literal["data", "line feed", "empty"] = "data"
    arming_s: float = 0.002
    """From the command to being ready to trigger."""
    calibration_s: float = 3.0
    max_segments: int = 5000
