"""Visiting the layers that the outputs need, and collecting every refusal."""

from guiapp.analysis import Analysis
from guiapp.core.layers.opaque import Opaque
from guiapp.core.notation import parse_size
from guiapp.core.remarks import INCOMPLETE, STORE_COMPUTED
from guiapp.core.settings import OWN_NUMBERS
from guiapp.core.step import Step
from guiapp.formats.builder.values import NARROW
from guiapp.formats.export import rules
from guiapp.formats.export.pytorch import PyTorchTarget
from guiapp.formats.export.target import Outputs, Refusal, Variable
from guiapp.formats.export.task import AnyTarget, Task

_MOST_LISTED = 20


class ExportError(ValueError):
    """A network cannot be exported. `reasons` says why, for each layer that stands in the way."""

    def __init__(self, headline: str, reasons: dict[str, str]) -> None:
        self.listed = [f"{name}: {reason}" for name, reason in list(reasons.items())[:_MOST_LISTED]]
        if len(reasons) > _MOST_LISTED:
            self.listed.append(f"and {len(reasons) - _MOST_LISTED:,} more")
        super().__init__("\n  ".join([headline, *self.listed]))
        self.headline = headline
        self.reasons = reasons


def walk(target: AnyTarget) -> Outputs:
    """Write the network to `target`. Gives the outputs, in the network's own layout and types."""
    analysis = target.analysis
    if analysis.errors:
        reasons = {name: error.message for name, error in analysis.errors.items()}
        raise ExportError("The layers must fit before they can be exported.", reasons)
    outputs = analysis.outputs
    ends, needed = set(outputs), set(outputs)
    for name, step in reversed(analysis.steps.items()):
        if name in needed:
            needed.update(step.sources, step.layer.references if step.layer.enabled else ())

    refused = partly_read(analysis)
    for name, step in analysis.steps.items():
        if step.tensor is None:
            if not step.waits_for:
                refused[name] = "Its shape is not known."
        elif name in needed or not step.sources:
            target.step = step
            try:
                value = written(target, step)
                if name in ends:
                    value = target.typed(target.arranged(value), step.tensor.dtype)
                target.values[name] = target.finish(value)
            except Refusal as refusal:
                refused[name] = str(refusal)
                # A stand-in, so that later layers can say if they are refused too.
                target.values[name] = target.input(step.tensor.dims, step.tensor.dtype)
    if refused:
        subject = "This layer" if len(refused) == 1 else "These layers"
        raise ExportError(f"{subject} cannot be exported to {target.title}.", refused)
    return [(name, target.values[name]) for name in outputs]


def partly_read(analysis: Analysis) -> dict[str, str]:
    """What was read only in part must not pass for the model."""
    return {
        each.name: f"{text} {STORE_COMPUTED}" if code == "computed_weights" else text
        for each in analysis.network.layers
        for code, text in each.remarks
        if code in (*INCOMPLETE, "computed_weights", "other_values")
    }


def _check_guards(target: AnyTarget, step: Step) -> None:
    """A layer that the model reaches only at some sizes must not pass for the model at others."""
    for amount, relation, _, role in step.layer.guards:
        size = amount if isinstance(amount, int) else parse_size(amount)
        if role != "branch" or isinstance(size, int):
            continue
        if isinstance(target, PyTorchTarget):
            target.check(size, relation)
        elif step.ctx and not isinstance(step.ctx.resolve(amount, "guards"), int):
            raise Refusal("What the model does here depends on a size that is not a number. Give the input a size.")


def written(target: AnyTarget, step: Step) -> Variable:
    layer = step.layer
    if not layer.enabled:
        return target.values[step.sources[0]]
    _check_guards(target, step)
    rule = rules.RULES.get(layer.type)
    if isinstance(layer, Opaque):
        raise Refusal(f"Convscope has no rule for the operator {layer.operator}.")
    if rule is None:
        raise Refusal(f"Convscope cannot write a layer of type {layer.type}.")
    for key in layer.settings.keys() - rule.settings - set(OWN_NUMBERS):
        if getattr(layer, key) != layer.settings[key].default:
            raise Refusal(f"Convscope cannot write its setting {key}.")
    if target.owners.get(layer.name, layer.name) is None and not any(target.knows_by_name(e[3]) for e in layer.state):
        raise Refusal("It shares the weights of an earlier layer, and the network does not record which.")
    assert step.tensor
    dtype = step.tensor.dtype
    if "float" in dtype:
        return rule.write(Task(target, step), layer)
    if layer.convolves or layer.type == "linear":
        raise Refusal(f"It computes in {dtype}, as a quantised layer does, and the network holds no scales.")
    return _as_whole(target, rule.write(Task(target, step), layer), dtype)


def _as_whole(target: AnyTarget, value: Variable, dtype: str) -> Variable:
    """Rules compute in floats. Whole numbers lose their fraction at each layer, and narrow ones wrap round."""
    if "float" in value.dtype and dtype in NARROW:
        value = target.typed(value, "int64")
    return target.typed(value, dtype)
