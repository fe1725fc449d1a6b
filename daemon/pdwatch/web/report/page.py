"""Fills a report's template. Everything put into one is escaped."""

import math
from collections import Counter
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pdwatch.messages import frequency_text, unix_time
from pdwatch.web.words import LEVEL_UNITS, ORIGINS, STATES, label_name

MISSING = "–"


def fill(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        label=label_name,
        frequency=frequency_text,
        unix=unix_time,
        share=_share,
        duration=_duration,
        figure=_figure,
        mixture=_mixture,
    )
    words = {"units": LEVEL_UNITS, "origins": ORIGINS, "states": STATES}
    made = {"version": version("pdwatch"), "made": datetime.now(UTC)}
    return environment.get_template(template).render(**words, **made, **values)


def _share(share: float) -> str:
    """Rounded down, so that only the whole reads as 100 %."""
    tenths = math.floor(1000 * share + 1e-6)
    return "under 0.1 %" if share and not tenths else f"{tenths / 10:g} %"


def _duration(length_s: float) -> str:
    if length_s >= 7200:
        return f"{length_s / 3600:,.1f} h"
    return f"{length_s / 60:.0f} min" if length_s >= 120 else f"{length_s:.3g} s"


def _figure(value: float | None, unit: str) -> str:
    if value is None:
        return MISSING
    return f"{value:z.{int(0 < value < 10)}f}\N{NO-BREAK SPACE}{unit}".replace("-", "\N{MINUS SIGN}")


def _mixture(labels: Counter[str], most: int = 3) -> str:
    shares = ((label, count / labels.total()) for label, count in labels.most_common(most))
    parts = [
        f"{label_name(label)} {100 * share:.0f}\N{NO-BREAK SPACE}%"
        for label, share in shares
        if share >= 0.005
    ]
    return ", ".join(parts) or MISSING
