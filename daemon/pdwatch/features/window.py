"""The shape of an audio window, as in the entropy paper."""

RATE_HZ = 24_000
WINDOW_SAMPLES = 4000
