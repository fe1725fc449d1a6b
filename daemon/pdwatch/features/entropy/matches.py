"""Counts the pairs of matching templates for sample entropy, about 500 pairs at a time.

Sample i matches sample j when they differ by at most the tolerance. Once the samples are sorted, the matches
of i are a range of ranks. For a block of columns j, a table holds the bit set of the lowest 0, 1, 2, ...
of them, so row i of the match matrix is the XOR of two entries, and the table stays in the first-level cache.
Templates match where a diagonal of that matrix holds a run of m, or m + 1, bits.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from pdwatch.features.lanes import (
    Lanes,
    fill,
    join,
    lane_function,
    load,
    popcount,
    popcount_is_fast,
    shuffle,
    store,
    total,
    where,
)
from pdwatch.features.samples import Samples
from pdwatch_drivers.jit import kernel

Words = NDArray[np.int64]
Ranks = NDArray[np.uint32]
Entries = NDArray[np.uint16]

STRIPS, STRIP_COLUMNS = 4, 128  # Of a block.
WORDS = 2 * STRIPS  # Of a bit set: each strip's even columns, then each strip's odd ones.
BOTH = 2 * WORDS  # The runs of m matches, beside those of m + 1.
BLOCKS = 8  # Blocks whose ranks are worked out together, one in each lane.
RANKS = 16  # Samples whose ranges of ranks are found together.
STRIDE = 8  # Candidates tried between two branches.


def count_matches(x: Samples, m: int, delay: int, tolerance: float) -> tuple[int, int]:
    """Pairs among the first `len(x) - m * delay` templates that match over m samples, and over m + 1."""
    is_template = np.ones(len(x), np.uint8)
    is_template[len(x) - m * delay :] = 0
    if delay > 1:
        # With the phases laid end to end, the samples of a template are neighbours.
        by_phase = np.argsort(np.arange(len(x)) % delay, kind="stable")
        x, is_template = x[by_phase], is_template[by_phase]
    # Sorting values that carry their index in their last bits is much faster than argsort.
    index_mask = (1 << len(x).bit_length()) - 1
    order = np.empty(len(x), np.int64)
    _tag(x.view(np.int64), index_mask, order)
    order.sort()
    ranges = np.empty((2, len(x) + RANKS), np.uint32)
    if not _find_ranges(x, order, index_mask, tolerance, ranges):
        order = x.argsort()  # Some values differ in those last bits alone.
        _find_ranges(x, order, index_mask, tolerance, ranges)
    return _count(order, ranges, is_template, *_layout(m), (0,) * (m + 1))


@cache
def _layout(m: int) -> tuple[Words, Words]:
    """The bit set of each column of a block, and the set of the bits at which a template may start.

    Strips overlap by m columns, as blocks do, so that every template lies whole in one. No run then crosses
    from strip to strip, and moving a set by one column costs next to nothing on 128- and 256-bit registers.
    """
    own = STRIP_COLUMNS - m
    strip, column = np.indices((STRIPS, STRIP_COLUMNS))
    word, bit = strip + column % 2 * STRIPS, 1 << column // 2
    column_bits, own_bits = _bit_sets(STRIPS * own + m), np.zeros(WORDS, np.int64)
    column_bits[:] = 0
    column_bits[(strip * own + column) * WORDS + word] = bit
    np.bitwise_or.at(own_bits, word[:, :own], bit[:, :own])
    return column_bits, own_bits


@kernel
def _bit_sets(count: int) -> Words:
    """Room for them, each in one cache line."""
    words = np.empty((count + 1) * WORDS, np.int64)
    return words[(-np.int64(words.ctypes.data) & 63) // 8 :]


@kernel
def _tag(bits: NDArray[np.int64], index_mask: int, keys: NDArray[np.int64]) -> None:
    for i in range(len(bits)):
        magnitude = bits[i] & 0x7FFF_FFFF_FFFF_FFFF
        keys[i] = (-magnitude if bits[i] < 0 else magnitude) & ~index_mask | i


@kernel
def _find_ranges(
    x: Samples, order: NDArray[np.int64], index_mask: int, tolerance: float, ranges: Ranks
) -> bool:
    """The sample of rank k matches the ranks from `ranges[0, k]` up to `ranges[1, k]`.

    Cuts `order` down to its indices, and returns False if those do not sort x.
    """
    n, starts, stops = len(x), ranges[0], ranges[1]
    ordered = np.empty(n + RANKS, np.float64)
    for k in range(n):
        order[k] &= index_mask
    for k in range(n):
        ordered[k] = x[np.uint64(order[k])]
    for k in range(RANKS):
        ordered[n + k] = np.nan  # Matches nothing.
    descents = 0
    for k in range(n):
        descents += ordered[k + 1] < ordered[k]
    if descents:
        return False

    # The difference is compared, as in the definition: `a <= b + tolerance` rounds another way.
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
    return True


@kernel
def _count(
    order: NDArray[np.int64],
    ranges: Ranks,
    is_template: NDArray[np.uint8],
    column_bits: Words,
    own_bits: Words,
    lengths: tuple[int, ...],
) -> tuple[int, int]:
    n, m, starts, stops = len(order), len(lengths) - 1, ranges[0], ranges[1]
    step = STRIPS * (STRIP_COLUMNS - m)
    block = step + m
    firsts = np.empty(BLOCKS, np.uint32)
    for lane in range(BLOCKS):
        firsts[lane] = lane * step
    offsets = load(firsts, 0, BLOCKS)
    below = np.empty((n + 1) * BLOCKS, np.uint16)
    entries = np.empty(2 * n * BLOCKS, np.uint16)
    rank = np.empty(n, np.uint32)
    columns = np.empty(block, np.uint16)
    table = _bit_sets(block + 1)
    sums = fill(0, BOTH)
    for group in range(0, n - m, BLOCKS * step):
        # For each block, the table entry with its columns below each rank; then each row's two entries.
        entry = fill(np.uint32(0), BLOCKS)
        store(below, 0, entry)
        for k in range(n):
            i = order[k]
            rank[np.uint64(i)] = k
            entry = where(fill(np.uint32(i - group), BLOCKS) - offsets <= block - 1, entry + WORDS, entry)
            store(below, (k + 1) * BLOCKS, entry)
        for i in range(group, n):
            k = rank[np.uint64(i)]
            store(entries, 2 * i * BLOCKS, load(below, starts[k] * BLOCKS, BLOCKS))
            store(entries, (2 * i + 1) * BLOCKS, load(below, stops[k] * BLOCKS, BLOCKS))

        for lane in range(BLOCKS):
            first = group + lane * step
            if first >= n - m:
                break
            width = block if first + block < n else n - first
            for j in range(width):
                columns[below[np.uint64(rank[np.uint64(first + j)] * BLOCKS + lane)] // WORDS] = j
            lowest = templates = fill(0, WORDS)
            store(table, 0, lowest)
            for k in range(width):
                bits = load(column_bits, columns[k] * WORDS, WORDS)
                lowest = lowest ^ bits
                store(table, (k + 1) * WORDS, lowest)
                if is_template[np.uint64(first + columns[k])]:
                    templates = templates ^ bits
            templates = templates & load(own_bits, 0, WORDS)
            counted = join(templates, templates)

            # The matrix is symmetric: rows beyond the block count twice, and rows before it not at all.
            runs, stop = _no_runs(lengths), n
            for weight in range(2, 0, -1):
                start = min(first + (weight - 1) * step, n)
                runs, found = _count_rows(runs, table, entries[lane:], is_template, counted, start, stop)
                sums, stop = sums + found * weight, start
            sums = sums - popcount(counted)  # Each template matches itself.
    halves = np.empty(BOTH, np.int64)
    store(halves, 0, sums)
    return total(load(halves, 0, WORDS)) // 2, total(load(halves, WORDS, WORDS)) // 2


@kernel
def _count_rows(
    runs: Any,
    table: Words,
    entries: Entries,
    is_template: NDArray[np.uint8],
    counted: Any,
    start: int,
    stop: int,
) -> tuple[Any, Any]:
    """Move `runs` up from row `stop` to row `start`, and count those that start in the `counted` columns.

    Where counting bits is dear, eight rows are first added bit by bit, and only the carries are counted
    (Harley and Seal's method). `ones`, `twos` and `fours` hold the binary digits that are left.
    """
    ones = twos = fours = sums = fill(0, BOTH)
    i = stop - 1
    while i >= start:
        if not popcount_is_fast() and i - 7 >= start and total(load(is_template, i - 7, 8)) == 8:
            runs, ones, twos, first = _add_four_rows(runs, ones, twos, table, entries, i)
            runs, ones, twos, second = _add_four_rows(runs, ones, twos, table, entries, i - 4)
            fours, eights = _add_bits(fours, first, second)
            sums = sums + popcount(eights & counted) * 8
            i -= 8
        else:
            runs, found = _row(runs, table, entries, i)
            if is_template[np.uint64(i)]:
                sums = sums + popcount(found & counted)
            i -= 1
    return runs, sums + popcount(ones & counted) + popcount(twos & counted) * 2 + popcount(
        fours & counted
    ) * 4


@kernel
def _add_four_rows(
    runs: Any, ones: Any, twos: Any, table: Words, entries: Entries, i: int
) -> tuple[Any, ...]:
    """From row i upward. Returns the first three arguments as they then stand, and the carries."""
    runs, a = _row(runs, table, entries, i)
    runs, b = _row(runs, table, entries, i - 1)
    ones, first = _add_bits(ones, a, b)
    runs, a = _row(runs, table, entries, i - 2)
    runs, b = _row(runs, table, entries, i - 3)
    ones, second = _add_bits(ones, a, b)
    twos, fours = _add_bits(twos, first, second)
    return runs, ones, twos, fours


@kernel
def _add_bits(a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """The sum and the carry at each bit."""
    odd = b ^ c
    return a ^ odd, (a & odd) | (b & c)


@kernel
def _row(runs: Any, table: Words, entries: Entries, i: int) -> tuple[Any, Any]:
    """`runs` moved up to row i, and the two longest side by side."""
    low, high = entries[np.uint64(2 * i * BLOCKS)], entries[np.uint64((2 * i + 1) * BLOCKS)]
    runs = _extend(runs, load(table, low, WORDS) ^ load(table, high, WORDS))
    return runs, join(runs[-2], runs[-1])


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
            odd_first = [*range(STRIPS, WORDS), *range(STRIPS)]
            turned = shuffle(builder, builder.extract_value(values[0], k), odd_first)
            moved = builder.lshr(turned, turned.type([0] * STRIPS + [1] * STRIPS))
            extended.append(builder.and_(values[1], moved))
        return context.make_tuple(builder, runs, extended)

    return runs(runs, row), emit
