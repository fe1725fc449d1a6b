"""The pages for teaching: a piece of evidence, what waits for a name, and the commands that make a model."""

import shlex
from collections import Counter
from itertools import product
from pathlib import Path

from pdwatch.config import Config
from pdwatch.errors import PdwatchError
from pdwatch.labels import DISPUTED, RULES, UNKNOWN, Signal
from pdwatch.messages import Message
from pdwatch.store.teaching import (
    Piece,
    class_counts,
    evidence_names,
    find_piece,
    find_record,
    heard_as,
    taught_names,
    teaching_folder,
)
from pdwatch.training.labelled.naming import plain_rule
from pdwatch.web.signals import describe_piece
from pdwatch.web.words import by_gravity

PER_PAGE = 25


def evidence_page(state_dir: Path, name: str, pulse: int | None) -> Message:
    piece = find_piece(state_dir, name)
    facts = piece.facts
    shown = "time", "source", "simulated", "model", "model_origin", "pattern", "phase_reference"
    return {
        **{field: facts[field] for field in shown},
        **describe_piece(piece, pulse),
        "name": name,
        "signal": piece.signal,
        "original": piece.original,
        "alarm": facts["alarm"] and facts["alarm"]["id"],
        "results_before_alarm": facts.get("results_before_alarm"),
        "heard": Counter(filter(None, map(heard_as, facts["results"]))).most_common(),
        "disputed": Counter(each["label"] for each in facts["results"] if each.get("disputed")).most_common(),
        "suspect": _suspect_label(piece),
        "classes": sorted({*RULES[piece.signal], *facts["classes"]}, key=by_gravity),
        "lessons": (find_record(state_dir, name) or {}).get("lessons", []),
    }


def teaching_page(config: Config, page: int) -> Message:
    state_dir = config.service.state_dir
    taught = taught_names(state_dir)
    named = set(taught)
    waiting = [name for name in evidence_names(state_dir) if name not in named]
    shown = slice(page * PER_PAGE, (page + 1) * PER_PAGE)
    sets = [_set(state_dir, signal, simulated) for simulated, signal in product((False, True), RULES)]
    return {
        "waiting": [_entry(state_dir, name) for name in waiting[shown]],
        "taught": [_entry(state_dir, name) for name in taught[shown]],
        "totals": {"waiting": len(waiting), "taught": len(taught)},
        "more": max(len(waiting), len(taught)) > shown.stop,
        "sets": [each for each in sets if each["counts"]],
    }


def _suspect_label(piece: Piece) -> str | None:
    """What the model called the part of a piece that its alarm is about."""
    results, alarm = piece.facts["results"], piece.facts["alarm"]
    labels = list(filter(None, map(heard_as, results)))
    doubts = Counter(label for label in labels if label in (UNKNOWN, DISPUTED))
    if alarm and alarm["label"] == UNKNOWN and doubts:
        # Disputed windows can raise the alarm while they are few, and its reason then says so.
        is_dispute = DISPUTED in doubts and alarm["reason"].casefold().startswith(DISPUTED)
        return DISPUTED if is_dispute else doubts.most_common(1)[0][0]
    if alarm and alarm["label"] in labels:
        return str(alarm["label"])
    # Pulses that keep to the mains raise an alarm under the name `pd`, whatever the model calls them.
    locked = [each["label"] for each in results if each["label"] and each.get("mains_locked")]
    return Counter(locked or labels).most_common(1)[0][0] if labels else None


def _entry(state_dir: Path, name: str) -> Message:
    try:
        piece, record = find_piece(state_dir, name), find_record(state_dir, name)
    except PdwatchError as error:
        return {"name": name, "error": str(error)}
    heard = Counter(map(heard_as, piece.facts["results"]))
    return {
        **{field: piece.facts[field] for field in ("time", "source", "simulated")},
        "name": name,
        "alarm": piece.facts["alarm"] and piece.facts["alarm"]["id"],
        "suspect": (suspect := _suspect_label(piece)),
        "share": heard[suspect] / heard.total(),
        "lesson": record and record["lessons"][-1],
    }


def _set(state_dir: Path, signal: Signal, simulated: bool) -> Message:
    folder = teaching_folder(state_dir, signal, simulated)
    counts = class_counts(folder)
    name = f"{'rehearsal' if simulated else 'site'}-{'emi' if signal == 'audio' else 'uhf'}"
    running, new = (str(state_dir / f"{name}{end}.pdmodel") for end in ("", "-new"))
    unplaced = [label for label in counts if not plain_rule(label)]
    rules = [word for label in unplaced for word in ("--rule", f"{label}=RULE")]
    return {
        "signal": signal,
        "simulated": simulated,
        "folder": str(folder),
        "counts": counts,
        "unplaced": unplaced,
        "model": running,
        "commands": {
            "train": shlex.join(["pdwatch", "train", str(folder), "--adapt", *rules, "--out", new]),
            "evaluate": shlex.join(
                ["pdwatch", "evaluate", str(folder), "--model", new, "--config", "CONFIG"]
            ),
            "switch": shlex.join(["pdwatch", "model", "install", new, running]),
            "rollback": shlex.join(["pdwatch", "model", "rollback", running]),
        },
    }
