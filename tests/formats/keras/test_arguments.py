"""The table against Keras, by machine: the signatures of its functions, and each argument of its layers in turn."""

import inspect
import re

import pytest

from guiapp.formats.keras import operations
from guiapp.formats.keras.calling import _SYNONYMS, is_harmless

keras = pytest.importorskip("keras")
variations = pytest.importorskip("tests.formats.keras.variations")
verdicts = pytest.importorskip("tests.formats.keras.verdicts")
pytestmark = pytest.mark.filterwarnings("ignore")

# The survey in tests/surveys/keras_arguments.py takes all classes and functions, and also exports each.
COMMON = (
    r"L\.((Depthwise|Separable)?Conv2D(Transpose)?|Conv1D|(Max|Average|GlobalAverage)Pool(ing)?2D|UpSampling2D|Flatten|"
    r"ZeroPadding2D|P?ReLU|(Batch|Layer|Unit|Group)Normalization|Softmax|Resizing|CenterCrop|Dense|SimpleRNN|GRU|LSTM|"
    r"MultiHeadAttention)\("
)
# These only seed or restrain training, or take an object.
SKIPPED = (
    r"\w*(initializer|regularizer|constraint|momentum|clipping|alpha|config|fill_mode|cudnn|flash_attention)|seed|name"
)


def common_calls():
    """One for each class and argument."""
    calls = ((call, source) for call, source in variations.of_layers() if re.match(COMMON, call))
    return [
        *{
            (call.partition("(")[0], *re.findall(r"\w+=", call)): (call, source) for call, source in [*calls][::-1]
        }.values()
    ]


def assert_right_or_unknown(real, way):
    analysis = real.analysed(real.read(way))
    verdict, evidence = real.verdict(analysis)
    assert verdict in ("right", "unknown"), f"{way}: {evidence}"
    return analysis


@pytest.mark.parametrize("source", [pytest.param(source, id=call) for call, source in common_calls()])
def test_each_argument_is_honoured_or_leaves_the_result_open(source):
    try:
        real = verdicts.Truth(source)
    except (ValueError, TypeError, IndexError, RuntimeError, NotImplementedError):
        pytest.skip("Keras refuses it")
    for way in ("source", "json", "live"):
        assert_right_or_unknown(real, way)


def test_every_argument_of_the_common_layers_is_varied():
    calls = [call for call, _ in common_calls()]
    for kind in {call[2:].partition("(")[0] for call in calls}:
        varied = {name for call in calls if call.startswith(f"L.{kind}(") for name in re.findall(r"(\w+)=", call)}
        names = inspect.signature(getattr(keras.layers, kind)).parameters.keys() - varied - {"kwargs"}
        assert not [name for name in names if not re.fullmatch(SKIPPED, name)], kind


OWN = """
MASK = np.eye(2, dtype='f')[..., None, None]
class Own(L.Layer):
    def build(self, shape):
        self.w, self.conv = self.add_weight(shape=(2, 2, 4, 4)), L.Conv2D(4, 2)
        self.conv.build(shape)
    def call(self, x):
        return {}
"""
EXPORTS = {
    "L.Normalization(mean=0.5, variance=4.0)(x)": "right",
    "L.Normalization(mean=0.5, variance=4.0, invert=True)(x)": "right",
    "L.Normalization(mean=[1, 2, 3, 4], variance=[1, 2, 3, 4])(x)": "refused",
    "L.GRU(3)(x[:, -1])": "right",
    "L.GRU(3, recurrent_activation='tanh')(x[:, -1])": "refused",
    "L.GRU(3, stateful=True)(x[:, -1])": "refused",
    "L.GRU(3)(x[:, -1], mask=x[:, -1, :, 0] > 0)": "refused",
    "L.GlobalAveragePooling1D()(L.Masking()(x[:, -1]))": "refused",
    "L.GaussianNoise(0.5)(x, training=True)": "refused",
    "L.Dense(3, dtype='float16')(x)": "right",
    "L.Pipeline([L.Rescaling(2.0), L.CenterCrop(2, 3)])(x)": "right",
    "L.RMSNormalization()(x)": "right",
    "ops.normalize(x * 1e-9)": "right",
    "ops.argmax(x, 1)": "right",
    "ops.cast(ops.cast(ops.abs(x) * 40, 'uint8') * 7, 'float32')": "right",
    "ops.split(x, 2)": "right",
    "ops.divide_no_nan(2.0, x)": "refused",
    "ops.average(x, 1, x)": "refused",
    "ops.sort(x, None)": "refused",
    "ops.convert_to_tensor(x, dtype='float16')": "right",
    "ops.space_to_depth(x[:, :, :4], 2, data_format='channels_first')": "refused",
    "ops.depthwise_conv(x, np.ones((2, 2, 4, 1), 'f'), padding='causal')": "refused",
    "L.RandomGaussianBlur()(x, training=True)": "refused",
    "L.RandomCrop(4, 5)(x)": "right",
    "L.ReLU()(L.RandomCrop(3, 4)(x))": "refused",
    "ops.conv(x, np.eye(3, dtype='f')[..., None, None] * np.ones((4, 4), 'f'))": "refused",
}


@pytest.mark.parametrize("expression", EXPORTS)
def test_an_export_computes_the_same_or_refuses(expression):
    real = verdicts.Truth(variations.program((4, 5, 4), expression))
    for way in ("source", "json", "live"):
        verdict, evidence = real.export_verdict(assert_right_or_unknown(real, way))
        assert verdict == EXPORTS[expression], f"{way}: {evidence}"


@pytest.mark.parametrize("way", ["source", "json", "live"])
def test_an_output_that_is_a_constant_is_not_dropped_from_an_export(way):
    real = verdicts.Truth(variations.program((4, 5, 4), "[x * 2, ops.zeros_like(x)]"))
    assert real.export_verdict(real.analysed(real.read(way)))[0] == "refused"


@pytest.mark.parametrize(
    ("result", "ways", "exported"),
    [
        ("ops.conv(x, self.w)", "source live", "right"),
        ("ops.conv(x, self.w * MASK)", "source live", "refused"),
        ("ops.matmul(x, ops.matmul(self.w[0, 0], self.w[1, 1]))", "source live", "refused"),
        ("x @ ops.softmax(self.w[0, 0])", "source live", "refused"),
        ("L.Lambda(lambda t: ops.conv(t, ops.ones((2, 2, 4, 1))))(x)", "source live", "refused"),
        ("[self.conv.kernel.assign(self.conv.kernel * MASK), self.conv(x)][1]", "live", "refused"),
    ],
)  # fmt: skip
def test_kernels_that_a_layer_computes(result, ways, exported):
    real = verdicts.Truth(variations.program((4, 5, 4), "Own()(x)").replace("x = ", OWN.format(result) + "x = ", 1))
    for way in ways.split():
        assert real.export_verdict(assert_right_or_unknown(real, way))[0] == exported


def functions():
    for package, module in (("ops", keras.ops), ("ops", keras.ops.image), ("activations", keras.activations)):
        for name, real in vars(module).items():
            if inspect.isfunction(real) and (ours := operations.find(package, name)):
                yield pytest.param(real, ours, id=f"{package}.{name}")


@pytest.mark.parametrize(("real", "ours"), [*functions()])
def test_a_function_takes_its_arguments_where_keras_does(real, ours):
    """One that the table lacks is refused, so the others must stand in the same places with the same defaults."""
    theirs, own = inspect.signature(real).parameters.values(), [*inspect.signature(ours).parameters.values()][1:]
    for position, (wanted, found) in enumerate(zip(theirs, own, strict=False)):
        if position and found.kind is found.POSITIONAL_OR_KEYWORD and wanted.name not in ("x1", "x2"):
            assert found.name in (wanted.name, _SYNONYMS.get(wanted.name))
            if wanted.default is not wanted.empty and found.default is not None and not is_harmless(found.name):
                assert found.default == wanted.default, found.name
