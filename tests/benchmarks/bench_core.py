"""Analysis and exact fields against what people would use instead."""

import gc
import io
import subprocess
import sys
import warnings
from importlib.resources import files
from itertools import count

import onnx
import torch
import torchinfo
from torch import nn

import guiapp
from guiapp.core.field import boxes, counting, ends, paths, spans
from guiapp.core.links import passage
from tests.benchmarks.networks import residual_stack
from tests.benchmarks.timing import Comparison, peak_of


class Bottleneck(nn.Module):
    def __init__(self, channels, width, stride):
        super().__init__()
        self.main = nn.Sequential(
            *_unit(channels, width, 1),
            nn.ReLU(),
            *_unit(width, width, 3, stride),
            nn.ReLU(),
            *_unit(width, 4 * width, 1),
        )
        self.skip = nn.Sequential(*_unit(channels, 4 * width, 1, stride)) if channels != 4 * width else nn.Identity()

    def forward(self, x):
        return torch.relu(self.main(x) + self.skip(x))


def _unit(channels, out, kernel, stride=1):
    return nn.Conv2d(channels, out, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(out)


def torch_resnet_50():
    layers, channels = [*_unit(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
    for stage, blocks in enumerate((3, 4, 6, 3)):
        for block in range(blocks):
            layers.append(Bottleneck(channels, 64 << stage, 2 if stage and not block else 1))
            channels = 256 << stage
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2048, 1000)).eval()


def _weightless_onnx(model, image):
    """Shape inference copies the model, so its weights are left out to time the inference alone."""
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, (image,), file, dynamo=False, export_params=False, do_constant_folding=False)
    return onnx.load_from_string(file.getvalue())


def _forget():
    for module in (boxes, counting, ends, passage, paths, spans):
        for function in vars(module).values():
            if hasattr(function, "cache_clear"):
                function.cache_clear()


def _first_analysis(network):
    copies = [guiapp.Network.from_dict(network.to_dict()) for _ in range(10)]
    return lambda: [(result.shape, result.params, result.macs) for result in guiapp.analyse(copies.pop())]


def _everything(network):
    data = network.to_dict()

    def run():
        _forget()
        analysis = guiapp.analyse(guiapp.Network.from_dict(data))
        return (
            analysis.problems,
            [result.field_size for result in analysis],
            analysis.receptive_field(network.layers[-1].name).region(),
        )

    return run


def _command(*words):
    return lambda: subprocess.run([sys.executable, *words], check=True, capture_output=True)


def comparisons():
    network, model, image = guiapp.example("resnet-50"), torch_resnet_50(), torch.randn(1, 3, 224, 224)
    summary = lambda: torchinfo.summary(model, input_data=image, verbose=0)  # noqa: E731
    yield Comparison("ResNet-50: first analysis", _first_analysis(network), "torchinfo.summary", summary, 1 / 30)

    graph, sizes = _weightless_onnx(model, image), count(1)

    def edit():
        size = next(sizes)
        changed = network.with_layer(network["layer3.1.conv2"].changed(dilation=size, padding=size))
        return guiapp.analyse(changed)["fc"].shape

    yield Comparison(
        "ResNet-50: analysis after an edit",
        edit,
        "onnx.shape_inference",
        lambda: onnx.shape_inference.infer_shapes(graph),
        1 / 2,
    )

    def field():
        _forget()
        return guiapp.analyse(network).receptive_field("layer4.2.out", (3, 3)).mask()

    def gradient():
        x = image.clone().requires_grad_()
        return torch.autograd.grad(model[:-3](x)[0, :, 3, 3].sum(), x)

    yield Comparison("ResNet-50: exact field", field, "a PyTorch gradient", gradient, 1 / 50)
    path = str(files("guiapp.resources") / "examples/networks/resnet-50.convscope.json")
    yield Comparison(
        "convscope shapes, ResNet-50",
        _command("-m", "guiapp", "shapes", path),
        "importing numpy",
        _command("-c", "import numpy"),
        2.5,
    )
    large, small = _everything(residual_stack(10_000)), _everything(residual_stack(1000))
    # The collector would otherwise walk PyTorch's objects too, and only in the larger run.
    gc.collect()
    gc.freeze()
    title = "10,000 layers: load, analyse, advise, trace"
    yield Comparison(title, large, "1,000 layers", small, 12)
    yield Comparison(f"{title}, peak memory", peak_of(large), "1,000 layers", peak_of(small), 12, in_bytes=True)
