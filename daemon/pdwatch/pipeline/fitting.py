"""Choosing the model for a signal."""

from pathlib import Path

from pdwatch.errors import ModelError
from pdwatch.features.window import RATE_HZ
from pdwatch.labels import Signal
from pdwatch.models.file import SHIPPED, Model, load_model


def check_fit(model: Model, signal: Signal) -> Model:
    if model.manifest.signal != signal:
        raise ModelError(f"model {model.id} classifies {model.manifest.signal}, not {signal}")
    if signal == "audio" and model.manifest.rate_hz != RATE_HZ:
        raise ModelError(
            f"model {model.id} was trained at a rate of {model.manifest.rate_hz:g} Hz, "
            f"and audio is analysed at {RATE_HZ} Hz"
        )
    return model


class Models:
    """Loads each file once."""

    def __init__(self) -> None:
        self._loaded: dict[Path, Model] = {}

    def load(self, path: Path) -> Model:
        if path not in self._loaded:
            self._loaded[path] = load_model(path)
        return self._loaded[path]

    def for_signal(self, signal: Signal, path: Path | None = None) -> Model:
        """The model at `path`, or the shipped one."""
        return check_fit(self.load(path or SHIPPED[signal]), signal)

    def for_alarms(self, signal: Signal, path: Path | None = None) -> Model:
        """As `for_signal`, and refusing a model that could name a fault and raise no alarm."""
        model = self.for_signal(signal, path)
        if unplaced := model.manifest.unplaced_classes:
            raise ModelError(
                f"model {path} does not say which alarm rule these classes feed: {', '.join(unplaced)}; "
                f"train it again with --rule {unplaced[0]}=discharge (or arcing, or harmless)"
            )
        return model
