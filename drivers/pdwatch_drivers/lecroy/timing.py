"""When the scope was ready to trigger, and how long its next sequence should be. No I/O.

Times are the host's monotonic seconds, handed in.
"""

import math


class LiveTime:
    """Counts the time spent armed, and places the scope's triggers on the host's clock.

    The scope's clock is fine but may be years off, and the host's sees a trigger only through a reply of
    uncertain delay. So the scope's is used, shifted by an amount that the host's keeps within bounds.
    """

    def __init__(self) -> None:
        self._armed_at_s = 0.0
        self._counted_to_s = 0.0
        self._delay_s = math.inf
        """The shortest time that arming and replying have taken together."""
        self._shift_s = math.nan

    def arm(self, now_s: float) -> None:
        self._armed_at_s = self._counted_to_s = now_s

    def count_to(self, end_s: float) -> float:
        """The live time since the last count."""
        live_s = max(end_s - self._counted_to_s, 0.0)
        self._counted_to_s += live_s
        return live_s

    def count_to_reply(self, replied_s: float) -> float:
        """The same for a scope that stayed ready until it replied."""
        return self.count_to(replied_s - self._delay_s)

    def place(self, stamp_s: float, span_s: float, replied_s: float, *, forced: bool = False) -> float:
        """The first of triggers that span `span_s`, which the scope stamped and then reported."""
        self._delay_s = max(min(self._delay_s, replied_s - self._armed_at_s - span_s), 0.0)
        latest_s = replied_s - self._delay_s - span_s
        # A trigger may come between the scope's last word that there was none and our hearing it.
        earliest_s = max(self._armed_at_s, self._counted_to_s - 1)
        first_s = stamp_s + self._shift_s
        if forced or math.isnan(first_s):
            first_s = latest_s
        first_s = min(max(first_s, earliest_s), latest_s)
        self._shift_s = first_s - stamp_s
        return first_s


class SequencePlan:
    """Chooses the segments of each arming.

    Whether a scope keeps a sequence that is stopped before it fills is not documented. So a quiet plant is
    watched with single captures, which cannot hide a pulse, and sequences are sized to fill in time until
    the scope has been seen to keep an unfilled one.
    """

    def __init__(self, most: int, sequence_s: float, keeps_unfilled: bool | None = None) -> None:
        self._most, self._sequence_s = most, sequence_s
        self.segments = 1
        self.keeps_unfilled = keeps_unfilled

    def took(self, segments: int, live_s: float) -> None:
        if segments < self.segments:
            self.keeps_unfilled = True
        if self.keeps_unfilled:
            self.segments = self._most
            return
        in_half_the_time = segments / max(live_s, 1e-9) * self._sequence_s / 2
        # One short wait says little about the rate. Powers of two spare the scope most changes.
        wanted = 2 ** math.floor(math.log2(max(min(in_half_the_time, 8 * segments), 1)))
        self.segments = min(max(wanted, 2 if self.keeps_unfilled is None else 1), self._most)

    def took_nothing(self, *, lost: bool) -> None:
        """`lost`: the scope had said that it took a segment."""
        if lost:
            self.keeps_unfilled = False
        self.segments = 1
