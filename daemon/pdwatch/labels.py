"""The names that a result can carry, and the alarm rule that each feeds."""

from typing import Literal

Signal = Literal["audio", "captures"]
Rule = Literal["arcing", "discharge", "harmless"]

UNKNOWN = "unknown"
DISPUTED = "disputed"
"""No label, but how displays group the windows whose label the second opinion doubts."""

RULES: dict[Signal, dict[str, Rule]] = {
    "audio": {
        "pd": "discharge",
        "arcing": "arcing",
        "micro_sparking": "discharge",
        "corona": "discharge",
        "exciter": "harmless",
        "data_modulation": "harmless",
        "process_noise": "harmless",
        "random_noise": "harmless",
    },
    "captures": {
        "cavity": "discharge",
        "surface": "discharge",
        "corona": "discharge",
        "floating": "discharge",
        "noise": "harmless",
    },
}
