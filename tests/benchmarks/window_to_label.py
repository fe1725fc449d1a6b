"""Window in, label out, one a call: the default model against the paper's method from public packages."""

import time
import timeit
from functools import partial

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from pdwatch.features import entropies
from tests.benchmarks.peers import paper_entropies
from tests.benchmarks.timing import print_table, seconds_per_call
from tests.emi.plain_simulator import CLASSES
from tests.emi.trials import shipped, wide_windows

WINDOWS = 4
TRAINING_SITES = 100


def main():
    model = shipped()
    learnt = np.concatenate([wide_windows(label, TRAINING_SITES, seed=1) for label in CLASSES])
    svm = make_pipeline(StandardScaler(), SVC()).fit(entropies(learnt), np.repeat(CLASSES, TRAINING_SITES))

    def theirs(window):
        return svm.predict([paper_entropies(window[0].astype(np.float64))])

    def ours(window):
        return model.classifier.classify(model.extractor(window).features)

    def mean_s(call, inputs, budget_s):
        return np.mean([seconds_per_call(partial(call, one), budget_s) for one in inputs])

    rows = []
    with threadpool_limits(1):
        for label in CLASSES:
            windows = wide_windows(label, WINDOWS)[:, np.newaxis]
            features = [model.extractor(window).features for window in windows]
            # In processor time: a busy machine interrupts a call this long, which would flatter us.
            peer_s = np.mean(
                [
                    min(timeit.repeat(partial(theirs, one), timer=time.process_time, repeat=8, number=1))
                    for one in windows
                ]
            )
            own_s = mean_s(ours, windows, 0.15)
            graph_s = mean_s(model.classifier.classify, features, 0.05)
            times = f"{1e3 * peer_s:.1f} ms", f"{1e6 * own_s:.0f} µs", f"{1e6 * graph_s:.0f} µs"
            rows.append([f"`{label}`", *times, f"{peer_s / own_s:.0f}×"])
    header = [
        "Simulated windows",
        "antropy, ordpy, EntropyHub and an SVM",
        "pdwatch",
        "of which the model",
        "Faster by",
    ]
    print_table("Window in, label out, on one core", header, rows)


if __name__ == "__main__":
    main()
