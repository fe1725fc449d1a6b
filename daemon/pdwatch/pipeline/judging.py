"""Which alarm rule a result feeds."""

from collections.abc import Mapping

from pdwatch.labels import UNKNOWN, Rule
from pdwatch.pipeline.result import Result


def rule_and_label(result: Result, rules: Mapping[str, Rule]) -> tuple[str | None, str]:
    """The rule, if any, and the name that the result has in its alarm. `rules` are its model's."""
    if result.label is None:
        return "overload" if result.quality == "overloaded" else None, "overload"
    rule = rules.get(result.label, UNKNOWN)
    # A pulse's shape does not carry from one tank to another. Its locking to the mains does.
    if result.kind == "capture" and result.measures["mains_locked"] and rule in ("harmless", UNKNOWN):
        return "discharge", "pd"
    return rule, result.label
