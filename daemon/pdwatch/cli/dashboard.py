"""`dashboard`: the way in."""

from typing import Annotated

import typer

from pdwatch.cli.app import MONITOR, ConfigFile, app
from pdwatch.errors import UsageError


@app.command(rich_help_panel=MONITOR)
def dashboard(
    config: ConfigFile = None,
    renew: Annotated[
        bool, typer.Option("--renew", help="Make a new token, which signs every browser out.")
    ] = False,
) -> None:
    """Print the link that signs a browser in to the dashboard. Keep it as you would a password."""
    from pdwatch.config.file import find_config
    from pdwatch.web.credential import read_token, renew_token, sign_in_link

    settings = find_config(config)
    if not settings.web.enabled:
        raise UsageError("the dashboard is off: [web] has enabled = false")
    print(sign_in_link(settings.web, (renew_token if renew else read_token)(settings.service.state_dir)))
