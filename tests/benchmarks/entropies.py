"""The four entropies against the fastest public implementation of each, on one core."""

import contextlib
import io
import json
import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc

from pdwatch.features import entropies
from tests.benchmarks import windows
from tests.benchmarks.timing import print_table
from tests.features import processors

WINDOWS = 6
LONG = 40_000


def cases():
    long = {f"{name}, {LONG} samples": x for name, x in windows.synthetic(1, LONG).items()}
    return windows.synthetic(WINDOWS, 4000) | windows.recorded(WINDOWS, 4000) | long


def peer_seconds(peer, signals):
    """In processor time: a call this long is interrupted on a busy machine, which would flatter pdwatch."""
    with contextlib.redirect_stdout(io.StringIO()):
        return timeit.timeit(lambda: [peer(x) for x in signals], time.process_time, number=1) / len(signals)


def fastest_peers(signals):
    """The package that is fastest at each entropy, and the sum of their times."""
    from tests.benchmarks.peers import ENTROPIES

    names, total_s = [], 0
    for entropy, peers in ENTROPIES.items():
        times_s = {}
        for name, peer in peers.items():
            if (entropy, name) == ("SE", "EntropyHub") and signals.shape[1] == LONG:
                continue  # Its matrices of all pairs would take over 12 GB.
            peer_seconds(peer, windows.synthetic(1, 200)["noise"])
            times_s[name] = peer_seconds(peer, signals[:1])
        if (best_s := min(times_s.values())) < 0.1:
            close = [name for name, time_s in times_s.items() if time_s < 2 * best_s]
            times_s = {name: min(peer_seconds(peers[name], signals) for _ in range(3)) for name in close}
        names.append(min(times_s, key=times_s.get))
        total_s += times_s[names[-1]]
    return names, total_s


def ours():
    signals = cases()
    start_s = time.process_time()
    entropies(signals["noise"])
    compile_s = time.process_time() - start_s
    entropies(signals["noise"], m=(4, 4, 2, 3))
    compile_all_s = time.process_time() - start_s
    times_s = {name: windows.seconds_each(entropies, x) for name, x in signals.items()}
    return {"compile_s": [compile_s, compile_all_s], "times_s": times_s}


def ours_on(processor):
    """In a new process with an empty cache."""
    with tempfile.TemporaryDirectory() as cache_dir:
        command = [sys.executable, "-m", "tests.benchmarks.entropies", "--ours"]
        return json.loads(subprocess.check_output(command, env=processors.environment(processor, cache_dir)))


def peak_megabytes():
    """numba allocates through Python, so tracemalloc sees the kernels' arrays too."""
    x = windows.synthetic(1, LONG)["noise"]
    entropies(x)
    tracemalloc.start()
    entropies(x)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes / 1e6


def main():
    builds = {"native": ours_on("host")}
    if processors.has_avx2():
        builds["AVX2"] = ours_on("haswell")
    builds["baseline"] = ours_on("generic")
    rows = []
    for name, signals in cases().items():
        packages, peers_s = fastest_peers(signals)
        times_s = [build["times_s"][name] for build in builds.values()]
        cells = [f"{time_s * 1e6:.0f} µs, {peers_s / time_s:.0f}×" for time_s in times_s]
        rows.append([name, ", ".join(packages), f"{peers_s * 1e3:.1f} ms", *cells])
    header = ["Signal", "Fastest at PE, WPE, SE, DE", "Their sum", *(f"pdwatch, {name}" for name in builds)]
    print_table("Four entropies", header, rows)
    print_table(
        "Compiling the entropies",
        ["Instructions", "Default parameters", "With the kernels for other parameters"],
        [[name, *(f"{time_s:.1f} s" for time_s in build["compile_s"])] for name, build in builds.items()],
    )
    print_table(
        "Memory of the entropies", ["Samples", "Peak allocated"], [[LONG, f"{peak_megabytes():.1f} MB"]]
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["--ours"]:
        print(json.dumps(ours()))
    else:
        main()
