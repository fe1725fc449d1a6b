"""The gist of many results, in memory that does not grow with their number."""

import math
from collections import Counter, defaultdict

from pdwatch.pipeline.result import Result


class Summary:
    def __init__(self, name: str) -> None:
        self.name = name
        self.kind = "window"
        self.count = 0
        self.clipped = 0
        self.labels: Counter[str] = Counter()
        """A result with no label counts under its quality."""
        self._values: defaultdict[str, Counter[float]] = defaultdict(Counter)

    def add(self, result: Result) -> None:
        self.kind = result.kind
        self.count += 1
        self.clipped += result.quality == "clipped"
        self.labels[result.label or result.quality] += 1
        for name, value in result.measures.items():
            if isinstance(value, float) and math.isfinite(value):
                self._values[name][float(f"{value:.3g}")] += 1

    def typical(self, measure: str) -> float | None:
        """The median, to three digits. None unless half of the labelled results have that measure."""
        values = self._values[measure]
        labelled = max((counts.total() for counts in self._values.values()), default=0)
        left = values.total() / 2
        if values.total() >= labelled / 2:
            for value in sorted(values):
                left -= values[value]
                if left <= 0:
                    return value
        return None
