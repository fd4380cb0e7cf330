"""A live model to its shapes, costs and fields, against `torchinfo.summary`, which gives the first two."""

from functools import partial
from importlib.util import find_spec

import guiapp
from tests.benchmarks.timing import Comparison


def resnet_50(nn):
    class Bottleneck(nn.Module):
        def __init__(self, inputs, width, stride):
            super().__init__()
            self.convs = nn.Sequential(
                *normed(inputs, width, 1), nn.ReLU(True),
                *normed(width, width, 3, stride), nn.ReLU(True),
                *normed(width, 4 * width, 1),
            )  # fmt: skip
            self.shortcut = nn.Sequential(*normed(inputs, 4 * width, 1, stride) if inputs != 4 * width else ())
            self.relu = nn.ReLU(True)

        def forward(self, x):
            y = self.convs(x)
            y += self.shortcut(x)
            return self.relu(y)

    def normed(inputs, outputs, kernel, stride=1):
        return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)

    layers, inputs = [*normed(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)], 64
    for width, count in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for number in range(count):
            layers.append(Bottleneck(inputs, width, 2 if number == 0 and width > 64 else 1))
            inputs = 4 * width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 1000)).eval()


def answers(model, shape):
    analysis = guiapp.analyse(model, input_shape=shape)
    return [(layer.shape, layer.params, layer.macs, layer.field_size) for layer in analysis]


def comparisons():
    from torch import nn
    from torchinfo import summary

    models = {"ResNet-50": resnet_50(nn)}
    if find_spec("torchvision"):
        from torchvision.models import mobilenet_v2, swin_t, vit_b_16

        models |= {"ViT-B/16": vit_b_16(), "MobileNetV2": mobilenet_v2(), "Swin-T": swin_t()}
    cases = [*((name, 224, 1 / 3, 15) for name in models), ("ResNet-50", 1024, 1 / 30, 3)]
    for name, side, target, rounds in cases:
        model, shape = models[name].eval(), (1, 3, side, side)
        ours, theirs = partial(answers, model, shape), partial(summary, model, shape, verbose=0)
        yield Comparison(f"Live {name} at {side:,}", ours, "torchinfo.summary", theirs, target, rounds)
