"""Evidence on disk: a folder for each piece, with the signal and what was known about it."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from pdwatch.drafts import write_durably
from pdwatch.features.window import RATE_HZ
from pdwatch.messages import Message, encode
from pdwatch.pipeline.pattern import count_pulses, pattern_cells
from pdwatch.pipeline.result import Result
from pdwatch_drivers.source import Capture
from pdwatch_drivers.waveforms.evidence import encode_capture

FORMAT_VERSION = 1
FACTS_NAME = "evidence.json"
SIGNAL_NAMES = {"window": "signal.wav", "capture": "signal.trc"}
CLIP_PREFIX = "clip-"
"""Begins the name of a routine clip of an unknown signal, which belongs to no alarm."""
EVIDENCE_NAME = re.compile(r"(?:clip|\d{1,20})-\d{1,20}", re.ASCII)


def write_evidence(folder: Path, results: Sequence[Result], rate_hz: float, facts: dict[str, Any]) -> None:
    """Writing again replaces the folder's files, each in one step. `rate_hz` is that of captures."""
    folder.mkdir(parents=True, exist_ok=True)
    last = results[-1]
    _, signal = encode_signal([piece(result, rate_hz, facts["simulated"]) for result in results])
    write_durably(folder / SIGNAL_NAMES[last.kind], signal)
    reference = next(
        filter(None, (result.measures.get("phase_reference") for result in reversed(results))), None
    )
    pulses = (result.pulses for result in results if result.measures.get("phase_reference") == reference)
    everything = {
        "format_version": FORMAT_VERSION,
        **facts,
        "signal": SIGNAL_NAMES[last.kind],
        "model": last.model,
        "tuning": last.tuning,
        "phase_reference": reference,
        "pattern": pattern_cells(count_pulses(pulses)),
        "results": [
            {"time_s": result.time_s, "continues": result.continues, **result.fields(), "features": None}
            for result in results
        ],
    }
    write_durably(folder / FACTS_NAME, encode(everything))


def piece(result: Result, rate_hz: float, simulated: bool) -> Message:
    """A result's signal, with what a file of it needs. It can travel as JSON."""
    names = "kind", "index", "time_s", "offset_s", "frequency_hz", "quality", "continues"
    fields = {name: getattr(result, name) for name in names}
    return {
        **fields,
        "rate_hz": rate_hz,
        "simulated": simulated,
        "samples": np.ascontiguousarray(result.samples),
    }


def encode_signal(pieces: Sequence[Message]) -> tuple[str, bytes]:
    """A file's suffix and content. Every value survives, so `pdwatch classify` sees what the service saw."""
    samples = np.stack([each["samples"] for each in pieces])
    if pieces[0]["kind"] == "capture":
        times_s = np.array([each["offset_s"] for each in pieces], dtype=np.float64)
        clipped = np.array([each["quality"] != "ok" for each in pieces])
        return ".trc", encode_capture(Capture(samples, pieces[0]["rate_hz"], times_s - times_s[0], clipped))
    wav = io.BytesIO()
    soundfile.write(wav, samples.ravel(), RATE_HZ, "FLOAT", format="WAV")
    return ".wav", wav.getvalue()
