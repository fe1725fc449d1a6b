"""Evidence on disk: a folder for each piece, with the signal and what was known about it."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import soundfile

from pdwatch.features.window import RATE_HZ
from pdwatch.pipeline.pattern import count_pulses, pattern_cells
from pdwatch.pipeline.result import Result
from pdwatch_drivers.source import Capture
from pdwatch_drivers.waveforms.evidence import encode_capture

FORMAT_VERSION = 1
EVIDENCE_FOLDER = "evidence"
FACTS_NAME = "evidence.json"
SIGNAL_NAMES = {"window": "signal.wav", "capture": "signal.trc"}
CLIP_PREFIX = "clip-"
"""Begins the name of a routine clip of an unknown signal, which belongs to no alarm."""


def write_evidence(folder: Path, results: Sequence[Result], rate_hz: float, facts: dict[str, Any]) -> None:
    """Writing again replaces the folder's files, each in one step. `rate_hz` is that of captures."""
    folder.mkdir(parents=True, exist_ok=True)
    last = results[-1]
    write_durably(folder / SIGNAL_NAMES[last.kind], _encode_signal(results, rate_hz))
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
    write_durably(folder / FACTS_NAME, orjson.dumps(everything, option=orjson.OPT_SERIALIZE_NUMPY))


def write_durably(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _encode_signal(results: Sequence[Result], rate_hz: float) -> bytes:
    samples = np.stack([result.samples for result in results])
    if results[0].kind == "capture":
        times_s = np.array([result.offset_s for result in results], dtype=np.float64)
        clipped = np.array([result.quality != "ok" for result in results])
        return encode_capture(Capture(samples, rate_hz, times_s - times_s[0], clipped))
    # Whole windows as floats, so that `pdwatch classify` sees exactly what the service saw.
    wav = io.BytesIO()
    soundfile.write(wav, samples.ravel(), RATE_HZ, "FLOAT", format="WAV")
    return wav.getvalue()
