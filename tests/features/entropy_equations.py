"""The paper's equations 20-40, transcribed as plainly as they can be."""

import math
from collections import Counter
from fractions import Fraction

import numpy as np


def shannon(amounts):
    whole = sum(amounts)
    return -sum(share * math.log(share) for amount in amounts if amount and (share := float(amount / whole)))


def vectors(x, m, delay):
    return [tuple(x[i : i + (m - 1) * delay + 1 : delay]) for i in range(len(x) - (m - 1) * delay)]


def pattern(vector):
    return tuple(sorted(range(len(vector)), key=vector.__getitem__))


def permutation(x, m=3, delay=1):
    return shannon(Counter(map(pattern, vectors(x, m, delay))).values())


def weighted_permutation(x, m=3, delay=1):
    weights = Counter()
    for vector in vectors([Fraction(float(value)) for value in x], m, delay):
        mean = sum(vector) / m
        weights[pattern(vector)] += sum((value - mean) ** 2 for value in vector) / m
    return shannon(weights.values())


def sample(x, m=2, delay=1, r=0.2, tolerance=None):
    x = np.asarray(x, float)
    tolerance = r * x.std() if tolerance is None else tolerance
    count = len(x) - m * delay
    if count < 2:
        return 0.0
    shorter = longer = 0
    for i in range(count - 1):
        close = [
            abs(x[i + 1 + k : count + k] - x[i + k]) <= tolerance for k in range(0, m * delay + 1, delay)
        ]
        shorter += np.all(close[:-1], axis=0).sum()
        longer += np.all(close, axis=0).sum()
    return -math.log(longer / shorter) if longer else math.log(math.comb(count, 2))


def dispersion(x, m=2, delay=1, c=3):
    x = np.asarray(x, float)
    if x.std() == 0:
        return 0.0
    levels = [0.5 * math.erfc(-z / math.sqrt(2)) for z in (x - x.mean()) / x.std()]
    classes = [min(math.floor(c * level) + 1, c) for level in levels]
    return shannon(Counter(vectors(classes, m, delay)).values())


def four(x):
    return [permutation(x), weighted_permutation(x), sample(x), dispersion(x)]
