"""From a source's readings to classified windows and captures."""
