"""A survey as a picture."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from pdwatch.messages import frequency_text
from pdwatch.pipeline.survey.findings import Survey


def draw_survey(path: Path, survey: Survey, earlier: Survey | None = None) -> None:
    figure = Figure(figsize=(11, 5), layout="constrained")
    axes = figure.subplots()
    for each, colour in (earlier, "darkgrey"), (survey, "tab:blue"):
        if each:
            name = each["time"][:16].replace("T", " ") or "earlier"
            name += " (simulated)" * bool(each.get("simulated"))
            axes.semilogx(each["frequencies_hz"], np.array(each["levels"], float), color=colour, label=name)
    for peak in survey["peaks"]:
        place, colour = (peak["frequency_hz"], peak["level"]), "dimgrey" if peak["broadcast"] else "tab:red"
        lines = ["broadcast" if peak["broadcast"] else peak["label"] or "no label", frequency_text(place[0])]
        if peak.get("change_db") is not None:
            lines.append(f"{peak['change_db']:+.1f} dB")
        axes.plot(*place, "v", color=colour)
        axes.annotate(
            "\n".join(lines),
            place,
            xytext=(0, 8),
            textcoords="offset points",
            ha="center",
            color=colour,
            parse_math=False,
        )
    axes.margins(y=0.22)
    if survey["frequencies_hz"][-1] > 10 * survey["frequencies_hz"][0]:
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_xscale("linear")
    axes.xaxis.set_major_formatter(EngFormatter("Hz"))
    axes.set(xlabel="Frequency", ylabel=f"Level, {survey['unit']}")
    axes.set_title(survey["source"] + " (simulated)" * survey["simulated"], parse_math=False)
    axes.grid(which="both", alpha=0.25)
    for text in axes.legend(loc="best").get_texts():
        text.set_parse_math(False)
    figure.savefig(path, dpi=130)
