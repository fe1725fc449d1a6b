"""The public implementations of the four entropies, with the paper's parameters."""

import math

import antropy
import EntropyHub
import neurokit2
import ordpy

NATS_PER_BIT = math.log(2)

ENTROPIES = {
    "PE": {
        "antropy": lambda x: antropy.perm_entropy(x) * NATS_PER_BIT,
        "neurokit2": lambda x: neurokit2.entropy_permutation(x, corrected=False)[0] * NATS_PER_BIT,
        "ordpy": lambda x: ordpy.permutation_entropy(x, base="e", normalized=False),
        "EntropyHub": lambda x: EntropyHub.PermEn(x, m=3)[0][-1] * NATS_PER_BIT,
    },
    "WPE": {
        "neurokit2": lambda x: (
            neurokit2.entropy_permutation(x, corrected=False, weighted=True)[0] * NATS_PER_BIT
        ),
        "ordpy": lambda x: ordpy.weighted_permutation_entropy(x, base="e", normalized=False),
        "EntropyHub": lambda x: EntropyHub.PermEn(x, m=3, Typex="weighted")[0][-1] * NATS_PER_BIT,
    },
    "SE": {
        "antropy": antropy.sample_entropy,
        "neurokit2": lambda x: neurokit2.entropy_sample(x, tolerance=0.2 * x.std())[0],
        "EntropyHub": lambda x: EntropyHub.SampEn(x)[0][-1],
    },
    "DE": {
        # Timed only: its value is not that of equation 40.
        "neurokit2": lambda x: neurokit2.entropy_dispersion(x, dimension=2, c=3)[0],
        "EntropyHub": lambda x: EntropyHub.DispEn(x)[0],
    },
}


def paper_entropies(x):
    """PE, WPE, SE and DE of a float64 window, assembled from antropy, ordpy and EntropyHub."""
    packages = {"PE": "antropy", "WPE": "ordpy", "SE": "antropy", "DE": "EntropyHub"}
    return [ENTROPIES[name][package](x) for name, package in packages.items()]
