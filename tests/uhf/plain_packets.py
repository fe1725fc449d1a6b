"""The 32 features written plainly with PyWavelets and NumPy: the reference for values and for speed."""

import numpy as np
import pywt


def plain_dimension(signal):
    steps = len(signal) - 1
    scaled = (signal - signal.min()) / np.ptp(signal) * steps
    widths = [width for width in 2 ** np.arange(2, 40) if steps // width >= 4]
    counts = []
    for width in widths:
        columns = np.lib.stride_tricks.sliding_window_view(scaled, width + 1)[::width]
        boxes = np.maximum(np.ceil(np.ptp(columns, axis=1) / width - 1e-9), 1)
        counts.append(boxes.mean() * steps / width)
    return np.polyfit(-np.log(widths), np.log(counts), 1)[0]


def plain_packet_features(x):
    x = np.asarray(x, float)
    tree = pywt.WaveletPacket(x - x.mean(), "db4", mode="symmetric", maxlevel=5)
    bands = []
    for node in tree.get_level(5, order="freq")[:16]:
        band = node.data
        while node.parent is not None:
            halves = (band, None) if node.path[-1] == "a" else (None, band)
            node = node.parent
            band = pywt.idwt(*halves, "db4", mode="symmetric")[: len(node.data)]
        bands.append(band)
    energies = np.square(bands).sum(axis=1)
    return np.concatenate([[plain_dimension(band) for band in bands], energies / energies.sum()])
