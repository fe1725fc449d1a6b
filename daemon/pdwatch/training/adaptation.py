"""Teaching a site's recordings to the shipped model, which keeps the classes that the site lacks."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto
from sklearn.ensemble import ExtraTreesClassifier

from pdwatch.models.classifier import Classifier
from pdwatch.training.estimators.graphs import Graph, forest_vote
from pdwatch.training.estimators.novelty import with_novelty
from pdwatch.training.recipes import Examples
from pdwatch.training.scores import predict

TREES = 200
ROWS_PER_CLASS = 2000
# In leaves of one row the class weights would count for nothing, and a few clips would teach little.
LEAF_ROWS = 15
# No folder can have this name.
ELSEWHERE = "/"
MIN_MISTAKEN_SHARE = 0.005
# From the site's examples, in standard deviations of the rehearsed ones.
MIN_REACH = 1.0


@dataclass(frozen=True, slots=True)
class Adaptation:
    """The base model stays whole. A forest overrules it where all of these hold:

    - the input lies near the site's examples;
    - the base model's answer is `unknown`, a class of the site's, or one that it gave to their examples;
    - the forest takes the input for one of the site's classes rather than for a rehearsed example.
    """

    base: Classifier
    rehearsal: Examples

    def fit(self, examples: Examples, seed: int) -> Classifier:
        own = examples.thin(ROWS_PER_CLASS, seed)
        local = with_novelty(
            self._forest(own, seed), own, seed, min_limit=MIN_REACH, scale=self.rehearsal.features
        )
        base = self.base
        classes = tuple(
            dict.fromkeys([*base.classes, *(name for name in local.classes if name != ELSEWHERE)])
        )

        graph = Graph(own.features.shape[1])
        before, here = graph.include(base), graph.include(local)

        def select(probabilities: str, given: tuple[str, ...], wanted: tuple[str, ...]) -> str:
            return graph.op("MatMul", probabilities, graph.constant(np.equal.outer(given, wanted)))

        def under(values: str, limit: float) -> str:
            return graph.op("Less", values, graph.constant(limit))

        limit = base.max_novelty or 1.0
        top = graph.along_rows("ReduceMax", before["probabilities"])
        novelty = graph.op(
            "Reshape", before.get("novelty", graph.op("Neg", top)), graph.constant([-1, 1], np.int64)
        )
        answer = graph.op("ArgMax", before["probabilities"], axis=1)
        doubted = graph.op("Gather", graph.constant(self._doubted(own), np.int64), answer)
        unknown = graph.op("Or", graph.op("Not", under(novelty, limit)), under(top, base.min_confidence))
        open_to_change = graph.op("Or", graph.op("Cast", doubted, to=TensorProto.BOOL), unknown)
        elsewhere = select(here["probabilities"], local.classes, (ELSEWHERE,))
        near = under(here["novelty"], local.max_novelty or 0.0)
        overruled = graph.op("And", graph.op("And", near, open_to_change), under(elsewhere, 0.5))

        taught = select(here["probabilities"], local.classes, classes)
        taught = graph.op(
            "Div", taught, graph.op("Sub", graph.constant(1), graph.op("Min", elsewhere, graph.constant(0.5)))
        )
        adapted = graph.finish(
            probabilities=graph.op(
                "Where", overruled, taught, select(before["probabilities"], base.classes, classes)
            ),
            novelty=graph.op("Where", overruled, graph.constant(0), novelty),
        )
        return Classifier(adapted, classes, base.min_confidence, limit)

    def _forest(self, own: Examples, seed: int) -> Classifier:
        """Tells the site's classes from each other and from the rehearsal, which weighs as much as all."""
        others = self.rehearsal.features
        features = np.concatenate([own.features, others])
        labels = np.concatenate([own.labels, np.full(len(others), ELSEWHERE)])
        names, counts = np.unique(own.labels, return_counts=True)
        weights = dict(zip(names, 1 / counts / len(names), strict=True)) | {ELSEWHERE: 1 / len(others)}
        forest = ExtraTreesClassifier(
            TREES, class_weight=weights, max_leaf_nodes=256, min_samples_leaf=LEAF_ROWS, random_state=seed
        )
        return forest_vote(forest.fit(features, labels))

    def _doubted(self, own: Examples) -> list[bool]:
        """For each of the base model's classes, whether the site's examples put that answer in doubt."""
        doubted = set(own.labels.tolist())
        for label in np.unique(own.labels):
            rows = own.features[own.labels == label]
            answers = Counter(predict(self.base, rows))
            doubted |= {
                answer for answer, count in answers.items() if count >= MIN_MISTAKEN_SHARE * len(rows)
            }
        return [name in doubted for name in self.base.classes]
