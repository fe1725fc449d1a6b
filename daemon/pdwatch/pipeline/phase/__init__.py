"""The mains phase of audio: from a reference on another channel, or tracked from the pulses themselves."""
