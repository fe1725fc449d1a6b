"""What phase tracking and the quasi-peak reading add to a window, and how well phase is held."""

import numpy as np
import soxr

from pdwatch.pipeline.audio import AudioAnalyser, classify_windows
from pdwatch.pipeline.fitting import Models
from pdwatch.pipeline.phase.reference import Reference
from pdwatch.pipeline.windows import Windower
from pdwatch_drivers.source import Block
from tests.benchmarks.timing import print_table, seconds_per_call
from tests.receiver.drift import Mains, analyse, dwelling, phase_errors_deg, play
from tests.support import SHARED_DATA

PLANTS = {
    "PD, 30 dB over the noise": {"pd": 30},
    "PD, 16 dB": {"pd": 16},
    "exciter": {"exciter": 30},
    "PD under an exciter": {"exciter": 30, "pd": 24},
}
FOR_AN_HOUR = ("PD, 16 dB", "exciter")


def cost_row(model, name, levels_db, rate_hz=24_000, blocks_a_window=1):
    """Each pass plays the same whole cycles of the mains."""
    steady = Mains(np.arange(400) / 50, card_ppm=0)
    audio = np.concatenate([block.samples for block in play(steady, levels_db, 4)][1:])
    audio = soxr.resample(audio, 24_000, rate_hz)
    blocks = [Block(part, rate_hz) for part in np.split(audio, 18 * blocks_a_window)]
    windower, tracked, referenced = (
        Windower(),
        AudioAnalyser(model),
        AudioAnalyser(model, reference=Reference(1)),
    )
    calls = [
        lambda: [classify_windows(model, windows) for block in blocks for windows in windower.push(block)],
        lambda: [tracked.feed(block) for block in blocks],
        lambda: [referenced.feed(block) for block in blocks],
    ]
    plain_s, *others_s = (
        np.min([[seconds_per_call(call, 0.02) for call in calls] for _ in range(40)], axis=0) / 18
    )
    return [
        name,
        f"{1e6 * plain_s:.0f}",
        *(f"{1e6 * (s - plain_s):.0f} ({s / plain_s - 1:.0%})" for s in others_s),
    ]


def worst_deg(model, blocks, mains, reference=None):
    return f"{np.abs(phase_errors_deg(analyse(model, blocks, reference), mains)).max():.1f}"


def main():
    model = Models().for_signal("audio")
    print_table(
        "Mains phase and quasi-peak, in µs a window",
        ["Signal", "Window alone", "Added, tracking", "Added, with a reference"],
        [
            *(cost_row(model, name, levels_db) for name, levels_db in {"noise": {}, **PLANTS}.items()),
            *(
                cost_row(model, f"PD in a sound card's blocks, {hz} Hz", {"pd": 30}, hz, 4)
                for hz in (24_000, 48_000)
            ),
        ],
    )
    recording = SHARED_DATA / "mains" / "030.wav"
    mains = Mains.recorded(recording) if recording.exists() else Mains.wandering(600)
    hour = Mains.wandering(3600)
    rows = []
    for name, levels_db in PLANTS.items():
        blocks = list(play(mains, levels_db, 600))
        rows.append(
            [
                name,
                worst_deg(model, blocks, mains, Reference(1)),
                worst_deg(model, blocks, mains),
                worst_deg(model, dwelling(blocks, 10, 20), mains),
                worst_deg(model, play(hour, levels_db, 3600), hour) if name in FOR_AN_HOUR else "not run",
            ]
        )
    print_table(
        f"Worst phase error in degrees: {'recorded' if recording.exists() else 'simulated'} drift",
        [
            "Signal",
            "Reference, 10 min",
            "Tracked, 10 min",
            "Tracked, 10 s in 30",
            "Tracked, 1 h of simulated drift",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
