"""The shipped UHF model on simulated sites that it never saw, and on signals that are no discharge."""

from collections import Counter

import numpy as np
from scipy import stats

from pdwatch.features.sets import feature_set
from pdwatch.models.file import SHIPPED, load_model
from pdwatch.pipeline.captures import CaptureAnalyser
from pdwatch.training.recipes import recipes
from pdwatch.training.scores import predict, score
from pdwatch.training.shipped.uhf_simulation import examples_of, held_out_batches
from pdwatch_drivers.simulated import uhf
from tests.benchmarks.timing import print_table
from tests.uhf.captures import capture_of
from tests.uhf.strangers import DISCHARGES, HARMLESS, strangers

SEED = 41
"""Not the seed with which the model was trained and scored."""
SITES = 400


def by_site(right, groups):
    """Captures of one site are alike, so the interval is over sites."""
    shares = 100 * np.bincount(groups, right) / np.bincount(groups)
    return f"{shares.mean():.1f} ± {1.96 * stats.sem(shares):.1f}"


def held_out(model, sites=SITES, **conditions):
    examples = examples_of(held_out_batches(sites, SEED, **conditions), model.extractor.feature_set)
    return examples, np.array(predict(model.classifier, examples.features))


def condition_row(model, title, **conditions):
    examples, labels = held_out(model, **conditions)
    named = np.isin(labels, list(uhf.DEFECTS))
    return title, by_site(labels == examples.labels, examples.groups), by_site(named, examples.groups)


def stranger_row(model, name, shape, count=200):
    analyser = CaptureAnalyser(model)
    labels = Counter(analyser.feed(capture_of(x))[0].label for x in strangers(shape, count, SEED))
    return name, sum(labels[defect] for defect in uhf.DEFECTS), labels["noise"], labels["unknown"]


def recipe_row(name):
    recipe, own = recipes()[name], []
    features = feature_set(recipe.feature_set)
    many = examples_of(held_out_batches(12, SEED + 1, each=60), features)
    for site in range(12):
        examples = many.take(many.groups == site)
        taught = np.arange(len(examples.labels)) % 2 == 0
        labels = predict(recipe.fit(examples.take(taught), 0), examples.features[~taught])
        own.append(labels == examples.labels[~taught])
    others = examples_of(held_out_batches(SITES, SEED, each=2), features)
    labels = predict(recipe.fit(many, 0), others.features)
    sites = np.repeat(range(12), len(own[0]))
    return name, by_site(np.concatenate(own), sites), by_site(labels == others.labels, others.groups)


def main():
    model = load_model(SHIPPED["captures"])
    header = ["Right defect, %", "Some defect, %"]
    print_table(
        f"{model.id} on {SITES} held-out simulated sites, as the noise rises",
        ["Noise, mV RMS", *header],
        [condition_row(model, mv, noise_v=mv / 1000) for mv in (3, 10, 30, 60, 100, 200, 400)],
    )
    print_table(
        "The same at 30 mV, by record length",
        ["Points", *header],
        [
            condition_row(model, f"{points:,}", points=points, sites=sites, each=each)
            for points, sites, each in ((500, SITES, 6), (10_000, SITES, 2), (1_000_000, 50, 1))
        ],
    )
    examples, labels = held_out(model, kinds=(*uhf.DEFECTS, "interference"))
    scores = score(examples.labels, labels)
    print_table(
        "Answers at 30 mV, with simulated interference",
        ["True class", *scores.answers],
        [(name, *row) for name, row in zip(scores.classes, scores.confusion.tolist(), strict=True)],
    )
    print_table(
        "200 each of signals that the simulator does not make",
        ["Signal", "A defect", "noise", "unknown"],
        [stranger_row(model, *entry) for entry in (HARMLESS | DISCHARGES).items()],
    )
    print_table(
        "Recipes trained on simulated captures, right defect in %",
        ["Recipe", "30 a class, on the same site", "12 sites, on other sites"],
        [recipe_row(name) for name in ("uhf", "uhf-svm-iba")],
    )


if __name__ == "__main__":
    main()
