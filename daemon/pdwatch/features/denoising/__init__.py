"""The PAPR gate and ALIF-TV denoising, equations 1 and 5-19 of Mitiche et al. (2018)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from pdwatch.features.denoising.decomposition import alif
from pdwatch.features.denoising.total_variation import denoise_total_variation
from pdwatch.features.samples import Samples, as_samples, in_safe_range
from pdwatch_drivers.jit import kernel

PAPR_GATE_DB = 15.0  # The paper denoises only windows below this.

MAD_PER_SD = 0.6745
MU = 1.0
MAX_ITERATIONS = 200
TOLERANCE = 3e-3  # In standard deviations of the noise.
SMALLEST_LEVEL = 1e-300  # These two keep the penalty finite when the noise is vanishingly weak.
LARGEST_RATIO = 1e30


def papr_db(x: ArrayLike) -> float:
    """Peak-to-average power ratio about the mean (equation 1); 0 for a constant signal."""
    x, _ = in_safe_range(as_samples(x))
    centred = x - x[0]  # Leaves a constant signal exactly 0, which its rounded mean would not.
    centred -= centred.sum() / len(x)
    power = np.square(centred, out=centred)
    peak = power.max()
    return max(0.0, 10 * math.log10(peak * len(x) / power.sum())) if peak else 0.0


def alif_tv(x: ArrayLike, eta: float = 0.95, sigma: float | None = None) -> Samples:
    """Denoise a signal, whatever its PAPR.

    `eta` shares the work between thresholding the components (1) and total variation (0). `sigma` is the
    noise's standard deviation, by default estimated from the signal's median absolute deviation.
    """
    if not 0 <= eta <= 1:
        raise ValueError(f"eta must be from 0 to 1, not {eta!r}")
    if sigma is not None and not 0 <= sigma < math.inf:
        raise ValueError(f"sigma must be finite and not negative, not {sigma!r}")
    x = as_samples(x)
    scaled, exponent = in_safe_range(x)
    median = _median(scaled)
    centred = scaled - median
    if sigma is None:
        sigma = _median(np.abs(centred)) / MAD_PER_SD
    else:  # Far above the signal's range, a larger sigma adds nothing but rounding error.
        sigma = math.ldexp(min(sigma, 1e6 * (float(x.max()) - float(x.min()))), -exponent)
    if sigma == 0:
        return x.copy()
    rows = alif(centred)
    lambdas = 2.5 * eta * sigma / np.sqrt(2.0 ** np.arange(1, len(rows)))
    beta = (1 - eta) * math.sqrt(len(x)) * sigma / 4
    denoised = minimise(rows, lambdas, beta, TOLERANCE * sigma)[1] + median
    return np.ldexp(denoised, exponent) if exponent else denoised


def _median(x: Samples) -> float:
    ordered = np.sort(x)  # Vectorised, and so faster than np.median.
    return float(ordered[(len(x) - 1) // 2] + ordered[len(x) // 2]) / 2


def minimise(
    rows: Samples, lambdas: Samples, beta: float, tolerance: float, iterations: int = MAX_ITERATIONS
) -> tuple[Samples, Samples]:
    """Solve equation 7 for the rows that `alif` gives, by the split augmented Lagrangian (equations 15-18).

    Returns W and the signal B(U). That equals B(W) at the minimum, and its flat runs are exactly flat,
    so rounding decides no ordinal pattern. Stops once the two differ, and B(U) moves, by less than
    `tolerance`, as a root mean square.
    """
    components, remainder = rows[:-1], rows[-1]
    w = components.copy()
    if not len(w):
        return w, remainder
    # U - W and V are the same for every component, so one row stands for each: K (U - V - W) and -K V.
    pull, dual = np.zeros((2, len(remainder)))
    noisy, signal, previous = remainder.copy(), np.empty_like(remainder), np.zeros_like(remainder)
    for _ in range(iterations):
        _shrink(components, lambdas, pull, w, noisy)
        # Summing K components is no tight frame, hence the factor K that the wavelet method lacks.
        denoise_total_variation(noisy, len(w) * beta / MU, signal)
        if _update_dual(signal, previous, remainder, noisy, dual, pull) <= tolerance:
            break
    return w, signal


@kernel(fastmath={"contract"})
def _shrink(components: Samples, lambdas: Samples, pull: Samples, w: Samples, noisy: Samples) -> None:
    """Equation 16 with the arctangent penalty. Adds the new W to `noisy`."""
    share = 1 / len(w)
    for j in range(len(w)):
        level = lambdas[j] / (1 + MU)
        a = 1 / lambdas[j] if level > SMALLEST_LEVEL else 0.0
        for i in range(len(noisy)):
            p = (components[j, i] + MU * (w[j, i] + share * pull[i])) / (1 + MU)
            # Above the level, |W| is the root x of x + level / (1 + ax + a²x²) = |p|. That is convex and
            # nearly linear in x, so one Newton step an iteration, from the last W, keeps up with it.
            x = abs(w[j, i])
            z = a * x
            z = z if z < LARGEST_RATIO else LARGEST_RATIO
            d = 1 + z + z * z
            x -= ((x - abs(p)) * d + level) * d / (d * d - a * level * (1 + 2 * z))
            x = math.copysign(x, p) if abs(p) > level else 0.0
            w[j, i] = x
            noisy[i] += x


@kernel(fastmath={"reassoc", "contract"})
def _update_dual(
    signal: Samples, previous: Samples, remainder: Samples, noisy: Samples, dual: Samples, pull: Samples
) -> float:
    """Equation 18. Leaves in `noisy` the next B(W + V) but for W, and returns the residual."""
    apart = moved = 0.0
    for i in range(len(signal)):
        step = signal[i] - noisy[i]
        apart += (step - dual[i]) * (step - dual[i])
        moved += (signal[i] - previous[i]) * (signal[i] - previous[i])
        pull[i] = 2 * step - dual[i]
        dual[i] = step
        noisy[i] = remainder[i] - step
        previous[i] = signal[i]
    return math.sqrt((apart if apart > moved else moved) / len(signal))
