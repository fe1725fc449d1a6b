"""A LeCroy oscilloscope on loopback: its VICP server, its commands, and what its input sees."""
