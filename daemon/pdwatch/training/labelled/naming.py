"""From the name of a folder to a class, and from a class to the alarm rule that it feeds."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

from pdwatch.errors import UsageError
from pdwatch.labels import RULES, Rule

# Only names that leave no doubt: `spark`, `fault` and `other` could feed more than one rule.
PLAIN_NAMES: dict[Rule, tuple[str, ...]] = {
    "arcing": ("arc", "arcs"),
    "discharge": (
        *("discharge", "partial discharge", "void", "internal", "slot", "gap", "end winding", "tracking"),
        *("treeing", "protrusion", "free particle", "floating electrode", "floating potential"),
        "surface contamination",
    ),
    "harmless": (
        *("no discharge", "no pd", "non pd", "no fault", "healthy", "normal", "quiet", "background"),
        *("background noise", "ambient", "interference", "radio", "harmless"),
    ),
}


def spelling_key(name: str) -> str:
    """Equal for names that differ only in letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def _plain_rules() -> dict[str, Rule]:
    named = [(name, rule) for rule, names in PLAIN_NAMES.items() for name in names]
    named += [pair for rules in RULES.values() for pair in rules.items()]
    discharges = [name for name, rule in named if rule == "discharge"]
    named += [(f"{name} {kind}", "discharge") for name in discharges for kind in ("discharge", "pd")]
    return {spelling_key(name): rule for name, rule in named}


PLAIN_RULES = _plain_rules()
"""By `spelling_key`."""


def plain_rule(name: str) -> Rule | None:
    return PLAIN_RULES.get(spelling_key(name))


def class_names(folders: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """The class of each folder: one of `known` however it is spelt, otherwise the folder's own name."""
    spellings = {spelling_key(name): name for name in known}
    return {folder: spellings.setdefault(spelling_key(folder), folder) for folder in folders}


def parse_rules(options: Sequence[str]) -> dict[str, Rule]:
    """From `NAME=RULE`, as typed."""
    rules: dict[str, Rule] = {rule: rule for rule in get_args(Rule)}
    given: dict[str, Rule] = {}
    for option in options:
        name, _, typed = option.rpartition("=")
        rule = rules.get(spelling_key(typed))
        if not name or rule is None:
            raise UsageError(f"--rule {option}: write NAME=arcing, NAME=discharge or NAME=harmless")
        name = class_names([name.strip()], given)[name.strip()]
        if given.setdefault(name, rule) != rule:
            raise UsageError(f"--rule gives {name} two rules")
    return given


def place(classes: Sequence[str], given: Mapping[str, Rule]) -> dict[str, Rule]:
    """The rule of each class that has one. `given` outranks what a name suggests."""
    rules = {name: rule for name in classes if (rule := plain_rule(name))}
    for typed, name in class_names(given, classes).items():
        if name not in classes:
            raise UsageError(f"--rule names {typed!r}, but the classes are {', '.join(classes)}")
        rules[name] = given[typed]
    return rules
