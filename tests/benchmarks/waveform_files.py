"""Reading .trc files, from the path to volts, against the public parsers."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from lecroyparser import ScopeData
from lecroyscope import Trace
from lecroyutils.data import LecroyScopeData
from wfm_oxide import WfmOxide

from pdwatch_drivers.waveforms import trc
from pdwatch_drivers.waveforms.files import read_waveform
from pdwatch_drivers.waveforms.wavedesc import Descriptor
from tests.benchmarks.timing import print_table, seconds_per_call

READERS = {
    "pdwatch": lambda path: read_waveform(path).volts,
    "wfm-oxide": lambda path: WfmOxide(str(path)).get_channel_data(1),
    "lecroyparser": lambda path: ScopeData(str(path)).y,
    "lecroyutils": lambda path: LecroyScopeData.parse_file(str(path)).y.T,
    "lecroyscope": lambda path: Trace(str(path)).voltage,
}
SHAPES = [
    (1, 1002, np.int16),
    (1, 10_002, np.int16),
    (20, 502, np.int16),
    (1, 100_002, np.int16),
    (1100, 1002, np.int8),
]


def main():
    warnings.simplefilter("ignore")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.trc")
        for segments, points, kind in SHAPES:
            codes = np.random.default_rng(0).integers(-100, 100, (segments, points), kind)
            settings = Descriptor(gain_v=0.01, offset_v=0.1, nominal_segments=segments, interval_s=2e-10)
            path.write_bytes(trc.encode(codes, np.arange(segments) * 1e-3, 1.8e9, settings))
            for read in READERS.values():
                np.testing.assert_allclose(np.ravel(read(path)), codes.ravel() * 0.01 - 0.1, atol=1e-6)
            ours_s, *peers_s = (seconds_per_call(partial(read, path)) for read in READERS.values())
            times = [f"{seconds * 1e6:,.0f}" for seconds in (ours_s, *peers_s)]
            rows.append(
                [
                    f"{segments:,} × {points:,}, {8 * codes.itemsize} bits",
                    *times,
                    f"{ours_s / min(peers_s):.2f}",
                ]
            )
    print_table("Reading a .trc file (µs)", ["Segments × points", *READERS, "Ours / fastest peer"], rows)


if __name__ == "__main__":
    main()
