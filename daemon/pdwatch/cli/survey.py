"""`pdwatch survey`"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pdwatch.cli.app import (
    COMMISSIONING,
    Channel,
    ConfigFile,
    Json,
    ModelFile,
    app,
    complain,
    console,
    print_json,
    progress_bar,
)
from pdwatch.cli.frequencies import parse_frequency
from pdwatch.errors import PdwatchError, UsageError
from pdwatch.messages import frequency_text
from pdwatch_drivers.errors import SourceError

if TYPE_CHECKING:
    from pdwatch.config.sources import ReceiverSource
    from pdwatch_drivers.receiver.sweep import Sweep

SPECTRUM_NAME, PLOT_NAME, PLAN_NAME = "spectrum.csv", "spectrum.png", "plan.toml"
_RECEIVER, _SWEEP = "Receiver, without --config or in place of its settings", "Sweep"


def _option(panel: str, text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel=panel, **more)


@app.command(rich_help_panel=COMMISSIONING)
def survey(
    config: ConfigFile = None,
    source: Annotated[
        str | None, typer.Option(help="Which receiver, if the configuration has several.")
    ] = None,
    port: Annotated[str | None, _option(_RECEIVER, "Its serial port, or host:port.")] = None,
    protocol: Annotated[str | None, _option(_RECEIVER, "eb200 (the default) or rigctld.")] = None,
    device: Annotated[str | None, _option(_RECEIVER, "Its audio input. The simulator needs none.")] = None,
    channel: Channel = None,
    start: Annotated[
        float | None, _option(_SWEEP, "Such as 150k, the default.", parser=parse_frequency, metavar="HZ")
    ] = None,
    stop: Annotated[
        float | None, _option(_SWEEP, "Such as 100M, the default.", parser=parse_frequency, metavar="HZ")
    ] = None,
    step: Annotated[
        float | None, _option(_SWEEP, "In percent of the frequency: 1 by default, and 0 leaves no gaps.")
    ] = None,
    measure: Annotated[float | None, _option(_SWEEP, "Seconds at each frequency: 1 by default.")] = None,
    listen: Annotated[float | None, _option(_SWEEP, "Seconds at each peak: 3 by default.")] = None,
    peaks: Annotated[int | None, _option(_SWEEP, "The most peaks to listen to: 12 by default.")] = None,
    against: Annotated[
        Path | None, typer.Option(help="An earlier survey: its folder, spectrum.csv or survey.json.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the results. The default is named by the time.")
    ] = None,
    model: ModelFile = None,
    json: Json = False,
) -> None:
    """Sweep a receiver, name the peaks, and write the spectrum and a frequency plan."""
    from pydantic import ValidationError

    from pdwatch.config.file import explain
    from pdwatch.config.sources import ReceiverSource
    from pdwatch.pipeline.fitting import Models
    from pdwatch.pipeline.survey.findings import describe_sweep
    from pdwatch.pipeline.survey.spectrum import note_changes
    from pdwatch_drivers.receiver.settings import SweepSettings
    from pdwatch_drivers.receiver.sweep import Sweep

    fields = _configured(config, source) if config or not port else _given(name=source or "receiver")
    fields |= _given(driver="receiver", port=port, protocol=protocol, device=device, channel=channel)
    wishes = {
        key: value for key, value in (fields.get("survey") or {}).items() if key in SweepSettings.model_fields
    }
    wishes |= _given(
        start_hz=start, stop_hz=stop, step_percent=step, measure_s=measure, listen_s=listen, max_peaks=peaks
    )
    try:
        receiver = ReceiverSource.model_validate(fields)
        sweep = Sweep.of(receiver, SweepSettings.model_validate(wishes))
    except ValidationError as error:
        raise UsageError("\n".join(explain(error))) from None
    except ValueError as error:
        raise UsageError(str(error)) from None
    earlier = _read_earlier(against, receiver) if against else None
    folder = _check_folder(out or Path(time.strftime("survey-%Y%m%d-%H%M%S")))
    classifier = Models().for_signal("audio", model or receiver.model)

    failure = _sweep(receiver, sweep)
    if not sweep.levels_db:
        raise PdwatchError(failure)
    found = describe_sweep(sweep, classifier, receiver.name)
    if earlier:
        note_changes(found, earlier)
    _save(folder, found, earlier)
    if json:
        print_json({**found, "folder": str(folder)})
    else:
        _show(found, folder)
    if failure:
        raise PdwatchError(f"the survey is incomplete: {failure}")
    if any(peak["quality"] == "silent" for peak in found["peaks"]):
        raise PdwatchError("the audio was flat, so peaks went unnamed: check its cable, channel and volume")


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _configured(config: Path | None, name: str | None) -> dict[str, Any]:
    from pdwatch.config.file import find_config

    receivers = {each.name: each for each in find_config(config).sources if each.driver == "receiver"}
    if not receivers:
        raise UsageError('give --port, or --config with a source whose driver is "receiver"')
    if name is None and len(receivers) == 1:
        (name,) = receivers
    if name not in receivers:
        raise UsageError(f"give --source with one of the receivers: {', '.join(receivers)}")
    return receivers[name].model_dump()


def _read_earlier(path: Path, receiver: "ReceiverSource") -> dict[str, Any]:
    from pdwatch.pipeline.survey.findings import DBUV, RELATIVE
    from pdwatch.pipeline.survey.spectrum import read_spectrum_csv
    from pdwatch.store.surveys import SURVEY_NAME, read_survey
    from pdwatch_drivers.receiver.listener import CONTROLS

    path = path / SURVEY_NAME if path.is_dir() else path
    if not path.is_file():
        raise UsageError(f"{path}: no such file")
    earlier = read_survey(path) if path.suffix.lower() == ".json" else read_spectrum_csv(path)
    if earlier is None:
        raise UsageError(f"{path}: is not a survey that this release can read")
    unit = DBUV if CONTROLS[receiver.protocol].has_meter else RELATIVE
    if earlier["unit"] != unit:
        raise UsageError(f"{path}: its levels are in {earlier['unit']}, and this receiver's in {unit}")
    return earlier


def _check_folder(folder: Path) -> Path:
    """Refuse now what would otherwise fail after the sweep."""
    import os

    from pdwatch.store.surveys import SURVEY_NAME

    for name in SURVEY_NAME, SPECTRUM_NAME, PLOT_NAME, PLAN_NAME:
        if (folder / name).exists():
            raise UsageError(f"{folder} already holds {name}; give another --out")
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UsageError(f"{nearest} is not a folder that can be written to")
    return folder


def _sweep(receiver: "ReceiverSource", sweep: "Sweep") -> str | None:
    """Why it was cut short, if it was."""
    from pdwatch_drivers.receiver.persistence import persist

    with progress_bar() as progress:
        sweeping, listening = progress.add_task("Sweeping", total=len(sweep.points)), None
        try:
            for setback in persist(receiver, sweep):
                if setback:
                    complain(f"{setback}; trying again")
                progress.update(sweeping, completed=len(sweep.levels_db))
                if sweep.peaks:
                    listening = listening or progress.add_task("Listening", total=len(sweep.peaks))
                    progress.update(listening, completed=len(sweep.clips))
        except SourceError as error:
            return str(error)
        except KeyboardInterrupt:
            return "it was interrupted"
    return None


def _save(folder: Path, found: dict[str, Any], earlier: dict[str, Any] | None) -> None:
    from pdwatch.pipeline.survey.findings import plan_text
    from pdwatch.pipeline.survey.plot import draw_survey
    from pdwatch.pipeline.survey.spectrum import spectrum_csv
    from pdwatch.store.surveys import write_survey

    write_survey(folder, found)
    (folder / SPECTRUM_NAME).write_text(spectrum_csv(found), "utf-8")
    if found["complete"]:
        (folder / PLAN_NAME).write_text(plan_text(found), "utf-8")
    draw_survey(folder / PLOT_NAME, found, earlier)


def _show(found: dict[str, Any], folder: Path) -> None:
    from rich.table import Table

    from pdwatch.pipeline.survey.findings import plan_text

    table = Table("Frequency", f"Level, {found['unit']}", "Heard", "Note", box=None)
    for peak in found["peaks"]:
        notes = ["broadcast, set aside"] * peak["broadcast"] + [peak["quality"]] * (peak["quality"] != "ok")
        if peak.get("change_db") is not None:
            notes.append(f"{peak['change_db']:+.1f} dB since the earlier survey")
        heard = f"{peak['label']} {peak['share']:.0%}" if peak["label"] else "no label"
        table.add_row(
            frequency_text(peak["frequency_hz"]),
            f"{peak['level']:.1f}",
            heard,
            ", ".join(filter(None, notes)),
        )
    if found["simulated"]:
        print("The receiver is simulated.")
    if found["peaks"]:
        console().print(table)
    elif found["complete"]:
        print("Nothing stands out.")
    if found["peaks_passed_over"]:
        print(f"{found['peaks_passed_over']} lesser peaks were not listened to; --peaks allows more.")
    if found["complete"]:
        print(f"\n{plan_text(found)}")
    print(f"Written to {folder}: {', '.join(sorted(path.name for path in folder.iterdir()))}")
