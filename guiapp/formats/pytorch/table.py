"""Finding a function or a method by its name, with the conventions that hold for all of them.

A function takes the tracer and then PyTorch's own arguments, with the builder's values for tensors and formulas for
sizes that were read from tensors. It names every argument that it takes, so none is passed over unseen.
"""

import inspect
import re
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeVar

from guiapp.core.errors import LoadError
from guiapp.core.sizes import Expr, product
from guiapp.formats.builder import arithmetic, shapes, strides
from guiapp.formats.builder.sequences import with_weights
from guiapp.formats.builder.tracer import Tracer
from guiapp.formats.builder.values import Constant, Node, Unsupported, Value, weights_in
from guiapp.formats.pytorch.arguments import DTYPES
from guiapp.formats.pytorch.functional import FUNCTIONAL
from guiapp.formats.pytorch.libraries import LIBRARIES
from guiapp.formats.pytorch.losses import LOSSES
from guiapp.formats.pytorch.spatial import SPATIAL
from guiapp.formats.pytorch.tensors import METHODS, TORCH

T = TypeVar("T")

_PLAIN = frozenset((int, float, bool, str, type(None), Expr))
FUNCTIONS = LIBRARIES | SPATIAL | FUNCTIONAL | TORCH | LOSSES
# These say where values are kept, or how they are drawn or learned.
_IMMATERIAL = {"device", "requires_grad", "memory_format", "non_blocking", "layout", "pin_memory", "generator"}
_FROM_NUMPY = {"axis": "dim", "keepdims": "keepdim", "x": "input"}
# The word in a layer's name, where it is not the layer's type.
_LABELS = {name: name for name in ("view", "reshape", "flatten", "unflatten", "normalize", "transpose", "matmul")} | {
    "view_as": "reshape", "reshape_as": "reshape", "swapaxes": "transpose", "t": "transpose", "mm": "matmul",
    "bmm": "matmul", "repeat": "repeat", "tile": "repeat",
    **dict.fromkeys(("cat", "concat", "concatenate", "stack", "hstack", "vstack"), "cat"),
    **dict.fromkeys(("expand", "expand_as", "broadcast_to"), "expand"),
}  # fmt: skip
# The settings that a parameter may give, besides one of its own name.
_SETTINGS = {
    "kernel_size": "kernel", "eps": "epsilon", "negative_slope": "slope", "num_features": "in_channels",
    "num_channels": "in_channels", "num_groups": "groups", "p": "rate", "dim": "axis axes", "dims": "order",
    "keepdim": "keep_axes", "size": "output_size", "scale_factor": "scale", "pad": "pads", "padding": "pads",
    "upscale_factor": "factor", "downscale_factor": "factor", "min": "low", "max": "high", "min_val": "low",
    "max_val": "high", "count_include_pad": "count_padding", "divisor_override": "divisor", "norm_type": "power",
    "k": "bias", "elementwise_affine": "affine", "normalized_shape": "requires", "input_size": "in_features",
    "num_heads": "heads", "num_embeddings": "entries", "embedding_dim": "out_features", "proj_size": "projection",
}  # fmt: skip

# These give a view of their input, or for a tuple several.
_VIEWS = re.compile(
    r"(view|expand)(_as)?|unflatten|(un)?squeeze|transpose|swapaxes|t|permute|movedim|moveaxis|narrow|select|split"
    r"|tensor_split|chunk|unbind|broadcast_to|unfold|diagonal|detach|(alpha_)?dropout(.d)?"
)
_UNFOLD = FUNCTIONS["unfold"]
"""Unlike the method of that name, it gives no view."""
_VIEWS_IF_IN_ORDER = ("reshape", "reshape_as", "flatten", "ravel", "contiguous")
_IN_ORDER = re.compile(r"view|reshape|(un)?flatten|(un)?squeeze|contiguous|clone|detach|to|float|type_as")
# These convert their input to `dtype` first.
_IN_GIVEN_TYPE = ("mean", "softmax", "log_softmax", "softmin")
_ROLES = ("weight", "bias", "running_mean", "running_var")
# These give the very tensor that they are given, if there is nothing to change.
_PASSING = re.compile(r"to|type(_as)?|float|double|half|bfloat16|long|int|bool|byte|cpu|cuda|numpy|__getitem__")
_RESHAPING = ("squeeze", "unsqueeze", "transpose", "t", "swapaxes")
# These give constants without zeros, all zeros, and the zeros of their input.
_DENSE = re.compile(r"(new_)?(ones|empty|rand|randn)(_like)?|normal|uniform|softmax")
_ZERO = re.compile(r"(new_)?zeros?(_like)?")
_MOVING = re.compile(r"reshape(_as)?|flatten|contiguous|clone|flip|repeat|tile|cat|stack|outer|normalize|requires_grad")
# From contiguous tensors these make contiguous ones, though PyTorch does not go by way of our layers.
_PACKING = re.compile(
    r"glu|normalize|cum(sum|prod)|flip|roll|tri[lu]|diff|lerp|addcmul|repeat(_interleave)?|tile|[hv]?stack|where"
    r"|masked_fill|(max|min)imum|index_select|pixel_unshuffle|channel_shuffle|lp_pool.d|local_response_norm|topk|sort"
)
# Not even the shape is left as it was.
_RESIZING = ("resize", "resize_as", "set", "as_strided", "swapdims")
# Of their first tensor, or else of their later ones, only the shape or the type matters.
_MEASURED = re.compile(r"(?P<first>.*_like|new(_.*)?|numel|nelement|copy|fill|zero|normal|uniform)|.*_as|to|type")


@dataclass(frozen=True)
class Operation:
    name: str
    function: Callable[..., Any]
    parameters: tuple[str, ...]
    """Those that can be given by position. One that takes all the rest begins with a star."""
    in_place: bool = False

    def __call__(self, graph: Tracer, /, *args: Any, out: Any = None, **given: Any) -> Any:
        """The tensors are the objects that earlier calls gave. A call in place gives back the one that it changes."""
        args = _present(graph, args)
        kwargs = {_FROM_NUMPY.get(k, k): _present(graph, v) for k, v in given.items() if k not in _IMMATERIAL}
        named = dict(zip(self.parameters, args, strict=False)) | kwargs
        x = args[0] if args else named.get("input")
        if not (isinstance(x, Value) and (self.in_place or named.get("inplace"))):
            count, result = len(graph.nodes), self._applied(graph, args, kwargs)
            if out is not None:
                return _stored(graph, out, result, _tensors((args, kwargs)))
            result = self._placed(graph, x, result, len(graph.nodes) - count, bool(kwargs.get("copy")))
            if graph.knows_strides and graph.reliable and (_PACKING.fullmatch(self.name) or self.function is _UNFOLD):
                strides.pack(_tensors(result), _tensors((args, kwargs)))
            return result
        if self.name in _RESHAPING:
            graph.aliases.reshape(x, self._applied(graph, args, kwargs))
        elif self.name in _RESIZING:
            graph.aliases.resize(x, graph.opaque(_tensors((args, kwargs)), None))
        elif self.name not in ("requires_grad", "detach", "share_memory"):
            graph.overwrite(x, self._changed(graph, x, args, kwargs), _tensors((args[1:], kwargs)))
        return x

    def _changed(self, graph: Tracer, x: Value, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Value:
        """Whatever an operation in place does, the shape stays."""
        tensors = _tensors((args, kwargs))
        try:
            result: Value = self._applied(graph, args, kwargs)
        except LoadError:
            raise
        except Exception as error:
            # How a constant is initialised changes no shape, even where the text does not give its numbers.
            if type(error) is not Unsupported and any(isinstance(each, Node) for each in tensors):
                raise
            return shapes.shaped(graph, x.sizes, *tensors)
        return result

    def _applied(self, graph: Tracer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        count, dtype = len(graph.nodes), kwargs.pop("dtype", None)
        if self.name in _IN_GIVEN_TYPE and (args := args or (kwargs.pop("input"),)):
            if "soft" in self.name and len(args) > 2 and not isinstance(args[-1], int):
                args, dtype = args[:-1], args[-1]
            if str(dtype) in DTYPES:
                args = (arithmetic.cast(graph, args[0], DTYPES[str(dtype)]), *args[1:])
        result = self.function(graph, *args, **kwargs)
        if isinstance(result, Node) and len(graph.nodes) > count and self.name in _LABELS:
            result.label = _LABELS[self.name]
        tensors = _tensors((args, kwargs))
        if "weight" in self.parameters:
            named = dict(zip(self.parameters, args, strict=False)) | kwargs
            graph.name_weights(count, {role: named.get(role) for role in _ROLES})
        elif type(result) is Constant and tensors and _keeps_cells(self.name, tensors[0], result):
            result.key = getattr(tensors[0], "key", "")
        if (len(tensors) > 1 and result is not None) or type(result) is Constant:
            measured = _MEASURED.fullmatch(self.name)
            tensors = tensors if not measured else tensors[1:] if measured["first"] else tensors[:1]
            result = _reading_all(graph, result, tensors, count)
        if dtype is not None and isinstance(result, Value):
            if str(dtype) not in DTYPES:
                return shapes.shaped(graph, result.sizes, result, reason="its element type is not known")
            result = arithmetic.cast(graph, result, DTYPES[str(dtype)])
        if not isinstance(result, Node):
            _note_zeros(self.name, result, tensors)
        return result

    def _placed(self, graph: Tracer, x: Any, result: Any, made: int, copies: bool) -> Any:
        """Each result in memory of its own, or in that of `x`. The call has `made` so many layers."""
        if type(result) is tuple:
            return tuple([self._placed(graph, x, each, made, copies) for each in result])
        if not isinstance(result, Value) or (_PASSING.fullmatch(self.name) and not copies):
            return result
        if (
            isinstance(x, Value)
            and (_VIEWS.fullmatch(self.name) or self.name in _VIEWS_IF_IN_ORDER)
            and self.function is not _UNFOLD
        ):
            result = copy(result) if result is x else result
            graph.aliases.share(x, result, may_copy=self.name in _VIEWS_IF_IN_ORDER)
            if "dropout" in self.name or (self.name in ("contiguous", "flatten") and result.rank == x.rank):
                graph.aliases.pair(x, result)
            if self.name == "contiguous" and isinstance(result, Node) and graph.knows_strides:
                result.strides = strides.contiguous(result)
            return result
        # Only one that the call has just made is certainly nobody else's.
        is_new = isinstance(result, Node) and result is not x and result is next(reversed(graph.nodes.values()), None)
        result = result if is_new and not isinstance(x, list | tuple) else copy(result)
        if isinstance(result, Node):
            if not made:
                result.strides = strides.packed(graph, result, result) if self.name == "clone" or copies else None
            elif made > 1 or result.type in strides.VIEWING or self.name in ("where", "masked_fill", "rsub"):
                result.strides = None  # PyTorch does not go by way of our layers.
        return result


def _note_zeros(name: str, result: Any, tensors: list[Value]) -> None:
    """Whether the constants that a call gives may hold zeros, where its arithmetic has not told."""
    for each in _tensors(result):
        if isinstance(each, Constant):
            if _DENSE.fullmatch(name):
                each.is_dense, each.missing = True, each.missing if "ones" in name else arithmetic.DRAWN
            elif _ZERO.fullmatch(name):
                each.fill = 0
            elif tensors and (_VIEWS.fullmatch(name) or _PASSING.fullmatch(name) or _MOVING.fullmatch(name)):
                sources = tensors if name in ("cat", "stack", "outer") else tensors[:1]
                each.is_dense = all(getattr(source, "is_dense", False) for source in sources)
                each.fill = 0 if all(getattr(source, "fill", None) == 0 for source in sources) else None


def _keeps_cells(name: str, x: Value, result: Constant) -> bool:
    """Whether a stored tensor comes out with its cells in their order, or repeated along the batch axis."""
    if not getattr(x, "key", "") or result.known_dims is None or result.dtype != x.dtype:
        return False
    if name in ("expand", "repeat"):
        return x.dims[:1] == (1,) and x.dims[1:] == result.dims[1:]
    return bool(_IN_ORDER.fullmatch(name)) and product(x.dims) == product(result.dims)


def _present(graph: Tracer, given: Any) -> Any:
    if type(given) in (list, tuple):
        return type(given)([item if type(item) in _PLAIN else _present(graph, item) for item in given])
    return graph.current(given) if isinstance(given, Value) else given


def _tensors(given: Any) -> list[Value]:
    if isinstance(given, (list, tuple, dict)):
        items = given.values() if isinstance(given, dict) else given
        return [x for item in items if type(item) not in _PLAIN for x in _tensors(item)]
    return [given] if isinstance(given, Value) else []


def _reading_all(graph: Tracer, result: Any, tensors: list[Value], start: int) -> Any:
    """Every tensor that depends on the input is an input of the result, even one that the function passed over."""
    read = {source.name for node in graph.made_since(start) for source in node.inputs}
    read.update(each.name for each in _tensors(result) if isinstance(each, Node))
    unread = [each for each in tensors if isinstance(each, Node) and each.name not in read and each.fits]
    if not unread and type(result) is Constant and not weights_in(tensors).keys() <= result.weights.keys():
        return replace(result, weights=result.weights | weights_in(tensors))
    if not unread:
        return with_weights(graph, result, *tensors) if isinstance(result, Node) else result
    if not isinstance(result, Value):
        raise Unsupported("one of its arguments is computed from the data")
    return shapes.shaped(graph, result.sizes, result, *unread, reason="one of its arguments is computed from the data")


def _stored(graph: Tracer, out: Any, result: Any, operands: list[Value]) -> Any:
    """PyTorch gives `out` the shape of the result."""
    if not isinstance(out, Value):
        return tuple([_stored(graph, one, other, operands) for one, other in zip(out, result, strict=True)])
    is_alike = [*map(graph.resolve, out.dims)] == [*map(graph.resolve, result.dims)]
    if is_alike:
        graph.aliases.write(out, graph.while_writing(out, result, operands))
    else:
        graph.aliases.resize(out, graph.while_writing(out, result, operands))
    return out


def _unfollowed(graph: Tracer, /, *args: Any, **kwargs: Any) -> None:
    raise Unsupported


def unfollowed(name: str, prefix: str = "") -> Operation:
    """An operation without a rule. It raises Unsupported, unless it acts in place and so keeps the shape."""
    stem = name.removesuffix("_")
    return Operation(stem if stem != name else prefix + name, _unfollowed, (), stem != name)


def operation(name: str, function: Callable[..., Any], in_place: bool = False) -> Operation:
    _, *parameters = inspect.signature(function).parameters.values()
    positional = [each for each in parameters if each.kind <= each.VAR_POSITIONAL]
    names = tuple("*" * (each.kind == each.VAR_POSITIONAL) + each.name for each in positional)
    return Operation(name, function, names, in_place)


@cache
def find(name: str, is_method: bool = False) -> Operation | None:
    stem = name if name.startswith("_") else name.removesuffix("_")
    function = (is_method and METHODS.get(stem)) or FUNCTIONS.get(stem)
    return operation(stem, function, stem != name) if function else None


def by_setting(arguments: Mapping[str, T]) -> dict[str, T]:
    """What is known of each argument, such as its place in the source, under the settings that it may give."""
    return {key: value for name, value in arguments.items() for key in (name, *_SETTINGS.get(name, "").split())}
