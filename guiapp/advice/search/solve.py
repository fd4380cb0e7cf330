"""Solving backwards: the settings with which a layer gives a wanted size."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice, product
from typing import Any, NamedTuple

from guiapp.advice.walk import numbers, retried, windows_of
from guiapp.advice.warnings.convolutions import overlaps, unreached_cells, unread_cells
from guiapp.core.edits import SetSettings, isolate
from guiapp.core.inference import Inference, run
from guiapp.core.layer import Layer
from guiapp.core.layers.windowed import Windowed
from guiapp.core.limits import MAX_SETTING
from guiapp.core.network import Network
from guiapp.core.notation import listed, plural, show_per_axis
from guiapp.core.step import Step
from guiapp.core.window import AxisWindow, ResolvedWindow, fixed_padding, resolve, resolve_transposed, span_of

# What it costs to change each at all. Settings that leave the weights and the stride alone come first.
COSTS = {"padding": 1.0, "output_padding": 0.8, "ceil_mode": 0.9, "kernel": 3.0, "stride": 3.0, "dilation": 4.0}
_SIZE_SETTINGS = ("scale", "factor", "output_size")
# How many of each axis's best options are combined, by the number of axes that differ.
_OPTIONS_PER_AXIS = {1: 200, 2: 32, 3: 10}
_MAX_TRIED = 400


class Solution(NamedTuple):
    layer: str
    settings: dict[str, Any]
    """Those that change."""
    remark: str = ""
    """A drawback, if it has one."""
    detaches: bool = False
    """The layer lies in a block, and would miss the size if the other uses changed with it."""

    @property
    def description(self) -> str:
        return settings_in_words(self.settings) or "the settings as they are"

    @property
    def edit(self) -> SetSettings:
        return SetSettings(self.layer, self.settings)

    def apply(self, network: Network) -> Network:
        return self.edit.apply(isolate(network, self.layer, self.settings) if self.detaches else network)


def settings_in_words(settings: dict[str, Any]) -> str:
    return listed([_setting_in_words(key, value) for key, value in settings.items()], most=8)


def _setting_in_words(key: str, value: Any) -> str:
    if isinstance(value, bool) or value is None:
        return f"{key} {'unset' if value is None else 'on' if value else 'off'}"
    entries = value if isinstance(value, tuple) else (value,)
    if key == "padding" and any(isinstance(entry, tuple) for entry in entries):
        ends = zip(*(entry if isinstance(entry, tuple) else (entry, entry) for entry in entries), strict=True)
        return "padding {} before, {} after".format(*map(show_per_axis, ends))
    is_list = isinstance(value, tuple) and key in ("shape", "order", "axes", "alpha_shape", "in_features")
    return f"{key} {list(value) if is_list else show_per_axis(entries)}"


def free_settings(layer: Layer) -> tuple[str, ...]:
    """The settings of a layer that `solve` can change."""
    return tuple(key for key in (COSTS if isinstance(layer, Windowed) else _SIZE_SETTINGS) if key in layer.settings)


def collapsed(values: Sequence[Any]) -> Any:
    """One value if all axes agree. A pair cannot stand alone, as it would be read as two axes."""
    return values[0] if len(set(values)) == 1 and not isinstance(values[0], tuple) else tuple(values)


def as_padding(pairs: Sequence[Sequence[int]]) -> Any:
    """The shortest way to write the amounts before and after on each axis."""
    return collapsed([before if before == after else (before, after) for before, after in pairs])


def solve(
    analysis: Inference, layer: str, size: int | Sequence[int], free: Collection[str] | None = None, limit: int = 8
) -> list[Solution]:
    """Settings that give a layer the spatial `size` in the analysis's runtime, those that change least first.

    Only the settings in `free` change; by default any may. Raises ValueError if the question has no meaning.
    """
    step = analysis[layer].step
    name, allowed = step.layer.name, free_settings(step.layer)
    if not allowed:
        raise ValueError(f"{name} has no setting that decides its spatial size.")
    if unknown := [key for key in free or () if key not in allowed]:
        raise ValueError(f"'{unknown[0]}' cannot be solved for on {name}. Choose among: {', '.join(allowed)}.")
    if step.ctx is None:
        raise ValueError(f"{name} waits for {step.waits_for}, so its input is not known.")
    sizes = numbers(step.ctx.sizes) if 3 <= len(step.inputs[0].dims) <= 5 else None
    if sizes is None:
        raise ValueError(f"The input of {name} needs spatial sizes that are numbers.")
    wanted = (size,) * len(sizes) if isinstance(size, int) else tuple(size)
    if len(wanted) != len(sizes) or not all(1 <= side <= MAX_SETTING for side in wanted):
        raise ValueError(f"Give {plural(len(sizes), 'size')} between 1 and {MAX_SETTING:,}.")
    found = list(islice(solutions(step, wanted, allowed if free is None else free), limit))
    return [_in_its_block(analysis, each, wanted) for each in found] if analysis.network.structure else found


def _in_its_block(analysis: Inference, solution: Solution, wanted: tuple[int, ...]) -> Solution:
    with suppress(ValueError):
        step = run(solution.apply(analysis.network), analysis.runtime, dict(analysis.steps)).get(solution.layer)
        if not analysis.network[solution.layer].enabled or (
            step and step.tensor and step.tensor.spatial_dims == wanted
        ):
            return solution
    return solution._replace(detaches=True, remark=", ".join(filter(None, (solution.remark, "detaches its use"))))


def solutions(step: Step, wanted: tuple[int, ...], free: Collection[str]) -> Iterator[Solution]:
    """Each is proposed by the textbook arithmetic and then tried under the runtime's rules."""
    layer, seen = step.layer, []
    assert step.ctx is not None
    sizes = numbers(step.ctx.sizes) or ()
    proposals = (
        _for_window(step, wanted, free) if isinstance(layer, Windowed) else _for_resize(layer, sizes, wanted, free)
    )
    for values in islice(proposals, _MAX_TRIED):
        unset = dict.fromkeys(layer.alternatives) if values else {}
        try:
            tried = retried(step, layer.changed(**unset | values, enabled=True))
        except ValueError:
            continue
        if tried.tensor is None or tried.tensor.spatial_dims != wanted:
            continue
        windows = windows_of(tried)
        # A keyword and the numbers that it comes to are one solution.
        effect = [(found.window._replace(padding=""), found.before, found.after) for found in windows] or values
        if effect not in seen:
            seen.append(effect)
            remarks = [remark for found in windows if (remark := _flaw(found, step.layer.transposed)[1])]
            yield Solution(layer.name, values, remarks[0] if remarks else "")


def _for_resize(
    layer: Layer, sizes: tuple[int, ...], wanted: tuple[int, ...], free: Collection[str]
) -> Iterator[dict[str, Any]]:
    yield {}
    ratios = [out / size for size, out in zip(sizes, wanted, strict=True)]
    values = {
        "scale": collapsed(ratios),
        "factor": round(max(ratios[0], 1 / ratios[0])),
        "output_size": collapsed(wanted),
    }
    whole = all(ratio.is_integer() for ratio in ratios)
    keys = values if whole else reversed(values)
    yield from ({key: values[key]} for key in keys if key in free and key in layer.settings)


def _for_window(step: Step, wanted: tuple[int, ...], free: Collection[str]) -> Iterator[dict[str, Any]]:
    layer, ctx = step.layer, step.ctx
    assert isinstance(layer, Windowed) and ctx is not None
    rank, transposed = len(wanted), layer.transposed
    # Settings that were written for another number of axes keep their first entry.
    repairs = {
        key: value[0] if not isinstance(value[0], tuple) else (value[0],) * rank
        for key in (*COSTS, "output_size")
        if isinstance(value := getattr(layer, key, None), tuple) and len(value) != rank
    }
    if getattr(layer, "output_size", None) is not None and "padding" in free:
        yield {"output_size": collapsed(wanted)}
        repairs["output_size"] = None
    axes = layer.changed(**repairs).axis_windows(ctx)
    keys = frozenset(key for key in free if key in layer.settings)
    tied = layer.stride is None and "stride" in keys
    questions = list(dict.fromkeys(zip(axes, wanted, strict=True)))
    options = [_axis_options(axis, out, keys, transposed, tied) for axis, out in questions]
    ranked = []
    for choice in product(*(found[: _OPTIONS_PER_AXIS[len(options)]] for found in options)):
        costs, windows = zip(*(choice[questions.index(pair)] for pair in zip(axes, wanted, strict=True)), strict=True)
        uneven = sum(len({getattr(w, key) for w in windows}) > len({getattr(a, key) for a in axes}) for key in COSTS)
        ranked.append((max(costs) + sum(costs) / 10 + uneven, windows))
    for _, windows in sorted(ranked, key=lambda entry: entry[0]):
        if (values := _as_settings(layer, axes, windows)) is not None:
            yield repairs | values


def _as_settings(layer: Windowed, axes: Sequence[AxisWindow], windows: Sequence[AxisWindow]) -> dict[str, Any] | None:
    values: dict[str, Any] = {}
    for key in ("kernel", "stride", "dilation", "padding", "output_padding", "ceil_mode"):
        entries = [getattr(window, key) for window in windows]
        if key == "stride" and layer.stride is None:
            if entries != [window.kernel for window in windows]:
                values[key] = collapsed(entries)
        elif entries != [getattr(axis, key) for axis in axes]:
            if (key == "ceil_mode" or any(isinstance(entry, str) for entry in entries)) and len(set(entries)) > 1:
                return None
            values[key] = collapsed([e[0] if isinstance(e, tuple) and e[0] == e[1] else e for e in entries])
    return values


@lru_cache(maxsize=256)
def _axis_options(
    axis: AxisWindow, out: int, free: frozenset[str], transposed: bool, tied: bool
) -> list[tuple[float, AxisWindow]]:
    """`tied` says that the stride follows the kernel unless it is set."""
    size = axis.size
    assert isinstance(size, int)
    coarse, fine = (size, out) if transposed else (out, size)
    ratio = max(fine // coarse, 1)

    def choices(key: str, others: Collection[Any]) -> list[Any]:
        return list(dict.fromkeys([getattr(axis, key), *(others if key in free else ())]))

    rule, found = resolve_transposed.__wrapped__ if transposed else resolve.__wrapped__, []
    # Besides the usual values, each setting gets those that solve the formula while the others stay as they are.
    now = rule(axis)
    padded = fine + sum(numbers((now.before, now.after)) or ()) - axis.output_padding
    alone = (padded - axis.span) // max(coarse - 1, 1)
    for stride in choices("stride", [value for value in (1, 2, 3, 4, ratio, ratio + 1, alone, alone + 1) if value > 0]):
        widest = padded - (coarse - 1) * stride - 1
        reaches = [max(reach, 0) for reach in (widest, widest + axis.ceil_mode * (stride - 1), widest + fine - padded)]
        rates = [max(reach // max(axis.kernel - 1, 1), 1) for reach in reaches[:2]]
        for dilation in filter(None, choices("dilation", (1, 2, 3, 4, *rates))):
            exact = [reach // dilation + 1 for reach in reaches]
            for kernel in choices("kernel", (*range(1, 8), stride, 2 * stride, *exact)):
                extras = choices("output_padding", (0, 1, stride - 1, (fine - span_of(kernel, dilation)) % stride))
                for extra, ceil in product(extras if transposed else [0], choices("ceil_mode", (False, True))):
                    base = AxisWindow(size, kernel, stride, dilation, axis.padding, ceil, extra)
                    for window in _paddings(base, coarse, fine, free, transposed):
                        if (result := rule(window)).out == out:
                            found.append((_cost(axis, result, transposed, tied), window))
    best = dict(sorted(((window, cost) for cost, window in found), key=lambda entry: entry[1]))
    return [(cost, window) for window, cost in islice(best.items(), _OPTIONS_PER_AXIS[1])]


def _paddings(base: AxisWindow, coarse: int, fine: int, free: frozenset[str], transposed: bool) -> Iterator[AxisWindow]:
    yield base
    # The total with which the last window ends on the edge. Forward, up to a stride more gives the same size.
    flush = (coarse - 1) * base.stride + base.span + base.output_padding - fine
    if "output_padding" in free and not isinstance(base.padding, str):
        short = sum(numbers(fixed_padding(base)) or ()) - flush + base.output_padding
        if 0 < short < max(base.stride, base.dilation):
            yield base._replace(output_padding=short)
    if "padding" in free:
        totals = {flush} if transposed else {flush, flush + 1, flush - 1, max(flush, 0), base.span - 1}
        for total in sorted(totals):
            if total >= 0:
                yield base._replace(padding=(total // 2, total - total // 2))
        yield base._replace(padding="same")


def _cost(axis: AxisWindow, result: ResolvedWindow, transposed: bool, tied: bool) -> float:
    window, cost = result.window, 0.0
    for key, price in COSTS.items():
        old, new = getattr(axis, key), getattr(window, key)
        if old != new and not (key == "stride" and tied and new == window.kernel):
            cost += price + (min(abs(new - old), 20) / 10 if isinstance(new, int) else 0)
    before, after = numbers((result.before, result.after)) or (0, 0)
    if window.padding != axis.padding:
        cost += 0.8 * (before != after) + 0.3 * (window.padding == "same") + min(before + after, 50) / 100
    cost += 0.4 * (window.kernel != axis.kernel and window.stride == 1 and window.kernel % 2 == 0)
    return cost + _flaw(result, transposed)[0]


def _flaw(result: ResolvedWindow, transposed: bool) -> tuple[float, str]:
    window = result.window
    ends = numbers((result.before, result.after)) or (0, 0)
    if max(ends) >= window.span:
        return 6, "crops whole stamps" if transposed else "some outputs read only padding"
    if transposed:
        counts = {1} if window.size == 1 else overlaps(window.kernel, window.stride, window.dilation)
        if 0 in counts or unreached_cells(result):
            return 6, "leaves gaps" if 0 in counts else "leaves outputs unreached"
        if len(counts) > 1:
            return 0.7, "checkerboard pattern"
    elif window.stride > window.span and window.kernel > 1:
        return 2, "skips cells"
    elif unread_cells(result):
        return 0.5, "leaves the last cells unread"
    return 0, "padded unevenly" if ends[0] != ends[1] and window.padding != "causal" else ""
