"""Recurrent layers and multi-head attention, as PyTorch's own modules."""

from itertools import pairwise

from guiapp.core.layers.attention import Attention
from guiapp.core.layers.recurrent import Recurrent
from guiapp.core.step import Step
from guiapp.formats.export.pytorch import PyTorchTarget
from guiapp.formats.export.script import Code, unless
from guiapp.formats.export.target import Refusal, Variable, with_rank
from guiapp.formats.export.task import Task, rule

_UNIT = ("cell", "hidden_size", "direction", "biases", "time_axis", "projection", "activation")


def _pytorch(task: Task, what: str) -> PyTorchTarget:
    if not isinstance(task.target, PyTorchTarget):
        raise Refusal(f"Convscope writes {what} for PyTorch only.")
    return task.target


def multi_head_attention(task: Task, layer: Attention) -> Variable:
    target, count = _pytorch(task, "attention with heads"), len(task.step.sources)
    operands = [target.arranged(task.floats(min(role, count - 1))) for role in range(3)]
    rank, sizes = operands[0].rank, [task.ctx.tensors[min(role, count - 1)].dims[-1] for role in range(3)]
    axes = task.ctx.axes(layer.axes, "axes")
    if rank > 3 or len(axes) != 1 or any(each.rank != rank for each in operands) or layer.scale is not None:
        raise Refusal("PyTorch's attention takes one axis of positions, at most one of the batch, and no scale.")
    if layer.causal and (operands[1] != operands[0] or layer.learned_key or layer.zero_key):
        raise Refusal("Convscope writes causal attention only of a sequence to itself.")
    width, keys, values = (task.built(size, "its features") for size in sizes)
    made = target.call(
        "nn.MultiheadAttention",
        width,
        layer.heads,
        bias=unless(layer.bias, True),
        add_bias_kv=layer.learned_key or None,
        add_zero_attn=layer.zero_key or None,
        kdim=unless(keys, width),
        vdim=unless(values, width),
        batch_first=axes == (1,) or None,
    )
    mask = None
    if layer.causal:
        x = operands[0].ref
        mask = Code(f"{x}.new_ones({x}.size({axes[0]}), {x}.size({axes[0]}), dtype=torch.bool).triu(1)")
    result = target.sealed(made, *operands, attn_mask=mask, need_weights=False)
    return result._replace(ref=f"{result.ref}[0]")


def _main(target: PyTorchTarget, step: Step) -> Step:
    """The layer that a further result belongs to."""
    main = step
    if not step.layer.values["further_result"]:
        return step
    for other in target.steps.values():
        if isinstance(other.layer, Recurrent) and not other.layer.further_result and other.sources == step.sources:
            main = other
        if other is step:
            break
    return main


def _stack(target: PyTorchTarget, step: Step) -> list[Step]:
    """The levels of the imported module that this is one of, if only each next level reads them. Else it alone."""
    if not (path := step.layer.module):
        return [step]
    steps = list(target.analysis.steps.values())
    parts = [each for each in steps if each.layer.module == path and isinstance(each.layer, Recurrent)]
    levels = [each for each in parts if not each.layer.values["further_result"]]
    inner = {each.layer.name for each in levels[:-1]}
    is_whole = (
        step in levels
        and all(above.sources == (below.layer.name,) for below, above in pairwise(levels))
        and all(each.layer.enabled and not each.layer.tied for each in levels)
        and all(getattr(each.layer, key) == getattr(step.layer, key) for each in levels for key in _UNIT)
        and all(each in parts for each in steps if not inner.isdisjoint(each.sources))
        and inner.isdisjoint(target.analysis.outputs)
    )
    return levels if is_whole else [step]


@rule("recurrent", f"{' '.join(_UNIT)} result in_features direction_axis further_result")
def _recurrent(task: Task, layer: Recurrent) -> Variable:
    target = _pytorch(task, "recurrent layers")
    functions = ("tanh", "relu") if layer.cell == "rnn" else ("tanh",)
    if layer.direction not in ("forward", "both") or layer.biases == 1 or layer.activation not in functions:
        raise Refusal("PyTorch has no recurrent layer with this direction, activation or number of biases.")
    axes = (None,) if layer.result == "sequence" else (None, 0)
    if any(len(tensor.dims) != 3 for tensor in task.ctx.tensors) or layer.direction_axis not in axes:
        raise Refusal("Convscope writes a recurrent layer only for tensors with three axes, in PyTorch's order.")
    main = _main(target, task.step)
    if any(getattr(main.layer, key) != getattr(layer, key) for key in _UNIT):
        raise Refusal(f"It is a further result of {main.layer.name}, but has other settings.")
    levels = _stack(target, main)
    if (first := levels[0].layer.name) not in target.results:
        value, *states = (target.arranged(task.floats(index)) for index in range(len(task.step.sources)))
        if states and len(states) != 1 + (layer.cell == "lstm"):
            raise Refusal("PyTorch takes one initial state for both directions, and for an LSTM its cell state too.")
        made = target.call(
            f"nn.{layer.cell.upper()}",
            task.built(task.ctx.tensor.dims[-1], "its input features"),
            layer.hidden_size,
            num_layers=unless(len(levels), 1),
            nonlinearity=unless(layer.activation, "tanh"),
            bias=unless(bool(layer.biases), True),
            batch_first=task.ctx.axis(layer.time_axis, "time_axis") == 1 or None,
            bidirectional=layer.ways == 2 or None,
            proj_size=layer.projection,
        )
        initial = [tuple(Code(state.ref) for state in states)] if len(states) == 2 else states
        target.results[first] = target.sealed(made, value, *initial)
    result = target.results[first]
    if layer.result == "sequence":
        return result._replace(ref=f"{result.ref}[0]")
    state = f"{result.ref}[1]" + f"[{int(layer.result == 'cell')}]" * (layer.cell == "lstm")
    start = levels.index(main) * layer.ways
    if layer.direction_axis is not None:
        return result._replace(ref=state + f"[{start}:{start + layer.ways}]" * (len(levels) > 1))
    ways = [with_rank(result, 2)._replace(ref=f"{state}[{start + way}]") for way in range(layer.ways)]
    return target.concat(ways, 1) if len(ways) > 1 else ways[0]
