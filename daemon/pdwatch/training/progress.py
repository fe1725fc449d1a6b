"""How long work tells its caller what it is doing."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

Step = TypeVar("Step")


class Progress:
    """Says nothing. The commands override it."""

    def note(self, text: str) -> None:
        """Something that the user should know, and that does not stop the work."""

    def track(self, steps: Sequence[Step], description: str) -> Iterable[Step]:
        return steps
