"""A survey's spectrum as a table, and its comparison with an earlier one."""

import csv
import io
import math
from pathlib import Path

import numpy as np

from pdwatch.errors import UsageError
from pdwatch.pipeline.survey.findings import DBUV, RELATIVE, Survey

FORMAT_VERSION = 1
MAX_TABLE_BYTES = 16 << 20
_LEVEL_COLUMNS = {DBUV: "level_dbuv", RELATIVE: "level_relative_db"}


def spectrum_csv(survey: Survey) -> str:
    """Every row is whole in itself, so that tables can be sorted and joined."""
    facts = {
        "time": survey["time"],
        "gain": survey["gain"],
        "simulated": str(survey["simulated"]).lower(),
        "format_version": FORMAT_VERSION,
    }
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["frequency_hz", _LEVEL_COLUMNS[survey["unit"]], "bandwidth_hz", *facts])
    for frequency_hz, level, width_hz in zip(
        survey["frequencies_hz"], survey["levels"], survey["bandwidths_hz"], strict=True
    ):
        writer.writerow([round(frequency_hz), level, width_hz, *facts.values()])
    return text.getvalue()


def read_spectrum_csv(path: Path) -> Survey:
    """Also after a spreadsheet has saved it again, with another separator and a decimal comma."""
    with path.open("rb") as file:
        data = file.read(MAX_TABLE_BYTES + 1)
    if len(data) > MAX_TABLE_BYTES:
        raise UsageError(f"{path}: a spectrum may hold {MAX_TABLE_BYTES >> 20} MiB at most")
    lines = data.decode("utf-8-sig", "replace").splitlines()
    start = next((number for number, line in enumerate(lines) if "frequency_hz" in line.lower()), None)
    if start is None:
        raise UsageError(f"{path}: is not a survey's spectrum: it has no column frequency_hz")
    try:
        header, *cells = csv.reader(lines[start:], delimiter=max(",;\t", key=lines[start].count))
    except csv.Error as error:
        raise UsageError(f"{path}: {error}") from error
    names = [name.strip().lower() for name in header]
    unit = next((unit for unit, column in _LEVEL_COLUMNS.items() if column in names), None)
    if unit is None:
        raise UsageError(f"{path}: has no column {' or '.join(_LEVEL_COLUMNS.values())}")
    points, facts = {}, {}
    for number, values in enumerate(cells, start + 2):
        if not any(value.strip() for value in values):
            continue
        facts = dict(zip(names, map(str.strip, values), strict=False))
        if facts.get("format_version", "") not in ("", str(FORMAT_VERSION)):
            raise UsageError(
                f"{path}: is of format version {facts['format_version']}, which this release lacks"
            )
        try:
            frequency_hz, level, width_hz = (
                float(facts.get(column, "").replace(",", ".") or "nan")
                for column in ("frequency_hz", _LEVEL_COLUMNS[unit], "bandwidth_hz")
            )
        except ValueError:
            frequency_hz = math.nan
        if not 0 < frequency_hz < math.inf:
            raise UsageError(f"{path}: line {number} is not a frequency and a level")
        points[frequency_hz] = [value if math.isfinite(value) else None for value in (level, width_hz)]
    if not points:
        raise UsageError(f"{path}: holds no levels")
    return {
        "time": facts.get("time", ""),
        "simulated": facts.get("simulated", "").lower() == "true",
        "unit": unit,
        "gain": facts.get("gain", ""),
        "frequencies_hz": sorted(points),
        "levels": [points[frequency_hz][0] for frequency_hz in sorted(points)],
        "bandwidths_hz": [points[frequency_hz][1] for frequency_hz in sorted(points)],
    }


def note_changes(survey: Survey, earlier: Survey) -> None:
    """Give each peak `change_db`.

    It is None outside the earlier sweep, for audio under another gain, and through another filter: pulses
    read 22 dB higher in 120 kHz than in 9 kHz.
    """
    same_gain = survey["unit"] == DBUV or earlier.get("gain") == survey["gain"]
    widths_hz = dict(zip(survey["frequencies_hz"], survey["bandwidths_hz"], strict=True))
    earlier_widths_hz = np.array(earlier.get("bandwidths_hz", np.nan), np.float64)
    for peak in survey["peaks"]:
        alike = np.isnan(earlier_widths_hz) | (earlier_widths_hz == widths_hz[peak["frequency_hz"]])
        levels = np.where(alike, np.array(earlier["levels"], np.float64), np.nan)
        before = float(np.interp(peak["frequency_hz"], earlier["frequencies_hz"], levels, np.nan, np.nan))
        peak["change_db"] = round(peak["level"] - before, 1) if same_gain and math.isfinite(before) else None
