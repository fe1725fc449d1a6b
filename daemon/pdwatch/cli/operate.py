"""The commands with which an operator answers alarms."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from pdwatch.cli.app import ConfigFile, Json, app, complain, print_json
from pdwatch.cli.lines import alarm_line
from pdwatch.errors import UsageError
from pdwatch.messages import marked

ALARMS = "Alarms"
_UNITS_S = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}

AlarmId = Annotated[int, typer.Argument(metavar="ID", help="As `pdwatch alarms` shows it.")]
Note = Annotated[str | None, typer.Option("--note", "--reason", help="Kept in the journal.")]
By = Annotated[str | None, typer.Option(help="Your name, kept beside that of your account.")]
Duration = Annotated[str, typer.Option("--for", metavar="TIME", help="Such as 30min, 8h or 2d; 30d at most.")]


def duration_s(text: str) -> float:
    from pdwatch.feed.commands import MAX_SUSPENSION_S

    parts = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]+)", text.strip().lower())
    if not parts or parts[2] not in _UNITS_S or not float(parts[1]):
        raise UsageError(f"{text!r} is not a time such as 90s, 30min, 8h or 2d")
    if (seconds := float(parts[1]) * _UNITS_S[parts[2]]) > MAX_SUSPENSION_S:
        raise UsageError(f"{text} is too long: {MAX_SUSPENSION_S // 86_400} days at most")
    return seconds


def _order(config: Path | None, as_json: bool, command: str, **fields: Any) -> None:
    from pdwatch.config.file import find_config
    from pdwatch.feed.commands import send_command

    event = send_command(find_config(config).service.state_dir, command, **fields)["event"]
    if as_json:
        print_json(event)
    else:
        print(f"{marked(event)}: {alarm_line(event)}")
    if not event["stored"]:
        complain("the journal is failing: this has taken effect, but is not stored yet")


def _required(reason: str | None) -> str:
    if not reason or not reason.strip():
        raise UsageError("say why, with --reason TEXT")
    return reason


@app.command(rich_help_panel=ALARMS)
def ack(
    alarm: AlarmId, config: ConfigFile = None, note: Note = None, by: By = None, as_json: Json = False
) -> None:
    """Acknowledge an alarm."""
    _order(config, as_json, "acknowledge", id=alarm, note=note, by=by)


@app.command(rich_help_panel=ALARMS)
def shelve(
    alarm: AlarmId,
    config: ConfigFile = None,
    reason: Note = None,
    time: Duration = "8h",
    by: By = None,
    as_json: Json = False,
) -> None:
    """Set an alarm aside for a time, with a reason. It comes back sooner if it gets worse."""
    _order(config, as_json, "shelve", id=alarm, note=_required(reason), duration_s=duration_s(time), by=by)


@app.command(rich_help_panel=ALARMS)
def unshelve(
    alarm: AlarmId, config: ConfigFile = None, note: Note = None, by: By = None, as_json: Json = False
) -> None:
    """Bring a shelved alarm back."""
    _order(config, as_json, "unshelve", id=alarm, note=note, by=by)


@app.command(rich_help_panel=ALARMS)
def accept(
    alarm: AlarmId, config: ConfigFile = None, note: Note = None, by: By = None, as_json: Json = False
) -> None:
    """Accept a discharge's present level, or a fallen noise floor, as the new baseline."""
    _order(config, as_json, "accept", id=alarm, note=note, by=by)


@app.command(rich_help_panel=ALARMS)
def close(
    alarm: AlarmId, config: ConfigFile = None, reason: Note = None, by: By = None, as_json: Json = False
) -> None:
    """End an alarm that cannot clear, such as one of a removed source."""
    _order(config, as_json, "close", id=alarm, note=_required(reason), by=by)


@app.command(rich_help_panel=ALARMS)
def maintenance(
    source: Annotated[str, typer.Argument(help="The source's name.")],
    config: ConfigFile = None,
    reason: Note = None,
    time: Duration = "8h",
    end: Annotated[bool, typer.Option("--end", help="Return it to service now.")] = False,
    by: By = None,
    as_json: Json = False,
) -> None:
    """Take a source out of service for a time. Its alarms are recorded, and call nobody."""
    if end:
        _order(config, as_json, "resume", source=source, note=reason, by=by)
    else:
        _order(
            config,
            as_json,
            "maintain",
            source=source,
            note=_required(reason),
            duration_s=duration_s(time),
            by=by,
        )
