"""Fuzzes the waveform parsers. Needs `pip install atheris`; the arguments are libFuzzer's.

    python -m tests.benchmarks.fuzz_waveforms -max_total_time=600

Any exception but SourceError, any warning, an unsound result, 5 s or 512 MB ends the run with the input.
"""

import sys
import tempfile
import warnings
from pathlib import Path


def main():
    import atheris

    with atheris.instrument_imports(include=["pdwatch_drivers"]):
        from pdwatch_drivers.errors import SourceError
        from pdwatch_drivers.waveforms.files import parse_waveform
    from tests.scope.samples import check_sound, seeds

    def parse(data):
        try:
            check_sound(parse_waveform(data, rate_hz=1e9))
        except SourceError:
            return

    corpus = Path(tempfile.mkdtemp(prefix="pdwatch-fuzz-"))
    for number, seed in enumerate(seeds()):
        (corpus / str(number)).write_bytes(seed)
    warnings.simplefilter("error")
    limits = ["-timeout=5", "-rss_limit_mb=512", f"-artifact_prefix={corpus}/"]
    atheris.Setup([sys.argv[0], *limits, *(sys.argv[1:] or ["-max_total_time=50"]), str(corpus)], parse)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
