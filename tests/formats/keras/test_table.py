"""Keras's layers and operations give the same network from source and from `to_json()`, and Keras agrees with it."""

import inspect

import numpy as np
import pytest

import guiapp
from guiapp.formats.code import read_source
from guiapp.formats.keras.calling import is_harmless
from guiapp.formats.keras.layers import LAYERS

keras = pytest.importorskip("keras")
truth = pytest.importorskip("tests.formats.keras.truth")
read_both_ways = truth.read_both_ways
pytestmark = pytest.mark.filterwarnings("ignore")

# By the shape of `x`. Every cell of these is followed exactly.
EXACT = {
    (6, 7, 4): """
        x / 255
        1 - x
        -x
        abs(x) ** 2
        x * x + x
        x[:, 1:-1, ::2]
        x[:, 1]
        x[..., None, 0]
        x - ops.mean(x, (1, 2), keepdims=True)
        x + ops.mean(x, 1, True)
        x * np.ones((7, 4), "float32")
        ops.where(x > 0, x, 0.1 * x)
        ops.maximum(x, -9.0)
        ops.clip(x, -9, 9)
        ops.cast(x, "float16")
        ops.elu(x, 0.5)
        ops.gelu(x)
        ops.leaky_relu(x, 0.1)
        ops.softmax(x, 1)
        ops.log_softmax(x, axis=2)
        ops.glu(x)
        ops.mean(x, axis=(1, 2))
        ops.sum(x, -1)
        ops.std(x, axis=2, keepdims=True)
        ops.normalize(x, 1)
        ops.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]], constant_values=2)
        ops.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]], "reflect")
        ops.concatenate([x, x * 2], 2)
        ops.stack([x, x * 2], axis=1)
        ops.split(x, 2, -1)
        ops.split(x, [2, 5], axis=2)
        ops.unstack(x, axis=3)[2]
        ops.reshape(x, (-1, 42, 4))
        ops.transpose(x, (0, 2, 1, 3))
        ops.swapaxes(x, 1, 2)
        ops.moveaxis(x, -1, 1)
        ops.squeeze(ops.expand_dims(x, 1), 1)
        ops.tile(x, (1, 2, 1, 1))
        ops.repeat(x, 2, 1)
        ops.repeat(x, 2, axis=-1)
        ops.take(x, [0, 2, 4], axis=1)
        ops.matmul(x, ops.swapaxes(x, 2, 3))
        ops.einsum("bhwc,bhvc->bhwv", x, x)
        ops.max_pool(x, 2, 2)
        ops.average_pool(x, 3, 1, "same")
        ops.image.resize(x, (3, 3))
        ops.image.resize(x, (9, 4), "nearest")
        ops.image.resize(x, (3, 3), antialias=True)
        ops.depth_to_space(x, 2)
        ops.conv(x, np.ones((3, 2, 4, 6), "float32"), 2, "same")
        ops.conv_transpose(x, np.ones((3, 2, 5, 4), "float32"), 2, "same")
        ops.separable_conv(x, np.ones((2, 2, 4, 2), "float32"), np.ones((1, 1, 8, 3), "float32"), dilation_rate=2)
        ops.tensordot(x, np.ones((7, 4, 3), "float32"))
        ops.layer_normalization(x, axis=[2, 3])
        ops.rms_normalization(x, np.ones(4, "float32"))
        ops.batch_normalization(x, np.ones(7, "float32"), np.ones(7, "float32"), 2)
        ops.dot_product_attention(x, x, x, is_causal=True)
        ops.slice(x, (0, 1, 2, 0), (2, 3, 4, 2))
        ops.diff(x, 2, 1)
        ops.norm(x, axis=1, keepdims=True)
        ops.moments(x, [1])[1]
        ops.adaptive_average_pool(x, (3, 1))
        ops.image.pad_images(x, 1, 2, target_height=9, target_width=9)
        ops.image.crop_images(x, bottom_cropping=1, right_cropping=2, target_height=3, target_width=4)
        ops.image.rgb_to_grayscale(x[..., :3])
        x[..., :3] * ops.one_hot(ops.argmax(x, -1) % 3, 3)
        keras.activations.gelu(x)
        keras.activations.relu(x, 0.1)
        keras.activations.relu(x, max_value=30)
        L.Conv2D(4, 3, 2, "same", None, 1, 2, "tanh", False)(x)
        L.Conv2D(4, (1, 3), padding="SAME", dilation_rate=2, activation=L.LeakyReLU(0.1))(x)
        L.Conv2D(4, 3, activation=keras.activations.elu, kernel_initializer="he_normal")(x)
        L.Conv2D(4, 3, activation="glu")(x)
        L.DepthwiseConv2D(3, 2, "same", 2)(x)
        L.SeparableConv2D(5, 3, depth_multiplier=2, activation="gelu")(x)
        L.Conv2DTranspose(2, 3, 2, "same")(x)
        L.Conv2DTranspose(2, 3, 2, "valid", 1)(x)
        L.Conv2DTranspose(2, 2, 3, "valid", 0)(x)
        L.Conv2DTranspose(2, 3, 2, "same", 0)(x)
        L.MaxPool2D()(x)
        L.AvgPool2D(3, 2, "same")(x)
        L.AdaptiveAveragePooling2D(2)(x)
        L.GlobalAveragePooling2D(None, True)(x)
        L.ZeroPadding2D(((1, 0), (0, 2)))(x)
        L.Cropping2D((1, 2))(x)
        L.CenterCrop(4, 3)(x)
        L.UpSampling2D((2, 3))(x)
        L.UpSampling2D(2, None, "bilinear")(x)
        L.Resizing(4, 9)(x)
        L.Dense(5, "tanh", False)(x)
        L.BatchNormalization(-1, 0.9, 1e-2, False, False)(x)
        L.BatchNormalization(1, scale=False)(x)
        L.GroupNormalization(2, -1, 1e-4)(x)
        L.LayerNormalization((2, 3), center=False)(x)
        L.RMSNormalization()(x)
        L.UnitNormalization()(x)
        L.Rescaling(0.5, 1)(x)
        L.Activation("swish")(x)
        L.Activation("linear")(x)
        L.ELU(0.3)(x)
        L.ReLU(60)(x)
        L.PReLU("ones", None, None, [1, 2])(x)
        L.Softmax(2)(x)
        L.Dropout(0.25)(x)
        L.RandomFlip()(x)
        L.Flatten()(x)
        L.Flatten("channels_first")(L.MaxPool2D(1)(x))
        L.Reshape((-1, 2))(x)
        L.Permute((2, 1, 3))(x)
        L.Average()([x, L.Dense(4)(x)])
        L.concatenate([x, L.Dense(3)(x)])
        L.Multiply()([x, L.GlobalAveragePooling2D()(x)])
        L.SpectralNormalization(L.Conv2D(2, 3))(x)
        (lambda conv: [conv(conv(x)), x + 1])(L.Conv2D(4, 2))
    """,
    (5, 8): """
        L.Conv1D(3, 2, padding="causal", dilation_rate=2)(x)
        L.Cropping1D()(L.ZeroPadding1D((2, 1))(L.UpSampling1D()(x)))
        L.RepeatVector(3)(x[:, 0])
        L.Masking()(x)
        L.LSTM(3)(L.Masking()(x))
        L.GlobalAveragePooling1D()(L.Masking()(x))
        L.MultiHeadAttention(2, 4)(y := L.Masking()(x), y)
        L.SimpleRNN(3, "tanh", False)(x)
        L.LSTM(6)(x)
        L.LSTM(6, return_sequences=True)(x)
        L.LSTM(6, return_sequences=True, return_state=True)(x)
        L.GRU(6, return_sequences=True)(x)
        L.GRU(6, reset_after=False, return_state=True)(x)
        L.GRU(6, go_backwards=True)(x)
        L.RNN(L.LSTMCell(3), True)(x)
        L.Bidirectional(L.GRU(4, return_sequences=True))(x)
        L.Bidirectional(L.LSTM(4, return_state=True))(x)
        L.Bidirectional(L.GRU(4, return_sequences=True), "sum")(x)
        L.Bidirectional(L.GRU(4, return_sequences=True), None)(x)
        L.Bidirectional(L.LSTM(4), backward_layer=L.LSTM(6, go_backwards=True))(x)
        L.MultiHeadAttention(2, 4)(x, x)
        L.MultiHeadAttention(2, 3, 5, use_bias=False, output_shape=7)(x[:, :2], value=x, key=x * 2)
        L.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True)
        L.GroupQueryAttention(3, 4, 2)(x, x)
        L.Attention()([x, x])
        L.Attention(True)([x[:, :2], x], use_causal_mask=False)
        L.EinsumDense("abc,cd->abd", (None, 6), "tanh", "d")(x)
        L.EinsumDense("...c,cde->...de", (2, 3), bias_axes="de")(x)
        L.Dot(2)([x, x[:, :3]])
        L.Dot((1, 1), True)([x, x])
        L.dot([x[:, 0], x[:, 1]], 1)
        L.TimeDistributed(L.Dense(3))(x)
    """,
    (3, 4, 5, 2): """
        L.Conv3DTranspose(2, 3, 2, "same", "channels_last")(x)
        L.Cropping3D()(x)
    """,
}
# Of these, the field may be a bound, which must hold every cell that is read.
BOUNDED = {
    (6, 7, 4): """
        ops.flip(x, 1)
        ops.roll(x, 1, 2)
        ops.cumsum(x, 1)
        ops.sort(x, 2)
        ops.tril(x)
        ops.top_k(x, 2)[0]
        ops.take_along_axis(x, ops.argmax(x, 1, keepdims=True), 1)
        ops.image.extract_patches(x, (2, 3))
        ops.image.extract_patches(x, 3, 2, padding="same")
        ops.softmax(x, axis=None)
        ops.take(x, [3, 0, 1], axis=1)
        ops.image.resize(x, (6, 3), crop_to_aspect_ratio=True)
        L.Resizing(4, 4, "bilinear", True)(x)
        L.CenterCrop(8, 9)(x)
        L.BatchNormalization()(x, training=True)
        L.MultiHeadAttention(2, 3)(x, x)
    """,
    (5, 8): """
        L.LSTM(3, return_sequences=True, go_backwards=True)(x)
        L.GRU(8, return_sequences=True)(x[:, :2], initial_state=x[:, 4])
        L.MultiHeadAttention(2, 4)(x, x, return_attention_scores=True)
        L.AdditiveAttention()([x, x])
        L.Attention(score_mode="concat")([x, x])
        L.Embedding(10, 3)(ops.cast(x * 0, "int32")) + x[..., None]
    """,
    (3, 4, 5, 2): """
        L.TimeDistributed(L.Conv2D(3, 2, activation="tanh"))(x)
        L.ConvLSTM2D(3, 3, padding="SAME")(x)
        L.ConvLSTM2D(3, 2, 2, return_sequences=True, return_state=True)(x)
        L.Bidirectional(L.ConvLSTM2D(2, 2, dilation_rate=2, return_sequences=True))(x)
    """,
}


def cases(table, exact):
    lines = [(shape, line.strip()) for shape, text in table.items() for line in text.strip().splitlines()]
    return [pytest.param(shape, line, exact, id=line) for shape, line in lines]


def described(analysis):
    """All that a network says but its names and its places in the text. The jump stands for a stride."""
    skipped = ("name", "inputs", "aliases", "operator", "stride", "in_channels", "in_features", "requires", "guards")
    return [
        (
            (layer.type, layer.shape, layer.params, layer.macs, layer.field_size, layer.jump),
            {key: value for key, value in layer.layer.without_provenance().values.items() if key not in skipped}
            if not layer.layer.changed(guards=()).references
            else None,
        )
        for layer in analysis
    ]


@pytest.mark.parametrize(("shape", "expression", "exact"), cases(EXACT, True) + cases(BOUNDED, False))
def test_source_and_configuration_agree_with_keras(shape, expression, exact):
    model, *networks = read_both_ways(shape, expression)
    from_source, from_file = map(guiapp.analyse, networks)
    assert sorted(described(from_source), key=str) == sorted(described(from_file), key=str)
    truth.assert_agree(networks, model, shape)
    assert not exact or "opaque" not in {layer.type for layer in from_source}


@pytest.mark.parametrize(
    ("expression", "constants"),
    [
        ("L.BatchNormalization()(x)", {"epsilon": 1e-3}),
        ("L.LayerNormalization(epsilon=1e-6)(x)", {"epsilon": 1e-6}),
        ("L.GroupNormalization(2, -1, 0.01)(x)", {"epsilon": 0.01}),
        ("L.RMSNormalization()(x)", {"epsilon": 1e-6}),
        ("L.LeakyReLU()(x)", {"slope": 0.3}),
        ("L.LeakyReLU(alpha=0.1)(x)", {"slope": 0.1}),
        ("L.Activation('leaky_relu')(x)", {"slope": 0.2}),
        ("L.ELU(0.5)(x)", {"alpha": 0.5}),
        ("L.ReLU(4)(x)", {"function": "clip", "low": 0, "high": 4}),
        ("ops.clip(x, -1, 2)", {"low": -1, "high": 2}),
        ("ops.gelu(x)", {"approximate": True}),
        ("L.Activation('gelu')(x)", {"approximate": False}),
        ("ops.pad(x, 1, constant_values=3)", {"value": 3}),
        ("L.AveragePooling2D(3, 1, 'same')(x)", {"counts_padding": False}),
        ("x / 255", {"function": "div", "value": 255, "constant_first": False}),
        ("2 - x", {"function": "sub", "value": 2, "constant_first": True}),
    ],
)
def test_the_constants_that_decide_values_are_kept(expression, constants):
    for network in read_both_ways((6, 7, 4), expression)[1:]:
        assert {key: getattr(network.layers[-1], key) for key in constants} == constants


@pytest.mark.parametrize(
    "expression", ["L.MultiHeadAttention(2, 4, use_gate=True)(x, x)", "L.Dense(3, lora_rank=2)(x)"]
)
def test_an_argument_that_is_not_followed_leaves_the_layer_opaque(expression):
    for network in read_both_ways((5, 8), expression)[1:]:
        analysis = guiapp.analyse(network)
        assert (network.layers[-1].type, list(analysis)[-1].params) == ("opaque", None)


def test_a_layer_keeps_its_nested_path_and_its_place_in_the_source():
    inner = "keras.Model(y := keras.Input((6, 7, 4)), L.Conv2D(2, 3, strides=(1, 2), name='conv')(y), name='stem')"
    _, from_source, from_file = read_both_ways((6, 7, 4), f"keras.Sequential([{inner}], name='body')(x)")
    conv = from_source.layers[-1]
    assert conv.module == from_file.layers[-1].module == "body.stem.conv"
    line = from_source.source.splitlines()[conv.line - 1]
    spans = {setting: line[start:end] for setting, _, start, _, end in conv.spans}
    assert spans == {"out_channels": "2", "kernel": "3", "stride": "(1, 2)", "name": "'conv'"}


@pytest.mark.parametrize(
    ("expression", "shape", "params"),
    [
        ("tf.reshape(x, (batch_size, 64, 4))", (1, 64, 4), 0),
        ("tf.expand_dims(tf.reduce_mean(x, axis=[1, 2]), dim=0)", (1, 1, 4), 0),
        ("tf.reduce_mean(tf.reduce_mean(x, axis=[1, 2]), reduction_indices=0)", (4,), 0),
        ("tf.reduce_mean(x, axis=[1, 2], keep_dims=True)", (1, 1, 1, 4), 0),
        ("tf.clip_by_value(K.clip(x, K.epsilon(), 1), low, high)", (1, 8, 8, 4), 0),
        ("x / tf.sqrt(tf.cast(tf.shape(x)[-1], tf.float32))", (1, 8, 8, 4), 0),
        ("tf.nn.max_pool(x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding='SAME')", (1, 4, 4, 4), 0),
        ("tf.split(x, [1, 3], 3)[1]", (1, 8, 8, 3), 0),
        ("K.concatenate([x, x])", (1, 8, 8, 8), 0),
        ("merge([x, x], mode='sum')", (1, 8, 8, 4), 0),
        ("LSTM(output_dim=3, input_dim=4)(x[:, 0])", (1, 3), 4 * 3 * (4 + 3 + 1)),
        ("MultiHeadAttention(2, 4)(tf.zeros((1, 3, 4)), x[:, 0])", (1, 3, 4), 3 * 5 * 8 + 9 * 4),
    ],
)
def test_the_words_of_tensorflow_and_of_keras_1(expression, shape, params):
    source = f"from keras.layers import *\nx = Input((8, 8, 4), 1)\nmodel = keras.Model(x, {expression})"
    analysis = guiapp.analyse(read_source(source))
    assert (list(analysis)[-1].shape, analysis.totals.params) == (shape, params)


@pytest.mark.parametrize("arguments", ["x, x, x, mask=ops.ones((8, 8))", "x, x[:, :, :2], x[:, :, :2]"])
def test_attention_that_is_not_followed_is_not_taken_to_cost_nothing(arguments):
    source = f"x = keras.Input((8, 8, 4), 1)\nmodel = keras.Model(x, ops.dot_product_attention({arguments}))"
    analysis = guiapp.analyse(read_source(f"import keras\nfrom keras import ops\n{source}"))
    assert list(analysis)[-1].shape == (1, 8, 8, 4)
    assert not analysis.totals.complete


@pytest.mark.parametrize("kind", [kind for kind in LAYERS if hasattr(keras.layers, kind)])
def test_signatures_are_those_of_keras(kind):
    def plain(default):
        """(1, 1) says no more than 1."""
        return np.ravel(default)[0] if isinstance(default, tuple) and len(set(np.ravel(default))) == 1 else default

    ours = LAYERS[kind].signature
    if ours is None:
        return
    real = dict(inspect.signature(getattr(keras.layers, kind)).parameters)
    real.pop("kwargs", None)
    shared = min(len(real), len(ours.positional))
    assert ours.positional[:shared] == [*real][:shared]
    for name, parameter in real.items():
        if name in ours.defaults and not is_harmless(name):
            assert parameter.default is parameter.empty or plain(parameter.default) == ours.defaults[name], name
        elif name in ours.positional:
            assert parameter.default is parameter.empty or is_harmless(name), name
        else:
            # Anything else is followed only where it is switched off.
            assert is_harmless(name) or not parameter.default, name
