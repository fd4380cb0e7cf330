"""Programs that share layers, nest models, pass masks and define layers of their own, against Keras.

A program's header says what may be left open: `bound` for its field, `unknown` for anything. A file does not hold the
code of a `custom` layer.
"""

import json
from pathlib import Path

import pytest

import guiapp
from guiapp.formats.code import read_source
from guiapp.formats.keras.reader import from_config
from tests.formats.code.programs import parameters

keras = pytest.importorskip("keras")
truth = pytest.importorskip("tests.formats.keras.truth")
pytestmark = pytest.mark.filterwarnings("ignore")

SHAPE = (6, 7, 4)


def source_of(text):
    return f"{truth.IMPORTS}x = keras.Input({SHAPE})\n{text}"


@pytest.mark.parametrize(("details", "text"), parameters("keras-habits.txt"))
def test_every_way_in_agrees_with_keras(details, text, tmp_path):
    model, networks = truth.run(source_of(text)), []
    try:
        networks.append(read_source(source_of(text), "model"))
    except guiapp.LoadError as error:
        assert "unknown" in details and "the code raises" not in str(error), error
    assert not any("the code raises" in note for network in networks for note in network.notes)
    if "custom" not in details:
        model.save(tmp_path / "model.keras")
        networks.append(guiapp.load(tmp_path / "model.keras"))
        truth.assert_agree([from_config(json.loads(model.to_json()))], model, SHAPE, True)
    truth.assert_agree(networks, model, SHAPE, "unknown" in details)
    for network in networks if not {"bound", "unknown"} & set(details) else ():
        assert "opaque" not in {layer.type for layer in network.layers}


def test_weights_that_no_call_uses_are_mentioned():
    text = """
class Own(L.Layer):
    def build(self, shape):
        self.used, self.spare = self.add_weight(shape=(4,)), self.add_weight(shape=(5, 3))
    def call(self, x):
        return x * self.used
model = keras.Model(x, Own()(x))
"""
    analysis = guiapp.analyse(read_source(source_of(text)))
    assert analysis.totals.params == 4
    assert ["15 in own" in p.message for p in analysis.problems if p.code == "unused_parameters"] == [True]


@pytest.mark.parametrize(
    "text",
    [
        "model = keras.Sequential([x])\nmodel.add(L.Dense(3))\nfor layer in other.base().layers: model.add(layer)",
        "model = keras.Sequential([x])\nfor layer in other.base().layers: model.add(layer)\nmodel.add(L.Dense(3))",
        "class Own(other.Base):\n  def call(self, x): return super().call(x) * 2\nmodel = keras.Model(x, Own()(x))",
    ],
)
def test_layers_that_are_not_in_the_text_leave_the_result_unknown(text):
    analysis = guiapp.analyse(read_source(source_of(f"import other\n{text}")))
    assert (list(analysis)[-1].shape, analysis.totals.complete) == (None, False)


def test_a_shared_layer_keeps_the_channels_of_its_first_call():
    source = source_of("conv = L.Conv2D(5, 1)\nmodel = keras.Model(x, conv(conv(x)))")
    with pytest.raises(ValueError, match="incompatible"):
        truth.run(source)
    assert len(guiapp.analyse(read_source(source)).errors) == 1


@pytest.mark.parametrize(
    ("file", "call", "params"),
    # The trainable parameters that Keras counts.
    [("mobilenet_v2", "MobileNetV2()", 3_504_872), ("xception", "Xception()", 22_855_952)],
)
def test_the_source_of_an_application_is_read_whole(file, call, params):
    source = (Path(keras.__file__).parent / f"src/applications/{file}.py").read_text()
    for network in read_source(source), read_source(source, call):
        analysis = guiapp.analyse(network)
        assert (list(analysis)[-1].shape[1:], analysis.totals.params) == ((1000,), params)


def test_a_named_layer_in_two_nested_models_is_not_counted_twice():
    shared, x = keras.layers.Dense(4, name="mine"), keras.Input((4,))
    halves = [keras.Sequential([keras.Input((4,)), shared]) for _ in range(2)]
    model = keras.Model(x, halves[1](halves[0](x)))
    totals = guiapp.analyse(from_config(json.loads(model.to_json()))).totals
    assert totals.params == model.count_params() or not totals.complete


def test_a_policy_of_mixed_precision_sets_the_types():
    text = """
keras.mixed_precision.set_global_policy("mixed_float16")
y = L.Conv2D(4, 3)(x)
model = keras.Model(x, [L.Softmax(dtype="float32")(y), y])
keras.mixed_precision.set_global_policy("float32")
"""
    model = truth.run(source_of(text))
    for network in read_source(source_of(text)), from_config(json.loads(model.to_json())), guiapp.from_model(model):
        analysis = guiapp.analyse(network)
        assert [analysis[name].dtype for name in analysis.outputs] == [y.dtype for y in model.outputs]


def test_a_weight_may_be_the_left_operand_in_a_live_model():
    text = """
class Scale(L.Layer):
    def build(self, shape):
        self.gamma = self.add_weight(shape=(4,))
    def call(self, x):
        return self.gamma * x
model = keras.Model(x, Scale()(x))
"""
    assert [layer.type for layer in guiapp.from_model(truth.run(source_of(text))).layers] == ["input", "with_constant"]


def test_a_live_model_takes_a_dictionary():
    a, b = keras.Input((6, 2), name="title"), keras.Input((3,), name="body")
    joined = keras.layers.concatenate([keras.layers.GlobalMaxPooling1D()(a), b])
    analysis = guiapp.analyse(guiapp.from_model(keras.Model({"title": a, "body": b}, joined)))
    assert list(analysis)[-1].shape == ("N", 5)
