"""A report's figures, each as a `data:` address of an SVG image. They read in black and white too."""

import base64
import io
from collections.abc import Sequence
from datetime import tzinfo
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import NDArray

from pdwatch.messages import Message
from pdwatch.pipeline.pattern import HEIGHT_STEP_DB, LOWEST_DB
from pdwatch.store.schema import DAY_S
from pdwatch.web.signals import spectrum_db
from pdwatch.web.trends import Chart
from pdwatch.web.words import label_kind, label_name

INK, FAINT, MUTED = "#26323d", "#b3bcc5", "#59636d"
MAX_LANES = 5
_KINDS = {
    "arcing": "#c81e1e",
    "discharge": "#cf8a00",
    "unknown": "#1f6fc4",
    "unusable": "#8e2fb8",
    "other": INK,
}
_GROUPS = list(
    zip("xos^vDP", (FAINT, "#1f3d5c", "#cf8a00", "#2b8a6e", "#8e2fb8", "#c81e1e", "#1f6fc4"), strict=True)
)
_DENSITY = LinearSegmentedColormap.from_list("density", ["#dbe3ec", "#5f7f9f", "#0f2740"])
_STYLE: dict[Any, Any] = {
    "font.size": 7.5,
    "svg.fonttype": "none",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
    "axes.titlesize": 7.5,
    "axes.titlelocation": "left",
    "axes.titlepad": 3,
    "axes.titley": 1.0,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "lines.linewidth": 0.9,
}


class Figures:
    def __init__(self, zone: tzinfo | None = None) -> None:
        """Without a zone, a trend's times are seconds into a recording."""
        self._zone = zone

    @matplotlib.rc_context(_STYLE)
    def trend(self, chart: Chart, start_s: float, end_s: float, unit: str) -> str:
        """One set of axes, divided into bands: each more would double a long report's time."""
        figure = Figure((4.9, 2.9))
        axes = figure.add_axes((0.085, 0.12, 0.895, 0.87))
        scale_s = DAY_S if self._zone else 1
        bands = _Bands(axes, chart, scale_s)
        bands.levels(0.60, 0.93, unit)
        bands.rate(0.40, 0.51)
        # The labels come gravest first, and a stray window earns no lane.
        labels = [label for label, shares in chart["labels"].items() if max(shares) >= 0.05][:MAX_LANES]
        bands.lanes(0.01, 0.36, labels)
        axes.set(xlim=(start_s / scale_s, end_s / scale_s), ylim=(0, 1), yticks=[])
        axes.spines["left"].set_visible(False)
        if self._zone:
            locator = AutoDateLocator(self._zone, minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, self._zone))  # type: ignore[no-untyped-call]
        else:
            axes.xaxis.set_major_formatter("{x:g} s")
        return _address(figure)

    @matplotlib.rc_context(_STYLE)
    def pattern(self, counts: NDArray[np.int64], unit: str, reference: str) -> str:
        figure = Figure((2.4, 2.9))
        axes = figure.add_axes((0.17, 0.12, 0.76, 0.76))
        heights = np.flatnonzero(counts.any(axis=1))
        margin = max(1, (16 - np.ptp(heights)) // 2)
        axes.imshow(
            np.ma.masked_equal(counts, 0),
            _DENSITY,
            LogNorm(1, max(2, counts.max())),
            aspect="auto",
            interpolation="none",
            origin="lower",
            extent=(0, 360, LOWEST_DB, LOWEST_DB + len(counts) * HEIGHT_STEP_DB),
        )
        axes.set_ylim(
            *(LOWEST_DB + HEIGHT_STEP_DB * np.array([heights[0] - margin, heights[-1] + 1 + margin]))
        )
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        _phase_axis(axes, f"Height, {unit}, by {reference} phase\n{counts.sum():,} pulses; darker is more")
        return _address(figure)

    @matplotlib.rc_context(_STYLE)
    def survey(self, survey: Message) -> str:
        figure = Figure((7.3, 1.7))
        axes = figure.add_axes((0.057, 0.16, 0.9, 0.73), title=f"Level, {survey['unit']}")
        axes.plot(survey["frequencies_hz"], np.array(survey["levels"], float), color=INK)
        for number, peak in enumerate(survey["peaks"], 1):
            axes.text(peak["frequency_hz"], peak["level"] + 1, str(number), ha="center", va="bottom")
        axes.margins(0, 0.15)
        axes.set_xscale("log")
        _log_ticks(axes.xaxis, "Hz")
        return _address(figure)

    @matplotlib.rc_context(_STYLE)
    def pulse(self, volts: NDArray[np.float32], rate_hz: float) -> str:
        figure = Figure((7.3, 1.7))
        left = figure.add_axes((0.08, 0.16, 0.39, 0.73), title="The tallest pulse, V", xmargin=0)
        right = figure.add_axes((0.57, 0.16, 0.39, 0.73), title="Its spectrum, dB below the peak", xmargin=0)
        left.plot(np.arange(len(volts)) / rate_hz, volts, color=INK, linewidth=0.6)
        right.plot(np.fft.rfftfreq(len(volts), 1 / rate_hz), spectrum_db(volts), color=INK, linewidth=0.6)
        for axes, unit in (left, "s"), (right, "Hz"):
            axes.xaxis.set_major_locator(MaxNLocator(4))
            axes.xaxis.set_major_formatter(EngFormatter(unit))
        return _address(figure)

    @matplotlib.rc_context(_STYLE)
    def separation(self, pulses: NDArray[np.float64], groups: NDArray[np.intp]) -> str:
        """`pulses` has the columns duration, bandwidth, phase and height in dB."""
        figure = Figure((7.3, 2.5))
        left = figure.add_axes((0.08, 0.11, 0.39, 0.81), title="Bandwidth against duration")
        right = figure.add_axes((0.57, 0.11, 0.39, 0.81))
        for group in np.unique(groups):
            own, (marker, colour) = pulses[groups == group], _GROUPS[group]
            style = {"color": colour, "markersize": 2, "alpha": 0.6, "rasterized": True}
            left.loglog(*own[:, :2].T, marker, label=f"Group {group}" if group else "Strays", **style)
            right.plot(*own[:, 2:].T, marker, **style)
        for axis, values, unit in (left.xaxis, pulses[:, 0], "s"), (left.yaxis, pulses[:, 1], "Hz"):
            axis.set_view_interval(np.nanmin(values) / 2, np.nanmax(values) * 2, ignore=True)
            _log_ticks(axis, unit)
        left.autoscale(False)
        left.legend(frameon=False, markerscale=2.5, handletextpad=0)
        _phase_axis(right, "Height, dBV, by phase")
        if np.isnan(pulses[:, 2]).all():
            right.set_axis_off()
            right.set_title(
                "No phase pattern: the files hold no trigger times\nthat keep to the mains", y=0.5
            )
        return _address(figure)


class _Bands:
    """Charts that share a time axis, stacked in axes that run from 0 to 1 upwards."""

    def __init__(self, axes: Axes, chart: Chart, scale_s: float) -> None:
        self._axes, self._chart, self._scale_s = axes, chart, scale_s
        self._place = axes.get_yaxis_transform()

    def levels(self, low: float, high: float, unit: str) -> None:
        columns = [np.array(self._chart[name], float) for name in ("max_level_db", "floor_db", "level_db")]
        if np.isnan(columns).all():
            self._axes.text(0, high + 0.02, "Level: no pulses were measured", transform=self._place)
            return
        lowest, highest = np.nanmin(columns), np.nanmax(columns)
        margin = max(1, (20 - highest + lowest) / 2)
        title = f"Level, {unit}: mean (bold), highest (pale), noise floor (dotted)"
        limits = self._frame(low, high, title, lowest - margin, highest + margin, 4)
        styles: Any = {"color": FAINT}, {"color": MUTED, "linestyle": ":"}, {"color": INK, "linewidth": 1.2}
        for values, style in zip(columns, styles, strict=True):
            self._axes.plot(*self._steps(np.interp(values, limits, (low, high))), **style)

    def rate(self, low: float, high: float) -> None:
        rates = np.array(self._chart["pulse_rate_hz"], float)
        limits = self._frame(low, high, "Pulses a second", 0, np.nanmax([1, *rates]), 1)
        self._axes.plot(*self._steps(np.interp(rates, limits, (low, high))), color=INK)

    def lanes(self, low: float, high: float, labels: Sequence[str]) -> None:
        lanes = [
            (
                label_name(label),
                _KINDS.get(label_kind(label), FAINT),
                self._steps(self._chart["labels"][label]),
            )
            for label in labels
        ]
        if "monitored" in self._chart:
            starts_s, lengths_s, shares = zip(*self._chart["monitored"], strict=True)
            lanes.append(("Time monitored", FAINT, self._steps(shares, starts_s, lengths_s)))
        pitch = min(0.11, (high - low) / max(1, len(lanes)))
        for number, (name, colour, (times, heights)) in enumerate(lanes, 1):
            base = high - number * pitch
            self._axes.fill_between(times, base, base + heights * (pitch - 0.04), color=colour, linewidth=0)
            self._axes.text(0, base + pitch - 0.033, name, transform=self._place, size=6.5)

    def _frame(
        self, low: float, high: float, title: str, least: float, most: float, count: int
    ) -> tuple[float, float]:
        ticks = MaxNLocator(count, steps=[1, 2, 5, 10], min_n_ticks=1).tick_values(least, most)
        heights = np.linspace(low, high, len(ticks))
        self._axes.hlines(heights, 0, 1, "#e6e9ec", linewidth=0.6, transform=self._place, zorder=0)
        for tick, height in zip(ticks, heights, strict=True):
            text = f"{tick:g}".replace("-", "\N{MINUS SIGN}")
            self._axes.text(-0.012, height, text, ha="right", va="center", color=MUTED, transform=self._place)
        self._axes.text(0, high + 0.02, title, transform=self._place)
        return ticks[0], ticks[-1]

    def _steps(self, values: Any, starts_s: Any = None, lengths_s: Any = None) -> tuple[Any, Any]:
        """Each value across its own time, and NaN wherever the next does not follow at once."""
        starts = np.array(starts_s or self._chart["starts_s"], float)
        ends = starts + (lengths_s or self._chart["lengths_s"])
        gaps = 2 * np.flatnonzero(starts[1:] > ends[:-1] + 1e-6) + 2
        times = np.column_stack([starts, ends]).ravel() / self._scale_s
        return np.insert(times, gaps, np.nan), np.insert(np.repeat(np.array(values, float), 2), gaps, np.nan)


def _phase_axis(axes: Axes, title: str) -> None:
    axes.set(title=title, xlim=(0, 360), xticks=range(0, 361, 90))
    axes.xaxis.set_major_formatter("{x:g}°")


def _log_ticks(axis: Any, unit: str) -> None:
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    axis.set_major_formatter(EngFormatter(unit))
    axis.set_minor_locator(NullLocator())


def _address(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(
        image, format="svg", dpi=200, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
