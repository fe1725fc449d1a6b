"""How `watch` shows a fleet: as lines, or as a board with the worst site first."""

import time
from collections import Counter
from typing import TYPE_CHECKING

from pdwatch.alarms.states import SUPPRESSED
from pdwatch.cli.app import complain, console, print_json
from pdwatch.cli.lines import alarm_line, health_line, stamp
from pdwatch.messages import Message, marked, topic

if TYPE_CHECKING:
    from rich.table import Table

    from pdwatch.bridges.fleet import Site
    from pdwatch.bridges.fleet_client import FleetClient

_REDRAW_S = 0.25
_RANKS = {"high": 0, "medium": 2, "low": 3}
_SILENT, _UNWELL, _REHEARSAL, _WAITING, _WELL = 1, 4, 5, 6, 7
_STYLES = {0: "bold red", _SILENT: "red", 2: "yellow", 3: "yellow", _UNWELL: "cyan"}


def _inert(text: str) -> str:
    """A publisher's text must not steer the terminal."""
    return "".join(char if char.isprintable() else "\N{REPLACEMENT CHARACTER}" for char in text)


def print_lines(client: "FleetClient", as_json: bool, topics: tuple[str, ...]) -> None:
    """`topics` chooses among alarms and health. A silent site or a gap is always shown."""
    causes: dict[tuple[str, str], list[str]] = {}
    while True:
        for message in client.receive():
            kind = message["type"]
            if kind == "connection":
                complain("connected" if message["connected"] else f"{message['reason']}; trying again")
            elif kind in ("alarm", "health") and not topic(message).startswith(topics):
                continue
            elif as_json:
                print_json(message, flush=True)
            elif kind != "health":
                _print(message)
            elif causes.get(key := (message["site"], message["source"]), []) != message["causes"]:
                causes[key] = message["causes"]
                _print(message)


def _print(message: Message) -> None:
    kind = message["type"]
    if kind in ("alarm", "health"):
        text = f"{marked(message):26} {alarm_line(message) if kind == 'alarm' else health_line(message)}"
    elif kind == "site":
        text = "online" if message["online"] else f"SILENT: {message['reason']}"
    else:
        text = f"{kind.upper()}: {message['reason']}"
    print(_inert(f"{stamp(message)}  {message['site']:16} {text}"), flush=True)


def show_board(client: "FleetClient") -> None:
    from rich.live import Live

    screen = console()
    with Live(console=screen, auto_refresh=False, screen=True) as live:
        while True:
            live.update(board(client, screen.height), refresh=True)
            due_s = time.monotonic() + _REDRAW_S
            while time.monotonic() < due_s:
                client.receive()


def board(client: "FleetClient", height: int) -> "Table":
    from rich.table import Table

    from pdwatch.alarms.board import MAINTENANCE

    sites = client.fleet.sites.values()
    rows = sorted((rank, site.name, what, why) for site in sites for rank, what, why in _findings(site))
    online = Counter(site.online for site in sites)
    standing = sum(alarm["rule"] != MAINTENANCE for site in sites for alarm in site.alarms.values())
    summary = (
        f"Sites: {len(sites)}, online: {online[True]}, silent: {online[False]}. Standing alarms: {standing}"
    )
    title = f"OUT OF DATE: {client.trouble}" if client.trouble else summary
    table = Table(title=title, title_style="bold red" if client.trouble else "bold", box=None, expand=True)
    for heading, ratio in ("Site", 1), ("State", 2), ("Detail", 4):
        table.add_column(heading, no_wrap=True, ratio=ratio)
    room = max(1, height - 4)
    for rank, *cells in rows[:room]:
        table.add_row(*map(_inert, cells), style=_STYLES.get(rank))
    if len(rows) > room:
        table.caption = f"and {len(rows) - room} more rows, none of them worse"
    return table


def _findings(site: "Site") -> list[tuple[int, str, str]]:
    rows = [(_SILENT, "SILENT", site.reason or "")] if site.online is False else []
    if site.garbled_s is not None:
        rows.append((_SILENT, "UNREADABLE", "its messages are malformed, or from a newer pdwatch"))
    for alarm in site.alarms.values():
        quiet = alarm["simulated"] or alarm["state"] in SUPPRESSED
        rank = _REHEARSAL if quiet else _RANKS[alarm["priority"]]
        state = f"{alarm['priority']}, {alarm['state'].replace('_', ' ')}"
        rows.append((rank, state, f"{marked(alarm)}: alarm {alarm['id']}, {alarm['reason']}"))
    for health in site.health.values() if site.online else ():
        if health["state"] != "normal":
            rank = _REHEARSAL if health["simulated"] else _UNWELL
            rows.append((rank, health["state"].replace("_", " "), f"{marked(health)}: {health['reason']}"))
    heard = site.online and site.health and site.given is not None
    return rows or [(_WELL, "normal", ", ".join(site.health)) if heard else (_WAITING, "not heard yet", "")]
