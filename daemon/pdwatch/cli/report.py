"""`report`: a period of the journal as one page, or as CSV."""

import time
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from pdwatch.cli.app import MONITOR, ConfigFile, app
from pdwatch.errors import UsageError
from pdwatch.store.schema import TREND_STEPS_S

Step = StrEnum("Step", ["minute", "hour", "day"])


@app.command(rich_help_panel=MONITOR)
def report(
    period: Annotated[
        list[str] | None,
        typer.Argument(help="Such as 2026-03, 'last month', 2026-Q1 or 7d. The default is the last 30 days."),
    ] = None,
    config: ConfigFile = None,
    first: Annotated[str | None, typer.Option("--from", metavar="DATE", help="Where it begins.")] = None,
    last: Annotated[
        str | None, typer.Option("--to", metavar="DATE", help="Its last day, or a time. The default is now.")
    ] = None,
    zone: Annotated[
        str | None, typer.Option(help="Such as UTC or Europe/Berlin. The default is this PC's.")
    ] = None,
    source: Annotated[list[str] | None, typer.Option(help="Only this source. Repeat it for more.")] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="The page to write.")
    ] = None,
    trends: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the trends as CSV.")] = None,
    alarms: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the alarm events as CSV.")
    ] = None,
    step: Annotated[
        Step | None, typer.Option(help="Of --trends. The default is a minute for a day, otherwise an hour.")
    ] = None,
) -> None:
    """Write a period's report as one HTML file, or export it as CSV. The service need not be running."""
    from pdwatch.config.file import find_config
    from pdwatch.store.history import open_history
    from pdwatch.web.report import exports, periods, service
    from pdwatch.web.report.output import writing

    chosen = periods.choose(" ".join(period or ()), first, last, zone, time.time())
    settings = find_config(config)
    if not (out or trends or alarms):
        out = Path(f"pdwatch-{chosen.slug}-report.html")
    if out and out.suffix.lower() in (".csv", ".pdf"):
        raise UsageError(
            "--out writes HTML, which a browser prints as PDF; CSV comes from --trends and --alarms"
        )
    paths = [path for path in (out, trends, alarms) if path]
    if len({path.resolve() for path in paths}) < len(paths):
        raise UsageError("--out, --trends and --alarms each need a file of their own")
    with ExitStack() as files:
        page = out and files.enter_context(writing(out, ".html", ".htm"))
        with open_history(settings.service.state_dir) as history:
            scope = service.find_scope(history, settings, chosen, source or ())
            if trends:
                step_s = TREND_STEPS_S[list(Step).index(step)] if step else None
                files.enter_context(writing(trends, ".csv")).writelines(exports.trend_lines(scope, step_s))
            if alarms:
                files.enter_context(writing(alarms, ".csv")).writelines(exports.alarm_lines(scope))
            assets = service.gather(scope) if page else []
        if page:
            page.write(service.render(assets, chosen))
    print(f"Wrote {', '.join(map(str, paths))}, for {chosen}.")
