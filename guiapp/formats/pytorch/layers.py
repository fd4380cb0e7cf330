"""The layers of `torch.nn`. Each is its constructor's parameters, and a function of those settings and its inputs."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from guiapp.formats.builder import einops, layers, shapes
from guiapp.formats.builder.constants import listed
from guiapp.formats.builder.tracer import Tracer
from guiapp.formats.builder.values import Rejected, Value
from guiapp.formats.pytorch import functional, sequences, spatial
from guiapp.formats.pytorch.arguments import per_axis
from guiapp.formats.pytorch.sequences import Settings
from guiapp.formats.pytorch.table import find


@dataclass(frozen=True)
class LayerClass:
    signature: str
    """Names in PyTorch's order, with `=default` where there is one. A final `...` takes anything more."""
    apply: Callable[..., Any]
    """Takes the tracer, the settings and the arguments of `forward`."""
    rank: int = 0
    """For a convolution, the number of spatial axes."""

    @cached_property
    def defaults(self) -> Settings:
        """An ellipsis where there is none."""
        entries = [entry.partition("=") for entry in self.signature.removesuffix("...").split()]
        return {name: ast.literal_eval(default) if default else ... for name, _, default in entries}

    def settings(self, name: str, args: tuple[Any, ...], kwargs: Settings) -> Settings:
        defaults, lenient = self.defaults, self.signature.endswith("...")
        if len(args) > len(defaults) and not lenient:
            raise Rejected("TypeError", f"{name} takes at most {len(defaults)} arguments but is given {len(args)}")
        if unknown := [] if lenient else [key for key in kwargs if key not in defaults]:
            raise Rejected("TypeError", f"{name} has no argument '{unknown[0]}'")
        settings = defaults | dict(zip(defaults, args, strict=False)) | kwargs
        if missing := [key for key, value in settings.items() if value is ...]:
            raise Rejected("TypeError", f"{name} is not given its argument '{missing[0]}'")
        return settings


def _passing(function: str, signature: str = "", **fixed: Any) -> LayerClass:
    """A layer that hands its settings to a function of the same parameters."""

    def apply(graph: Tracer, settings: Settings, /, *inputs: Any, **named: Any) -> Any:
        operation = find(function)
        assert operation, function
        return operation(graph, *inputs, **settings, **fixed, **named)

    return LayerClass(signature, apply)


def _conv(rank: int, graph: Tracer, settings: Settings, input: Value, **more: Any) -> Value:
    window = {key: settings[key] for key in ("stride", "padding", "dilation", "groups", "padding_mode")}
    sizes = {
        "inputs": settings.get("in_channels"),
        "outputs": settings["out_channels"],
        "kernel": settings["kernel_size"],
    }
    return spatial.convolve(graph, rank, input, **sizes, bias=bool(settings["bias"]), **window, **more)


def _conv_transpose(rank: int, graph: Tracer, settings: Settings, input: Value, output_size: Any = None) -> Value:
    if output_size is None:
        return _conv(rank, graph, settings, input, type="conv_transpose", output_padding=settings["output_padding"])
    return _conv(rank, graph, settings, input, type="conv_transpose", output_size=listed([output_size])[-rank:])


def _linear(graph: Tracer, settings: Settings, input: Value) -> Value:
    return layers.linear(graph, input, settings.get("in_features"), settings["out_features"], bool(settings["bias"]))


def _bilinear(graph: Tracer, settings: Settings, input1: Value, input2: Value) -> Value:
    each = settings["in1_features"] * settings["in2_features"] + bool(settings["bias"])
    x, outputs = graph.require(input1, sizes={-1: settings["in1_features"]}), settings["out_features"]
    y = graph.require(input2, x.rank, dict(enumerate([*x.sizes[:-1], settings["in2_features"]])))
    y = graph.add("activation", y, function="identity", implicit=True)  # A layer makes demands of its first input.
    return graph.opaque([x, y], [*x.sizes[:-1], outputs], params=outputs * each)


def _norm(graph: Tracer, kind: str, settings: Settings, x: Value, channels: Any, **more: Any) -> Value:
    scale = bool(settings["affine"])
    shift = scale and bool(settings["bias"])
    return functional.norm(graph, kind, x, scale, shift, settings["eps"], in_channels=channels, **more)


def _batch_norm(rank: int, graph: Tracer, settings: Settings, input: Value) -> Value:
    fits = not rank or input.rank == rank + 2 or (rank, input.rank) == (1, 2)
    x, channels = input if fits else graph.require(input, rank + 2), settings.get("num_features")
    if settings["track_running_stats"]:
        return _norm(graph, "batch_norm", settings, x, channels)
    each = 1 + bool(settings["bias"]) if settings["affine"] else 0
    return functional.batch_statistics(graph, x, channels, each * (channels or x.sizes[1]))


def _instance_norm(rank: int, graph: Tracer, settings: Settings, input: Value) -> Value:
    def apply(x: Value) -> Value:
        running = settings["track_running_stats"]
        # With nothing stored for each channel, PyTorch only warns of another count.
        channels = settings.get("num_features") if running or settings["affine"] else None
        x = x if x.rank == rank + 2 else graph.require(x, rank + 2)
        return _norm(graph, "batch_norm" if running else "group_norm", settings, x, channels)

    return spatial.batched(graph, rank, input, apply)


def _group_norm(graph: Tracer, settings: Settings, input: Value) -> Value:
    channels = settings["num_channels"] if settings["affine"] else None
    return _norm(graph, "group_norm", settings, input, channels, groups=settings["num_groups"])


def _pad(mode: str, rank: int, graph: Tracer, settings: Settings, input: Value) -> Value:
    return spatial.pad(graph, input, per_axis(settings["padding"], 2 * rank), mode, settings.get("value"))


def _embedding(graph: Tracer, settings: Settings, input: Value) -> Value:
    sizes = {"entries": settings["num_embeddings"], "out_features": settings["embedding_dim"]}
    result = graph.add("embedding", input, **sizes)
    return result if settings["max_norm"] is None else graph.changes_values(result, "Its max_norm is not kept.")


def _einops(graph: Tracer, settings: Settings, input: Value) -> Value:
    sizes = {key: value for key, value in settings.items() if key not in ("pattern", "reduction")}
    return einops.rearrange(graph, input, settings["pattern"], settings.get("reduction", "mean"), **sizes)


_PLACE = "device=None dtype=None"
_WINDOW = "out_channels kernel_size stride=1 padding=0"
_CONV = f"{_WINDOW} dilation=1 groups=1 bias=True padding_mode='zeros' {_PLACE}"
_TRANSPOSED = f"{_WINDOW} output_padding=0 groups=1 bias=True dilation=1 padding_mode='zeros' {_PLACE}"
_POOL = "kernel_size stride=None padding=0"
_NORM = f"eps=1e-5 momentum=0.1 affine={{0}} track_running_stats={{0}} {{1}} {_PLACE} bias=True"
_DROPOUT = "p=0.5 inplace=False"
_PADS = {"Zero": "constant", "Reflection": "reflect", "Replication": "replicate", "Circular": "circular"}
_ACTIVATIONS = {
    **dict.fromkeys(("ReLU", "ReLU6", "SELU", "SiLU", "Mish", "Hardswish", "Hardsigmoid"), "inplace=False"),
    **dict.fromkeys(("Sigmoid", "Tanh", "Tanhshrink", "Softsign", "LogSigmoid"), ""),
    **dict.fromkeys(("ELU", "CELU"), "alpha=1.0 inplace=False"),
    **dict.fromkeys(("Hardshrink", "Softshrink"), "lambd=0.5"),
    **dict.fromkeys(("Softmax", "Softmin"), "dim=None"),
    "RReLU": f"lower=0.125 upper={1 / 3} inplace=False",
    "GELU": "approximate='none'",
    "Hardtanh": "min_val=-1.0 max_val=1.0 inplace=False",
    "Softplus": "beta=1.0 threshold=20.0",
    "Threshold": "threshold value inplace=False",
    "GLU": "dim=-1",
}
_STACK = "bias=True batch_first=False dropout=0.0 bidirectional=False"
_BLOCK = "dim_feedforward=2048 dropout=0.1 activation='relu'"
_BLOCK_END = f"layer_norm_eps=1e-5 batch_first=False norm_first=False bias=True {_PLACE}"


def _of_rank(rank: int) -> dict[str, LayerClass]:
    divisor = " divisor_override=None" * (rank > 1)
    classes = {
        "Conv": LayerClass(f"in_channels {_CONV}", partial(_conv, rank), rank),
        "LazyConv": LayerClass(_CONV, partial(_conv, rank), rank),
        "ConvTranspose": LayerClass(f"in_channels {_TRANSPOSED}", partial(_conv_transpose, rank), rank),
        "LazyConvTranspose": LayerClass(_TRANSPOSED, partial(_conv_transpose, rank), rank),
        "MaxPool": _passing(f"max_pool{rank}d", f"{_POOL} dilation=1 return_indices=False ceil_mode=False"),
        "AvgPool": _passing(f"avg_pool{rank}d", f"{_POOL} ceil_mode=False count_include_pad=True{divisor}"),
        "LPPool": _passing(f"lp_pool{rank}d", "norm_type kernel_size stride=None ceil_mode=False"),
        # A printout does not tell where the indices come from.
        "MaxUnpool": LayerClass(
            _POOL,
            lambda g, s, input, indices=None, output_size=None: spatial.max_unpool(
                rank, g, input, indices, **s, output_size=output_size
            ),
        ),
        "AdaptiveAvgPool": _passing(f"adaptive_avg_pool{rank}d", "output_size"),
        "AdaptiveMaxPool": _passing(f"adaptive_max_pool{rank}d", "output_size return_indices=False"),
        "BatchNorm": LayerClass(f"num_features {_NORM.format(True, '')}", partial(_batch_norm, rank)),
        "LazyBatchNorm": LayerClass(_NORM.format(True, ""), partial(_batch_norm, rank)),
        "InstanceNorm": LayerClass(f"num_features {_NORM.format(False, '')}", partial(_instance_norm, rank)),
        "LazyInstanceNorm": LayerClass(_NORM.format(True, ""), partial(_instance_norm, rank)),
        "Dropout": _passing("dropout", _DROPOUT, training=False),
        "ConstantPad": LayerClass("padding value", partial(_pad, "constant", rank)),
        **{f"{name}Pad": LayerClass("padding", partial(_pad, mode, rank)) for name, mode in _PADS.items()},
    }
    return {f"{name}{rank}d": cls for name, cls in classes.items()}


def _recurrent(name: str, early: str = "") -> dict[str, LayerClass]:
    stacked = f"input_size hidden_size num_layers=1 {early} {_STACK} {'proj_size=0' * (name == 'LSTM')} {_PLACE}"
    single = f"input_size hidden_size bias=True {early} {_PLACE}"
    return {
        name: LayerClass(stacked, partial(sequences.recurrent, name.lower())),
        f"{name}Cell": LayerClass(single, partial(sequences.step, name.lower())),
    }


LAYERS: dict[str, LayerClass] = {
    **_of_rank(1),
    **_of_rank(2),
    **_of_rank(3),
    **_recurrent("RNN", "nonlinearity='tanh'"),
    **_recurrent("GRU"),
    **_recurrent("LSTM"),
    **{name: _passing(name.lower(), signature) for name, signature in _ACTIVATIONS.items()},
    **dict.fromkeys(("Dropout", "AlphaDropout", "FeatureAlphaDropout"), _passing("dropout", _DROPOUT, training=False)),
    "Identity": LayerClass("...", lambda g, s, input: input),
    "Linear": LayerClass(f"in_features out_features bias=True {_PLACE}", _linear),
    "LazyLinear": LayerClass(f"out_features bias=True {_PLACE}", _linear),
    "Bilinear": LayerClass(f"in1_features in2_features out_features bias=True {_PLACE}", _bilinear),
    "LeakyReLU": _passing("leaky_relu", "negative_slope=0.01 inplace=False"),
    "PReLU": LayerClass(
        f"num_parameters=1 init=0.25 {_PLACE}",
        lambda g, s, input: g.add("prelu", input, alpha_shape=[s["num_parameters"]]),
    ),
    "Softmax2d": LayerClass("", lambda g, s, input: functional.softmax("softmax", g, input, -3)),
    "LogSoftmax": _passing("log_softmax", "dim=None"),
    "Flatten": _passing("flatten", "start_dim=1 end_dim=-1"),
    "Unflatten": LayerClass(
        "dim unflattened_size", lambda g, s, input: _passing("unflatten").apply(g, {}, input, *s.values())
    ),
    "Upsample": _passing(
        "interpolate", "size=None scale_factor=None mode='nearest' align_corners=None recompute_scale_factor=None"
    ),
    "UpsamplingNearest2d": _passing("upsample_nearest", "size=None scale_factor=None"),
    "UpsamplingBilinear2d": _passing("upsample_bilinear", "size=None scale_factor=None"),
    "PixelShuffle": _passing("pixel_shuffle", "upscale_factor"),
    "PixelUnshuffle": _passing("pixel_unshuffle", "downscale_factor"),
    "ChannelShuffle": _passing("channel_shuffle", "groups"),
    "Unfold": _passing("unfold", "kernel_size dilation=1 padding=0 stride=1"),
    "Fold": _passing("fold", "output_size kernel_size dilation=1 padding=0 stride=1"),
    "SyncBatchNorm": LayerClass(f"num_features {_NORM.format(True, 'process_group=None')}", partial(_batch_norm, 0)),
    "GroupNorm": LayerClass(f"num_groups num_channels eps=1e-5 affine=True {_PLACE} bias=True", _group_norm),
    "LayerNorm": LayerClass(
        f"normalized_shape eps=1e-5 elementwise_affine=True bias=True {_PLACE}", sequences.layer_norm_layer
    ),
    "RMSNorm": LayerClass(
        f"normalized_shape eps=None elementwise_affine=True {_PLACE}",
        lambda g, s, x: functional.rms_norm(g, x, s["normalized_shape"], bool(s["elementwise_affine"]), s["eps"]),
    ),
    "LocalResponseNorm": _passing("local_response_norm", "size alpha=1e-4 beta=0.75 k=1.0"),
    "Embedding": LayerClass(
        "num_embeddings embedding_dim padding_idx=None max_norm=None norm_type=2.0 scale_grad_by_freq=False "
        f"sparse=False _weight=None _freeze=False {_PLACE}",
        _embedding,
    ),
    "MultiheadAttention": LayerClass(
        "embed_dim num_heads dropout=0.0 bias=True add_bias_kv=False add_zero_attn=False kdim=None vdim=None "
        f"batch_first=False {_PLACE}",
        sequences.multihead_attention,
    ),
    "TransformerEncoderLayer": LayerClass(f"d_model nhead {_BLOCK} {_BLOCK_END}", sequences.encoder_layer),
    "TransformerDecoderLayer": LayerClass(f"d_model nhead {_BLOCK} {_BLOCK_END}", sequences.decoder_layer),
    "TransformerEncoder": LayerClass(
        "encoder_layer num_layers norm=None enable_nested_tensor=True mask_check=True", sequences.encoder
    ),
    "TransformerDecoder": LayerClass("decoder_layer num_layers norm=None", sequences.decoder),
    "Transformer": LayerClass(
        f"d_model=512 nhead=8 num_encoder_layers=6 num_decoder_layers=6 {_BLOCK} custom_encoder=None "
        f"custom_decoder=None {_BLOCK_END}",
        sequences.transformer,
    ),
}
# Layers of torchvision, timm and einops that models often import.
COMPANIONS: dict[str, LayerClass] = {
    "DropPath": LayerClass("drop_prob=0.0 scale_by_keep=True", lambda g, s, x: x),
    "StochasticDepth": LayerClass("p mode", lambda g, s, input: input),
    "CenterCrop": LayerClass("size", lambda g, s, img: spatial.center_crop(g, img, s["size"])),
    "Resize": LayerClass(
        "size interpolation='bilinear' max_size=None antialias=True", lambda g, s, img: spatial.resize(g, img, **s)
    ),
    "Permute": LayerClass("dims", lambda g, s, x: shapes.permute(g, x, s["dims"])),
    "Rearrange": LayerClass("pattern ...", _einops),
    "Reduce": LayerClass("pattern reduction ...", _einops),
}
