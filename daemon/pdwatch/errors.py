"""Failures that the operator can mend. A command prints their text, and no traceback."""


class PdwatchError(Exception):
    """The command exits with 1."""


class UsageError(PdwatchError):
    """A wrong call or configuration. The command exits with 2."""


class ModelError(PdwatchError):
    """A model is damaged, or does not fit the signal or this release."""
