"""Keras models against the shapes that Keras itself gives."""

import json

import numpy as np
import pytest

import guiapp
from guiapp.formats.code import read_source
from guiapp.formats.keras.reader import from_config
from tests.formats.keras.zoo import ZOO, L, keras
from tests.formats.models.truth import differences, reopened

pytestmark = pytest.mark.filterwarnings("ignore")


def shapes_of(model):
    outputs = {each.name: each._inbound_nodes[0].outputs[0].shape for each in model.operations}
    return {name: (2, *shape[1:]) for name, shape in outputs.items() if None not in shape[1:]}


def as_json(model, folder):
    (folder / "model.json").write_text(model.to_json(), encoding="utf-8")
    return reopened(guiapp.load(folder / "model.json"))


def learned(model):
    return sum(int(np.prod(weights.shape)) for weights in model.trainable_weights)


@pytest.mark.parametrize("name", ZOO)
def test_models_follow_a_new_input_size(name, tmp_path):
    build, shape, other = ZOO[name]
    model = build()
    network = as_json(model, tmp_path)
    model.save(tmp_path / "model.keras")
    assert guiapp.load(tmp_path / "model.keras") == network
    assert network.runtime == "keras"
    assert differences(network, shapes_of(model), (2, *shape)) == []
    assert differences(network, shapes_of(build(other)), (2, *other)) == []
    assert guiapp.analyse(network).totals.params == learned(model)
    assert name == "functional_windows" or "opaque" not in {layer.type for layer in network.layers}


@pytest.mark.parametrize("name", ["MobileNetV3Small", "ConvNeXtTiny"])
def test_applications(name, tmp_path):
    model = getattr(keras.applications, name)(weights=None, input_shape=(64, 64, 3))
    network = as_json(model, tmp_path)
    assert differences(network, shapes_of(model), (2, 64, 64, 3)) == []
    assert guiapp.analyse(network).totals.params == learned(model)
    assert "opaque" not in {layer.type for layer in network.layers}


def test_channels_first(tmp_path):
    first = {"data_format": "channels_first"}
    parts = L.Conv2D(4, 3, **first), L.BatchNormalization(1), L.ZeroPadding2D(**first), L.MaxPooling2D(**first)
    model = keras.Sequential([keras.Input((3, 20, 30)), *parts])
    network = as_json(model, tmp_path)
    assert network.layout == "channels_first"
    assert differences(network, {each.name: (2, *each.output.shape[1:]) for each in parts}, (2, 3, 20, 30)) == []


def test_a_lambda_is_opaque_and_never_runs(tmp_path):
    calls = []
    halve = L.Lambda(lambda x: (print("ran"), x[:, ::2])[1], name="halve")
    network = as_json(keras.Sequential([keras.Input((8, 8, 3)), halve, L.Conv2D(2, 3, name="conv")]), tmp_path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("builtins.print", calls.append)
        analysis = guiapp.analyse(guiapp.load(tmp_path / "model.json"))
    assert not calls
    assert (analysis["halve"].type, analysis["conv"].shape[1:]) == ("opaque", (2, 6, 2))
    assert guiapp.analyse(network, input_shape=(1, 16, 16, 3))["conv"].shape == (None, None, None, 2)


def test_the_form_of_keras_2(tmp_path):
    def entry(kind, name, *inbound, **config):
        return {"class_name": kind, "name": name, "config": {"name": name, **config}, "inbound_nodes": list(inbound)}

    window = {"ksize": [1, 2, 2, 1], "strides": 2, "padding": "SAME"}
    middle = {"start": 1, "stop": 3, "step": None}
    layers = [
        entry("InputLayer", "x", batch_input_shape=[None, 9, 9, 3]),
        entry("TFOpLambda", "scaled", ["x", 0, 0, {"y": 255.0, "name": None}], function="math.truediv"),
        entry("Conv2D", "conv", [["scaled", 0, 0, {}]], filters=5, kernel_size=[3, 3], padding="same"),
        entry("TFOpLambda", "parts", ["conv", 0, 0, {"num_or_size_splits": [1, -1], "axis": -1}], function="split"),
        entry("TFOpLambda", "pool", ["parts", 0, 1, window], function="nn.max_pool2d"),
        entry("TFOpLambda", "shape", ["x", 0, 0, {}], function="compat.v1.shape"),
        entry("SlicingOpLambda", "size", ["shape", 0, 0, {"slice_spec": middle}], function="__operators__.getitem"),
        entry("TFOpLambda", "back", ["pool", 0, 0, {"size": ["size", 0, 0]}], function="image.resize"),
        entry("Concatenate", "both", [["back", 0, 0, {}], ["x", 0, 0, {}]], axis=-1),
    ]
    config = {"layers": layers, "input_layers": [["x", 0, 0]], "output_layers": [["both", 0, 0]]}
    (tmp_path / "old.JSON").write_text(json.dumps({"class_name": "Functional", "config": config}), "utf-8-sig")
    analysis = guiapp.analyse(guiapp.load(tmp_path / "old.JSON"), input_shape=(1, 11, 14, 3))
    assert [layer.type for layer in analysis][1:] == [
        "with_constant",
        "conv",
        "slice",
        "max_pool",
        "upsample",
        "concat",
    ]
    assert [analysis[name].shape for name in ("pool", "both")] == [(1, 6, 7, 4), (1, 11, 14, 7)]


def test_whole_numbers_written_with_a_point(tmp_path):
    model = keras.Sequential([keras.Input((8, 8, 3)), L.Conv2D(2, 3, 2), L.MaxPooling2D(), L.Reshape((-1, 2))])
    (tmp_path / "floats.json").write_text(json.dumps(json.loads(model.to_json(), parse_int=float)))
    assert guiapp.load(tmp_path / "floats.json") == as_json(model, tmp_path)


def test_a_shared_sequential_is_not_held_to_the_shapes_of_its_first_call(tmp_path):
    head = keras.Sequential([keras.Input((None, None, 3)), L.Conv2D(2, 3), L.Conv2D(2, 3)], name="head")
    x = keras.Input((20, 20, 3))
    config = json.loads(keras.Model(x, [head(x), head(L.MaxPooling2D()(x))]).to_json())
    # As Keras 2 writes it.
    (inner,) = (each["config"]["layers"] for each in config["config"]["layers"] if each["name"] == "head")
    inner[1]["build_config"], inner[2]["build_config"] = (
        {"input_shape": [None, n, n, c]} for n, c in ((20, 3), (18, 2))
    )
    (tmp_path / "model.json").write_text(json.dumps(config))
    analysis = guiapp.analyse(guiapp.load(tmp_path / "model.json"))
    assert [layer.shape[1] for layer in analysis if layer.type == "conv"] == [18, 16, 8, 6]
    assert "stored_shape" not in [problem.code for problem in analysis.problems]


def test_a_subclassed_model_is_refused_with_advice(tmp_path):
    class Own(keras.Model):
        pass

    with pytest.raises(guiapp.LoadError, match=r"subclassed model.*from_model"):
        as_json(Own(), tmp_path)


@pytest.mark.parametrize(("version", "slope"), [("2.15.0", 0.2), ("3.1.0", None)])
def test_the_hard_sigmoid_of_keras_2_is_steeper(version, slope):
    config = {"name": "d", "units": 2, "activation": "hard_sigmoid", "batch_input_shape": [None, 3]}
    model = {"class_name": "Sequential", "config": {"layers": [{"class_name": "Dense", "config": config}]}}
    assert from_config(model | {"keras_version": version}).layers[-1].alpha == slope


@pytest.mark.parametrize(
    ("call", "shape"),
    # By the documented defaults: axis 0 in TensorFlow, and the last axis in the backend of Keras 2.
    [("tf.argmax(x)", (6, 4)), ("K.argmax(x)", (2, 6)), ("tf.math.cumprod(x)", (2, 6, 4))],
)
def test_functions_of_tensorflow_have_their_own_defaults(call, shape):
    source = "import tensorflow as tf\nimport keras.backend as K\nx = tf.keras.Input((6, 4), 2)\n"
    assert list(guiapp.analyse(read_source(f"{source}model = tf.keras.Model(x, {call})")))[-1].shape == shape
