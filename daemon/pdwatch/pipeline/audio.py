"""From windows of audio to results."""

from pdwatch.features.window import WINDOW_SAMPLES
from pdwatch.models.file import Model
from pdwatch.pipeline.result import Result
from pdwatch.pipeline.windows import Windower, Windows
from pdwatch_drivers.source import Block

_NO_MEASURES = dict.fromkeys(("level_dbfs", "peak_dbfs", "floor_dbfs", "pulse_rate_hz", "mains_hz"))


def classify_windows(model: Model, windows: Windows) -> list[Result]:
    """Keeps no state, and so may run on any thread."""
    results = [
        Result(
            kind="window",
            index=windows.first_index + row,
            time_s=None if windows.origin_s is None else windows.origin_s + offset_s,
            offset_s=offset_s,
            quality=windows.qualities[row],
            label=None,
            confidence=None,
            features=None,
            measures=dict(_NO_MEASURES),
            model=model.id,
            samples=windows.samples[row],
            continues=windows.continues or row > 0,
            tuning=windows.tuning,
        )
        for row, offset_s in enumerate(windows.offsets_s)
    ]
    usable = windows.usable
    if not usable:
        return results
    found = model.extractor(windows.samples if len(usable) == len(results) else windows.samples[usable])
    labels, confidences = model.classifier.classify(found.features)
    for row, label, confidence, features in zip(
        usable, labels, confidences, found.features.tolist(), strict=True
    ):
        result = results[row]
        result.label, result.confidence = label, confidence
        result.features = dict(zip(model.manifest.feature_names, features, strict=True))
    for name, values in found.measures.items():
        for row, value in zip(usable, values.tolist(), strict=True):
            results[row].measures[name] = value
    return results


class AudioAnalyser:
    """Follows one channel of a source."""

    def __init__(self, model: Model, hop: int = WINDOW_SAMPLES, column: int = 0) -> None:
        self.model = model
        self._windower = Windower(hop, column)

    def feed(self, block: Block) -> list[Result]:
        results = self._classify(self._windower.push(block))
        if block.level_dbuv is not None:
            for result in results:
                if result.tuning == block.tuning:
                    result.measures["level_dbuv"] = block.level_dbuv
        return results

    def end(self) -> list[Result]:
        """The audio stops here. It may start again."""
        return self._classify(self._windower.end())

    def _classify(self, batches: list[Windows]) -> list[Result]:
        return [result for windows in batches for result in classify_windows(self.model, windows)]
