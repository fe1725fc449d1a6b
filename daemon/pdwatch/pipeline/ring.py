"""Cuts a stream of samples into windows."""

import numpy as np
from numpy.typing import NDArray


class RingBuffer:
    """Window k covers samples k × hop to k × hop + size, however the stream is split into blocks."""

    def __init__(self, size: int, hop: int) -> None:
        self._ring = np.empty(size, dtype=np.float32)
        self._hop = hop
        self._head = 0
        self._until_due = size

    def push(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        """The windows that these samples complete, a row each."""
        size = len(self._ring)
        windows = np.empty(
            (max(0, (len(samples) - self._until_due) // self._hop + 1), size), dtype=np.float32
        )
        taken = cut = 0
        while taken < len(samples):
            count = min(len(samples) - taken, self._until_due, size - self._head)
            self._ring[self._head : self._head + count] = samples[taken : taken + count]
            taken += count
            self._head = (self._head + count) % size
            self._until_due -= count
            if self._until_due == 0:
                windows[cut, : size - self._head] = self._ring[self._head :]
                windows[cut, size - self._head :] = self._ring[: self._head]
                cut += 1
                self._until_due = self._hop
        return windows
