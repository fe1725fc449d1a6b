"""What a scope's trigger times say: how often the pulses come, and where in the mains cycle."""
