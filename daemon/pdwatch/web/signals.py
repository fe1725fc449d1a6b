"""What a display needs of a signal: its outline, its spectrum, its map, and a copy that can be heard."""

import io
import time
from collections.abc import Sequence

import numpy as np
import soundfile
from numpy.typing import NDArray

from pdwatch.features.window import RATE_HZ
from pdwatch.messages import Message
from pdwatch.pipeline.excerpt import EXCERPT_POINTS, around_peak
from pdwatch.store.teaching import Piece, heard_as
from pdwatch.web.pulse_map import group_pulses

_OUTLINE_POINTS = 2400
_SPECTRUM_DEPTH_DB = 60
_LOUD_QUANTILE, _LOUD = 0.999, 0.7

Samples = NDArray[np.float32]


def spectrum_db(pulse: Samples) -> NDArray[np.float64]:
    """Against its highest bin, from 0 to half the rate. A pulse dies away, so it needs no taper."""
    power = np.abs(np.fft.rfft(pulse.astype(np.float64) - pulse.mean())) ** 2
    return np.asarray(10 * np.log10(np.maximum(power / (power.max() or 1), 10 ** (-_SPECTRUM_DEPTH_DB / 10))))


def describe_live(live: Message) -> Message:
    if live["result"] is None:
        return {"result": None}
    is_pulse = "peak_v" in live["result"]
    samples = np.array(live["samples"], np.float32)
    return {
        **_pictures(samples, live["rate_hz"], live["recent"], is_pulse),
        "now_s": time.time(),
        "result": live["result"],
        "pattern": live["pattern"],
        "phase_reference": next(
            filter(None, (each.get("phase_reference") for each in reversed(live["recent"]))), None
        ),
    }


def describe_piece(piece: Piece, pulse: int | None) -> Message:
    """Of captures it shows one `pulse`, by default the tallest."""
    rows, rate_hz = piece.rows()
    results = piece.facts["results"]
    if piece.signal == "audio":
        return {**_pictures(rows.ravel(), rate_hz, results, False), "gain_db": 20 * np.log10(_gain(rows))}
    pulse = int(np.abs(rows).max(axis=1).argmax()) if pulse is None else pulse % len(rows)
    return {**_pictures(around_peak(rows[pulse]), rate_hz, results, True), "pulse": pulse}


def audible(piece: Piece) -> bytes:
    """A 16-bit WAV at a level for listening. A receiver's output often lies 70 dB below full scale."""
    rows, _ = piece.rows()
    wav = io.BytesIO()
    soundfile.write(wav, np.tanh(_gain(rows) * (rows - rows.mean())).ravel(), RATE_HZ, "PCM_16", format="WAV")
    return wav.getvalue()


def _gain(rows: Samples) -> float:
    """One loud click must not leave the rest inaudible, so it is the click that gets limited."""
    sizes = np.abs(rows - rows.mean())
    return _LOUD / float(np.quantile(sizes, _LOUD_QUANTILE) or sizes.max() or _LOUD)


def _pictures(samples: Samples, rate_hz: float, results: Sequence[Message], is_pulse: bool) -> Message:
    pictures: Message = {"length_s": len(samples) / rate_hz, "rate_hz": rate_hz, "samples": _outline(samples)}
    if not is_pulse:
        return {
            **pictures,
            "results": [{"time_s": each["time_s"], "label": heard_as(each)} for each in results],
        }
    shapes = np.array([(each["duration_s"], each["bandwidth_hz"]) for each in results], float).reshape(-1, 2)
    kept = ("time_s", "label", "duration_s", "bandwidth_hz", "peak_v", "phase_deg", "mains_locked")
    return {
        **pictures,
        "spectrum_db": spectrum_db(samples).round(1),
        "results": [
            {**{name: each[name] for name in kept}, "group": group}
            for each, group in zip(results, group_pulses(*shapes.T).tolist(), strict=True)
        ],
    }


def _outline(samples: Samples) -> Samples:
    """The lowest and highest of each stretch in turn, so that no pulse falls between the points."""
    if len(samples) <= EXCERPT_POINTS:
        return np.ascontiguousarray(samples)
    starts = np.linspace(0, len(samples), _OUTLINE_POINTS // 2, endpoint=False, dtype=np.intp)
    return np.column_stack(
        [np.minimum.reduceat(samples, starts), np.maximum.reduceat(samples, starts)]
    ).ravel()
