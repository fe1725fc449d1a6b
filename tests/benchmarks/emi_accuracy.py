"""The shipped EMI model against its targets, on simulated sites and on the real recordings."""

import tempfile
from pathlib import Path

import numpy as np

from pdwatch.labels import UNKNOWN
from pdwatch.training.estimators.networks import calibration_error
from pdwatch.training.scores import score
from tests.benchmarks.timing import print_table
from tests.emi import trials
from tests.emi.plain_simulator import CLASSES, PAPER_CLASSES, strange_sounds
from tests.emi.trials import DISCHARGES, answers, discharge_share, file_labels, majority
from tests.support import SHARED_DATA

SITES = 500
HEALTHY = ("exciter", "data_modulation", "process_noise")


def percent(share):
    return f"{100 * share:.1f} %"


def called_discharge(labels):
    count = np.isin(labels, DISCHARGES).sum()
    return f"{100 * count / len(labels):.2f} % ({count} of {len(labels)})"


def real_rows():
    def labels(*patterns, **options):
        return file_labels([path for pattern in patterns for path in SHARED_DATA.glob(pattern)], **options)

    acoustic = [f"acoustic/{name}/*.wav" for name in ("corona", "floating", "surface")]
    past = {"from_s": trials.ULTRASOUND_SILENCE_S}
    shares = [
        (
            "`pulse-trains` and `acoustic` discharges",
            "at least 95 %",
            labels("pulse-trains/*.wav", *acoustic),
        ),
        ("`pulse-trains` alone", "", labels("pulse-trains/*.wav")),
        (
            "`ultrasound` discharge, past the silence",
            "at least 80 %",
            labels("ultrasound/discharge/*", **past),
        ),
        ("`radio`", "at most 0.2 %", labels("radio/*.wav")),
        ("`ultrasound` bearing", "at most 5 %", labels("ultrasound/mechanical/*")),
        ("`acoustic/no_discharge`", "at most 20 %", labels("acoustic/no_discharge/*.wav")),
    ]
    rows = [
        [f"Real {name}, called a discharge", target, called_discharge(got)] for name, target, got in shares
    ]
    by_majority = [majority(labels(f"pulse-trains/{name}.wav")) for name in ("corona", "surface")]
    rows.append(["Real `pulse-trains`, by majority", "corona, pd", ", ".join(by_majority)])
    with tempfile.TemporaryDirectory() as folder:
        model, later = trials.trained_on_earlier(SHARED_DATA / "acoustic", Path(folder))
    right = [label == name for name, files in later.items() for label in file_labels(files, model)]
    found = f"{percent(np.mean(right))} ({sum(right)} of {len(right)})"
    return [
        *rows,
        ["`pdwatch train` on `acoustic`, later recordings, one microphone", "at least 98 %", found],
    ]


def print_targets(results):
    rows = []
    for simulator, by_class in results.items():
        got = np.concatenate([by_class[label][0] for label in PAPER_CLASSES])
        accuracy = score(np.repeat(PAPER_CLASSES, SITES), got).balanced_accuracy
        rows.append(
            [f"Unseen sites of the {simulator}, seven classes in equal numbers", "96 %", percent(accuracy)]
        )
    if SHARED_DATA.is_dir():
        rows += real_rows()
    else:
        print("The real recordings in ../shared/data are absent, so their rows are left out.")
    print_table("Targets", ["Work", "Target", "Measured"], rows)


def print_classes(results, plain):
    changes = {
        "12 kHz file": lambda x: trials.through_rate(x, 12000),
        "8 kHz": lambda x: trials.through_rate(x, 8000),
        "6 kHz": lambda x: trials.through_rate(x, 6000),
        "8 counts to the peak": lambda x: trials.quantised(x, 8),
    }
    rows = []
    for label in CLASSES:
        found = [by_class[label][0] for by_class in results.values()]
        found += [answers(change(plain[label]))[0] for change in changes.values()]
        beneath = ""
        if label in DISCHARGES:
            beneath = percent(
                np.mean(answers(trials.plain_windows(label, 200, beneath_exciter=True))[0] == label)
            )
        rows.append([f"`{label}`", *(percent(np.mean(got == label)) for got in found), beneath])
    header = ["Class", *(name.capitalize() for name in results), *changes, "Beneath an exciter"]
    print_table("Windows named rightly (the last five columns: second simulator)", header, rows)


def print_calibration(results):
    edges = (0.3, 0.6, 0.8, 0.95, 1.01)
    rows = []
    for simulator, by_class in results.items():
        labels, confidences = (np.concatenate([by_class[label][k] for label in CLASSES]) for k in (0, 1))
        named = labels != UNKNOWN
        right, confidences = (labels == np.repeat(CLASSES, SITES))[named], confidences[named]
        bins = [np.digitize(confidences, edges) == k for k in range(1, len(edges))]
        cells = [f"{right[b].mean():.0%} of {b.sum()}" if b.any() else "" for b in bins]
        error = calibration_error(confidences, right)
        rows.append([simulator.capitalize(), *cells, percent(error), percent(1 - named.mean())])
    header = [
        "Right, at a confidence of",
        "0.3-0.6",
        "0.6-0.8",
        "0.8-0.95",
        "over 0.95",
        "Calibration error",
        "`unknown`",
    ]
    print_table("Calibration", header, rows)


def print_strangers():
    strangers = {
        "gap discharge (second simulator)": trials.plain_windows("gap_discharge", 200),
        "swept carrier": trials.wide_windows("swept_carrier", 200),
        "radar": trials.wide_windows("radar", 200),
        "ten synthetic sounds": np.concatenate(list(strange_sounds(np.random.default_rng(0), 40).values())),
    }
    rows = []
    for name, windows in strangers.items():
        labels, confidences = answers(windows)
        sure = np.isin(labels, DISCHARGES) & (confidences > 0.9)
        shares = np.mean(labels == UNKNOWN), discharge_share(labels), sure.mean()
        rows.append([name, *map(percent, shares)])
    print_table("Input of no class", ["Input", "`unknown`", "A discharge", "A discharge, over 0.9"], rows)


def print_healthy():
    rows = []
    for heard in [(), *((label,) for label in HEALTHY), HEALTHY[:2], HEALTHY[::2], HEALTHY]:
        runs = [
            answers(trials.streamed(heard, 5, seed, (50, 60)[seed % 2], clicks_per_minute=30))[0]
            for seed in range(100)
        ]
        shares = [discharge_share(labels) for labels in runs]
        rows.append([", ".join(heard) or "noise", f"{np.mean(shares):.2%}", f"{max(shares):.0%}"])
    header = ["Heard, with clicks", "Called a discharge", "In the worst plant"]
    print_table("100 healthy plants of the simulated receiver, 5 s each", header, rows)


def print_hard_cases():
    rows = []
    for other in ("data_modulation", "process_noise"):
        shares = [
            discharge_share(
                [answers(trials.streamed([label, "exciter", other], 1, seed))[0] for seed in range(60)]
            )
            for label in DISCHARGES
        ]
        rows.append([f"With exciter and {other}, all about equally loud", *map(percent, shares)])
    balanced = percent(discharge_share(answers(trials.plain_windows("balanced_pd", 200))[0]))
    rows.append(["Three equal phases, broad clusters", *(balanced * (label == "pd") for label in DISCHARGES)])
    print_table("Hard cases, called a discharge", ["Case", *(f"`{label}`" for label in DISCHARGES)], rows)


def main():
    plain = {label: trials.plain_windows(label, SITES) for label in CLASSES}
    results = {
        "training simulator": {label: answers(trials.wide_windows(label, SITES)) for label in CLASSES},
        "second simulator": {label: answers(windows) for label, windows in plain.items()},
    }
    print(f"Model {trials.shipped().id}; {SITES} sites a class, one window each.")
    print_targets(results)
    print_classes(results, plain)
    print_calibration(results)
    print_strangers()
    print_healthy()
    print_hard_cases()


if __name__ == "__main__":
    main()
