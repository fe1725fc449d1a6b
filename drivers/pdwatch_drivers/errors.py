"""The error that every source raises."""


class SourceError(Exception):
    """An instrument or a file cannot be read. The text names the cause, for the operator."""
