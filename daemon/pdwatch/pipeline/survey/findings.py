"""Names each peak of a sweep, sets the transmitters aside, and proposes a frequency plan."""

import math
from collections import Counter
from typing import Any

from pdwatch.messages import frequency_text, iso_time
from pdwatch.models.file import Model
from pdwatch.pipeline.audio import classify_windows
from pdwatch.pipeline.result import Result
from pdwatch.pipeline.windows import Windower
from pdwatch_drivers.receiver.sweep import Sweep
from pdwatch_drivers.source import Block

DBUV, RELATIVE = "dBµV", "dB relative"
DISCHARGE_SHARE = 0.3
"""A discharge that shows in this share of a peak's windows names it, as it would raise an alarm."""

Survey = dict[str, Any]


def describe_sweep(sweep: Sweep, model: Model, source: str) -> Survey:
    """As it is stored. A sweep that was cut short gives what it has."""
    points = sweep.points[: len(sweep.levels_db)]
    peaks = []
    for peak, clip in zip(sweep.peaks or [], sweep.clips, strict=False):
        results = _classify(clip, sweep.column, model)
        label, share = _name(results, model)
        faulty = model.manifest.rules.get(label or "") in ("discharge", "arcing")
        locked = 2 * sum(result.measure("mains_hz") is not None for result in results) > len(results)
        # The top of a band with no peak in it was listened to only in case a source fills that band.
        if peak.prominence_db < sweep.settings.prominence_db and label == "random_noise":
            continue
        qualities = Counter(result.quality for result in results)
        peaks.append(
            {
                "frequency_hz": points[peak.point].frequency_hz,
                "level": round(sweep.levels_db[peak.point], 1),
                "prominence_db": round(peak.prominence_db, 1),
                "label": label,
                "share": share,
                "quality": qualities.most_common(1)[0][0] if qualities else None,
                # A steady carrier sounds like noise, and only its narrowness gives it away.
                "broadcast": label == "data_modulation" or (peak.narrow and not (faulty or locked)),
            }
        )
    return {
        "time": iso_time(sweep.time_s),
        "source": source,
        "simulated": sweep.simulated,
        "complete": sweep.peaks is not None and len(sweep.clips) == len(sweep.peaks),
        "model": model.id,
        "unit": DBUV if sweep.calibrated else RELATIVE,
        "gain": sweep.gain,
        "frequencies_hz": [point.frequency_hz for point in points],
        "bandwidths_hz": [point.bandwidth_hz for point in points],
        "levels": [round(level, 1) if math.isfinite(level) else None for level in sweep.levels_db],
        "peaks": peaks,
        "peaks_passed_over": sweep.passed_over,
    }


def plan_text(survey: Survey) -> str:
    """TOML, to paste into the receiver's `[[source]]`."""
    lines = []
    for peak in survey["peaks"]:
        label = "".join(filter(str.isprintable, peak["label"] or f"no label: {peak['quality']}"))
        note = f"{frequency_text(peak['frequency_hz'])}, {label}, {peak['level']:.1f} {survey['unit']}"
        if peak["quality"] in ("clipped", "overloaded"):
            note += "; it clips, so give it attenuator_db or gain"
        entry = f"{{ frequency_hz = {peak['frequency_hz']:_.0f} }},  # {note}"
        lines.append(f"    # {entry}: a transmitter, set aside" if peak["broadcast"] else f"    {entry}")
    if all(peak["broadcast"] for peak in survey["peaks"]):
        lines += [
            f"    {{ frequency_hz = {frequency_hz:_.0f} }},  # {frequency_text(frequency_hz)}, quiet"
            for frequency_hz in _quiet_frequencies_hz(survey)
        ]
    origin = "a simulated receiver" if survey["simulated"] else "the receiver"
    return "\n".join([f"# From a survey by {origin} at {survey['time'][:19]}Z.", "plan = [", *lines, "]", ""])


def _quiet_frequencies_hz(survey: Survey) -> list[float]:
    """On plant with no peak, the quietest place in each third of the sweep is where a new one shows first."""
    points = [
        pair for pair in zip(survey["levels"], survey["frequencies_hz"], strict=True) if pair[0] is not None
    ]
    thirds = (points[len(points) * third // 3 : len(points) * (third + 1) // 3] for third in range(3))
    return [min(third)[1] for third in thirds if third]


def _classify(clip: list[Block], column: int, model: Model) -> list[Result]:
    windower = Windower(column=column)
    batches = [windows for block in clip for windows in windower.push(block)] + windower.end()
    return [result for windows in batches for result in classify_windows(model, windows)]


def _name(results: list[Result], model: Model) -> tuple[str | None, float | None]:
    labels = Counter(result.label for result in results if result.label)
    if 2 * labels.total() < len(results) or not labels:
        return None, None
    rules = model.manifest.rules
    faults = Counter(
        {label: count for label, count in labels.items() if rules.get(label) in ("discharge", "arcing")}
    )
    label, count = (faults if faults.total() > DISCHARGE_SHARE * labels.total() else labels).most_common(1)[0]
    return label, round(count / labels.total(), 2)
