"""Turning layers into operations: dropping those that do nothing, and fusing those that others write as one."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import Any

from guiapp.advice.diff import axes as ax
from guiapp.advice.diff import idioms
from guiapp.advice.diff.attention import forms_in, in_common_form, usual_sizes
from guiapp.advice.diff.axes import CHANNELS, Axes, AxisPart
from guiapp.advice.diff.operations import COMMUTING, OUTPUTS, AxisCut, Flow, Operation
from guiapp.advice.diff.settings import activation_settings, constant_steps, norm_settings, plain_settings, rounded
from guiapp.advice.diff.windows import Sweep
from guiapp.core.inference import Inference
from guiapp.core.layer import Context
from guiapp.core.links.maps import number
from guiapp.core.notation import axis_names
from guiapp.core.runtimes.slopes import fits_channels
from guiapp.core.sizes import Dims
from guiapp.core.step import Step

_KINDS = {
    "conv": "weights", "depthwise_conv": "weights", "linear": "weights", "batch_norm": "norm", "group_norm": "norm",
    "layer_norm": "norm", "max_pool": "pool", "avg_pool": "pool", "lp_pool": "pool", "adaptive_pool": "pool",
    "global_pool": "pool", "reduce": "pool", "pad": "cut", "crop": "cut", "slice": "cut", "prelu": "activation",
}  # fmt: skip
_MOVES = ("flatten", "reshape", "squeeze", "unsqueeze", "permute", "pixel_shuffle", "pixel_unshuffle")
_POOLS = {"avg": "the mean", "mean": "the mean", "max": "the largest value", "lp": "a norm"}
_SLOPES_BY_CHANNEL = ("pytorch", "mnn", "openvino")
_FILLS = {0: "zeros", -inf: "nothing"}


def _numbers(dims: Dims) -> tuple[int, ...]:
    return tuple(map(number, dims))


def _has_numbers(step: Step) -> bool:
    return bool(step.tensor) and all(
        isinstance(size, int) for tensor in {step.tensor, *step.inputs} if tensor for size in tensor.dims
    )


def _has_long_sum(analysis: Inference) -> bool:
    return any(step.layer.type == "add" and len(step.sources) > 2 for step in analysis.steps.values())


def lowered(analysis: Inference, input_axes: Mapping[str, Sequence[str]], other: Inference) -> list[Operation]:
    """The operations that the outputs need, each after those that it reads. The last reads the outputs."""
    lowering = _Lowering(analysis, input_axes, other)
    last = analysis.steps[analysis.outputs[-1]]
    end = Operation(OUTPUTS, last, [lowering.flows[name] for name in analysis.outputs])
    needed, kept = {end}, []
    for operation in reversed([*lowering.operations, end]):
        if operation in needed or operation.kind == "input":
            needed.update(operation.sources)
            kept.append(operation)
    kept.reverse()
    for operation in kept:
        # Exporters merge batch norms, which must not make one side seem the deeper.
        level = operation.step.layer.type != "batch_norm"
        operation.depth = max((source.depth + level for source in operation.sources), default=0)
    return kept


class _Lowering:
    def __init__(self, analysis: Inference, input_axes: Mapping[str, Sequence[str]], other: Inference) -> None:
        self.operations: list[Operation] = []
        self.flows: dict[str, Flow] = {}
        self._input_axes, self._runtime = input_axes, analysis.runtime.id
        # Fusing these would let one difference inside them look like several, so it is done only where needed.
        self._joins_sums = _has_long_sum(analysis) != _has_long_sum(other)
        self._joins_rolls = any(getattr(step.layer, "operator", "") == "roll" for step in other.steps.values())
        self._joins_attention = forms_in(analysis) != forms_in(other)
        readers = Counter([*analysis.outputs, *(name for step in analysis.steps.values() for name in step.sources)])
        for name, step in analysis.steps.items():
            self.step: Step = step
            self.layer: Any = step.layer
            self.inputs = [self.flows[source] for source in step.sources]
            flow = self._lower()
            self.flows[name] = flow._replace(layer=name, is_private=flow.is_private and readers[name] == 1)

    def _lower(self) -> Flow:
        step, layer = self.step, self.layer
        if self.inputs and (not layer.enabled or self._is_idle()):
            return self.inputs[0]
        if not (step.ctx and step.tensor and _has_numbers(step) and all(flow.source.has_shape for flow in self.inputs)):
            return self._flow(self._add(has_shape=False))
        self.ctx: Context = step.ctx
        self.dims = _numbers(step.tensor.dims)
        if layer.is_input:
            return self._flow(self._add(axes=ax.whole(self._input_axes[layer.name], self.dims)))
        self.axes = self.inputs[0].axes
        return self._rule()()

    def _is_idle(self) -> bool:
        layer = self.layer
        if layer.type == "cast":
            return bool(self.step.inputs) and self.step.inputs[0].dtype == layer.dtype
        if layer.type == "dropout":
            return not (layer.at_inference and layer.rate)
        if layer.type == "activation":
            return bool(layer.function == "identity")
        return layer.type == "concat" and len(self.inputs) == 1

    def _rule(self) -> Callable[[], Flow]:
        layer = self.layer
        if layer.type in _MOVES:
            return self._move
        if self.step.outcome and self.step.outcome.windows and (layer.convolves or layer.pools):
            return self._window
        if self._joins_attention and layer.type in ("attention", "matmul"):
            return self._attention
        if layer.type in (*COMMUTING, "sub", "div", "combine"):
            return self._cell_by_cell
        rules = {
            "linear": self._linear, "activation": self._activation, "prelu": self._prelu, "concat": self._concat,
            "with_constant": self._with_constant, "upsample": self._upsample, "matmul": self._matmul,
            "cast": self._cast,
        }  # fmt: skip
        kinds = {"norm": self._norm, "pool": self._to_size, "cut": self._cut}
        return rules.get(layer.type) or kinds.get(_KINDS.get(layer.type, ""), self._other)

    def _add(self, inputs: Sequence[Flow] | None = None, kind: str = "", **fields: Any) -> Operation:
        kind = kind or _KINDS.get(self.layer.type, self.step.layer.type)
        operation = Operation(kind, self.step, list(self.inputs if inputs is None else inputs), **fields)
        self.operations.append(operation)
        return operation

    def _flow(self, operation: Operation, renames: bool = False) -> Flow:
        moved_by = None if renames or not operation.inputs else operation.inputs[0].moved_by
        return Flow(operation, operation.axes, operation.sizes, operation.name, moved_by)

    def _each_value(self, flow: Flow, settings: dict[str, Any], kind: str = "", **fields: Any) -> Flow:
        """It makes no difference whether such an operation comes before a reshape or after it."""
        return flow._replace(
            source=self._add([flow], kind, settings=settings, axes=flow.axes, **fields), is_private=True
        )

    def _fused(self, operation: Operation, axes: Axes) -> Flow:
        operation.axes = axes
        return self._flow(operation)._replace(moved_by=self.inputs[0].moved_by)

    def _sized(self, axes: Axes) -> Axes:
        for place, size in enumerate(self.dims):
            if ax.size_of(axes[place]) != size:
                axes = ax.resized(axes, place, size)
        return axes

    def _move(self) -> Flow:
        layer, axes = self.layer, self.axes
        if layer.type == "permute":
            axes = tuple(axes[place] for place in layer.resolved_order(self.ctx))
        else:
            if "shuffle" in layer.type and (rule := self.step.links[0].rearrangement):
                split = ax.reshaped(axes, _numbers(rule.split))
                axes = tuple(split[place] for place in rule.order)
            axes = ax.reshaped(axes, self.dims)
        return self.inputs[0] if axes == self.axes else self.inputs[0]._replace(axes=axes, moved_by=layer.name)

    def _map_names(self) -> tuple[str, ...]:
        """The axes of a layer over a map. A sequence stays one if an axis of size 1 was added to it."""
        rank, spatial = len(self.axes), self.ctx.spatial
        names = list(ax.names_by_role(rank, spatial))
        if len(spatial) == 2 and sorted(ax.name_of(self.axes[place]) for place in spatial) == ["", *axis_names(1)]:
            for place in spatial:
                names[place] = ax.name_of(self.axes[place])
        return tuple(names)

    def _on_map(self, flow: Flow, reads_channels: bool, **fields: Any) -> Flow:
        places = (*[self.ctx.channel_axis] * reads_channels, *self.ctx.spatial)
        axes = tuple(axis if axis[0].name else () for axis in ax.whole(self._map_names(), self.dims))
        if not reads_channels and ax.name_of(channels := self.axes[self.ctx.channel_axis]) == CHANNELS:
            # A shuffle of the channels may come before a pool or after it.
            axes = tuple(channels if place == self.ctx.channel_axis else axis for place, axis in enumerate(axes))
        operation = self._add([flow], reads=tuple(flow.axes[place] for place in places), axes=axes, **fields)
        return self._flow(operation, renames=reads_channels)

    def _window(self) -> Flow:
        layer, ctx, flow = self.layer, self.ctx, self.inputs[0]
        assert self.step.outcome and self.step.outcome.windows
        pad, cuts = flow.source, {}
        places = {ax.name_of(self.axes[place]): place for place in ctx.spatial if len(self.axes[place]) == 1}
        is_whole = flow.sizes == {name: size for name, size in map(_name_and_size, self.axes) if size != 1}
        if pad.kind == "cut" and is_whole and not layer.transposed and pad.cuts.keys() <= places.keys():
            cuts = {places[name]: cut for name, cut in pad.cuts.items()}
        if cuts and all(cut.step == 1 and min(cut[:2]) >= 0 for cut in cuts.values()):
            axes = self.axes
            for place, cut in cuts.items():
                axes = ax.resized(axes, place, ax.size_of(axes[place]) - cut.before - cut.after)
            flow = pad.inputs[0]._replace(axes=axes, moved_by=flow.moved_by)
        else:
            cuts = {}
        names, windows, fills = self._map_names(), {}, set()
        for place, resolved in zip(ctx.spatial, self.step.outcome.windows, strict=True):
            added = cuts[place][:2] if place in cuts else (0, 0)
            sweep = windows[names[place]] = Sweep.of(resolved, layer.transposed, added)
            if added[0] or (added[1] and sweep.after):
                fills.add(pad.settings["padding holds"])
            if not layer.transposed and (resolved.before or (resolved.after and sweep.after > added[1])):
                fills.add(self._own_fill())
        if layer.pools == "max" and flow.source.settings.get("function") in ("ReLU", "ReLU6"):
            fills = {"nothing" if fill == "zeros" else fill for fill in fills}
        settings = self._weights() if layer.convolves else {"keeps": _POOLS[layer.pools]}
        settings |= {key: rounded(getattr(layer, key)) for key in ("divisor", "power") if getattr(layer, key, None)}
        if fills:
            settings["padding holds"] = " and ".join(sorted(fills))
        elif any(sweep.after for sweep in windows.values()) and not layer.transposed:
            settings["padding holds"] = "nothing"
        is_pointwise = all(each.is_idle and each.stride == 1 for each in windows.values())
        if layer.convolves and is_pointwise and not (layer.transposed or cuts):
            return self._mixing(ctx.channel_axis, settings)
        return self._on_map(flow, layer.convolves, settings=settings, windows=windows)

    def _own_fill(self) -> str:
        layer = self.layer
        if layer.pools:
            return "nothing" if layer.pools == "max" or not getattr(layer, "counts_padding", True) else "zeros"
        return _fill(layer.border, getattr(layer, "pad_value", 0))

    def _weights(self) -> dict[str, Any]:
        channels = self.ctx.channels
        outputs, groups = self.layer.grouping(channels)
        settings = {"output channels": outputs, "groups": groups, "bias": self.layer.has_bias}
        if groups == channels and (groups != 1 or self.layer.depthwise):
            settings["outputs for each channel"] = outputs // groups
        return settings

    def _linear(self) -> Flow:
        return self._mixing(-1, {"output channels": self.layer.out_features, "groups": 1, "bias": self.layer.bias})

    def _mixing(self, place: int, settings: dict[str, Any]) -> Flow:
        """A linear layer, or a convolution that is one at each cell."""
        place %= len(self.axes)
        axes = ax.resized(self.axes, place, self.dims[place], CHANNELS)
        operation = self._add(settings=settings, reads=(self.axes[place],), axes=axes)
        return self._flow(operation, renames=all(len(axis) < 2 for axis in axes) and len(self.axes[place]) > 1)

    def _to_size(self) -> Flow:
        layer, flow = self.layer, self.inputs[0]
        places = self.ctx.axes(layer.axes, "axes") if layer.type == "reduce" else self.ctx.spatial
        settings = {"keeps": _POOLS.get(layer.mode, f"the {layer.mode}")}
        if layer.mode in ("std", "var"):
            settings["correction"] = layer.correction
        if layer.type == "adaptive_pool" and any(self.dims[place] != 1 for place in places):
            if self.dims == self.ctx.tensor.dims:
                return flow
            names = self._map_names()
            windows = {names[place]: Sweep.to_size(ax.size_of(self.axes[place]), self.dims[place]) for place in places}
            return self._on_map(flow, False, settings=settings, windows=windows, follows_size=True)
        reduced = tuple(self.axes[place] for place in places)
        windows = {name: Sweep.to_size(size, 1) for name, size in ax.sizes_by_name(reduced).items()}
        axes = tuple(() if place in places else axis for place, axis in enumerate(self.axes))
        if len(self.dims) < len(axes):
            axes = tuple(axis for place, axis in enumerate(axes) if place not in places)
        if layer.mode in (*_POOLS, "sum", "min"):
            source = flow.source
            if not windows:
                return flow._replace(axes=axes)
            is_total = source.follows_size and not source.reads and source.kind == "pool"
            if flow.is_private and is_total and source.settings == settings and not source.windows.keys() & windows:
                source.windows |= windows
                return self._fused(source, axes)
        return self._flow(self._add(settings=settings, windows=windows, axes=axes, follows_size=True))

    def _cut(self) -> Flow:
        layer, ctx, flow = self.layer, self.ctx, self.inputs[0]
        before = _numbers(ctx.tensor.dims)
        if layer.type == "pad":
            cuts = {place: AxisCut(*_numbers(pair)) for place, pair in enumerate(layer.amounts(ctx))}
        elif layer.type == "crop":
            spare = {place: before[place] - self.dims[place] for place in ctx.spatial}
            cuts = {place: AxisCut(-(cells // 2), cells // 2 - cells) for place, cells in spare.items()}
        else:
            place, start = ctx.axis(layer.axis, "axis"), number(layer.ends(ctx)[0])
            cuts = {place: AxisCut(-start, start + (self.dims[place] - 1) * layer.step + 1 - before[place], layer.step)}
        cuts = {place: cut for place, cut in cuts.items() if cut != (0, 0, 1)}
        if not cuts:
            return flow
        source, axes = flow.source, self._sized(self.axes)
        named = {ax.name_of(self.axes[place]) or ax.name_of(axes[place]): cut for place, cut in cuts.items()}
        adds = any(max(cut[:2]) > 0 for cut in cuts.values())
        settings = {"padding holds": _fill(layer.mode, layer.value)} if adds else {}
        follows_size = bool(layer.references) or layer.type == "crop"
        if sorted(self.axes) == sorted(source.axes):
            if source.kind == "cut" and source.settings == settings and not source.cuts.keys() & named:
                both = self._add(source.inputs, settings=settings, cuts=source.cuts | named, axes=axes)
                both.follows_size = follows_size or source.follows_size
                return self._flow(both)._replace(moved_by=flow.moved_by)
            if idioms.takes_last_step(source, named):
                last = replace(source, settings=source.settings | {"result": "hidden"}, axes=axes)
                self.operations.append(last)
                return self._flow(last)
            sweeps = [source.windows.get(name) for name, cut in named.items() if cut.step == 1]
            if (
                flow.is_private
                and not adds
                and len(sweeps) == len(named)
                and all(sweep and sweep.asked for sweep in sweeps)
            ):
                for name, cut in named.items():
                    source.windows[name] = source.windows[name].then_cropped(-cut.before, -cut.after)
                source.follows_size |= follows_size
                return self._fused(source, axes)
        reads = tuple(self.axes[place] for place in cuts if len(ax.joined(self.axes[place])) > 1)
        return self._flow(self._add(settings=settings, cuts=named, reads=reads, axes=axes, follows_size=follows_size))

    def _upsample(self) -> Flow:
        layer = self.layer
        if self.dims == self.ctx.tensor.dims and layer.scale is None and not layer.coordinates:
            return self.inputs[0]
        settings = {"mode": layer.mode}
        if layer.mode != "nearest":
            settings["antialias"] = layer.antialias and sum(self.dims) < sum(_numbers(self.ctx.tensor.dims))
        if layer.mode == "cubic":
            usual = -0.5 if self._runtime == "keras" else -0.75
            slope = usual if layer.cubic_coefficient is None else layer.cubic_coefficient
            settings |= {"cubic coefficient": rounded(slope), "exclude outside": layer.exclude_outside}
        return self._on_map(self.inputs[0], False, settings=settings, follows_size=layer.scale is None)

    def _activation(self) -> Flow:
        settings, place = activation_settings(self.layer), self.layer.softmax_axis(self.ctx)
        if place is None:
            return self._each_value(self.inputs[0], settings)
        return self._flow(self._add(settings=settings, reads=(self.axes[place],), chooses_axes=True, axes=self.axes))

    def _cast(self) -> Flow:
        return self._each_value(self.inputs[0], {"element type": self.layer.dtype})

    def _varying(self, shape: Sequence[Any]) -> Axes:
        """The axes along which a constant of this shape varies."""
        axes = (((),) * len(shape) + self.axes)[len(self.axes) :] if shape else ()
        return tuple(axis for axis, size in zip(axes, shape, strict=True) if size != 1 and ax.joined(axis))

    def _prelu(self) -> Flow:
        slopes = self.layer.alpha_shape
        if self._runtime in _SLOPES_BY_CHANNEL and fits_channels(self.layer, self.ctx):
            slopes += (1,) * (len(self.axes) - 1 - self.ctx.channel_axis)
        along = " and ".join(sorted(map(ax.name_of, self._varying(slopes))))
        return self._each_value(self.inputs[0], {"function": "PReLU", "slopes vary along": along or "no axis"})

    def _with_constant(self) -> Flow:
        layer, flow = self.layer, self.inputs[0]
        varying = self._varying(layer.constant_shape)
        if self.dims != self.ctx.tensor.dims:
            flow = flow._replace(axes=self._sized(((),) * (len(self.dims) - len(self.axes)) + self.axes))
        for settings in constant_steps(layer):
            source = flow.source
            is_bias = settings["function"] == "Add" and (layer.value is None or layer.learned)
            if is_bias and flow.is_private and source.settings.get("bias") is False and flow.axes == self.axes:
                channels = [CHANNELS] * (source.settings.get("output channels") != 1)
                if [*map(ax.name_of, varying)] == channels:
                    source.settings["bias"] = True
                    continue
            if layer.learned:
                settings["constant"] = None
            if settings == idioms.SIXTH and (start := idioms.before_shifted_relu6(flow)):
                flow = self._each_value(start, dict(idioms.HARD_SIGMOID), "activation")
            elif settings == idioms.SIXTH and (start := idioms.times_shifted_relu6(flow)):
                flow = self._each_value(start, dict(idioms.GATES["Hard sigmoid"]), "activation")
            else:
                if settings["constant"] is None:
                    names = {part.name for axis in varying for part in axis}
                    settings["constant varies along"] = " and ".join(sorted(names)) or "no axis"
                flow = self._each_value(flow, settings)
        return flow

    def _norm(self) -> Flow:
        layer, ctx = self.layer, self.ctx
        places = ctx.axes(layer.axes, "axes") if layer.type == "layer_norm" else (ctx.channel_axis,)
        reads = tuple(sorted(self.axes[place] for place in places))
        settings = norm_settings(self.step, self._runtime)
        return self._flow(self._add(settings=settings, reads=reads, chooses_axes=True, axes=self.axes))

    def _cell_by_cell(self) -> Flow:
        kind, inputs, settings = self.layer.type, self.inputs, plain_settings(self.layer)
        if settings.get("function") in (*COMMUTING, "sub", "div"):
            kind = settings.pop("function")
        if kind == "mul" and len(inputs) == 2:
            for value, gate in (inputs, inputs[::-1]):
                is_gate = gate.source.settings in (idioms.HARD_SIGMOID, {"function": "Sigmoid"})
                if is_gate and gate.source.inputs[0][:2] == value[:2] == (value.source, gate.axes):
                    return self._each_value(value, dict(idioms.GATES[gate.source.settings["function"]]), "activation")
        padded = [((),) * (len(self.dims) - len(flow.axes)) + flow.axes for flow in inputs]
        columns = [sorted({ax.joined(axis) for axis in column} - {()}) for column in zip(*padded, strict=True)]
        units = [max(column) for column in zip(*padded, strict=True)]
        axes = tuple(min(column, key=len) if column else unit for column, unit in zip(columns, units, strict=True))
        # Only axes that meet under different names can meet wrongly.
        reads = tuple(axis for column in sorted(columns) if len(column) > 1 for axis in column)
        if self._joins_sums and kind == "add":
            inner = [flow.source for flow in inputs if flow.is_private and flow.source.kind == kind]
            inputs = [part for flow in inputs for part in (flow.source.inputs if flow.source in inner else [flow])]
        flow = self._flow(self._add(inputs, kind, settings=settings, reads=reads, axes=axes))
        return flow._replace(moved_by=next((each.moved_by for each in inputs if each.moved_by), None))

    def _concat(self) -> Flow:
        place = self.layer.joined_axis(self.ctx)
        if self._joins_rolls and (start := idioms.before_roll(self.inputs, ax.name_of(self.axes[place]))):
            axes = ax.resized(self.axes, place, self.dims[place])
            return self._flow(self._add([start], "opaque", settings=dict(idioms.ROLL), reads=axes, axes=axes))
        first = min((flow.axes for flow in self.inputs), key=lambda axes: (sum(map(len, axes)), axes))
        axes = ax.resized(first, place, self.dims[place], "" if first[place] else CHANNELS)
        return self._flow(self._add(reads=(axes[place],), chooses_axes=True, axes=axes))

    def _matmul(self) -> Flow:
        left, right = (flow.axes for flow in self.inputs)
        rows = (*max(left[:-2], right[:-2], key=len), left[-2])
        taken = [part[::2] for axis in rows for part in axis]
        columns = tuple(part._replace(name=f"{part.name}′") if part[::2] in taken else part for part in right[-1])
        return self._flow(self._add(reads=(left[-1], right[-2]), axes=self._sized((*rows, columns))))

    def _attention(self) -> Flow:
        plain = self._other() if self.layer.type == "attention" else self._matmul()
        if not (operations := in_common_form(plain.source)):
            return plain
        self.operations += operations
        return self._flow(operations[-1])

    def _other(self) -> Flow:
        """The axes go where the layer's links take them."""
        layer, rank = self.layer, len(self.dims)
        routes = self.step.links[0].routes
        goes = {route.source: place for place, route in enumerate(routes) if route.source is not None}
        axes: Axes = tuple(self.axes[goes[place]] if place in goes else () for place in range(rank))
        if not routes and rank == len(self.axes):
            axes = self.axes
        for place in reversed(range(rank)):
            if place not in goes and not axes[place]:
                fits = rank == len(self.axes) and ax.size_of(self.axes[place]) == self.dims[place]
                name = ax.unused(CHANNELS, ax.sizes_by_name(axes))
                kept = self.axes[place] if fits and place not in goes.values() else (AxisPart(name, self.dims[place]),)
                axes = (*axes[:place], kept, *axes[place + 1 :])
        settings = plain_settings(layer)
        if layer.type == "recurrent" and not layer.single_step:
            places = [layer.time_axis, -1]
        elif layer.type == "attention":
            places = [*layer.axes, -1]
        else:
            places = [layer.axis] if hasattr(layer, "axis") else list(range(len(self.axes)))
        if layer.type == "attention" and layer.heads:
            settings |= usual_sizes(layer, ax.size_of(self.axes[-1]))
        if layer.type == "recurrent":
            settings["bias"] = layer.biases > 0
        reads = tuple(self.axes[place] for place in places)
        chooses = len(places) < len(self.axes)
        return self._flow(self._add(settings=settings, reads=reads, chooses_axes=chooses, axes=self._sized(axes)))


def _name_and_size(axis: ax.Axis) -> tuple[str, int]:
    return ax.name_of(axis), ax.size_of(axis)


def _fill(mode: str, value: float | str) -> str:
    return _FILLS.get(float(value), f"{float(value):g}") if mode == "zeros" else f"{mode} copies"
