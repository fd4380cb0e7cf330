"""The cells that a resize reads, against the frameworks. CONVSCOPE_LARGEST=128 tries every pair of sizes up to that."""

import os
from itertools import product

import numpy as np
import pytest

import guiapp

LARGEST = int(os.environ.get("CONVSCOPE_LARGEST", 0))
PAIRS = [*product(range(1, (LARGEST or 7) + 1), repeat=2), (14, 32), (14, 46), (2, 82), (26, 22), (2, 41), (62, 14)]
SCALES = [*product(range(1, (LARGEST or 12) + 1), (0.3, 0.6, 0.7, 1 / 3, 1.1, 1.3, 1.5, 1.7, 2.05, 2.2, 3, 41))]
SCALES = [(size, scale) for size, scale in SCALES if size * scale > 1.01]


def runs(runtime, size, rank=2, dtype="float32", **settings):
    """The first and last cell that each output reads along the last axis. The axes before it are doubled."""
    for key in {"scale", "output_size"} & {*settings}:
        settings[key] = [2 if key == "scale" else 4] * (rank - 1) + [settings[key]]
    shape = [1, 1, *[2] * (rank - 1), size]
    layers = [{"type": "input", "shape": shape, "dtype": dtype}, {"name": "up", "type": "upsample", **settings}]
    (link,) = guiapp.analyse(guiapp.Network.from_dict({"layers": layers}), runtime=runtime)["up"].step.links
    (found,) = link.routes[-1].maps
    first, last = map(found.land, found.runs(np.arange(found.out)))
    assert link.bound == (found.taps == 1 and bool((first != last).any()))
    return first, last


def agree(found, cells):
    return len(found[0]) == len(cells) and bool(((found[0] <= cells) & (cells <= found[1])).all())


def blends(found, weights):
    """`weights` has a row for each input cell. A weight that is only rounding error is no read."""
    cells = np.arange(len(weights))[:, None]
    ours = (found[0] <= cells) & (cells <= found[1])
    return not (np.abs(weights[~ours]) > 1e-4).any() and (weights[ours] != 0).mean() > 0.97


def onnx_resize(by, **attributes):
    runtime, onnx = pytest.importorskip("onnxruntime"), pytest.importorskip("onnx")
    text = ", ".join(f'{key} = "{value}"' for key, value in attributes.items())
    kind, inputs = ("float", "x, , to") if by == "scale" else ("int64", "x, , , to")
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 13]> net (float[1, C, 2, W] x, {kind}[4] to) => (float[1, C, ?, ?] y)'
        f"{{ y = Resize<{text}>({inputs}) }}"
    )
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = runtime.InferenceSession(model.SerializeToString(), options)

    def resize(rows, to):
        to = np.array([1, 1, 2, to], "float32") if by == "scale" else np.array([1, len(rows), 4, to])
        return session.run(None, {"x": rows[None, :, None].repeat(2, 2).astype("float32"), "to": to})[0][0, :, 0]

    return resize


def placing(coordinates):
    aligned = coordinates == "align_corners"
    return {"coordinates": "asymmetric" if aligned else coordinates, "align_corners": aligned}


COORDINATES = ["asymmetric", "half_pixel", "pytorch_half_pixel", "tf_half_pixel_for_nn", "align_corners"]
WAYS = {"output_size": PAIRS, "scale": SCALES}


@pytest.mark.parametrize("rounding", ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
@pytest.mark.parametrize("coordinates", COORDINATES)
def test_nearest_in_onnx_runtime(coordinates, rounding):
    for by, cases in WAYS.items():
        resize = onnx_resize(by, coordinate_transformation_mode=coordinates, nearest_mode=rounding)
        for size, to in cases:
            first, last = runs("onnxruntime", size, rounding=rounding, **placing(coordinates), **{by: to})
            assert first.tolist() == last.tolist() == resize(np.arange(size)[None], to)[0].tolist(), (size, by, to)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("coordinates", COORDINATES)
def test_blending_in_onnx_runtime(coordinates, mode):
    for by, cases in WAYS.items():
        resize = onnx_resize(by, coordinate_transformation_mode=coordinates, mode=mode)
        for size, to in cases[:: 7 if LARGEST else 1]:
            found = runs("onnxruntime", size, mode=mode, **placing(coordinates), **{by: to})
            assert blends(found, resize(np.eye(size), to)), (size, by, to)


def interpolated(rows, rank, by, to, **more):
    torch = pytest.importorskip("torch")
    x = torch.tensor(rows, dtype=torch.float32).reshape(1, len(rows), *[1] * (rank - 1), -1)
    x = x.expand(-1, -1, *[2] * (rank - 1), -1).contiguous()
    target = {"scale_factor": [2] * (rank - 1) + [to]} if by == "scale" else {"size": [4] * (rank - 1) + [to]}
    result = torch.nn.functional.interpolate(x, **target, **more)
    return result.reshape(len(rows), -1, result.shape[-1])[:, 0].numpy()


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_nearest_in_pytorch(mode, rank):
    coordinates = "asymmetric" if mode == "nearest" else "half_pixel"
    for by, cases in WAYS.items():
        for size, to in cases:
            found = runs("pytorch", size, rank, coordinates=coordinates, **{by: to})
            assert agree(found, interpolated(np.arange(size)[None], rank, by, to, mode=mode)[0]), (size, by, to)


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_blending_in_pytorch(mode, aligned):
    for by, cases in WAYS.items():
        for size, to in cases[:: 7 if LARGEST else 1]:
            weights = interpolated(np.eye(size), 2, by, to, mode=f"bi{mode}", align_corners=aligned)
            assert blends(runs("pytorch", size, mode=mode, align_corners=aligned, **{by: to}), weights), (size, by, to)


def test_nearest_in_keras():
    pytest.importorskip("tensorflow")
    keras = pytest.importorskip("keras")
    for size, to in PAIRS:
        image = np.arange(size, dtype="float32").reshape(1, 1, size, 1)
        cells = np.ravel(keras.ops.image.resize(image, (1, to), "nearest"))
        assert agree(runs("keras", size, coordinates="half_pixel", output_size=to), cells), (size, to)


def test_simple_rounds_up_only_when_it_shrinks():
    assert runs("openvino", 7, rounding="simple", output_size=3)[0].tolist() == [0, 3, 5]
    assert runs("openvino", 3, rounding="simple", output_size=7)[0].tolist() == [0, 0, 0, 1, 1, 2, 2]


def test_tflite_with_both_corner_flags():
    both = {"coordinates": "tf_half_pixel_for_nn", "align_corners": True, "rounding": "round_prefer_ceil"}
    assert runs("tflite", 7, output_size=4, **both)[0].tolist() == [1, 3, 5, 6]


def test_tflite_resizes_bytes_in_fixed_point():
    # 41 × float32(2 / 82) falls just short of 1, and 41 × 1599 is just past 65,536.
    assert [runs("tflite", 2, dtype=dtype, output_size=82)[0][41] for dtype in ("float32", "uint8")] == [0, 1]


@pytest.mark.parametrize("runtime", ["pytorch", "onnxruntime", "openvino"])
@pytest.mark.parametrize("side", [8, "H", None])
def test_a_resize_of_an_unknown_size_is_no_copy(runtime, side):
    layers = [
        {"type": "input", "shape": [1, 1, side, side]},
        {"name": "up", "type": "upsample", "scale": 2, "mode": "linear"},
    ]
    result = guiapp.analyse(guiapp.Network.from_dict({"layers": layers}), runtime=runtime)["up"]
    assert (result.field_size, result.jump) == ((2, 2), (0.5, 0.5))
