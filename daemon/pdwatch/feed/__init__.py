"""The ZeroMQ feed."""
