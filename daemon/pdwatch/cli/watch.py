"""`watch`, `status` and `alarms`: reading a running service."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pdwatch.cli.app import MONITOR, ConfigFile, Json, app, complain, print_json
from pdwatch.cli.fleet_view import print_lines, show_board
from pdwatch.cli.lines import Printer, figures
from pdwatch.errors import UsageError
from pdwatch.messages import Message, frequency_text, marked

if TYPE_CHECKING:
    from pdwatch.bridges.fleet_client import FleetClient
    from pdwatch.feed import Client

REMOTE = "A service on another PC"
Remote = Annotated[str | None, typer.Option("--address", help="As tcp://HOST:5570.", rich_help_panel=REMOTE)]
Key = Annotated[Path | None, typer.Option(help="Your .key_secret file.", rich_help_panel=REMOTE)]
ServerKey = Annotated[Path | None, typer.Option(help="The service's .key file.", rich_help_panel=REMOTE)]

FLEET = "Every site on an MQTT broker"
_TOPICS = ("window.", "capture.", "alarm.", "health.", "heartbeat")


def _fleet_option(*names: str, help: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=FLEET)


def _connect(
    config: Path | None, address: str | None, key: Path | None, server_key: Path | None, **options: Any
) -> "Client":
    from pdwatch.config.file import find_config
    from pdwatch.feed import Client
    from pdwatch.feed.keys import Keys

    if (key is None) != (server_key is None) or (key and not address):
        raise UsageError("--key and --server-key go together, and with --address")
    if address:
        return Client(address, keys=Keys.load(key, server_key) if key and server_key else None, **options)
    return Client.from_settings(find_config(config).feed, **options)


def _connect_fleet(config: Path | None, given: dict[str, Any], **options: Any) -> "FleetClient":
    """`given` holds options that replace keys of `[mqtt]`."""
    from pydantic import ValidationError

    from pdwatch.config import Config
    from pdwatch.config.bridges import require_extra
    from pdwatch.config.file import explain, find_config

    # A site's own credentials must not go to another broker unasked.
    table = find_config(config).mqtt if config or "broker" not in given else None
    if table is None and "broker" not in given:
        raise UsageError("the fleet view needs --broker, or a configuration with an [mqtt] table")
    keys = dict(table or {}) | ({"password": None} if "password_file" in given else {}) | given
    try:
        settings = Config.model_validate({"mqtt": keys}).mqtt
    except ValidationError as error:
        raise UsageError("\n".join(explain(error))) from None
    assert settings is not None
    require_extra("mqtt")
    from pdwatch.bridges.fleet_client import FleetClient

    return FleetClient(settings, **options)


@app.command(rich_help_panel=MONITOR)
def watch(
    config: ConfigFile = None,
    topic: Annotated[list[str] | None, typer.Option(help="Only topics that begin so, such as alarm.")] = None,
    history: Annotated[
        bool, typer.Option("--history", help="Begin with every alarm event in the journal.")
    ] = False,
    as_json: Json = False,
    address: Remote = None,
    key: Key = None,
    server_key: ServerKey = None,
    fleet: Annotated[bool, _fleet_option("--fleet", help="Follow the broker of the configuration.")] = False,
    broker: Annotated[str | None, _fleet_option(help="Follow this one, as mqtts://HOST:8883.")] = None,
    username: Annotated[str | None, _fleet_option(help="Your name on the broker.")] = None,
    password_file: Annotated[Path | None, _fleet_option(help="A file that holds your password.")] = None,
    ca_file: Annotated[Path | None, _fleet_option(help="The certificate that signed the broker's.")] = None,
    expect: Annotated[
        list[str] | None, _fleet_option(help="A site to report as silent even if the broker never knew it.")
    ] = None,
    board: Annotated[bool, _fleet_option("--board", help="A live table, with the worst site first.")] = False,
) -> None:
    """Follow the feed or a fleet, beginning with the alarms that stand. No alarm event is missed."""
    given = {"broker": broker, "username": username, "password_file": password_file, "ca_file": ca_file}
    given = {name: value for name, value in given.items() if value is not None}
    if fleet or given or expect or board:
        if address or key or server_key:
            raise UsageError("--address and its keys are for one service, not for a fleet")
        if board and (as_json or topic or history or not sys.stdout.isatty()):
            raise UsageError("--board needs a terminal, and goes with none of --json, --topic and --history")
        with _connect_fleet(config, given, expected=expect or (), history=history) as sites:
            if board:
                show_board(sites)
            else:
                print_lines(sites, as_json, tuple(topic or [""]))
        return
    for prefix in topic or ():
        if not any(start.startswith(prefix) or prefix.startswith(start) for start in _TOPICS):
            raise UsageError(f"no topic begins with {prefix!r}; they begin with: {' '.join(_TOPICS)}")
    show = Printer(as_json)
    options = {"topics": topic or [""], "after": (0, 0) if history else None}
    with _connect(config, address, key, server_key, **options) as client:
        first = client.receive(3)
        if first is None:
            complain("no heartbeat yet: waiting for the service")
        else:
            show(first)
        for message in client:
            show(message)


@app.command(rich_help_panel=MONITOR)
def status(
    config: ConfigFile = None,
    as_json: Json = False,
    address: Remote = None,
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """Show each source's health, what it hears, and how near each rule is to firing."""
    with _connect(config, address, key, server_key, topics=()) as client:
        snapshot = client.snapshot()
    for health in snapshot["health"]:
        if as_json:
            print_json(health)
        else:
            print("\n".join(_status_lines(health)))
    if not as_json:
        _print_standing(snapshot["alarms"], config, address)


@app.command(rich_help_panel=MONITOR)
def alarms(
    config: ConfigFile = None,
    as_json: Json = False,
    address: Remote = None,
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """List the standing alarms."""
    with _connect(config, address, key, server_key, topics=()) as client:
        standing = client.snapshot()["alarms"]
    if as_json:
        for alarm in standing:
            print_json(alarm)
    else:
        _print_standing(standing, config, address)


def _status_lines(health: Message) -> list[str]:
    reason = f" ({health['reason']})" if health["reason"] else ""
    unit = "dBFS" if health["signal"] == "audio" else "dBV"
    heard = figures(
        health,
        ("label", ("{} (disputed)" if health.get("disputed") else "{}").format),
        ("frequency_hz", frequency_text),
        ("level_db", f"peak {{:.0f}} {unit}".format),
        ("pulse_rate_hz", "{:.0f} pulses/s".format),
    )
    origin = ", trained on simulation" if health["model_origin"] == "simulation" else ""
    lines = [
        f"{marked(health)}: {health['state'].replace('_', ' ')}{reason}",
        f"  hearing    {', '.join(heard) or 'nothing'}",
        f"  model      {health['model']}{origin}; "
        f"{health['overflows']} overflows, {health['restarts']} restarts",
    ]
    return lines + [_rule_line(rule) for rule in health["rules"]]


def _rule_line(rule: Message) -> str:
    held = rule["nearness"] is None
    if rule["clears_in_s"] is None:
        verdict = "held" if held else f"{rule['nearness']:.0%} of the way to firing"
    else:
        verdict = "raised; " + ("held" if held else f"clears after {rule['clears_in_s']:.0f} s more of quiet")
    share = "no valid data" if held else f"{rule['share']:.0%}"
    place = f" at {frequency_text(rule['frequency_hz'])}" if rule["frequency_hz"] else ""
    return f"  {rule['rule']:11}{share} of {rule['span_s']:g} s{place}, limit {rule['limit']:.0%}: {verdict}"


def _print_standing(standing: list[Message], config: Path | None, address: str | None) -> None:
    from pdwatch.config.file import find_config
    from pdwatch.store.schema import EVIDENCE_FOLDER

    # Another PC's state folder is not known here.
    folder = None if address else find_config(config).service.state_dir / EVIDENCE_FOLDER
    print("\n".join(_standing_line(alarm, folder) for alarm in standing) or "No alarm stands.")


def _standing_line(alarm: Message, evidence_folder: Path | None) -> str:
    state = alarm["state"].replace("_", " ") + (f" until {alarm['until'][:16]}Z" if alarm["until"] else "")
    place = alarm["evidence"]
    if place and evidence_folder and os.access(evidence_folder / place, os.F_OK):
        place = evidence_folder / place
    evidence = f"; evidence {place}" if place else ""
    stored = "" if alarm["stored"] else " NOT STORED"
    return (
        f"alarm {alarm['id']}: {marked(alarm)}, {alarm['priority']}, {state}, "
        f"raised {alarm['raised'][:16]}Z: {alarm['reason']}{evidence}{stored}"
    )
