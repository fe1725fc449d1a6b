"""Text exports of LeCroy, Keysight, Rigol and Tektronix scopes, and plain tables of numbers."""

import csv
import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.waveforms.lines import Lines
from pdwatch_drivers.waveforms.table import Heading, interpret, names_time
from pdwatch_drivers.waveforms.waveform import MAX_SEGMENTS, NotAWaveform, Waveform

MAX_CELLS = 32_000_000
MAX_HEADING_LINES = MAX_SEGMENTS + 1000
"""LeCroy's heading has a line for each segment."""

_NUMBER = re.compile(r"[-+]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?|(?a:nan|inf))", re.I)
_COUNT = r"\W{1,9}(\d{1,12}(?:[.,]\d{1,12}e\+?\d\d?)?)"
_SEGMENTS = re.compile(rf"\bsegments{_COUNT}(?:\.0*)?\W{{1,9}}segment.?size{_COUNT}")
_RECORD_LENGTH = re.compile(rf"\W{{0,9}}record.?length{_COUNT}", re.I)
_SPOILED_CELL = re.compile(r"#(n/a|[a-z/0]{3,6}[!?])|n/?a|null", re.I)


def parse_text(data: bytes, rate_hz: float | None, channel: int | None) -> Waveform:
    lines = Lines(data)
    if not lines:
        raise SourceError("it is empty")
    _drop_remarks(lines)
    separator, start = _find_numbers(lines)
    above = [line.lower() for line in lines.between(0, start)]
    rows = _Rows(lines, separator, above)
    table = rows.table()
    heading = _read_heading(above, separator, table.shape[1], rows.margin)
    _check_declared_rows(above, lines, heading, len(table))
    with np.errstate(all="ignore"):
        return interpret(table, heading, rate_hz, channel)


def _separator(line: str) -> str:
    """Of a row of numbers. A space stands for any run of blanks."""
    bare = re.sub(r'"[^"]*"', "0", line).strip()
    for mark in ";\t|":
        if mark in bare:
            return mark
    return (
        "," if re.search(r",\s|\s,|^,|,$", bare) or ("," in bare and len(bare.split(None, 1)) == 1) else " "
    )


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.replace('"', " ").split()
    if '"' not in line:
        cells = line.split(separator)
    else:
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise SourceError(f"a line cannot be split into cells: {error}") from None
    return [cell.strip() for cell in cells]


def _numeric(line: str, separator: str) -> bool:
    cells = [cell for cell in _cells(line[:2000], separator)[:20] if cell]
    return bool(cells) and all(map(_NUMBER.fullmatch, cells))


def _drop_remarks(lines: Lines) -> None:
    """Columns of words that were added to the right of times and volts."""
    model = lines[len(lines) // 2][:2000]
    separator = _separator(model)
    cells = _cells(model, separator)
    width = next((column for column, cell in enumerate(cells) if cell and not _NUMBER.fullmatch(cell)), 0)
    if separator == " " or sum(map(bool, cells[:width])) < 2:
        return

    def cut(line: str) -> str:
        short = separator.join(line.split(separator, width)[:width])
        return short if _numeric(short, separator) else line

    if any(names_time(line) or line.startswith("sequence") for line in map(str.lower, lines.between(0, 20))):
        lines.edit(cut)


def _find_numbers(lines: Lines) -> tuple[str, int]:
    """The separator, and the first line of samples."""
    probes = [lines[index] for index in range(len(lines) // 2, len(lines), max(1, len(lines) // 64))]
    marks = [mark for line in probes if _numeric(line, mark := _separator(line[:2000]))]
    top = "\n".join(line[:200] for line in lines.between(0, 20)).lower()
    if len(marks) * 2 <= len(probes):
        if "\0" in top:
            raise SourceError("it is not UTF-8 or ASCII text: if it is UTF-16, save it again as CSV")
        if _SEGMENTS.search(top) or "x-axis" in top or any(map(_looks_like_samples, probes)):
            raise SourceError(f"truncated, or its rows are not plain numbers: {probes[-1][:60]!r}")
        raise NotAWaveform("no waveform: it holds no table of numbers")
    # A column of decimal commas may have whole numbers in it.
    separator = max(sorted(set(marks)), key=lambda mark: (mark != " ", marks.count(mark)))
    for start, line in enumerate(lines.between(0, MAX_HEADING_LINES)):
        beside_settings = _RECORD_LENGTH.match(line) and any(_cells(line, separator)[4:5])
        if beside_settings or (_numeric(line, separator) and not _numbers_columns(line, separator)):
            return separator, start - _spoiled_row(list(lines.between(max(start - 2, 0), start)), separator)
    raise SourceError(f"it has more than {MAX_HEADING_LINES:,} lines above its samples")


def _spoiled_row(above: list[str], separator: str) -> bool:
    """Whether the line above the numbers is their first row with a bad cell, and so no heading."""
    if not above or separator == " ":
        return bool(above and _SPOILED_CELL.fullmatch(above[-1].strip()))
    cells = _cells(above[-1], separator)
    decimals = any(_NUMBER.fullmatch(cell) and not cell.isdigit() for cell in cells)
    under_names = len(above) == 2 and names_time(above[0].lower()) and "increment" not in above[0].lower()
    spoiled = all(_NUMBER.fullmatch(cell) or _SPOILED_CELL.fullmatch(cell) for cell in cells)
    return spoiled or (decimals and (under_names or bool(_NUMBER.fullmatch(cells[0]))))


def _looks_like_samples(line: str) -> bool:
    return len(re.findall(r"\d[.,]\d+e[-+]\d|\d[.,]\d{4}", line[:200], re.I)) >= 2


def _numbers_columns(line: str, separator: str) -> bool:
    """The header that a data frame writes above its index: `,0,1,2`."""
    cells = _cells(line, separator)
    return len(cells) > 1 and cells == ["", *map(str, range(len(cells) - 1))]


class _Rows:
    """The lines of samples, brought to one form for NumPy's reader."""

    def __init__(self, lines: Lines, separator: str, above: list[str]) -> None:
        self._lines, self._separator, self._above = lines, separator, above
        self._start, self._stop = len(above), len(lines)
        model = _cells(lines[(self._start + self._stop) // 2], separator)
        if (self._stop - self._start) * len(model) > MAX_CELLS:
            raise SourceError(f"it has more than {MAX_CELLS:,} cells: save it as .trc or .npy")
        self.margin = next((column for column, cell in enumerate(model) if cell), 0)
        """Columns to the left of the numbers. Tektronix keeps its settings there."""
        self._rejoined = bool(self.margin) or lines.quoted
        self._delimiter = ";" if self._rejoined else separator
        self._decimal_commas = False

    def table(self) -> NDArray[np.float64]:
        if self._delimiter == "," and self._one_column_of_decimal_commas():
            self._delimiter = ";"
        self._decimal_commas = self._delimiter != "," and not any("." in row for row in self._rows())
        if any("x-axis" in line for line in self._above):
            self._drop_times_without_samples()
        delimiter = None if self._delimiter == " " else self._delimiter
        try:
            # NumPy would pass over a row that has become empty.
            rows = (row or "nan" for row in self._rows())
            table = np.loadtxt(rows, delimiter=delimiter, comments=None, ndmin=2)
            if np.isfinite(table).all():
                return table
        except ValueError:
            pass
        raise SourceError(self._fault(delimiter))

    def _rows(self, skipped: int = 0) -> Iterator[str]:
        rows = self._lines.between(self._start + skipped, self._stop)
        if self._rejoined:
            rows = (";".join(_cells(row, self._separator)[self.margin :]) for row in rows)
        padding = (";" if self._rejoined else self._separator) + " \t\xa0\x1a"
        rows = (row.rstrip(padding) for row in rows)
        return (row.replace(",", ".") for row in rows) if self._decimal_commas else rows

    def _drop_times_without_samples(self) -> None:
        """Keysight lists some before and after the record."""
        filled = np.fromiter((self._delimiter in row for row in self._rows()), np.bool_)
        self._start += int(filled.argmax())
        self._stop -= int(filled[::-1].argmax())

    def _one_column_of_decimal_commas(self) -> bool:
        """`0,25` may be one number or two."""
        if not all(map(re.compile(r" *[-+]?\d+(,\d+)?([eE][-+]?\d+)?").fullmatch, self._rows())):
            return False
        if any(map(re.compile(r"^[^,]*$|-0,|,0\d|[eE]").search, self._rows())):
            return True
        if self._above and "," in self._above[-1]:
            return False
        firsts = np.fromiter((float(row.partition(",")[0]) for row in self._rows()), np.float64)
        if len(np.unique(firsts)) == len(firsts):
            return False
        raise SourceError(
            f"line {self._lines.number(self._start)}: {next(self._rows())[:40]!r} may be one number or two. "
            "Write a decimal point, or name both columns above them"
        )

    def _fault(self, delimiter: str | None) -> str:
        width = len(next(self._rows((self._stop - self._start) // 2)).split(delimiter))
        for index, row in enumerate(self._rows(), self._start):
            cells = [cell.strip() for cell in row.split(delimiter)]
            for cell in cells:
                if not _NUMBER.fullmatch(cell) or "," in cell or not abs(float(cell)) < np.inf:
                    fault = f"{cell[:40]!r} is not a number" if cell else "a cell is empty"
                    return f"line {self._lines.number(index)}: {fault}"
            if len(cells) != width:
                cut = "truncated: " if index == len(self._lines) - 1 and len(cells) < width else ""
                number = self._lines.number(index)
                return f"{cut}line {number} has {len(cells)} values, and others have {width}"
        return "its rows are not plain numbers"


def _number(cell: str) -> float:
    value = float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else np.nan
    return value if abs(value) < np.inf else np.nan


def _read_heading(above: list[str], separator: str, columns: int, margin: int) -> Heading:
    heading = Heading()
    rows = [_cells(line, separator) for line in above]
    for cells in rows:
        while cells and not cells[-1]:
            cells.pop()
    for cells, below in zip(rows, [*rows[1:], []], strict=False):
        if cells and re.match(r"#\d+(,|$)", cells[0]):
            last = cells[-1] if len(cells) > 1 else cells[0].rpartition(",")[2]
            heading.trigger_offsets_s.append(_number(last))
        elif "increment" in cells[: len(below)]:
            # Rigol: the first column counts samples, and the step stands in the heading.
            heading.interval_s = _number(below[cells.index("increment")])
            heading.names = ["", *below[1:columns]] if len(below) >= columns else []
            return heading

    # Names, and perhaps units below them. Above those, a title may have as many cells by chance.
    if separator == " " and rows:
        rows[-1] = re.sub(r"\s+(?=[(\[])", "", above[-1][:2000].lstrip("#% ")).split()
    named = [cells[margin : margin + columns] for cells in rows[-2:] if len(cells) - margin >= columns]
    if named and len(rows[-1]) - margin >= columns:
        units_below = all(re.fullmatch(r"\W?(\w?[sv]|seconds?|volts?|)\W?", cell) for cell in named[-1])
        heading.names = [" ".join(parts) for parts in zip(*named[0 if units_below else -1 :], strict=True)]
        if units_below and names_time(named[-1][0]):
            heading.names[0] = named[-1][0]
    return heading


def _check_declared_rows(above: list[str], lines: Lines, heading: Heading, rows: int) -> None:
    declared = None
    if found := _SEGMENTS.search("\n".join(above[:100])):
        heading.segments = int(_number(found[1]))
        declared = heading.segments * int(_number(found[2]))
    elif found := next(filter(None, map(_RECORD_LENGTH.match, lines.between(0, len(above) + 1))), None):
        declared = max(int(_number(found[1])), rows)
    if declared is not None and declared != rows:
        cut = "truncated: " if rows < declared else ""
        raise SourceError(f"{cut}it declares {declared:,} samples and holds {rows:,}")
