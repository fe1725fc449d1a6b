"""Whether ALIF-TV helps the default features on sites that the classifier has never heard."""

import numpy as np
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from pdwatch.features.denoising import PAPR_GATE_DB
from pdwatch.features.extractor import Extractor
from pdwatch.features.sets import feature_set
from pdwatch.training.estimators.networks import Network, Scaling
from tests.benchmarks.timing import print_table
from tests.emi.plain_simulator import CLASSES
from tests.emi.trials import plain_windows, wide_windows

TRAINING_SITES, TEST_SITES, SEEDS = 1000, 300, 3


def main():
    learnt = np.concatenate([wide_windows(label, TRAINING_SITES, seed=1) for label in CLASSES])
    tests = [
        np.concatenate([draw(label, TEST_SITES) for label in CLASSES])
        for draw in (wide_windows, plain_windows)
    ]
    taught, truth = (np.repeat(np.arange(len(CLASSES)), count) for count in (TRAINING_SITES, TEST_SITES))
    rows = []
    for name, gate_db in (("As heard", None), (f"ALIF-TV below {PAPR_GATE_DB:g} dB", PAPR_GATE_DB)):
        extractor = Extractor(feature_set("emi"), gate_db)
        features = extractor(learnt).features
        scaling = Scaling.of(features)
        with threadpool_limits(1):
            perceptrons = [MLPClassifier((96,), alpha=0.1, random_state=seed) for seed in range(SEEDS)]
            networks = [
                Network.fit(one, scaling(features), taught, ((2e-3, 20), (3e-4, 10))) for one in perceptrons
            ]
        cells = []
        for windows in tests:
            inputs = scaling(extractor(windows).features)
            cells.append(f"{np.mean([network(inputs).argmax(axis=1) == truth for network in networks]):.1%}")
        rows.append([name, *cells])
    title = (
        f"Accuracy on {len(truth)} unseen sites, after training on {len(taught)} (mean of {SEEDS} networks)"
    )
    print_table(title, ["Features of the window", "Training simulator", "Second simulator"], rows)


if __name__ == "__main__":
    main()
