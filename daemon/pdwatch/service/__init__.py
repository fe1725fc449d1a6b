"""The running monitor: instruments, their analysis, and supervision."""
