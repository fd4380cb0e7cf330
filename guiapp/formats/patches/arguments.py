"""Other settings for a layer, as other arguments of the call that makes it."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from guiapp.core.inference import Inference
from guiapp.core.notation import as_one, listed
from guiapp.core.step import Step
from guiapp.formats.keras.layers import SETTINGS
from guiapp.formats.patches.numbers import at_sources, formulas, is_equal, is_literal, passed_by_callers, rewritten
from guiapp.formats.patches.reading import Alternatives, SourceReading, callee, is_pure
from guiapp.formats.patches.spelling import interpolation, keras_pads, torch_pads
from guiapp.formats.patches.text import SourceText, Unwritable, Way
from guiapp.formats.pytorch.table import by_setting

if TYPE_CHECKING:
    from guiapp.formats.code.evaluations import Evaluation

_MORE = {"alpha_shape": "num_parameters", "hidden_size": "hidden_size", "shape": "size", "pads": "cropping"}


def parameter_for(reading: SourceReading, layer: str, setting: str) -> str | None:
    """The argument of its call that gives a setting."""
    if not (call := reading.call(layer)):
        return None
    names = [*(name.lstrip("*") for name in call.parameters), *(each.arg or "" for each in call.node.keywords)]
    if reading.is_keras:
        table = {key: name for name in names for key in SETTINGS.get(name, (name,))}
    else:
        table = by_setting({name: name for name in names})
    return table.get(setting) or next((name for name in names if name == _MORE.get(setting)), None)


def _given(call: Evaluation, parameter: str) -> list[Evaluation]:
    """Several for a parameter that takes all the remaining arguments."""
    nodes = [keyword.value for keyword in call.node.keywords if keyword.arg == parameter]
    for place, name in enumerate(call.parameters):
        if name.lstrip("*") == parameter and not nodes:
            if any(isinstance(node, ast.Starred) for node in call.node.args[: place + 1]):
                return []
            nodes = call.node.args[place : None if name[0] == "*" else place + 1]
    return [each for node in nodes if (each := call.of(node))]


def _values(reading: SourceReading, step: Step, setting: str, parameter: str) -> list[Any]:
    """A setting as the framework takes it, in each form that may mean the same."""
    value, layer = getattr(step.layer, setting), step.layer
    rank = len(step.inputs[0].spatial) if step.inputs else 2
    if setting == "padding":
        windows = step.outcome.windows if step.outcome else None
        if reading.is_keras:
            return [value] if value in ("same", "valid", "causal") else ["valid"] if value == 0 else ["same"]
        pairs = [(w.before, w.after) for w in windows or ()]
        even = [tuple(a for a, _ in pairs)] if pairs and all(a == b for a, b in pairs) and not layer.transposed else []
        if isinstance(value, str):
            # PyTorch has the word only for a convolution of stride 1.
            has_word = layer.convolves and not layer.transposed and as_one(layer.values["stride"]) == 1
            return [*[value] * (has_word and value in ("same", "valid")), *even]
        is_plain = isinstance(value, int) or all(isinstance(each, int) for each in value)
        return [value] if is_plain else [*even, "same"]
    if setting == "pads":
        return [keras_pads(step, parameter == "cropping") if reading.is_keras else torch_pads(value, rank)]
    if setting in ("shape", "order") and reading.is_keras:
        return [value[1:]]
    if setting == "requires":
        return [tuple(size for size in value or () if isinstance(size, int))]
    if setting == "alpha_shape":
        return [value[0]]
    if setting in ("mode", "padding_mode") and layer.type != "conv":
        return [interpolation(value, rank) if layer.type == "upsample" else value.replace("zeros", "constant")]
    return [value]


def _factors(wanted: Inference, step: Step) -> Sequence[int]:
    """The channels and sizes that a layer's features were flattened from."""
    while step.sources and step.inputs and len(step.inputs[0].dims) == 2:
        step = wanted.steps[step.sources[0]]
    dims = step.inputs[0].dims[1:] if step.inputs else ()
    return [size for size in dims if isinstance(size, int)]


def for_setting(reading: SourceReading, wanted: Inference, layer: str, setting: str, parameter: str) -> Alternatives:
    siblings = [name for name in reading.siblings(layer) if name in wanted.steps]
    changed = [
        name
        for name in siblings
        if getattr(wanted.network[name], setting, None) != getattr(reading.network[name], setting)
    ]
    # A layer that is never reached says nothing about what the line should be.
    heard = [name for name in siblings if name in changed or wanted.steps[name].tensor]
    why_not = (
        f"{'Keras' if reading.is_keras else 'PyTorch'} has no {parameter} for {reading.line(layer)} that gives this."
    )
    if others := [name for name in siblings if name not in changed]:
        why_not = (
            f"The call on {reading.line(layer)} also makes {listed(others, most=3)}, and no argument or variable "
            f"sets the {parameter} of {listed(changed, most=3)} apart."
        )
    elif len(siblings) > 1:
        why_not = (
            f"The call on {reading.line(layer)} makes several layers, and no expression gives each its {parameter}."
        )
    writers: list[Callable[[], Iterator[Way]]] = [
        partial(_ways, reading, wanted, names, changed, setting, parameter) for names in (siblings, heard, changed)
    ]
    return Alternatives.of(writers, why_not)


def _ways(
    reading: SourceReading, wanted: Inference, names: list[str], changed: list[str], setting: str, parameter: str
) -> Iterator[Way]:
    calls = {name: call for name in names if (call := reading.call(name))}
    forms = {name: _values(reading, wanted.steps[name], setting, parameter) for name in names}
    call, step = calls[changed[0]], wanted.steps[changed[0]]
    text, given = reading.text(call.node), _given(call, parameter)
    if not all(forms.values()):
        return
    if setting in ("shape", "order", "axes") and given and isinstance(forms[changed[0]][0], tuple):
        yield from _listed(text, call, given, step, getattr(reading.network[changed[0]], setting), forms[changed[0]][0])
        return
    factors = _factors(wanted, step) if setting == "in_features" else ()
    if setting == "out_features":
        grids = [each.tensor for each in wanted.steps.values() if changed[0] in each.sources and each.tensor]
        factors = [size for size in grids[0].dims[1:] if isinstance(size, int)] if grids else ()

    def written(source: str) -> Way:
        return (text.replacing(given[0].node, source),) if given else text.with_keyword(call.node, parameter, source)

    for form in (0, -1):
        values = {name: each[form] for name, each in forms.items()}
        value, literal = values[changed[0]], list[Way]()
        if all(is_equal(other, value) for other in values.values()):
            literal = [rewritten(text, given[0], value, factors) if given else written(text.literal(as_one(value)))]
        is_named = bool(given) and not is_literal(given[0].node)
        if not is_named or (len(factors) > 1 and isinstance(given[0].node, ast.BinOp)):
            yield from literal
        rows = [(calls[name].variables, values[name]) for name in names]
        found = list(islice(formulas(rows, _related(text, call, parameter, as_one(value))), 2))
        yield from (written(formula) for formula in found if formula.replace(".", "").isidentifier())
        if is_named and is_pure(given[0].node):
            arguments = [(each, values[name]) for name in changed for each in _given(calls[name], parameter)]
            with suppress(Unwritable):
                yield from passed_by_callers(reading, arguments)
                yield from at_sources(reading, arguments, factors)
        yield from map(written, found)
        yield from literal
    if setting == "padding" and step.layer.type == "conv" and as_one(step.layer.values["stride"]) == 1:
        yield written(text.literal("same"))


def _related(text: SourceText, call: Evaluation, parameter: str, value: Any) -> set[str]:
    """The variables that an argument may have to do with: a padding with the kernel, a count with other counts."""
    parameters = [parameter, *(("kernel_size", "dilation") if parameter == "padding" else ())]
    names = {
        name for key in parameters for each in _given(call, key) for name in re.findall(r"[\w.]+", text.of(each.node))
    }
    if re.search("channels|features|filters|units", parameter) and isinstance(value, int) and value > 4:
        names |= {name for name, number in call.variables.items() if type(number) is int and number == value}
    return names


def _listed(
    text: SourceText, call: Evaluation, given: list[Evaluation], step: Step, old: Any, new: Any
) -> Iterator[Way]:
    """Sizes or axes, which may be one argument or several. A batch size is read from the tensor."""
    items = given[0].children if len(given) == 1 and isinstance(given[0].node, ast.Tuple | ast.List) else given
    is_bare = items is given and (len(given) > 1 or type(given[0].value) is int)
    owner = getattr(call.node.func, "value", None) if callee(call.node) in ("view", "reshape") else None
    owner = call.node.args[0] if call.parameters[:1] == ("input",) else owner
    old, sources = old[-len(items) :], []
    for place, size in enumerate(new):
        is_batch = not place and owner and step.inputs and (isinstance(size, str) or size == step.inputs[0].dims[0])
        if len(items) == len(new) and (size == old[place] or is_equal(items[place].value, size)):
            sources.append(text.of(items[place].node))
        elif is_batch and is_equal(items[0].value, size) and not is_literal(items[0].node):
            sources.append(text.of(items[0].node))
        elif is_batch and isinstance(owner, ast.Name):
            sources.append(f"{owner.id}.size(0)" if ".size(" in text.text else f"{owner.id}.shape[0]")
        elif isinstance(size, int):
            sources.append(str(size))
        else:
            raise Unwritable
    if len(items) == len(new) and (is_bare or items is not given):
        factors = [size for size in step.inputs[0].dims[1:] if isinstance(size, int)] if step.inputs else []
        yield tuple(
            splice
            for item, size, source in zip(items, new, sources, strict=True)
            for splice in (
                rewritten(text, item, size, factors) if source == str(size) else [text.replacing(item.node, source)]
            )
        )
    else:
        whole = ", ".join(sources) if is_bare else f"({', '.join(sources)}{',' * (len(sources) == 1)})"
        yield (text.replacing(given[0].node, whole)._replace(end=text.place(given[-1].node)[1]),)


def for_rank(reading: SourceReading, step: Step) -> Alternatives | None:
    """`BatchNorm2d` for `BatchNorm1d`, if the layer is to take another number of axes."""
    call = reading.call(step.layer.name)
    found = call and re.fullmatch(r"(\w+)([123])([dD]\w*)", callee(call.node))
    rank = max(len(step.inputs[0].dims) - 2, 1) if step.inputs else None
    if not (call and found and rank and step.tensor) or int(found[2]) == rank:
        return None

    def ways() -> Iterator[Way]:
        text, name = reading.text(call.node), f"{found[1]}{rank}{found[3]}"
        if isinstance(call.node.func, ast.Name):
            name, imports = text.named(f"{'keras.layers' if reading.is_keras else 'torch.nn'}.{name}")
            yield text.replacing(call.node.func, name), *imports
        else:
            yield (text.replacing(call.node.func, f"{text.of(call.node.func.value)}.{name}"),)

    return Alternatives.of([ways], f"The call on {reading.line(step.layer.name)} makes layers of several ranks.")
