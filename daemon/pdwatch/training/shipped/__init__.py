"""The models inside the package, from the simulators alone."""
