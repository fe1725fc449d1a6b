"""Signal physics, and devices that speak the real wire protocols."""
