"""For a model made on site: the strongest transient, and then the record as a whole."""

import numpy as np
from numpy.typing import NDArray

from pdwatch.features import packets, transient
from pdwatch.features.sets import Extraction, FeatureSet

_FRAME = 128
_TAPER = np.hanning(_FRAME)
_BANDS = 32

NAMES = (
    *transient.NAMES,
    *packets.NAMES[: packets.BANDS],
    *(f"{name}_db" for name in packets.NAMES[packets.BANDS :]),
    *(f"record_band_{number:02}_db" for number in range(1, _BANDS + 1)),
    "record_points",
)
TRANSIENT = slice(0, len(transient.NAMES))
"""The columns that do not depend on the record's length."""
RECORD = slice(len(transient.NAMES), len(NAMES) - 1)
POINTS = len(NAMES) - 1


def _extract(rows: NDArray[np.float32]) -> Extraction:
    found = transient.find_transients(rows)
    dimensions, energies = np.hsplit(packets.packet_features(rows), 2)
    features = [
        transient.transient_features(found),
        dimensions,
        transient.decibels(energies),
        transient.decibels(_band_shares(rows)),
        np.full(len(rows), rows.shape[1]),
    ]
    return Extraction(np.column_stack(features), transient.transient_measures(found))


def _band_shares(rows: NDArray[np.float32]) -> NDArray[np.float64]:
    """Welch's spectrum up to half the sample rate, with sharper edges than the packets' bands have."""
    centred = rows - rows.mean(axis=1, keepdims=True, dtype=np.float64)
    frames = np.lib.stride_tricks.sliding_window_view(centred, _FRAME, axis=1)[:, :: _FRAME // 2]
    spectra = np.fft.rfft(frames * _TAPER)[:, :, :-1]
    powers = np.square(np.abs(spectra)).sum(axis=1).reshape(len(rows), _BANDS, _FRAME // 2 // _BANDS)
    return np.asarray(powers.sum(axis=2) / np.maximum(powers.sum(axis=(1, 2)), 1e-300)[:, np.newaxis])


FEATURE_SET = FeatureSet("wide", 1, "captures", NAMES, _extract)
