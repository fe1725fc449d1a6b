"""From features to labels, with onnxruntime."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from pdwatch.labels import UNKNOWN


@dataclass(frozen=True)
class Classifier:
    """An ONNX graph and the limits beyond which its answer is `unknown`.

    The graph takes `features` (float32, a row each) and gives `probabilities` (a column a class)
    and, if `max_novelty` is set, `novelty` (a value a row).
    """

    graph: bytes
    classes: tuple[str, ...]
    min_confidence: float = 0.0
    max_novelty: float | None = None

    @cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        # A pool's threads spin between calls, which costs more than a row does.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        return onnxruntime.InferenceSession(self.graph, options, providers=["CPUExecutionProvider"])

    def _run(self, outputs: list[str], features: NDArray[np.floating]) -> list[NDArray[np.float32]]:
        return list(self._session.run(outputs, {"features": np.asarray(features, dtype=np.float32)}))

    def probabilities(self, features: NDArray[np.floating]) -> NDArray[np.float32]:
        return self._run(["probabilities"], features)[0]

    def classify(self, features: NDArray[np.floating]) -> tuple[list[str], list[float]]:
        """A label and its probability for each row. `unknown` names no class, with confidence 0."""
        if self.max_novelty is None:
            probabilities, familiar = self.probabilities(features), [True] * len(features)
        else:
            probabilities, novelty = self._run(["probabilities", "novelty"], features)
            familiar = (novelty.ravel() <= self.max_novelty).tolist()
        labels: list[str] = []
        confidences: list[float] = []
        for row, is_familiar in zip(probabilities.tolist(), familiar, strict=True):
            best = max(row)
            known = is_familiar and best >= self.min_confidence
            labels.append(self.classes[row.index(best)] if known else UNKNOWN)
            confidences.append(min(best, 1.0) if known else 0.0)
        return labels, confidences
