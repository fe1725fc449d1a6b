"""Loading and saving a model: a zip archive of `manifest.json`, `graph.onnx` and perhaps `opinion.onnx`."""

import hashlib
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson
from pydantic import ValidationError

from pdwatch.drafts import drafted
from pdwatch.errors import ModelError
from pdwatch.features.extractor import Extractor
from pdwatch.features.sets import feature_set
from pdwatch.labels import Signal
from pdwatch.models.classifier import Classifier
from pdwatch.models.manifest import FORMAT_VERSION, Manifest
from pdwatch.models.opinion import VERDICTS, SecondOpinion

SHIPPED: dict[Signal, Path] = {
    "audio": Path(__file__).with_name("emi.pdmodel"),
    "captures": Path(__file__).with_name("uhf.pdmodel"),
}
MAX_MODEL_BYTES = 512 << 20


@dataclass(frozen=True)
class Model:
    id: str
    """Its name and the start of its graphs' SHA-256. Every result carries it."""
    manifest: Manifest
    extractor: Extractor
    classifier: Classifier
    opinion: SecondOpinion | None


def load_model(path: Path) -> Model:
    """Open a model file, and check that it still gives the answers that it gave when it was made."""
    try:
        return _assemble(*_read(path))
    except ModelError as error:
        raise ModelError(f"model {path}: {error}") from error


def save_model(path: Path, manifest: Manifest, graph: bytes, opinion_graph: bytes = b"") -> Model:
    """Replace `path` in one step, and only by a file that loads. Equal models give equal bytes."""
    members = {"manifest.json": manifest.model_dump_json().encode(), "graph.onnx": graph}
    if opinion_graph:
        members["opinion.onnx"] = opinion_graph
    try:
        with drafted(path) as draft:
            with zipfile.ZipFile(draft, "w") as archive:
                for name, data in members.items():
                    archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
            return _assemble(*_read(draft))
    except OSError as error:
        raise ModelError(f"cannot write {path}: {error.strerror}") from error


def _read(path: Path) -> tuple[Manifest, bytes, bytes]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                raise ModelError(f"larger than the limit of {MAX_MODEL_BYTES >> 20} MiB")
            fields = orjson.loads(archive.read("manifest.json"))
            if fields["format_version"] > FORMAT_VERSION:
                raise ModelError(f"format version {fields['format_version']} needs a newer pdwatch")
            manifest = Manifest.model_validate(fields)
            return (
                manifest,
                archive.read("graph.onnx"),
                archive.read("opinion.onnx") if manifest.opinion else b"",
            )
    except OSError as error:
        raise ModelError(error.strerror or str(error)) from error
    except ValidationError as error:
        first = error.errors()[0]
        raise ModelError(f"damaged manifest: {'.'.join(map(str, first['loc']))} {first['msg']}") from error
    # zipfile raises RuntimeError for a flipped encryption or compression flag.
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise ModelError(f"damaged, or not a pdwatch model ({error})") from error


def _assemble(manifest: Manifest, graph: bytes, opinion_graph: bytes) -> Model:
    features = feature_set(manifest.feature_set)
    if (features.version, features.signal) != (manifest.feature_version, manifest.signal):
        raise ModelError(
            f"it takes version {manifest.feature_version} of the {features.name} features, for "
            f"{manifest.signal}; this release computes version {features.version}, for {features.signal}"
        )
    if features.names != manifest.feature_names:
        raise ModelError(f"its features are not the {features.name} features that this release computes")
    classifier = Classifier(graph, manifest.classes, manifest.min_confidence, manifest.max_novelty)
    test_features, opinion = np.array(manifest.test_features), None
    try:
        classifier.classify(test_features)
        agrees = np.allclose(classifier.probabilities(test_features), manifest.test_probabilities, atol=1e-3)
        if stated := manifest.opinion:
            opinion = SecondOpinion(Classifier(opinion_graph, VERDICTS), stated.min_log_odds)
            agrees &= np.allclose(
                opinion.log_odds(np.array(stated.test_summaries)), stated.test_log_odds, atol=1e-2
            )
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise ModelError(f"its graph does not run ({error})") from error
    if not agrees:
        raise ModelError("it fails its own test vectors, so its answers cannot be trusted")
    model_id = f"{manifest.name}-{hashlib.sha256(graph + opinion_graph).hexdigest()[:8]}"
    return Model(model_id, manifest, Extractor(features, manifest.denoise_below_db), classifier, opinion)
