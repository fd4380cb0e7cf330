"""Darknet and Caffe files. Sizes are worked out by hand from each framework's source."""

import pytest

import guiapp

NET = "[net]\nwidth=13\nheight=10\nchannels=4\nmomentum=0.9\n"
INPUT = 'input: "data" input_shape { dim: [1, 4, 10, 13] }\n'


@pytest.fixture
def read(tmp_path):
    def analysed(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return guiapp.analyse(guiapp.load(tmp_path / name))

    return analysed


def layer(kind, fields="", bottoms="data", top="y"):
    inputs = " ".join(f'bottom: "{name}"' for name in bottoms.split())
    return f'layer {{ name: "{top}{kind}" type: "{kind}" {inputs} top: "{top}" some_param {{ {fields} }} }}\n'


@pytest.mark.parametrize(
    ("sections", "shape", "params"),
    [
        ("[convolutional] filters=8 size=3 stride=2 pad=1 batch_normalize=1 activation=leaky", (8, 5, 7), 304),
        ("[conv] filters=2 size=2 pad=1", (2, 11, 14), 34),
        ("[conv] filters=2 size=3 pad=1 dilation=3 stride_x=2", (2, 10, 7), 74),
        (
            "[conv] filters=4 size=3 pad=1 stride=2 antialiasing=1 [conv] filters=4 size=3 share_index=-1",
            (4, 3, 5),
            148,
        ),
        ("[maxpool] size=2 stride=2", (4, 5, 7), 0),
        ("[maxpool] size=2 stride=1", (4, 10, 13), 0),
        ("[maxpool] size=3 stride=2 padding=0", (4, 4, 6), 0),
        ("[conv] filters=6 [route] layers=-1 groups=2 group_id=1 [route] layers=-1,0 [upsample]", (9, 20, 26), 30),
        ("[conv] filters=2 [conv] filters=6 [shortcut] from=-2", (6, 10, 13), 28),
        ("[conv] filters=2 [conv] filters=6 stride=2 [shortcut] from=-2", (6, 5, 7), 28),
        ("[avgpool] [connected] output=3 [softmax] [cost]", (3,), 15),
        ("[conv] filters=12 [yolo] mask=0,1 num=6 classes=1 anchors=1,2", (12, 10, 13), 60),
        ("[crop] crop_width=8 crop_height=8 [reorg] stride=2", (16, 4, 4), 0),
        ("[reorg] extra=1", (521,), 0),
        ("seen=0 batch=1 batch=64 [avgpool]", (4, 1, 1), 0),
    ],
)
def test_darknet(read, sections, shape, params):
    analysis = read("m.cfg", NET + sections.replace(" ", "\r\n"))
    assert analysis[analysis.outputs[-1]].shape == (1, *shape)
    assert (analysis.totals.params, analysis.totals.complete) == (params, True)


def test_darknet_pads_a_pool_after_and_checks_the_filters_of_a_head(read):
    analysis = read("m.cfg", NET + "[maxpool]\nsize=2\n[yolo]\nclasses=80\n")
    assert analysis["maxpool0"].padding == ((0, 1), (0, 1))
    assert "85" in analysis.errors["yolo1"].message


@pytest.mark.parametrize(
    ("name", "text", "word"),
    [
        ("m.cfg", NET + "[conv]\nstrides=2", "strides"),
        ("m.cfg", NET + "[conv]\nsize=1\nsize=3", "a second size"),
        ("m.cfg", NET + "[conv]\nactivation=leakey", "leakey"),
        ("m.cfg", NET + "[crnn]", "crnn"),
        ("m.prototxt", INPUT + layer("Pooling", "kernel_size: 2 torch_pooling: true"), "torch_pooling"),
        ("m.prototxt", INPUT + layer("Interp"), "Interp"),
    ],
)
def test_what_is_not_followed_is_named(read, name, text, word):
    analysis = read(name, text)
    assert any(word in each.message and each.severity == "warning" for each in analysis.problems)
    assert not analysis.totals.complete


@pytest.mark.parametrize(
    ("text", "shape", "params"),
    [
        (layer("Convolution", "num_output: 2 kernel_h: 3 kernel_w: 1 stride: 2 pad: 1"), (2, 5, 8), 26),
        (layer("Deconvolution", "num_output: 4 group: 4 kernel_size: 4 stride: 2 bias_term: false"), (4, 22, 28), 64),
        (layer("Pooling", "pool: MAX kernel_size: 3 stride: 2"), (4, 5, 6), 0),
        (layer("Pooling", "kernel_size: 3 stride: 2 round_mode: FLOOR"), (4, 4, 6), 0),
        (layer("Pooling", "pool: AVE kernel_size: 2 stride: 2 pad: 1"), (4, 6, 7), 0),
        (layer("Pooling", "kernel_size: 1 stride: 2"), (4, 6, 7), 0),
        (layer("BatchNorm") + layer("Scale", "bias_term: true", "y") + layer("PReLU", "", "y"), (4, 10, 13), 12),
        (layer("INNER_PRODUCT", "num_output: 2") + layer("SOFTMAX", "", "y", "p"), (2,), 1042),
        (layer("Pooling", "kernel_size: 4") + layer("Crop", "offset: 2", "data y", "z"), (4, 7, 10), 0),
        (layer("Reshape", "shape { dim: 0 dim: 2 dim: -1 }") + layer("Concat", "", "y y", "z"), (4, 260), 0),
    ],
)
def test_caffe(read, text, shape, params):
    analysis = read("m.prototxt", INPUT + text)
    assert analysis[analysis.outputs[-1]].shape == (1, *shape)
    assert (analysis.totals.params, analysis.totals.complete) == (params, True)


def test_caffe_neither_broadcasts_nor_crops_past_the_end(read):
    assert read(
        "m.prototxt", INPUT + layer("Pooling", "global_pooling: true") + layer("Eltwise", "", "data y", "z")
    ).errors
    assert read(
        "m.prototxt", INPUT + layer("Pooling", "kernel_size: 2") + layer("Crop", "offset: 2", "data y", "z")
    ).errors


def test_caffe_layers_may_share_their_weights_but_not_their_biases(read):
    first, second = (
        layer("Convolution", "num_output: 4 kernel_size: 1", *ends) for ends in (("data", "a"), ("a", "y"))
    )
    text = (first + second).replace("some_param", 'param { name: "w" } some_param')
    assert read("m.prototxt", INPUT + text).totals.params == 16 + 4 + 4


def test_a_caffe_training_file_is_read_in_its_test_phase(read):
    source = (
        'layer {{ type: "Data" top: "data" top: "label" include {{ phase: {} }} transform_param {{ crop_size: {} }} }}'
    )
    loss = layer("InnerProduct", "num_output: 2") + layer("SoftmaxWithLoss", "", "y label", "loss")
    analysis = read("m.prototxt", source.format("TRAIN", 9) + source.format("TEST", 7) + loss)
    assert analysis["data"].shape == (1, 3, 7, 7)
    assert "guessed_input" in [each.code for each in analysis.problems]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.cfg", "[metadata]\nname=x", r"begin with \[net\]"),
        ("m.cfg", NET + "[route]\nlayers=3", "Line 6: layer 0 reads 3"),
        ("m.cfg", NET + "[conv]\nsize=three", "size in .conv. takes whole numbers"),
        ("m.prototxt", INPUT + layer("ReLU", "", "nowhere"), "Line 2: .* reads 'nowhere'"),
        ("m.prototxt", INPUT + "layer { name: 'a'", "brace of line 2"),
        ("m.prototxt", 'net: "train.prototxt"', "solver"),
        ("m.txt", NET, "Darknet model. Rename"),
        ("m.yaml", "nc: 4\nbackbone:\n  # from, repeats\n  - [-1, 1, Conv, [64, 3, 2]]", "Ultralytics.*export"),
        ("m.log", "Layer (type:depth-idx)   Output Shape   Param #", "summary table"),
        ("config.json", '{\n  "architectures": ["ViTModel"]\n}', "Hugging Face"),
    ],
)
def test_a_refusal_says_what_the_file_is_or_where_it_is_wrong(read, name, text, message):
    with pytest.raises(guiapp.LoadError, match=message):
        read(name, text)
