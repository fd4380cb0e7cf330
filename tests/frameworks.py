"""Running exported networks in the real frameworks, and finding the cells that they read."""

import re
import warnings

import numpy as np
import pytest

from guiapp.formats.export import export

torch = pytest.importorskip("torch")
F = torch.nn.functional


def executed(analysis, to):
    namespace = {"__name__": "exported"}
    exec(compile(export(analysis, to), f"<{to}>", "exec"), namespace)
    return namespace


def torch_module(analysis):
    """The file's last module class, made without arguments."""
    classes = [
        v for v in executed(analysis, "pytorch").values() if isinstance(v, type) and issubclass(v, torch.nn.Module)
    ]
    torch.manual_seed(0)
    return classes[-1]().eval()


def keras_model(analysis):
    return executed(analysis, "keras")["model"]


def random_inputs(analysis):
    generator = torch.Generator().manual_seed(1)
    inputs = [layer for layer in analysis if layer.type == "input"]
    return [(torch.rand(each.shape, generator=generator) + 0.5).to(getattr(torch, each.dtype)) for each in inputs]


def as_arrays(outputs):
    return [each.detach().numpy() for each in (outputs if isinstance(outputs, tuple | list) else [outputs])]


def run_torch(module, inputs):
    with torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Using padding='same' with even kernel")
        return as_arrays(module(*inputs))


def run_onnx(analysis, inputs, like=None, others=None):
    """The outputs in ONNX Runtime, with the weights of the module `like`. `others` gives those that it lacks."""
    onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    model = onnx.load_from_string(export(analysis, "onnx"))
    onnx.checker.check_model(model, full_check=True)
    state = like.state_dict() if like else {}
    multiplied = {node.input[1] for node in model.graph.node if node.op_type == "MatMul"}
    for weights in model.graph.initializer:
        if weights.name in state:
            values = state[weights.name].numpy()
            values = values.T if weights.name in multiplied else values.reshape(weights.dims)
            weights.CopyFrom(onnx.numpy_helper.from_array(values, weights.name))
        elif others and weights.name.endswith((".weight", ".bias")):
            weights.CopyFrom(onnx.numpy_helper.from_array(others(tuple(weights.dims)), weights.name))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {given.name: x.numpy() for given, x in zip(model.graph.input, inputs, strict=True)})


def plain_name(name):
    return re.sub(r"[-._]+", "_", name).strip("_")


def run_keras(model, inputs, like=None):
    """The outputs in Keras, with the weights of the module `like`."""
    modules = {plain_name(path): module for path, module in like.named_modules(remove_duplicate=False)} if like else {}
    for layer in model.layers if like else ():
        kind, name = type(layer).__name__, plain_name(layer.name)
        own = modules.get(name) or modules.get(name.removesuffix("_layer"))
        if kind == "PReLU":
            layer.alpha.assign(np.full(layer.alpha.shape, 0.25, np.float32))
        elif kind.endswith("Normalization") and own is not None:
            layer.set_weights([each.numpy() for each in own.state_dict().values() if each.ndim])
        elif "Conv" in kind or kind == "Dense":
            kernel, *bias = as_arrays(list(own.parameters()))
            kernel = kernel.transpose(*range(2, kernel.ndim), 1, 0).reshape(layer.kernel.shape)
            layer.set_weights([kernel, *bias])
    with torch.no_grad():
        return as_arrays(model(inputs if len(inputs) > 1 else inputs[0]))


def assert_same_values(found, wanted):
    for ours, theirs in zip(found, wanted, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        # A max pool's window that holds only padding has no value that frameworks agree on.
        if np.isfinite(theirs).all() and np.abs(theirs).max() < 1e30:
            np.testing.assert_allclose(ours, theirs, rtol=2e-3, atol=2e-5 * max(np.abs(theirs).max(), 1))


def summed_pool(x, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False):
    """A max pool's windows, summed."""
    rank, real = x.ndim - 2, getattr(F, f"max_pool{x.ndim - 2}d")
    sizes = real(x.detach(), kernel_size, stride, padding, dilation, ceil_mode=ceil_mode).shape[2:]
    kernel, stride, padding = (np.broadcast_to(n, rank).tolist() for n in (kernel_size, stride or kernel_size, padding))
    x = F.pad(x, [n for pad, step in zip(padding[::-1], stride[::-1], strict=True) for n in (pad, pad + step)])
    ones = x.new_ones(x.shape[1], 1, *kernel)
    summed = getattr(F, f"conv{rank}d")(x, ones, None, stride, 0, dilation, x.shape[1])
    return summed[(..., *map(slice, sizes))]


class EveryCellCounts(torch.overrides.TorchFunctionMode):
    """Turns choices such as a maximum into sums, so that a gradient reaches every cell that is read."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        name, keywords = function.__name__, keywords or {}
        if name.startswith("max_pool"):
            return summed_pool(*arguments, **keywords)
        if name.startswith("adaptive_max_pool"):
            return getattr(F, name.replace("max", "avg").removesuffix("_with_indices"))(*arguments[:2])
        if name in ("maximum", "minimum", "sub", "subtract", "mul", "multiply"):
            return arguments[0] + arguments[1]
        if name in ("amax", "amin"):
            return torch.sum(*arguments, **keywords)
        if name in ("relu", "sign"):
            return arguments[0]
        if name == "pad":
            keywords = {key: value for key, value in keywords.items() if key != "value"}
            return function(*arguments[:3], **keywords)
        return function(*arguments, **keywords)


def with_positive_weights(module):
    for weights in module.parameters():
        if weights.requires_grad:
            weights.data = weights.data.abs() + 0.05
    return module


def cells_read(model, analysis, layer, units):
    """For each unit of `layer`, which must be the model's one output, the input cells that its gradient reaches."""
    (x,) = random_inputs(analysis)
    with EveryCellCounts(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Using padding='same' with even kernel")
        y = with_positive_weights(model)(x.requires_grad_())
    source, spatial = next(iter(analysis)).step.tensor.spatial, analysis[layer].step.tensor.spatial
    for unit in units:
        chosen = y[tuple(unit[spatial.index(axis)] if axis in spatial else slice(None) for axis in range(y.ndim))]
        (gradient,) = torch.autograd.grad(chosen.sum(), x, retain_graph=True)
        yield (gradient != 0).any(dim=[axis for axis in range(x.ndim) if axis not in source]).numpy()
