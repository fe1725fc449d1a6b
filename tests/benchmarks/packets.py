"""The wavelet-packet features against a plain PyWavelets and NumPy version, and the whole capture path."""

import itertools
from functools import partial

import numpy as np

from pdwatch.features import packet_features
from pdwatch.models.file import SHIPPED, load_model
from pdwatch.pipeline.captures import CaptureAnalyser
from pdwatch_drivers.simulated import uhf
from tests.benchmarks.timing import print_table, seconds_per_call
from tests.uhf.captures import live_captures
from tests.uhf.plain_packets import plain_packet_features


def features_row(points, site, rng):
    (record,) = uhf.segments("cavity", 1, site, rng, points=points)
    ours_s = seconds_per_call(partial(packet_features, record))
    plain_s = seconds_per_call(partial(plain_packet_features, record))
    difference = np.abs(packet_features(record) - plain_packet_features(record)).max()
    times = f"{ours_s * 1e3:.3f}", f"{plain_s * 1e3:.2f}", f"{plain_s / ours_s:.0f}"
    return f"{points:,}", *times, f"{difference:.0e}"


def analyser_row(segments, pulse_rate_hz, model):
    """Whole passes are timed, as the test for locking runs only now and then."""
    captures = list(
        itertools.islice(live_captures("cavity", pulse_rate_hz, segments), max(2000 // segments, 5))
    )

    def analyse():
        analyser = CaptureAnalyser(model)
        for capture in captures:
            analyser.feed(capture)

    return segments, pulse_rate_hz, f"{segments * len(captures) / seconds_per_call(analyse, 3):,.0f}"


def main():
    rng = np.random.default_rng(0)
    site = uhf.Site.draw(rng)
    print_table(
        "Wavelet-packet features of one record",
        ["Points", "pdwatch, ms", "PyWavelets and NumPy, ms", "Times faster", "Largest difference"],
        [features_row(points, site, rng) for points in (1002, 10_000, 100_000, 1_000_000)],
    )
    model = load_model(SHIPPED["captures"])
    print_table(
        "From a capture of 1,002-point segments to results, with the shipped model",
        ["Segments a capture", "Pulses a second", "Segments analysed a second"],
        [analyser_row(*case, model) for case in ((1, 20), (100, 200), (1000, 2000))],
    )


if __name__ == "__main__":
    main()
