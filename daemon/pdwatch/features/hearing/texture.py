"""What a window sounds like apart from its rhythm: its distribution, its bursts, and its tones."""

import math

import numpy as np

from pdwatch.features.hearing.views import Samples, Values, Views, highest_between, spread, total_between
from pdwatch_drivers.jit import kernel

SIGNAL_QUANTILES = (0.001, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 0.999)
LOUDNESS_QUANTILES = (0.02, 0.3, 0.5, 0.7, 0.9, 0.98)
KURTOSIS_SPANS = (40, 200, 800)
UNDERLAY_BLOCKS = 5
"""As long as a sixth of a cycle."""
BAND_EDGES_HZ = (0, 600, 1200, 2000, 3000, 4200, 6000, 8400, 12000)
BIN_HZ = 6
"""Of the transform of one window."""
LINE_BLOCK = 40
"""Bins over which a spectrum without tones is taken to be flat."""

FAINTEST_SHARE = 2e-5
"""Of the power, in one such block. Anything fainter may be the residue of resampling."""

MOMENT_NAMES = (
    "fast_share",
    "skewness",
    "kurtosis",
    "fast_skewness",
    "fast_mean_size",
    "slope_skewness",
    "slope_mean_size",
    *(f"fast_kurtosis_in_{samples}" for samples in KURTOSIS_SPANS),
    *(f"swell_over_{samples}" for samples in KURTOSIS_SPANS),
)
QUANTILE_NAMES = (
    *(f"signal_range_to_{round(1000 * q)}_per_mille" for q in SIGNAL_QUANTILES[1:]),
    *(f"loudness_at_{round(100 * q)}_percent" for q in LOUDNESS_QUANTILES),
)
BURST_NAMES = (
    "burst_log_count",
    "burst_duty",
    "burst_longest",
    "burst_longest_lull",
    "burst_length_spread",
    "burst_level_spread",
    "burst_raggedness",
    "burst_depth",
    "burst_top_spread",
    "burst_slope_share",
    "burst_end_share",
)
UNDERLAY_NAMES = ("underlay_top", "underlay_spread", "underlay_persistence", "slow_skewness", "slow_kurtosis")
TONE_NAMES = (
    *(f"band_below_{hz}_hz" for hz in BAND_EDGES_HZ[1:]),
    "tone_share",
    "tone_contrast",
    "tone_log_hz",
    "spectrum_roughness",
    "spectrum_width",
    "spectrum_ripple",
    "sharpest_line",
    "next_sharpest_line",
    "sharpest_line_log_hz",
    "sharpest_hump",
)
NAMES = (*MOMENT_NAMES, *QUANTILE_NAMES, *BURST_NAMES, *UNDERLAY_NAMES, *TONE_NAMES)


def describe_texture(views: Views, out: Values) -> None:
    """Fill `out` with `NAMES`."""
    _moments(views.upright, views.fast, out)
    out = out[len(MOMENT_NAMES) :]
    _quantiles(np.sort(views.upright), views.ranked_block_power, views.floor, out)
    out = out[len(QUANTILE_NAMES) :]
    scratch = np.empty(len(views.block_power) - 2)
    _bursts(views.block_power, views.floor, scratch, out)
    out = out[len(BURST_NAMES) :]
    _underlay(views.block_power, views.slow[0], views.floor, out)
    _tones(np.square(np.abs(np.fft.rfft(views.fast, norm="ortho"))), scratch, out[len(UNDERLAY_NAMES) :])


@kernel(fastmath=True)
def _moments(upright: Samples, fast: Samples, out: Values) -> None:
    count = len(upright) - 1
    third = fourth = fast_1 = fast_2 = fast_3 = fast_4 = slope_1 = slope_2 = slope_3 = np.float32(0)
    for i in range(count):
        value, rest, slope = upright[i], fast[i], upright[i + 1] - upright[i]
        third += value * value * value
        fourth += value * value * value * value
        fast_1 += abs(rest)
        fast_2 += rest * rest
        fast_3 += rest * rest * rest
        fast_4 += rest * rest * rest * rest
        slope_1 += abs(slope)
        slope_2 += slope * slope
        slope_3 += slope * slope * slope
    power, slope_power = fast_2 / count + 1e-9, slope_2 / count + 1e-9
    out[0], out[1], out[2] = math.log(power + 1e-3), math.asinh(third / count), math.log(0.1 + fourth / count)
    out[3], out[4] = math.asinh(2 * fast_3 / count / power**1.5), fast_1 / count / math.sqrt(power)
    out[5], out[6] = (
        math.asinh(3 * slope_3 / count / slope_power**1.5),
        slope_1 / count / math.sqrt(slope_power),
    )
    for n in range(len(KURTOSIS_SPANS)):
        # Against the power nearby, noise in a burst has the kurtosis of steady noise, and pulses have more.
        length = KURTOSIS_SPANS[n]
        spans, squared = len(fast) // length, 1e-18
        for first in range(spans):
            span = fast[first * length : (first + 1) * length]
            local = np.float32(0)
            for i in range(len(span)):
                local += span[i] * span[i]
            squared += (float(local) / length) ** 2 / spans
        out[7 + n] = math.log(0.5 + min(float(fast_4) / count / squared, length))
        out[7 + len(KURTOSIS_SPANS) + n] = math.log(max(squared / float(power) ** 2 - 1, 0) + 0.01)


@kernel
def _quantiles(ranked: Samples, ranked_power: Samples, floor: float, out: Values) -> None:
    steps = len(SIGNAL_QUANTILES) - 1
    for n in range(steps):
        low, high = int(SIGNAL_QUANTILES[n] * len(ranked)), int(SIGNAL_QUANTILES[n + 1] * len(ranked))
        out[n] = math.log(0.01 + ranked[high] - ranked[low])
    for n in range(len(LOUDNESS_QUANTILES)):
        out[steps + n] = math.log(
            0.1 + ranked_power[int(LOUDNESS_QUANTILES[n] * len(ranked_power))] / floor**2
        )


@kernel(fastmath=True)
def _bursts(block_power: Samples, floor: float, levels: Values, out: Values) -> None:
    """Runs in which the loudness, smoothed over 2 ms, is nearer in decibels to its top than to its bottom."""
    top, bottom = -1e9, 1e9
    for i in range(len(levels)):
        levels[i] = math.log(1 + (block_power[i] + block_power[i + 1] + block_power[i + 2]) / floor**2)
        top, bottom = max(top, levels[i]), min(bottom, levels[i])
    middle = 0.55 * top + 0.45 * bottom
    bursts = loud = at_ends = longest = longest_lull = run = lull = 0
    run_total = lengths = length_squares = means = mean_squares = ragged = 0.0
    for i in range(len(levels) + 1):
        if i < len(levels) and levels[i] > middle:
            run, lull, run_total = run + 1, 0, run_total + levels[i]
            ragged += abs(levels[i] - levels[i - 3]) if run > 3 else 0.0
            continue
        lull += 1
        longest_lull = max(longest_lull, lull)
        if run:
            # Loudness that runs off either end may be a change of level, and no burst at all.
            at_ends += run if run == i or i == len(levels) else 0
            bursts, loud, longest = bursts + 1, loud + run, max(longest, run)
            lengths, length_squares = lengths + math.log(run), length_squares + math.log(run) ** 2
            means, mean_squares = means + run_total / run, mean_squares + (run_total / run) ** 2
            run, run_total = 0, 0.0
    out[0], out[1] = math.log(1 + bursts), loud / len(levels)
    out[2], out[3] = math.log(1 + longest), math.log(longest_lull)
    out[4], out[5] = (
        spread(lengths, length_squares, float(bursts)),
        spread(means, mean_squares, float(bursts)),
    )
    out[6], out[7] = ragged / (loud + 1), math.log(0.1 + top - bottom)
    # A switched source has a flat top and no slopes; an arc rises and falls.
    count = total = squares = sloping = 0.0
    for i in range(2, len(levels) - 2):
        sloping += 0.25 < (levels[i] - bottom) / (top - bottom + 1e-6) < 0.7
        if min(levels[i - 2], levels[i], levels[i + 2]) > middle - 0.1 * (top - bottom):
            count, total, squares = count + 1, total + levels[i], squares + levels[i] ** 2
    out[8], out[9] = math.log(0.1 + spread(total, squares, count)), math.log((sloping + 1) / (loud + 1))
    out[10] = at_ends / (loud + 1)


@kernel(fastmath=True)
def _underlay(block_power: Samples, signal: Samples, floor: float, out: Values) -> None:
    """The quietest block of every few, which separate pulses leave alone and a burst lifts."""
    spans = len(block_power) // UNDERLAY_BLOCKS
    top = total = squares = changes = last = 0.0
    for span in range(spans):
        least = block_power[span * UNDERLAY_BLOCKS]
        for block in range(span * UNDERLAY_BLOCKS + 1, (span + 1) * UNDERLAY_BLOCKS):
            least = min(least, block_power[block])
        level = math.log(1 + least / floor**2)
        changes += (level - last) ** 2 if span else 0.0
        top, total, squares, last = max(top, level), total + level, squares + level * level, level
    deviation = spread(total, squares, float(spans)) + 0.02
    out[0], out[1] = math.log(0.1 + top), math.log(deviation)
    out[2] = 1 - changes / spans / (2 * deviation**2)
    second = third = fourth = np.float32(1e-6)
    for i in range(len(signal)):
        square = signal[i] * signal[i]
        second, third, fourth = second + square, third + square * signal[i], fourth + square * square
    power = second / len(signal) + 1e-6
    out[3] = math.asinh(2 * third / len(signal) / power**1.5)
    out[4] = math.log(0.1 + fourth / len(signal) / power**2)


@kernel(fastmath=True)
def _tones(power: Samples, shares: Values, out: Values) -> None:
    total = total_between(power, 0, len(power)) + 1e-9
    n = len(BAND_EDGES_HZ) - 1
    for band in range(n):
        share = total_between(power, BAND_EDGES_HZ[band] // BIN_HZ, BAND_EDGES_HZ[band + 1] // BIN_HZ) / total
        out[band] = math.log(2e-3 + share)
    line = highest_between(power, 2 * LINE_BLOCK, len(power) - 2)
    tone = total_between(power, line - 1, line + 2)
    around = total_between(power, line - 24, line + 25) - tone
    out[n], out[n + 1] = (
        math.log(1e-3 + tone / total),
        math.log(0.01 + tone / (max(around, 0.0) + 1e-3 * total)),
    )
    out[n + 2] = math.log(line * BIN_HZ)
    roughness = concentration = ripple = last = sharpest = next_sharpest = hump = 0.0
    blocks, sharpest_block = len(power) // LINE_BLOCK, 0
    for block in range(blocks):
        span = power[block * LINE_BLOCK : (block + 1) * LINE_BLOCK]
        level = squares = np.float32(0)
        for i in range(len(span)):
            level += span[i]
            squares += span[i] * span[i]
        share = shares[block] = float(level) / total
        roughness += LINE_BLOCK * float(squares) / (float(level) * total + 1e-18)
        # Against its own neighbours, a drive's line shows even where the audio filter has weakened it.
        sharpness = LINE_BLOCK * float(squares) / (float(level) + FAINTEST_SHARE * total) ** 2
        next_sharpest = max(next_sharpest, min(sharpness, sharpest))
        if sharpness > sharpest:
            sharpest, sharpest_block = sharpness, block
        concentration += share * share
        ripple, last = ripple + abs(share - last), share
    out[n + 3], out[n + 4] = math.log(0.5 + roughness), math.log(0.01 + concentration)
    for block in range(4, blocks - 3):
        hump = max(hump, shares[block] / (shares[block - 3] + shares[block + 3] + FAINTEST_SHARE))
    out[n + 5], out[n + 6], out[n + 7] = ripple, math.log(1 + sharpest), math.log(1 + next_sharpest)
    out[n + 8], out[n + 9] = math.log((sharpest_block + 0.5) * LINE_BLOCK * BIN_HZ), math.log(1 + hump)
