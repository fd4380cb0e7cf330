"""Random networks, with the input cells that each value depends on worked out by brute force in NumPy."""

import random
from math import prod
from typing import NamedTuple

import numpy as np

from tests.helpers import layer


class Value(NamedTuple):
    name: str
    seen: np.ndarray
    """The tensor's axes, then all paths and the local ones, then the flat input cells."""
    marks: frozenset = frozenset()
    """`border` once the input's border can cut a field short, `ring` after a wrap, `uneven` once the step varies."""

    @property
    def dims(self):
        return self.seen.shape[:-2]


def along(seen, axis, reads):
    """Each new cell of the axis reads the listed old ones; those outside are zero padding."""
    rows = [[cell for cell in cells if 0 <= cell < seen.shape[axis]] for cells in reads]
    return np.stack([seen.take(np.array(row, int), axis).any(axis) for row in rows], axis)


def mixed(seen, axis, size):
    return seen.any(axis, keepdims=True).repeat(size, axis)


class RandomNetwork:
    """Each kind of layer is a method that gives its settings, what it sees and its marks, or None if it cannot fit."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.last = rng.random() < 0.5
        self.sides = tuple(rng.choice(sizes) for sizes in rng.choice([[(12, 16, 18)], [(6, 8, 9)] * 2, [(4, 6)] * 3]))
        cells = np.eye(prod(self.sides), dtype=bool).reshape(*self.sides, 1, -1).repeat(2, -2)
        seen = np.stack([cells] * rng.choice([1, 2, 4]), len(self.sides) if self.last else 0)[None]
        self.values, self.layers = [Value("x", seen)], [layer("x", "input", shape=list(seen.shape[:-2]))]
        kinds = [name for name in vars(RandomNetwork) if name.startswith("any_")]
        kinds += ["any_reshape", "any_conv", "any_merge", "any_merge"]
        count = rng.randint(2, 10)
        while len(self.layers) <= count:
            value = self.values[-1] if rng.random() < 0.8 else rng.choice(self.values)
            made = getattr(self, rng.choice(kinds))(value, value.seen, value.dims)
            if made and 0 < made[1].size < 2**20 and made[1].ndim > 3:
                settings, seen, *marks = made
                name = f"l{len(self.layers)}"
                self.layers.append({"name": name, "inputs": [value.name], **settings})
                self.values.append(Value(name, seen, value.marks | set(marks)))
        self.data = {"layers": self.layers, "layout": "channels_last" if self.last else "channels_first"}

    def map_axes(self, dims):
        rank = len(dims)
        if not 3 <= rank <= 5:
            return None, ()
        return (rank - 1, range(1, rank - 1)) if self.last else (1, range(2, rank))

    def any_axis(self, value, seen, dims):
        """A softmax or a layer norm."""
        axis = self.rng.randrange(1, len(dims))
        softmax = {"type": "activation", "function": "softmax", "axis": axis}
        return self.rng.choice([softmax, {"type": "layer_norm", "axes": [axis]}]), mixed(seen, axis, dims[axis]), "norm"

    def any_conv(self, value, seen, dims):
        rng, (channel, axes) = self.rng, self.map_axes(dims)
        kind = rng.choice(["conv", "conv", "depthwise_conv", "max_pool"])
        kernel, stride, dilation = rng.randint(1, 3), rng.choice([1, 1, 2]), rng.choice([1, 1, 2])
        span = dilation * (kernel - 1) + 1
        pad = rng.choice([0, 0, kernel // 2])
        if not axes or min(dims[axis] for axis in axes) + 2 * pad < span:
            return None
        for axis in axes:
            starts = range(-pad, dims[axis] + pad - span + 1, stride)
            seen = along(seen, axis, [range(start, start + span, dilation) for start in starts])
        settings = {"type": kind, "kernel": kernel, "stride": stride, "dilation": dilation, "padding": pad}
        if kind == "conv":
            settings["out_channels"] = rng.choice([1, 2, 4])
            seen = mixed(seen, channel, settings["out_channels"])
        whole = ["norm"] if kind == "max_pool" and all(seen.shape[axis] == 1 for axis in axes) else []
        return settings, seen, *whole, *["border"] * pad

    def any_transposed(self, value, seen, dims):
        (channel, axes), kernel, stride = self.map_axes(dims), self.rng.randint(2, 3), 2
        for axis in axes:
            cells = range(dims[axis])
            units = range((dims[axis] - 1) * stride + kernel)
            seen = along(seen, axis, [[c for c in cells if 0 <= unit - c * stride < kernel] for unit in units])
        settings = {"type": "conv_transpose", "kernel": kernel, "stride": stride, "out_channels": 2}
        return axes and (settings, mixed(seen, channel, 2), "uneven", *["border"] * (kernel > stride))

    def any_resize(self, value, seen, dims):
        axes, mode = self.map_axes(dims)[1], self.rng.choice(["nearest", "linear"])
        for axis in axes:
            taps = [
                [unit // 2] if mode == "nearest" else [(unit - 1) // 2, (unit + 1) // 2]
                for unit in range(2 * dims[axis])
            ]
            seen = along(seen, axis, taps)
        return axes and (
            {"type": "upsample", "scale": 2, "mode": mode},
            seen,
            "uneven",
            *["border"] * (mode == "linear"),
        )

    def any_adaptive_pool(self, value, seen, dims):
        axes, out = self.map_axes(dims)[1], self.rng.randint(2, 4)
        for axis in axes:
            size = dims[axis]
            seen = along(seen, axis, [range(u * size // out, -(-(u + 1) * size // out)) for u in range(out)])
        return axes and ({"type": "adaptive_pool", "output_size": out}, seen, "uneven")

    def any_whole_map(self, value, seen, dims):
        """A global pool or an instance norm, which the local field leaves out."""
        axes, pools = tuple(self.map_axes(dims)[1]), self.rng.random() < 0.5
        if not axes or max(dims[axis] for axis in axes) == 1:
            return None
        whole = seen.any(axes, keepdims=True)
        if pools:
            return {"type": "global_pool"}, whole & np.array([[True], [False]]), "whole"
        return {"type": "group_norm"}, seen | whole & np.array([[True], [False]]), "whole"

    def any_shuffle(self, value, seen, dims):
        channel, axes = self.map_axes(dims)
        if len(axes) != 2:
            return None
        first = np.moveaxis(seen, channel, 1)
        n, c, h, w, *rest = first.shape
        if c % 4 == 0:
            kind, moved = "pixel_shuffle", first.reshape(n, c // 4, 2, 2, h, w, *rest).transpose(0, 1, 4, 2, 5, 3, 6, 7)
            moved = moved.reshape(n, c // 4, 2 * h, 2 * w, *rest)
        elif h % 2 == w % 2 == 0:
            kind, moved = "pixel_unshuffle", first.reshape(n, c, h // 2, 2, w // 2, 2, *rest)
            moved = moved.transpose(0, 1, 3, 5, 2, 4, 6, 7).reshape(n, 4 * c, h // 2, w // 2, *rest)
        else:
            return None
        return {"type": kind, "factor": 2}, np.moveaxis(moved, 1, channel), "uneven"

    def any_reshape(self, value, seen, dims):
        rng, shape = self.rng, list(dims)
        if rng.random() < 0.2:
            return {"type": "flatten"}, seen.reshape(dims[0], -1, *seen.shape[-2:])
        for _ in range(rng.randint(1, 3)):
            axis = rng.randrange(rng.random() < 0.9, len(shape))
            if rng.random() < 0.5 and axis < len(shape) - 1:
                shape[axis : axis + 2] = [shape[axis] * shape[axis + 1]]
            else:
                part = rng.choice([part for part in range(1, shape[axis] + 1) if shape[axis] % part == 0])
                shape[axis : axis + 1] = [part, shape[axis] // part]
            if not 2 <= len(shape) <= 6:
                return None
        return {"type": "reshape", "shape": shape}, seen.reshape(*shape, *seen.shape[-2:])

    def any_permute(self, value, seen, dims):
        first = int(self.rng.random() < 0.85)
        order = [*range(first), *self.rng.sample(range(first, len(dims)), len(dims) - first)]
        return {"type": "permute", "order": order}, seen.transpose(*order, -2, -1)

    def any_slice(self, value, seen, dims):
        axis = self.rng.randrange(1, len(dims))
        start, stop = sorted(self.rng.sample(range(dims[axis] + 1), 2))
        cells = range(start, stop, self.rng.choice([1, 1, 2]))
        if self.rng.random() < 0.2:
            picked = self.rng.choices(range(dims[axis]), k=3)
            return {"type": "gather", "axis": axis, "indices": picked}, seen.take(picked, axis)
        return {"type": "slice", "axis": axis, "start": start, "stop": stop, "step": cells.step}, seen.take(cells, axis)

    def any_pad(self, value, seen, dims):
        axis, pads = self.rng.randrange(1, len(dims)), [[0, 0] for _ in range(seen.ndim)]
        pads[axis] = [self.rng.randrange(min(3, dims[axis])) for _ in range(2)]
        modes = {"zeros": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
        mode = self.rng.choice([*modes, "zeros"])
        settings = {"type": "pad", "pads": pads[:-2], "mode": mode}
        return settings, np.pad(seen, pads, modes[mode]), "border", *["ring"] * (mode == "circular")

    def any_merge(self, value, seen, dims):
        other = self.rng.choice(self.values)
        settings = {"inputs": [value.name, other.name]}
        if len(other.dims) != len(dims):
            return None
        unlike = [axis for axis, size in enumerate(dims) if size != other.dims[axis]]
        if self.rng.random() < 0.5 and all(1 in (dims[axis], other.dims[axis]) for axis in unlike):
            return settings | {"type": "add"}, seen | other.seen, "merge", *other.marks
        if len(unlike) > 1 or 0 in unlike:
            return None
        axis = unlike[0] if unlike else self.rng.randrange(1, len(dims))
        joined = np.concatenate([seen, other.seen], axis)
        # To a local field, a pooled map that is attached to another is like padding.
        pads = ["norm"] if "whole" in value.marks | other.marks else []
        return settings | {"type": "concat", "axis": axis}, joined, "merge", *other.marks, *pads

    def any_constant(self, value, seen, dims):
        axis, pads = self.rng.randrange(1, len(dims)), [(0, 0)] * seen.ndim
        pads[axis] = (1, 0)
        return {"type": "attach", "axis": axis}, np.pad(seen, pads), "border"

    def any_groups(self, value, seen, dims):
        channel = self.map_axes(dims)[0]
        if channel is None or dims[channel] % 2:
            return None
        halves = np.array_split(range(dims[channel]), 2)
        settings = {"type": "conv", "kernel": 1, "out_channels": 4, "groups": 2}
        return settings, along(seen, channel, [halves[0], halves[0], halves[1], halves[1]])

    def any_product(self, value, seen, dims):
        other = self.rng.choice(self.values)
        if len(dims) < 3 or other.dims[:-1] != (*dims[:-2], dims[-1]):
            return None
        seen = seen.any(-3, keepdims=True) | other.seen.any(-4, keepdims=True)
        return {"type": "matmul", "inputs": [value.name, other.name]}, seen, "merge", *other.marks

    def any_reduce(self, value, seen, dims):
        axis, keep = self.rng.randrange(1, len(dims)), self.rng.random() < 0.5
        return {"type": "reduce", "axes": [axis], "keep_axes": keep}, seen.any(axis, keepdims=keep), "norm"

    def any_linear(self, value, seen, dims):
        return {"type": "linear", "out_features": 4}, mixed(seen, len(dims) - 1, 4)

    def any_einsum(self, value, seen, dims):
        """The tensor with itself, summed over one axis; another may stand for two, as in attention's scores."""
        if len(dims) < 3:
            return None
        summed, doubled = self.rng.sample(range(1, len(dims)), 2)
        left = "abcdef"[: len(dims)]
        result = left.replace(left[summed], "z")
        rows = seen.any(summed, keepdims=True)
        equation = f"{left},{left.replace(left[doubled], 'z')}->{result}"
        return (
            {"type": "einsum", "equation": equation, "inputs": [value.name] * 2},
            rows | rows.swapaxes(summed, doubled),
            "merge",
        )

    def any_sequence(self, value, seen, dims):
        """A recurrent layer or self-attention."""
        if len(dims) != 3:
            return None
        steps, kind = mixed(seen, 2, dims[2]), self.rng.choice(["recurrent", "causal", "full"])
        seen = mixed(steps, 1, dims[1]) if kind == "full" else np.logical_or.accumulate(steps, 1)
        if kind == "recurrent" and self.rng.random() < 0.3:
            seen = np.logical_or.accumulate(steps[:, ::-1], 1)[:, ::-1]
            return {"type": "recurrent", "hidden_size": dims[2], "direction": "backward"}, seen, "merge"
        if kind == "recurrent":
            return {"type": "recurrent", "hidden_size": dims[2]}, seen, "merge"
        return {"type": "attention", "heads": 1, "causal": kind == "causal"}, seen, "merge"
