"""`classify` and `inspect`: files in, with no service running."""

import os
from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pdwatch.cli.app import RECORDINGS, Channel, Json, ModelFile, Paths, Rate, app, complain, print_json
from pdwatch.errors import ModelError
from pdwatch_drivers.errors import SourceError

if TYPE_CHECKING:
    from pdwatch.pipeline.summary import Summary
    from pdwatch.web.report.recordings import Round

_SAME_CAUSE_LINES = 10


@app.command(rich_help_panel=RECORDINGS)
def classify(
    paths: Paths,
    model: ModelFile = None,
    rate: Rate = None,
    channel: Channel = None,
    hop: Annotated[int, typer.Option(min=1, max=240_000, help="Samples from one window to the next.")] = 4000,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the findings as one HTML page.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Name what is in audio recordings and oscilloscope files."""
    if report is None:
        raise typer.Exit(0 if _classify(paths, model, rate, channel, hop, as_json, None) else 1)
    from pdwatch.web.report.output import writing
    from pdwatch.web.report.recordings import Round

    findings = Round()
    with writing(report, ".html", ".htm") as page:
        whole = _classify(paths, model, rate, channel, hop, as_json, findings)
        page.write(findings.render())
    complain(f"wrote {report}")
    raise typer.Exit(0 if whole else 1)


def _classify(
    paths: list[Path],
    model: Path | None,
    rate: float | None,
    channel: int | None,
    hop: int,
    as_json: bool,
    findings: "Round | None",
) -> bool:
    """Whether everything could be read."""
    from pdwatch.pipeline.files import classify_recording
    from pdwatch.pipeline.fitting import Models
    from pdwatch.pipeline.summary import Summary
    from pdwatch_drivers.recordings import Recording, find_recordings, strays_note
    from pdwatch_drivers.waveforms.files import NotAWaveform

    def note(problem: object) -> None:
        complain(problem)
        if findings:
            findings.problems.append(str(problem))

    models = Models()
    if model:
        models.load(model)
    found = find_recordings(paths)
    for problem in found.problems:
        note(problem)
    causes: Counter[str] = Counter()
    failed, read_any = bool(found.problems), False
    for path in found.recordings:
        # A name that is not UTF-8 cannot be written as JSON.
        name = os.fsencode(path).decode(errors="replace")
        summary = Summary(name)
        try:
            with Recording(path, rate, channel) as recording:
                chosen = models.for_signal(recording.signal, model)
                analyse = partial(findings.classify, name) if findings else classify_recording
                try:
                    for result in analyse(recording, chosen, hop):
                        if as_json:
                            print_json({"file": name, **result.fields()})
                        else:
                            summary.add(result)
                finally:  # a damaged file is judged on what it holds
                    if recording.channel_advice:
                        note(recording.channel_advice)
                read_any = True
        except (SourceError, ModelError) as error:
            if isinstance(error, NotAWaveform) and path not in paths:
                found.strays.append(path)
                continue
            cause = str(error).removeprefix(f"{path}: ")
            causes[cause] += 1
            if causes[cause] <= _SAME_CAUSE_LINES:
                note(error if str(path) in str(error) else f"{path}: {error}")
            failed = True
        if summary.count:
            print(_summary_line(summary), flush=True)
    for cause, count in causes.items():
        if count > _SAME_CAUSE_LINES:
            note(f"{count - _SAME_CAUSE_LINES} more files: {cause}")
    if found.strays:
        complain(strays_note(found.strays))
    return read_any and not failed


def _summary_line(summary: "Summary") -> str:
    shares = ", ".join(f"{name} {count / summary.count:.0%}" for name, count in summary.labels.most_common())
    parts = [f"{summary.count} {summary.kind}{'s' * (summary.count != 1)}", shares]
    for measure, form in (
        ("level_dbfs", "{:.0f} dBFS"),
        ("peak_v", "peak {:.3g} V"),
        ("pulse_rate_hz", "{:.0f} pulses/s"),
        ("mains_hz", "locked to {:.0f} Hz"),
    ):
        if value := summary.typical(measure):
            parts.append(form.format(value))
    if summary.clipped:
        parts.append(f"{summary.clipped} clipped")
    return f"{summary.name}: {'; '.join(parts)}"


@app.command(rich_help_panel=RECORDINGS)
def inspect(
    file: Annotated[Path, typer.Argument(help="An audio recording or an oscilloscope file.")],
    rate: Rate = None,
    channel: Channel = None,
    as_json: Json = False,
) -> None:
    """Show a file's length, rate and range."""
    from pdwatch_drivers.recordings import Recording

    with Recording(file, rate, channel) as recording:
        lowest, highest, mean = recording.statistics()
        facts = {
            "signal": recording.signal,
            "channels": recording.channels,
            "segments": recording.segments,
            "points_per_segment": recording.points_per_segment,
            "sample_interval_s": 1 / recording.rate_hz,
            "min": lowest,
            "max": highest,
            "mean": mean,
        }
    if as_json:
        print_json(facts)
    else:
        for name, value in facts.items():
            print(f"{name:20}{value:.7g}" if isinstance(value, float) else f"{name:20}{value}")
