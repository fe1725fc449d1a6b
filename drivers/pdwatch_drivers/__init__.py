"""Instruments, files and simulated devices behind one open/read/close interface."""
