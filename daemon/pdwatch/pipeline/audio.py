"""From windows of audio to results."""

from pdwatch.features.sets import Extraction
from pdwatch.features.window import WINDOW_SAMPLES
from pdwatch.models.file import Model
from pdwatch.models.opinion import traits
from pdwatch.pipeline.follower import Follower
from pdwatch.pipeline.phase.reference import Reference, ReferenceChannel
from pdwatch.pipeline.result import Result
from pdwatch.pipeline.windows import Windower, Windows
from pdwatch_drivers.source import Block, Tuning

_MAX_TUNINGS = 256
_NO_MEASURES = dict.fromkeys(("level_dbfs", "peak_dbfs", "floor_dbfs", "pulse_rate_hz", "mains_hz"))


def classify_windows(model: Model, windows: Windows) -> list[Result]:
    """Keeps no state, and so may run on any thread."""
    return _classify(model, windows)[0]


def _classify(model: Model, windows: Windows) -> tuple[list[Result], Extraction | None]:
    """The results, and what was found in those that have a label."""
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
        return results, None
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
    for result in results:
        # Keying at 50 or 100 baud has the mains' rhythm, and no tie to it.
        if result.label == "data_modulation":
            result.measures["mains_hz"] = None
    return results, found


class AudioAnalyser:
    """Follows one channel of a source, and its mains phase."""

    def __init__(
        self, model: Model, hop: int = WINDOW_SAMPLES, column: int = 0, reference: Reference | None = None
    ) -> None:
        self.model = model
        self._hop = hop
        self._windower = Windower(hop, column)
        self._reference = ReferenceChannel(reference, hop) if reference else None
        self._followers: dict[Tuning | None, Follower] = {}

    def feed(self, block: Block) -> list[Result]:
        if self._reference:
            self._reference.push(block)
        results = self._analyse(self._windower.push(block))
        if block.level_dbuv is not None:
            for result in results:
                if result.tuning == block.tuning:
                    result.measures["level_dbuv"] = block.level_dbuv
        return results

    def end(self) -> list[Result]:
        """The audio stops here. It may start again."""
        return self._analyse(self._windower.end())

    def _analyse(self, batches: list[Windows]) -> list[Result]:
        analysed, reference = [], self._reference
        for windows in batches:
            model, follower = self.model, self._follower(windows.tuning)
            results, found = _classify(model, windows)
            usable, heights, remembered = windows.usable, {}, {}
            if found and found.pulse_heights is not None:
                heights = dict(zip(usable, found.pulse_heights, strict=True))
            if found and model.opinion:
                remembered = dict(zip(usable, traits(found), strict=True))
            for row, result in enumerate(results):
                cycle = reference.cycle(windows.offsets_s[row], result.continues) if reference else None
                follower.annotate(result, heights.get(row), cycle)
                follower.question(result, model, remembered.get(row))
            analysed += results
        return analysed

    def _follower(self, tuning: Tuning | None) -> Follower:
        follower = self._followers.get(tuning)
        if follower is None:
            if len(self._followers) >= _MAX_TUNINGS:
                del self._followers[next(iter(self._followers))]
            follower = self._followers[tuning] = Follower(self._hop)
        return follower
