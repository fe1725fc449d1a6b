"""The strongest transient in a record: where it starts, its size, its spectrum and how it dies away.

Only the stretch around it is described, against the record's own noise, so that the record's length,
the trigger's position, gain, offset and polarity matter little or not at all.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.jit import kernel

POINTS = 1024
LEAD_POINTS = 64
"""Of the stretch, before the onset."""

_NOISE_BLOCK = 32
_QUIET_QUARTILE = 0.819
"""Of the variance of such a block of white noise, over the true variance."""
_SMOOTHING = 16
_LOOK_BACK = 600
"""A discharge of several strokes may begin this long before its strongest."""
_DEPTH = 1e-5
"""Power is followed down to 50 dB below the peak: an 8-bit scope shows no more."""


def _taper(points: int, lead: int) -> NDArray[np.float32]:
    """Rises before the onset, and falls over the second half."""
    at = np.arange(points) + 0.5
    ramp = np.minimum(np.minimum(at / (0.75 * lead), 2 - 2 * at / points), 1)
    return np.asarray(np.sin(np.pi / 2 * ramp) ** 2, np.float32)


_FRONT_LEAD, _BODY_LEAD = 16, 48
_FRONT_TAPER, _BODY_TAPER = _taper(64, _FRONT_LEAD), _taper(512, _BODY_LEAD)
_FRONT_BANDS = np.array([*range(18), 20, 24])
_BODY_BANDS = np.array([0, 4, 10, *range(16, 112, 6), 112, 120, 128, 140, 160, 192, 224])
"""The first FFT bin of each band. At 5 GS/s most of the body's are 59 MHz wide, and the front's 78 MHz."""
_SPANS = LEAD_POINTS + np.array([-64, -16, 0, 8, 16, 32, 48, 64, 96, 128, 176, 224, 288, 368, 464, 608, 768])
"""The first point of each span of the envelope."""

NAMES = (
    *(f"front_band_{number:02}_db" for number in range(1, len(_FRONT_BANDS) + 1)),
    *(f"body_band_{number:02}_db" for number in range(1, len(_BODY_BANDS) + 1)),
    *(f"envelope_{number:02}_db" for number in range(1, len(_SPANS) + 1)),
    "floor_db",
    "background_db",
    "crest_db",
    "one_sidedness",
    "spectral_peak_db",
    "spectral_spread",
)


@dataclass(frozen=True, slots=True)
class Transients:
    """Each array has a row for each record."""

    stretches: NDArray[np.float32]
    """`POINTS` from just before the onset, over their own peak. Zero beyond the record's ends."""
    held: NDArray[np.float32]
    """1 where a stretch lies within its record, otherwise 0."""
    peak_v: NDArray[np.float64]
    floor_v: NDArray[np.float64]
    background_v: NDArray[np.float64]
    """As `floor_v`, but with slow signals counted too."""
    body_spectra: NDArray[np.float32]


def find_transients(rows: NDArray[np.float32]) -> Transients:
    rows = np.require(rows, np.float32, ["C", "W"])
    stretches, held = np.zeros((2, len(rows), POINTS), np.float32)
    means, variances, powers = _block_powers(rows)
    floors, backgrounds = _quiet(variances), _quiet(powers)
    peak_v = np.empty(len(rows))
    _cut(rows, means, backgrounds, stretches, held, peak_v)
    body_spectra = _spectra(stretches, _BODY_TAPER, _BODY_LEAD)
    return Transients(stretches, held, peak_v, np.sqrt(floors), np.sqrt(backgrounds), body_spectra)


def noise_floors_v(rows: NDArray[np.float32]) -> NDArray[np.float64]:
    """The RMS noise of each row, from its quieter parts."""
    return np.sqrt(_quiet(_block_powers(np.require(rows, np.float32, ["C", "W"]))[1]))


def transient_features(found: Transients) -> NDArray[np.float64]:
    """As in `NAMES`. Bands are shares of their spectrum; other levels are against the strongest span."""
    stretches, body = found.stretches, found.body_spectra
    squares = stretches * stretches
    counts = np.add.reduceat(found.held, _SPANS, axis=1)
    envelope = np.add.reduceat(squares, _SPANS, axis=1) / np.maximum(counts, 1)
    floor, background = _relative_power(found.floor_v, found), _relative_power(found.background_v, found)
    # Where the record has ended, or not begun, it is taken to be at rest.
    envelope = np.where(counts >= 4, envelope, background[:, np.newaxis])
    strongest = np.maximum(envelope.max(axis=1), _DEPTH)
    front = _spectra(stretches, _FRONT_TAPER, _FRONT_LEAD)
    shares = _shares(body)
    return np.column_stack(
        [
            decibels(np.add.reduceat(_shares(front), _FRONT_BANDS, axis=1)),
            decibels(np.add.reduceat(shares, _BODY_BANDS, axis=1)),
            decibels(np.column_stack([envelope, floor, background]) / strongest[:, np.newaxis]),
            -decibels(strongest),
            np.abs(np.vecdot(squares, stretches)) / np.maximum(np.vecdot(squares, np.abs(stretches)), _DEPTH),
            decibels(shares.max(axis=1)),
            -np.log(np.maximum(np.vecdot(shares, shares), 1 / shares.shape[1])),
        ]
    )


def transient_measures(found: Transients) -> dict[str, NDArray[np.float64]]:
    """Peak and noise, and the two axes of a time-frequency map, which parts one source from another.

    Equivalent duration is the standard deviation of the energy in time. Equivalent bandwidth is its RMS
    frequency. Both count only what stands clear of the noise, and are NaN where nothing does.
    """
    count = len(found.peak_v)
    noise = _relative_power(found.floor_v, found)[:, np.newaxis]
    blocks = found.stretches.reshape(count, POINTS // _SMOOTHING, _SMOOTHING)
    in_time = _clear_of(np.vecdot(blocks, blocks), _SMOOTHING * noise)
    times = np.arange(in_time.shape[1]) * float(_SMOOTHING)
    pooled = 8
    bands = found.body_spectra[:, :-1].reshape(count, len(_BODY_TAPER) // 2 // pooled, pooled).sum(axis=2)
    in_frequency = _clear_of(bands, pooled * noise * (_BODY_TAPER @ _BODY_TAPER))
    frequencies = (np.arange(bands.shape[1]) * pooled + (pooled - 1) / 2) / len(_BODY_TAPER)
    return {
        "peak_v": found.peak_v,
        "floor_v": found.floor_v,
        "duration_samples": np.sqrt(in_time @ times**2 - (in_time @ times) ** 2 + _SMOOTHING**2 / 12),
        "bandwidth_per_sample": np.sqrt(in_frequency @ frequencies**2),
    }


def _clear_of(powers: NDArray[np.floating], noise: NDArray[np.floating]) -> NDArray[np.float64]:
    """Each part's share of the power that stands well above the noise."""
    excess = np.where(powers > 4 * noise, powers - noise, 0.0)
    totals = excess.sum(axis=1, keepdims=True)
    return np.asarray(excess / np.where(totals > 0, totals, np.nan))


def _relative_power(level_v: NDArray[np.float64], found: Transients) -> NDArray[np.float64]:
    return np.square(level_v / np.where(found.peak_v > 0, found.peak_v, 1))


def _spectra(stretches: NDArray[np.float32], taper: NDArray[np.float32], lead: int) -> NDArray[np.float32]:
    spectra = np.fft.rfft(stretches[:, LEAD_POINTS - lead :][:, : len(taper)] * taper)
    return np.asarray(spectra.real**2 + spectra.imag**2)


def _shares(powers: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(powers / np.maximum(powers.sum(axis=1, keepdims=True), _DEPTH))


def decibels(power: NDArray[np.floating]) -> NDArray[np.float64]:
    """Of a share or a ratio of powers, and never below -50."""
    return np.asarray(10 * np.log10(power + _DEPTH), np.float64)


def _quiet(powers: NDArray[np.float64]) -> NDArray[np.float64]:
    quartile = powers.shape[1] // 4
    return np.partition(powers, quartile, axis=1)[:, quartile] / _QUIET_QUARTILE


@kernel(fastmath=True)
def _block_powers(
    rows: NDArray[np.float32],
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Each row's mean; each block's variance; and each block's power about the row's mean."""
    count, points = rows.shape
    blocks = points // _NOISE_BLOCK
    means, variances, powers = np.empty(count), np.empty((count, blocks)), np.empty((count, blocks))
    for index in range(count):
        row = rows[index]
        total = 0.0
        for i in range(points):
            total += np.float64(row[i]) - row[0]
        mean = means[index] = row[0] + total / points
        for block in range(blocks):
            part = row[block * _NOISE_BLOCK : (block + 1) * _NOISE_BLOCK]
            total = squares = 0.0
            for i in range(_NOISE_BLOCK):
                value = part[i] - mean
                total += value
                squares += value * value
            variances[index, block] = max(squares - total * total / _NOISE_BLOCK, 0.0) / (_NOISE_BLOCK - 1)
            powers[index, block] = squares / _NOISE_BLOCK
    return means, variances, powers


@kernel
def _cut(
    rows: NDArray[np.float32],
    means: NDArray[np.float64],
    backgrounds: NDArray[np.float64],
    stretches: NDArray[np.float32],
    held: NDArray[np.float32],
    peaks: NDArray[np.float64],
) -> None:
    count, points = rows.shape
    energies = np.empty(points)
    for index in range(count):
        row, mean = rows[index], means[index]
        energy, most, strongest = 0.0, -1.0, 0
        for i in range(points):
            energy += (row[i] - mean) ** 2 - ((row[i - _SMOOTHING] - mean) ** 2 if i >= _SMOOTHING else 0.0)
            energies[i] = energy
            if energy > most:
                most, strongest = energy, i
        quiet = _SMOOTHING * backgrounds[index]
        threshold = max(quiet + 0.1 * (most - quiet), 3.5 * quiet)
        onset = max(strongest - _LOOK_BACK, 0)
        while onset < strongest and energies[onset] < threshold:
            onset += 1
        first = onset - LEAD_POINTS
        start, end = max(first, 0), min(first + POINTS, points)
        peak = 0.0
        for i in range(start, end):
            peak = max(peak, abs(row[i] - mean))
        peaks[index] = peak
        scale = 1 / peak if peak > 0 else 0.0
        for i in range(start, end):
            stretches[index, i - first] = (row[i] - mean) * scale
            held[index, i - first] = 1
