"""`notify`: trying the recipients of alarms."""

from typing import Annotated

import typer

from pdwatch.cli.app import COMMISSIONING, ConfigFile, Json, app, print_json
from pdwatch.errors import UsageError


@app.command(rich_help_panel=COMMISSIONING)
def notify(
    names: Annotated[list[str] | None, typer.Argument(help="Recipients. The default is all.")] = None,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Send a test message to those who are told of alarms."""
    from pdwatch.config.bridges import require_extra
    from pdwatch.config.file import find_config

    settings = find_config(config)
    if settings.notify is None:
        raise UsageError("the configuration has no [[notify.to]] table; name another with --config")
    recipients = {recipient.name: recipient for recipient in settings.notify.to}
    for name in set(names or ()) - set(recipients):
        raise UsageError(f"no recipient is named {name!r}; there are {', '.join(recipients)}")
    require_extra("notify")
    from pdwatch.bridges.digest import Notice
    from pdwatch.bridges.notify import Channel, site_name

    channels = {name: Channel(recipients[name]) for name in names or recipients}
    notice = Notice(f"{site_name(settings)}: test message", "This is a test of pdwatch, not an alarm.", "low")
    failed = False
    for name, channel in channels.items():
        failure = channel.send(notice)
        failed |= failure is not None
        if as_json:
            print_json({"name": name, "sent": failure is None, "reason": failure}, flush=True)
        else:
            print(f"{name}: {f'FAILED: {failure}' if failure else 'sent'}", flush=True)
    raise typer.Exit(int(failed))
