"""A receiver under remote control: its protocols, its frequency plan and its sweeps."""
