"""Counts the pairs of matching templates for sample entropy, 512 pairs at a time.

Sample i matches sample j when they differ by at most the tolerance. Once the samples are sorted, the matches
of i are a range of ranks. For a block of 512 columns j, a table holds the bit set of the lowest 0, 1, ... 512
of them, so row i of the match matrix is the XOR of two entries, and the table stays in the first-level cache.
Templates match where a diagonal of that matrix holds a run of m, or m + 1, bits.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from pdwatch.features.lanes import Lanes, fill, lane_function, load, popcount, shuffle, store, total, where
from pdwatch.features.samples import Samples
from pdwatch_drivers.jit import kernel

WORDS = 8  # Column j of a block is bit j // WORDS of word j % WORDS.
COLUMNS = 64 * WORDS
BLOCKS = 8  # Blocks whose ranks are worked out together, one in each lane.
RANKS = 16  # Samples whose ranges of ranks are found together.
STRIDE = 8  # Candidates tried between two branches.


def count_matches(x: Samples, m: int, delay: int, tolerance: float) -> tuple[int, int]:
    """Pairs among the first `len(x) - m * delay` templates that match over m samples, and over m + 1."""
    is_template = np.ones(len(x), np.bool_)
    is_template[len(x) - m * delay :] = False
    if delay > 1:
        # With the phases laid end to end, the samples of a template are neighbours.
        by_phase = np.argsort(np.arange(len(x)) % delay, kind="stable")
        x, is_template = x[by_phase], is_template[by_phase]
    # Sorting values that carry their index in their last bits is much faster than argsort.
    index_mask = (1 << len(x).bit_length()) - 1
    keys = np.empty(len(x), np.int64)
    _tag(x.view(np.int64), index_mask, keys)
    keys.sort()
    lengths = (0,) * (m + 1)
    counts = _count(x, keys, index_mask, is_template, tolerance, lengths)
    if counts[0] < 0:  # Some values differ in those last bits alone.
        counts = _count(x, x.argsort(), index_mask, is_template, tolerance, lengths)
    return counts


@kernel
def _tag(bits: NDArray[np.int64], index_mask: int, keys: NDArray[np.int64]) -> None:
    for i in range(len(bits)):
        magnitude = bits[i] & 0x7FFF_FFFF_FFFF_FFFF
        keys[i] = (-magnitude if bits[i] < 0 else magnitude) & ~index_mask | i


@lane_function
def _column(_: Any, j: Any) -> Any:
    """The bit set that holds column j alone."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = ir.VectorType(ir.IntType(64), WORDS)
        column = context.cast(builder, values[0], j, types.int64)
        column = shuffle(builder, builder.insert_element(words(None), column, ir.IntType(32)(0)), [0] * WORDS)
        in_word = builder.icmp_unsigned(
            "==", builder.and_(column, words(WORDS - 1)), words(list(range(WORDS)))
        )
        return builder.select(in_word, builder.shl(words(1), builder.udiv(column, words(WORDS))), words(None))

    return Lanes(types.int64, WORDS)(j), emit


@lane_function
def _no_runs(_: Any, lengths: Any) -> Any:
    """An empty bit set for each of `lengths`. A tuple's size is part of its type, so these fit registers."""
    runs = types.UniTuple(Lanes(types.int64, WORDS), len(lengths))
    return runs(lengths), lambda context, *_: context.get_constant_null(runs)


@lane_function
def _extend(_: Any, runs: Any, row: Any) -> Any:
    """`runs[k]` holds the columns where a diagonal run of k + 1 matches starts. Move them up to `row`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        extended = [values[1]]
        for k in range(len(runs) - 1):
            turned = shuffle(builder, builder.extract_value(values[0], k), [*range(1, WORDS), 0])
            extended.append(
                builder.and_(values[1], builder.lshr(turned, turned.type([0] * (WORDS - 1) + [1])))
            )
        return context.make_tuple(builder, runs, extended)

    return runs(runs, row), emit


@kernel
def _count(
    x: Samples,
    keys: NDArray[np.int64],
    index_mask: int,
    is_template: NDArray[np.bool_],
    tolerance: float,
    lengths: tuple[int, ...],
) -> tuple[int, int]:
    """`keys & index_mask` should sort x; where it does not, the counts are -1."""
    n = len(x)
    m = len(lengths) - 1
    ordered = np.empty(n + RANKS, np.float64)
    for k in range(n):
        ordered[k] = x[np.uint64(keys[k] & index_mask)]
    for k in range(RANKS):
        ordered[n + k] = np.nan  # Matches nothing.
    descents = 0
    for k in range(n):
        descents += ordered[k + 1] < ordered[k]
    if descents:
        return -1, -1

    # The sample of rank k matches the ranks from starts[k] up to stops[k]. The difference is compared, as in
    # the definition: `a <= b + tolerance` rounds another way.
    starts, stops = np.empty(n + RANKS, np.uint32), np.empty(n + RANKS, np.uint32)
    stop = 0
    for k in range(0, n, RANKS):
        centres = load(ordered, k, RANKS)
        highest = ordered[np.uint64(k + RANKS - 1 if k + RANKS < n else n - 1)]
        passed = fill(stop, RANKS)
        while True:
            for ahead in range(STRIDE):
                candidate = fill(ordered[np.uint64(stop + ahead)], RANKS)
                passed = where(candidate - centres <= tolerance, passed + 1, passed)
            if not ordered[np.uint64(stop + STRIDE - 1)] - highest <= tolerance:
                break
            stop += STRIDE
        store(stops, k, passed)
    # Matching is mutual, so a rank's range starts after all the ranks whose ranges stop short of it.
    for k in range(n + 1):
        starts[k] = 0
    for k in range(n):
        starts[stops[k]] += 1
    start = 0
    for k in range(n):
        start += starts[k]
        starts[k] = start

    step = COLUMNS - m  # Blocks overlap, so that every template lies whole in one.
    firsts = np.empty(BLOCKS, np.uint32)
    for lane in range(BLOCKS):
        firsts[lane] = lane * step
    offsets = load(firsts, 0, BLOCKS)
    below = np.empty((n + 1) * BLOCKS, np.uint16)
    entries = np.empty(2 * n * BLOCKS, np.uint16)
    rank = np.empty(n, np.uint32)
    columns = np.empty(COLUMNS, np.uint16)
    table = np.empty((COLUMNS + 2) * WORDS, np.int64)
    table = table[(-np.int64(table.ctypes.data) & 63) // 8 :]  # An entry is one cache line.
    shorter = longer = 0
    for group in range(0, n - m, BLOCKS * step):
        # For each block, the table entry with its columns below each rank; then each row's two entries.
        entry = fill(np.uint32(0), BLOCKS)
        store(below, 0, entry)
        for k in range(n):
            i = keys[k] & index_mask
            rank[np.uint64(i)] = k
            entry = where(fill(np.uint32(i - group), BLOCKS) - offsets <= COLUMNS - 1, entry + WORDS, entry)
            store(below, (k + 1) * BLOCKS, entry)
        for i in range(group, n):
            k = rank[np.uint64(i)]
            store(entries, 2 * i * BLOCKS, load(below, starts[k] * BLOCKS, BLOCKS))
            store(entries, (2 * i + 1) * BLOCKS, load(below, stops[k] * BLOCKS, BLOCKS))

        for lane in range(BLOCKS):
            first = group + lane * step
            if first >= n - m:
                break
            width = COLUMNS if first + COLUMNS < n else n - first
            for j in range(width):
                columns[below[np.uint64(rank[np.uint64(first + j)] * BLOCKS + lane)] // WORDS] = j
            lowest = templates = fill(0, WORDS)
            store(table, 0, lowest)
            for k in range(width):
                j = columns[k]
                lowest = lowest ^ _column(j)
                store(table, (k + 1) * WORDS, lowest)
                if j < step and is_template[np.uint64(first + j)]:
                    templates = templates ^ _column(j)

            # The matrix is symmetric: rows beyond the block count twice, and rows before it not at all.
            runs = _no_runs(lengths)
            i = n - 1
            for weight in range(2, 0, -1):
                short_sum = long_sum = fill(0, WORDS)
                while i >= first + (weight - 1) * step:
                    low = entries[np.uint64(2 * i * BLOCKS + lane)]
                    high = entries[np.uint64((2 * i + 1) * BLOCKS + lane)]
                    runs = _extend(runs, load(table, low, WORDS) ^ load(table, high, WORDS))
                    if is_template[np.uint64(i)]:
                        short_sum = short_sum + popcount(runs[-2] & templates)
                        long_sum = long_sum + popcount(runs[-1] & templates)
                    i -= 1
                shorter += weight * total(short_sum)
                longer += weight * total(long_sum)
            selves = total(popcount(templates))
            shorter -= selves
            longer -= selves
    return shorter // 2, longer // 2
