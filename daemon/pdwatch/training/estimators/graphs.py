"""From fitted scikit-learn estimators to the ONNX graph that `Classifier` runs."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import TensorProto, helper, numpy_helper
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType

from pdwatch.errors import ModelError
from pdwatch.models.classifier import Classifier

# Fixed, so that a newer onnx package does not write files that the oldest onnxruntime we allow refuses.
OPSETS = {"": 19, "ai.onnx.ml": 3}
IR_VERSION = 9
CHECKED_ROWS = 200


class Graph:
    """A graph under construction. Its input is the value named `features`."""

    def __init__(self, feature_count: int) -> None:
        self._feature_count = feature_count
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def constant(self, values: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(values, dtype=dtype), name))
        return name

    def op(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Add an ONNX operator, and return the name of its result."""
        name = f"v{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def along_rows(self, operator: str, values: str) -> str:
        """Reduce each row to one column."""
        return self.op(operator, values, self.constant([1], np.int64))

    def include(self, part: onnx.ModelProto | Classifier) -> dict[str, str]:
        """Run another graph on the features. Returns the name that each of its outputs has here."""
        model = onnx.load_from_string(part.graph) if isinstance(part, Classifier) else part
        prefix = f"p{len(self._nodes)}_"
        graph = onnx.compose.add_prefix_graph(model.graph, prefix)
        self._nodes += [helper.make_node("Identity", ["features"], [graph.input[0].name]), *graph.node]
        self._constants += graph.initializer
        return {output.name.removeprefix(prefix): output.name for output in graph.output}

    def finish(self, **outputs: str) -> bytes:
        """`outputs` maps each public name to the value that it gives."""
        graph = helper.make_graph(
            self._nodes + [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()],
            "pdwatch",
            [helper.make_tensor_value_info("features", TensorProto.FLOAT, [None, self._feature_count])],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, None]) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        return bytes(model.SerializeToString(deterministic=True))


def export(estimator: Any, features: NDArray[np.float64]) -> Classifier:
    """A fitted classifier or pipeline that has `predict_proba`. Equal estimators give equal bytes.

    The graph is checked against the estimator on some of `features`, because the converter gets a few
    compositions wrong in silence: a calibrated pipeline of two classes is one.
    """
    graph = Graph(estimator.n_features_in_)
    probabilities = graph.include(_convert(estimator))["probabilities"]
    classifier = Classifier(graph.finish(probabilities=probabilities), tuple(map(str, estimator.classes_)))
    rows = features[:: 1 + len(features) // CHECKED_ROWS]
    # The mean, as single precision may put a stray row on the other side of a tree's threshold.
    if not np.abs(classifier.probabilities(rows) - estimator.predict_proba(rows)).mean() < 0.01:
        raise ModelError("the exported graph does not give the answers of the fitted classifier")
    return classifier


def majority_vote(members: Sequence[Any], classes: Sequence[str]) -> Classifier:
    """Each class's share of the members' `predict`. A tie goes to the earlier class.

    A member predicts either names from `classes` or indices into it, and need not know them all.
    """
    graph = Graph(members[0].n_features_in_)
    names, indices = graph.constant(list(classes), object), graph.constant(range(len(classes)), np.int64)
    column = graph.constant([-1, 1], np.int64)
    votes = []
    for member in members:
        label = graph.op("Reshape", graph.include(_convert(member))["label"], column)
        chosen = graph.op("Equal", label, indices if member.classes_.dtype.kind in "iu" else names)
        votes.append(graph.op("Cast", chosen, to=TensorProto.FLOAT))
    return Classifier(graph.finish(probabilities=graph.op("Mean", *votes)), tuple(map(str, classes)))


def forest_vote(forest: Any) -> Classifier:
    """Each class's share of a fitted forest's trees. scikit-learn itself averages the leaves' mixtures."""
    trees = [member.tree_ for member in forest.estimators_]
    tree_ids = np.repeat(np.arange(len(trees)), [tree.node_count for tree in trees])
    node_ids = np.concatenate([np.arange(tree.node_count) for tree in trees])
    left, right, feature, threshold, value = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("children_left", "children_right", "feature", "threshold", "value")
    )
    leaves = left < 0
    # Rounded down, so that single precision sends every input the way that double does.
    single = threshold.astype(np.float32)
    single = np.where(single > threshold, np.nextafter(single, np.float32(-np.inf)), single)
    graph = Graph(forest.n_features_in_)
    votes = graph.op(
        "TreeEnsembleRegressor",
        "features",
        domain="ai.onnx.ml",
        n_targets=len(forest.classes_),
        nodes_treeids=tree_ids.tolist(),
        nodes_nodeids=node_ids.tolist(),
        nodes_modes=np.where(leaves, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=np.maximum(feature, 0).tolist(),
        nodes_values=single.tolist(),
        nodes_truenodeids=np.maximum(left, 0).tolist(),
        nodes_falsenodeids=np.maximum(right, 0).tolist(),
        target_treeids=tree_ids[leaves].tolist(),
        target_nodeids=node_ids[leaves].tolist(),
        target_ids=value[leaves, 0].argmax(axis=1).tolist(),
        target_weights=[1.0] * int(leaves.sum()),
    )
    shares = graph.op("Div", votes, graph.constant(len(trees)))
    return Classifier(graph.finish(probabilities=shares), tuple(map(str, forest.classes_)))


def _convert(estimator: Any) -> onnx.ModelProto:
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    with warnings.catch_warnings():
        # The converter reads attributes of SVC that scikit-learn has deprecated.
        warnings.simplefilter("ignore", FutureWarning)
        model: onnx.ModelProto = convert_sklearn(
            estimator,
            initial_types=[("features", FloatTensorType([None, estimator.n_features_in_]))],
            target_opset=OPSETS,
            options={id(last): {"zipmap": False}},
        )
    return model
