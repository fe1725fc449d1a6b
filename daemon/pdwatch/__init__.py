"""A monitor that names the discharges it hears in high-voltage plant."""
