"""Radio frequencies as people type them."""

import re

import typer

_SCALES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}


def parse_frequency(text: str) -> float:
    """In hertz. No receiver tunes to millihertz, so `m` is mega."""
    found = re.fullmatch(r"(\d+(?:\.\d*)?(?:e\d)?) *([kmg]?)(?:hz)?", text.strip().lower().replace("_", ""))
    if not found:
        raise typer.BadParameter(f"{text!r} is not a frequency such as 150k, 8.2MHz or 8.2e6")
    frequency_hz = float(found[1]) * _SCALES[found[2]]
    if not 9e3 <= frequency_hz <= 3e9:
        raise typer.BadParameter(f"{text!r} is not from 9 kHz to 3 GHz; write 8.2 MHz as 8.2M")
    return frequency_hz
