"""Oscilloscope waveforms, as they are saved in files and sent on the wire."""
